// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Accelerated RFS: rules that bring a flow to the queue whose interrupts go to the CPU that reads it.
//
// The stack asks from its receive path, where no command can run. So a request only marks a slot, and a work
// item makes the rule. A flow's hash chooses its slot, and a flow that finds it taken is left to RSS.
#pragma once

#include "net/ntuples.hpp"

namespace ridge::net {

// Its user serialises all calls but request().
class Rfs : Pinned {
public:
	explicit Rfs(net_device &netdev) : netdev_(netdev) {}
	Status start();

	// In any context. Returns the slot's number, and update() must follow.
	Result<int> request(const sk_buff &skb, u16 queue, u32 flow_id);

	// Makes the rules that are asked for, and drops those whose flows have ended.
	void update(const RuleTarget &target);
	// Tells the stack where the queues' interrupts go now.
	void map_cpus(const RuleTarget &target) const;
	void withdraw();

private:
	static constexpr u32 slot_count = 1024;

	struct Wish {
		flow_ends ends;
		u32 flow_id;
		u16 queue;
	};

	struct Slot {
		std::optional<Wish> wish;
		// Only update() and withdraw() use these two.
		Rule rule;
		u16 queue;
	};

	std::optional<Wish> live_wish(u32 index);

	net_device &netdev_;
	Handle<cpu_rmap, cpu_rmap_put> cpus_;
	SpinLock<"ridge.net.rfs"> lock_; // Guards each slot's wish.
	std::array<Slot, slot_count> slots_{};
};

} // namespace ridge::net
