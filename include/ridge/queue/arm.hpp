// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The doorbell that arms a CQ on ConnectX and Arbel.
#pragma once

#include "ridge/hw/doorbell.hpp"
#include "ridge/queue/completion_ring.hpp"

namespace ridge::queue {

// The doorbell's first dword without the CQ's number, in host order.
template <class Env> RIDGE_HOT u32 arm_request(const CompletionRing<Env> &cq, bool solicited_only)
{
	using Doorbell = hw::CqArmDoorbell;
	return Doorbell::sequence.encode(read_once(cq.arm_sequence) & Doorbell::sequence.max) |
	       Doorbell::command.encode(solicited_only ? hw::ArmCommand::solicited : hw::ArmCommand::any);
}

template <class Env> RIDGE_HOT void ring_arm(const CompletionRing<Env> &cq, u32 request, u32 consumer_index)
{
	using Doorbell = hw::CqArmDoorbell;
	ring<Env, Doorbell>(cq.uar, request | Doorbell::cq.encode(cq.number), consumer_index);
}

} // namespace ridge::queue
