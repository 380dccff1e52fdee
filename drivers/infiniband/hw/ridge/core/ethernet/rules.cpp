// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/ethernet/rules.hpp"

namespace ridge::inline core {

namespace {

constexpr u32 steered_qps = 256;

// A member's key is its QP, a hash of its group, and a count that tells apart the groups of one hash.
constexpr u32 hash_bits = 32, count_bits = 8;

unsigned long first_key_of(const Match &match, QpNumber qp)
{
	const u64 hash = jhash(match.group.data(), match.group.size(), 0);
	return (u64{raw(qp)} << hash_bits | hash) << count_bits;
}

Flow flow_of(const Match &match, u16 priority)
{
	Flow flow{.port = match.port, .priority = priority, .blocks_loopback = match.blocks_loopback};
	if (match.is_ethernet)
		flow.link = {.destination = {match.mac(), broadcast}};
	else
		flow.infiniband = {.group = match.group};
	return flow;
}

} // namespace

Status Rules::start(ObjectTable<QpNumber> &qps)
{
	if (!capabilities_.rules.steer_ipoib || !capabilities_.runs(LinkLayer::infiniband))
		return {};
	steered_range_ = TRY(qps.set_aside(steered_qps));
	steered_numbers_.start(steered_range_->first, steered_range_->first + steered_qps, Reuse::late);
	return hardware_.steer_qps(QpNumber{steered_range_->first}, steered_qps);
}

Result<NumberPool::Number> Rules::take_steered_number()
{
	auto number = steered_numbers_.take();
	if (number.error().number == ENOSPC)
		return refuse(ENOMEM, "under device-managed steering a card has at most %u IPoIB interfaces",
			      steered_qps);
	return number;
}

// Whoever asks for all of a MAC's frames gets its tunnels too.
Result<Rule> Rules::add(const Flow &flow, QpNumber qp)
{
	Rule rule{TRY(hardware_.add_rule(flow, qp))};
	const bool is_for_a_mac = flow.kind == Flow::Kind::matching && flow.link &&
				  flow.link->destination.mask == broadcast && !flow.link->type &&
				  !flow.ipv4 && !flow.tcp && !flow.udp;
	if (is_for_a_mac && capabilities_.ethernet.offloads_vxlan) {
		Flow tunnel = flow;
		tunnel.is_vxlan = true;
		rule.tunnelled = TRY(hardware_.add_rule(tunnel, qp));
	}
	return rule;
}

Result<MirroredRule> Rules::add_for_verbs(Flow flow, QpNumber qp)
{
	MirroredRule rule{TRY(add(flow, qp))};
	flow.port = max_ports;
	if (bond_.is_on())
		rule[1] = TRY(add(flow, qp));
	return rule;
}

// Leaves `key` at what it finds, or else at a free one.
Rules::Member *Rules::find(const Match &match, QpNumber qp, unsigned long &key)
{
	lock_.assert_held();
	const unsigned long first = first_key_of(match, qp), last = first + (1 << count_bits) - 1;
	for (key = first; Member *member = members_.find_from(key, last); ++key)
		if (is_same(member->group, match.group))
			return member;

	for (key = first; key < last && members_.find(key);)
		++key;
	return nullptr;
}

Status Rules::join(const Match &match, QpNumber qp, u16 priority, unsigned long key)
{
	TRY(require(match.port != 0, EINVAL, "QP %#x needs a port before it can join a group", raw(qp)));
	auto member = TRY(make<Member>(Member{match.group, priority, 1}));
	if (match.is_ethernet)
		member->rule[0] = TRY(add(flow_of(match, priority), qp));
	else
		member->rule = TRY(add_for_verbs(flow_of(match, priority), qp));
	TRY(members_.insert(key, std::move(member)));
	return {};
}

Status Rules::attach(const Match &match, QpNumber qp)
{
	const auto held = lock_.hold();
	unsigned long key = 0;
	Member *member = find(match, qp, key);
	if (!member)
		return join(match, qp, rule_priority::addresses, key);
	++member->attachments;
	return {};
}

Status Rules::detach(const Match &match, QpNumber qp)
{
	const auto held = lock_.hold();
	unsigned long key = 0;
	Member *member = find(match, qp, key);
	TRY(require(member != nullptr, EINVAL, "QP %#x is not in that multicast group", raw(qp)));
	if (--member->attachments == 0)
		members_.erase(key);
	return {};
}

// The two rules differ in priority, so only one of them gets a packet.
Status Rules::replace(const Match &match, QpNumber old_qp, QpNumber new_qp)
{
	const auto held = lock_.hold();
	unsigned long old_key = 0, new_key = 0;
	const Member *old = find(match, old_qp, old_key);
	TRY(require(old && !find(match, new_qp, new_key), EIO));
	TRY(join(match, new_qp, old->priority ^ 1, new_key));
	members_.erase(old_key);
	return {};
}

} // namespace ridge::inline core
