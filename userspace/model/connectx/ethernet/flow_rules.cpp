// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/connectx/ethernet/flow_rules.hpp"

#include <algorithm>
#include <utility>

#include "ridge/hw/connectx/ethernet/port.hpp"

namespace ridge::model::connectx {

namespace {

using eth::EndsSpec;
using eth::EthernetSpec;
using eth::RuleHeader;
using eth::RuleType;
using eth::SpecHeader;

bool agree(u64 found, u64 wanted, u64 mask)
{
	return ((found ^ wanted) & mask) == 0;
}

bool link_matches(const EthernetSpec &spec, const ethernet::Frame &frame)
{
	return agree(ethernet::destination_of(frame), spec.get(EthernetSpec::destination),
		     spec.get(EthernetSpec::destination_mask)) &&
	       agree(ethernet::source_of(frame), spec.get(EthernetSpec::source),
		     spec.get(EthernetSpec::source_mask)) &&
	       agree(ethernet::outer_tag(frame).value_or(ethernet::Tag{}).control,
		     spec.get(EthernetSpec::tag), spec.get(EthernetSpec::tag_mask)) &&
	       (!spec.get(EthernetSpec::match_type) ||
		ethernet::type_of(frame, 1) == spec.get(EthernetSpec::type));
}

// `ends` is the source's address or port, and then the destination's.
bool ends_match(const EndsSpec &spec, std::span<const u8> ends)
{
	const std::size_t size = ends.size() / 2;
	return !ends.empty() &&
	       agree(ethernet::number_at(ends, 0, size), spec.get(EndsSpec::source),
		     spec.get(EndsSpec::source_mask)) &&
	       agree(ethernet::number_at(ends, size, size), spec.get(EndsSpec::destination),
		     spec.get(EndsSpec::destination_mask));
}

template <class Spec> void fill(std::optional<Spec> &slot, std::span<const u8> bytes)
{
	if (slot || bytes.size() != sizeof(Spec))
		refuse(Status::bad_parameter, "a specification is repeated, or has the wrong size");
	slot = record_from<Spec>(bytes);
}

} // namespace

void FlowRules::FlowRule::add(eth::SpecKind kind, std::span<const u8> spec)
{
	switch (kind) {
	case eth::SpecKind::ethernet:
		return fill(tunnel ? inner_link : link, spec);
	case eth::SpecKind::vxlan:
		return fill(tunnel, spec);
	case eth::SpecKind::ipv4:
		return fill(ipv4, spec);
	case eth::SpecKind::tcp:
		return fill(tcp, spec);
	case eth::SpecKind::udp:
		return fill(udp, spec);
	case eth::SpecKind::infiniband:
		// Linux puts one for QP 0, which stands for any, before the one that names IPoIB's QP.
		if (group && group->get(eth::InfinibandSpec::qp_mask) != 0 &&
		    group->get(eth::InfinibandSpec::qp) == QpNumber{})
			group.reset();
		return fill(group, spec);
	default:
		refuse(Status::bad_parameter, "specification %#x is not modelled", raw(kind));
	}
}

bool FlowRules::FlowRule::is(RuleType type, u8 port) const
{
	return header.get(RuleHeader::type) == type && header.get(RuleHeader::port) == port;
}

bool FlowRules::FlowRule::matches(const ethernet::Frame &frame) const
{
	if (link && !link_matches(*link, frame))
		return false;
	const auto packet = ethernet::find_ip(frame, 1);
	return (!ipv4 || (packet && packet->is_v4 && ends_match(*ipv4, packet->addresses(frame)))) &&
	       (!tcp || (packet && packet->is_tcp() && ends_match(*tcp, packet->ports(frame)))) &&
	       (!udp || (packet && packet->is_udp() && ends_match(*udp, packet->ports(frame))));
}

MulticastMember FlowRules::FlowRule::member() const
{
	return {header.get(RuleHeader::qp), !header.get(RuleHeader::allow_loopback)};
}

void FlowRules::attach(Command &command)
{
	std::span<const u8> rest = command.read_mailbox(u64{command.modifier()} * sizeof(u32));
	const auto take = [&](std::size_t size) {
		if (size == 0 || size > rest.size())
			refuse(Status::bad_parameter, "the rule's parts do not add up to its size");
		return std::exchange(rest, rest.subspan(size)).first(size);
	};

	FlowRule rule{*record_from<RuleHeader>(take(sizeof(RuleHeader)))};
	while (!rest.empty()) {
		const auto spec = *record_from<SpecHeader>(rest.first(sizeof(SpecHeader)));
		rule.add(spec.get(SpecHeader::kind),
			 take(spec.get(SpecHeader::dwords_in_spec) * sizeof(u32)));
	}

	const RuleType type = rule.header.get(RuleHeader::type);
	const bool sniffs = type == RuleType::unicast_sniffer || type == RuleType::multicast_sniffer;
	if (raw(type) == 2 || type > RuleType::multicast_sniffer ||
	    (sniffs && !limits_.get(eth::DeviceLimits::sniffs)))
		refuse(Status::bad_parameter, "this card has no rules of type %u", raw(type));
	if (rule.tunnel && !limits_.get(eth::DeviceLimits::vxlan))
		refuse(Status::bad_parameter, "this card has no VXLAN");
	if (const u32 port = rule.header.get(RuleHeader::port); port < 1 || port > ports_)
		refuse(Status::bad_parameter, "there is no port %u", port);
	if (rules_.size() >= capacity_)
		refuse(Status::exceeds_limit, "the table holds %llu rules", capacity_);
	rules_[++next_handle_] = rule;
	command.set_output(next_handle_);
}

void FlowRules::detach(const Command &command)
{
	if (!rules_.erase(command.input()))
		refuse(Status::bad_resource, "there is no rule %#llx", command.input());
}

void FlowRules::steer_qps(const Command &command)
{
	first_steered_ = command.input() >> 32;
	last_steered_ = static_cast<u32>(command.input());
}

std::vector<MulticastMember> FlowRules::best(u8 port,
					     const std::function<bool(const FlowRule &)> &matches) const
{
	std::map<u32, std::vector<MulticastMember>> by_priority;
	for (const auto &[handle, rule] : rules_)
		if (rule.is(RuleType::regular, port) && matches(rule))
			by_priority[rule.header.get(RuleHeader::priority)].push_back(rule.member());
	return by_priority.empty() ? std::vector<MulticastMember>{} : by_priority.begin()->second;
}

// Linux gives each MAC a second rule for its tunnels, so the first cannot be enough.
std::vector<MulticastMember> FlowRules::matching(u8 port, const ethernet::Frame &frame,
						 bool is_tunnelled) const
{
	return best(port, [&](const FlowRule &rule) {
		return !rule.group && rule.tunnel.has_value() == is_tunnelled && rule.matches(frame);
	});
}

// Linux names QP 0 in a rule for IP addresses, so that must stand for any.
std::optional<std::vector<MulticastMember>> FlowRules::matching(u8 port, QpNumber qp,
								std::span<const u8> payload) const
{
	using eth::InfinibandSpec;
	constexpr std::size_t type_size = 2, ipoib_header_size = 4;
	if (raw(qp) < first_steered_ || raw(qp) > last_steered_ || payload.size() < ipoib_header_size)
		return std::nullopt;

	ethernet::Frame frame(ethernet::header_size - type_size);
	std::ranges::copy(payload.first(type_size), std::back_inserter(frame));
	std::ranges::copy(payload.subspan(ipoib_header_size), std::back_inserter(frame));
	return best(port, [&](const FlowRule &rule) {
		if (!rule.group || rule.group->get(InfinibandSpec::qp_mask) == 0)
			return false;
		const QpNumber named = rule.group->get(InfinibandSpec::qp);
		return (named == qp || named == QpNumber{}) && rule.matches(frame);
	});
}

std::vector<MulticastMember> FlowRules::copying(u8 port, const ethernet::Frame &frame, bool is_sent) const
{
	const RuleType by_kind = ethernet::is_multicast(ethernet::destination_of(frame))
					 ? RuleType::multicast_sniffer
					 : RuleType::unicast_sniffer;
	std::vector<MulticastMember> found;
	for (const auto &[handle, rule] : rules_)
		if (is_sent ? rule.is(RuleType::all_sent, port)
			    : rule.is(RuleType::all_received, port) || rule.is(by_kind, port))
			found.push_back(rule.member());
	return found;
}

std::vector<MulticastMember> FlowRules::defaults(u8 port, bool for_multicast) const
{
	std::vector<MulticastMember> found;
	for (const auto &[handle, rule] : rules_)
		if (rule.is(RuleType::all_default, port) ||
		    (for_multicast && rule.is(RuleType::multicast_default, port)))
			found.push_back(rule.member());
	return found;
}

std::vector<MulticastMember> FlowRules::members(u8 port, const Gid &group) const
{
	const auto covers = [&](const eth::InfinibandSpec &spec) {
		const Gid wanted = spec.get(eth::InfinibandSpec::gid);
		const Gid mask = spec.get(eth::InfinibandSpec::gid_mask);
		for (std::size_t i = 0; i < group.size(); ++i)
			if (!agree(group[i], wanted[i], mask[i]))
				return false;
		return true;
	};

	std::vector<MulticastMember> found;
	for (const auto &[handle, rule] : rules_)
		if (rule.is(RuleType::regular, port) && rule.group &&
		    rule.group->get(eth::InfinibandSpec::qp_mask) == 0 && covers(*rule.group))
			found.push_back(rule.member());
	return found;
}

bool FlowRules::names(QpNumber qp) const
{
	return std::ranges::any_of(rules_, [&](const auto &entry) { return entry.second.member().qp == qp; });
}

} // namespace ridge::model::connectx
