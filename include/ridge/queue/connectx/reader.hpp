// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Reads a ConnectX CQ. The card flips the sense of the owner bit on each lap, so nothing is handed back.
#pragma once

#include "ridge/hw/connectx/cqe.hpp"
#include "ridge/hw/connectx/doorbell.hpp"
#include "ridge/queue/arm.hpp"
#include "ridge/queue/poll.hpp"

namespace ridge::queue::connectx {

template <class Env> class Reader {
	using Cq = CompletionRing<Env>;
	using Record = hw::connectx::CqRecord;

public:
	using Cqe = hw::connectx::Cqe;

	// The firmware sets the owner bits when it takes the CQ.
	static void prepare(Cq &) {}

	RIDGE_HOT static bool is_ready(const Cq &cq, const u8 *at, u32 counter)
	{
		return peek(at, Cqe::owner) == is_odd_lap(cq, counter);
	}
	RIDGE_HOT static bool is_send(const Cqe &cqe) { return cqe.get(Cqe::is_send); }
	RIDGE_HOT static bool is_error(const Cqe &cqe) { return cqe.get(Cqe::opcode) == Cqe::error_opcode; }

	RIDGE_HOT static Received received(const Cqe &cqe)
	{
		switch (static_cast<hw::connectx::ReceiveOpcode>(cqe.get(Cqe::opcode))) {
		case hw::connectx::ReceiveOpcode::rdma_write_immediate:
			return Received::rdma_write_immediate;
		case hw::connectx::ReceiveOpcode::send_immediate:
			return Received::send_immediate;
		default:
			return Received::send;
		}
	}

	template <class Queue> RIDGE_HOT static u32 index_in(const Queue &, const Cqe &cqe)
	{
		return cqe.get(Cqe::wqe_counter);
	}
	RIDGE_HOT static u32 receive_index(const ReceiveQueue<Env> &queue, const Cqe &) { return queue.tail; }

	// Each flushed WQE has an entry of its own.
	RIDGE_HOT static bool flush_next(const WorkQueues<Env> &, const Cqe &, u8 *) { return false; }
	RIDGE_HOT static void hand_back(u8 *) {}

	static Cqe moved_to(const Cq &cq, Cqe cqe, u32 counter)
	{
		return cqe.set(Cqe::owner, is_odd_lap(cq, counter));
	}

	RIDGE_HOT static void publish_index(const Cq &cq, u32)
	{
		Env::Order::reads_before_writes();
		publish(cq.index_record, Record{}.set(Record::consumer_index, cq.consumed),
			Record::consumer_index);
	}

	static void arm(const Cq &cq, bool solicited_only)
	{
		using Doorbell = hw::CqArmDoorbell;
		const u32 index = cq.consumed & Record::arm_index.max;
		const Doorbell doorbell = arm_doorbell(cq, solicited_only, index);
		const auto record = Record{}.set(Record::arm_sequence, doorbell.get(Doorbell::sequence))
					    .set(Record::arm_command, doorbell.get(Doorbell::command))
					    .set(Record::arm_index, index);
		publish(cq.index_record, record, Record::arm_index);
		ring<Env>(cq.uar, doorbell);
	}

private:
	RIDGE_HOT static bool is_odd_lap(const Cq &cq, u32 counter)
	{
		return (counter & cq.geometry.depth) != 0;
	}
};

} // namespace ridge::queue::connectx
