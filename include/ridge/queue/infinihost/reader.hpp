// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Reads an InfiniHost CQ. Each entry is handed back to the card before the consumer index passes it.
#pragma once

#include "ridge/hw/infinihost/cqe.hpp"
#include "ridge/hw/infinihost/doorbell.hpp"
#include "ridge/hw/infinihost/wqe.hpp"
#include "ridge/queue/arm.hpp"
#include "ridge/queue/poll.hpp"

namespace ridge::queue::infinihost {

template <class Env, Format format> class Reader {
	using Cq = CompletionRing<Env>;
	using Record = hw::infinihost::DoorbellRecord;
	using TavorCommand = hw::infinihost::TavorCqCommand;
	using TavorDoorbell = hw::infinihost::TavorCqDoorbell;

public:
	using Cqe = hw::infinihost::Cqe;

	static void prepare(Cq &cq)
	{
		for (u32 index = 0; index < cq.geometry.depth; ++index)
			hand_back(cq.cqe(index));
	}

	RIDGE_HOT static bool is_ready(const Cq &, const u8 *at, u32)
	{
		return !peek(at, Cqe::owned_by_card);
	}
	RIDGE_HOT static bool is_error(const Cqe &cqe)
	{
		return cqe.get(Cqe::opcode) >= Cqe::receive_error_opcode;
	}
	RIDGE_HOT static bool is_send(const Cqe &cqe)
	{
		return is_error(cqe) ? cqe.get(Cqe::opcode) == Cqe::send_error_opcode : cqe.get(Cqe::is_send);
	}

	RIDGE_HOT static Received received(const Cqe &cqe)
	{
		using enum hw::infinihost::ReceiveOpcode;
		const auto opcode = cqe.get(Cqe::receive_opcode);
		if (opcode == send_last_immediate || opcode == send_only_immediate)
			return Received::send_immediate;
		if (opcode == rdma_write_last_immediate || opcode == rdma_write_only_immediate)
			return Received::rdma_write_immediate;
		return Received::send;
	}

	template <class Queue> RIDGE_HOT static u32 index_in(const Queue &queue, const Cqe &cqe)
	{
		return queue.index_at(cqe.get(Cqe::wqe_address) << hw::infinihost::log_wqe_alignment);
	}

	// Some firmware names the last WQE by the address just below the ring. The ring's mask puts that
	// right.
	RIDGE_HOT static u32 receive_index(const ReceiveQueue<Env> &queue, const Cqe &cqe)
	{
		return index_in(queue, cqe);
	}

	// One of Tavor's error entries stands for a chain of WQEs. If the chain goes on, this rewrites the
	// entry to flush the next of them.
	RIDGE_HOT static bool flush_next(const WorkQueues<Env> &qp, const Cqe &cqe, u8 *at)
	{
		if constexpr (format == Format::arbel)
			return false;
		return is_send(cqe) ? follow_link(qp.send, cqe, at)
				    : !qp.shared && follow_link(qp.receive, cqe, at);
	}

	RIDGE_HOT static void hand_back(u8 *at)
	{
		Env::Order::reads_before_writes();
		publish(at, Cqe{}.set(Cqe::owned_by_card, true), Cqe::owned_by_card);
	}

	static Cqe moved_to(const Cq &, const Cqe &cqe, u32) { return cqe; }

	RIDGE_HOT static void publish_index(const Cq &cq, u32 entries)
	{
		if constexpr (format == Format::tavor) {
			ring_tavor(cq, TavorCommand::advance, entries - 1);
		} else {
			Env::Order::writes_before_writes();
			publish(cq.index_record, Be32{cq.consumed});
		}
	}

	static void arm(const Cq &cq, bool solicited_only)
	{
		if constexpr (format == Format::tavor) {
			ring_tavor(cq, solicited_only ? TavorCommand::arm_solicited : TavorCommand::arm_any,
				   TavorDoorbell::current_index);
		} else {
			using Doorbell = hw::CqArmDoorbell;
			const Doorbell doorbell = arm_doorbell(cq, solicited_only, cq.consumed);
			const auto record =
				Record{}.set(Record::counter, cq.consumed)
					.set(Record::queue, raw(cq.number))
					.set(Record::type, hw::infinihost::RecordType::cq_arm)
					.set(Record::arm_sequence, doorbell.get(Doorbell::sequence))
					.set(Record::arm_command, doorbell.get(Doorbell::command));
			publish(cq.arm_record, as_word(record));
			ring<Env>(cq.uar, doorbell);
		}
	}

private:
	RIDGE_HOT static void ring_tavor(const Cq &cq, TavorCommand command, u32 parameter)
	{
		ring<Env>(cq.uar, TavorDoorbell{}
					  .set(TavorDoorbell::command, command)
					  .set(TavorDoorbell::cq, cq.number)
					  .set(TavorDoorbell::parameter, parameter));
	}

	template <class Queue> static bool follow_link(const Queue &queue, Cqe cqe, u8 *at)
	{
		using Next = hw::infinihost::NextSegment;
		if (queue.geometry.depth == 0)
			return false;

		const u32 index = queue.slot(index_in(queue, cqe));
		const Next link = get<Next>(queue.wqe(index));
		const u32 doorbells = cqe.get(Cqe::doorbell_count);
		const u32 cost = link.get(Next::next_has_doorbell);
		if (link.get(Next::next_size) == 0 || cost > doorbells)
			return false;

		put(at, cqe.set(Cqe::syndrome, hw::Syndrome::flushed)
				.set(Cqe::doorbell_count, doorbells - cost)
				.set(Cqe::wqe_address, queue.offset_of(queue.slot(index + 1)) >>
							       hw::infinihost::log_wqe_alignment));
		return true;
	}
};

} // namespace ridge::queue::infinihost
