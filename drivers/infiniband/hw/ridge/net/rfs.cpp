// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/rfs.hpp"

namespace ridge::net {

namespace {

Flow flow_of(const flow_ends &ends, const RuleTarget &target)
{
	constexpr u32 address = ~0U, port = 0xffff;
	Flow flow{.port = target.port,
		  .priority = rule_priority::rfs,
		  .is_exclusive = true,
		  .link = {{.destination = {target.own, broadcast}}},
		  .ipv4 = {{{ends.source, address}, {ends.destination, address}}}};
	(ends.protocol == IPPROTO_TCP ? flow.tcp : flow.udp) = {{ends.source_port, port},
								{ends.destination_port, port}};
	return flow;
}

} // namespace

Status Rfs::start()
{
	cpus_ = decltype(cpus_){netdev_add_cpu_map(&netdev_)};
	return require(bool{cpus_}, ENOMEM);
}

Result<int> Rfs::request(const sk_buff &skb, u16 queue, u32 flow_id)
{
	flow_ends ends{};
	TRY(require(skb_ipv4_flow(&skb, &ends), EPROTONOSUPPORT));
	const u32 index = jhash(&ends, sizeof(ends), 0) % slot_count;

	const auto held = lock_.hold();
	std::optional<Wish> &wish = slots_[index].wish;
	TRY(require(!wish || __builtin_memcmp(&wish->ends, &ends, sizeof(ends)) == 0, EBUSY));
	wish = {ends, flow_id, queue};
	return static_cast<int>(index);
}

// The stack notes a rule only after request() has returned, so a wish expires only once it has been
// fulfilled.
std::optional<Rfs::Wish> Rfs::live_wish(u32 index)
{
	const auto held = lock_.hold();
	Slot &slot = slots_[index];
	if (slot.wish && slot.rule.plain && slot.queue == slot.wish->queue &&
	    rps_may_expire_flow(&netdev_, slot.queue, slot.wish->flow_id, index))
		slot.wish.reset();
	return slot.wish;
}

void Rfs::update(const RuleTarget &target)
{
	for (u32 index = 0; index < slot_count; ++index) {
		Slot &slot = slots_[index];
		const auto wish = live_wish(index);
		if (!wish || wish->queue != slot.queue)
			slot.rule = {};
		if (!wish || slot.rule.plain)
			continue;

		slot.queue = wish->queue;
		Rules &rules = *target.nic.adapter.rules();
		auto rule =
			slot.queue < target.queues.receivers()
				? rules.add(flow_of(wish->ends, target), target.queues.receiver(slot.queue))
				: Error{EINVAL};
		if (rule) {
			slot.rule = rule.take();
		} else {
			const auto held = lock_.hold();
			slot.wish.reset();
		}
	}
}

void Rfs::map_cpus(const RuleTarget &target) const
{
	const Interrupts &interrupts = target.nic.adapter.interrupts();
	for (u32 queue = target.queues.receivers(); queue-- > 0;)
		cpu_rmap_follow_irq(cpus_.get(), queue,
				    interrupts.irq_of(target.nic.vector_of(target.port, queue)));
}

// The wishes stay, for the next queues.
void Rfs::withdraw()
{
	for (Slot &slot : slots_)
		slot.rule = {};
}

} // namespace ridge::net
