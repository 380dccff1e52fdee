// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The doorbell that arms a CQ on ConnectX and Arbel.
#pragma once

#include "ridge/hw/doorbell.hpp"
#include "ridge/queue/completion_ring.hpp"

namespace ridge::queue {

template <class Env>
RIDGE_HOT hw::CqArmDoorbell arm_doorbell(const CompletionRing<Env> &cq, bool solicited_only,
					 u32 consumer_index)
{
	using Doorbell = hw::CqArmDoorbell;
	return Doorbell{}
		.set(Doorbell::sequence, read_once(cq.arm_sequence) & Doorbell::sequence.max)
		.set(Doorbell::command, solicited_only ? hw::ArmCommand::solicited : hw::ArmCommand::any)
		.set(Doorbell::cq, cq.number)
		.set(Doorbell::consumer_index, consumer_index);
}

} // namespace ridge::queue
