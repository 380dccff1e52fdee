// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Reads an InfiniHost CQ. Each entry is handed back to the card before the consumer index passes it.
#pragma once

#include <utility>

#include "ridge/hw/infinihost/cqe.hpp"
#include "ridge/hw/infinihost/doorbell.hpp"
#include "ridge/hw/infinihost/wqe.hpp"
#include "ridge/queue/arm.hpp"
#include "ridge/queue/completion.hpp"

namespace ridge::queue::infinihost {

template <class Env, Format format> class Reader {
	using Cq = CompletionRing<Env>;
	using Record = hw::infinihost::DoorbellRecord;
	using TavorCommand = hw::infinihost::TavorCqCommand;
	using TavorDoorbell = hw::infinihost::TavorCqDoorbell;

public:
	using Cqe = hw::infinihost::Cqe;

	static constexpr bool can_invalidate = false;

	static void prepare(const CqeArray<Env> &ring)
	{
		for (u32 index = 0; index < ring.geometry.depth; ++index)
			hand_back(ring.cqe(index));
	}

	RIDGE_HOT static bool is_ready(const u8 *cqe, u8)
	{
		return !(peek(cqe + owner_byte) & Cqe::owned_by_card.mask);
	}

	RIDGE_HOT static Glance glance(const u8 *cqe, u8 lap)
	{
		if (!is_ready(cqe, lap))
			return {Glance::empty};
		Env::Order::reads_before_reads();
		const u32 opcode = get(cqe, Cqe::opcode);
		if (get(cqe, Cqe::is_send))
			return {is_plain_send(opcode) ? Glance::plain_send : Glance::other, opcode};
		return is_error(cqe) ? Glance{Glance::other}
				     : Glance{Glance::plain_receive, raw(received(cqe))};
	}

	RIDGE_HOT static bool is_error(const u8 *cqe)
	{
		return get(cqe, Cqe::opcode) >= Cqe::receive_error_opcode;
	}
	RIDGE_HOT static bool is_send(const u8 *cqe)
	{
		return is_error(cqe) ? get(cqe, Cqe::opcode) == Cqe::send_error_opcode
				     : get(cqe, Cqe::is_send);
	}

	RIDGE_HOT static Received received(const u8 *cqe)
	{
		return receipts[raw(get(cqe, Cqe::receive_opcode))];
	}

	// Only the kernel has Arbel check them.
	RIDGE_HOT static bool has_good_checksums(const u8 *cqe)
	{
		return !Env::is_user_space && get(cqe, Cqe::ip_ok) &&
		       (get(cqe, Cqe::checksum_high) & get(cqe, Cqe::checksum_low)) == Cqe::checksum_low.max;
	}

	static std::optional<SrqNumber> xrc_srq(const u8 *) { return std::nullopt; }

	// The size in the address's low bits is less than any stride.
	template <class Queue> RIDGE_HOT static u32 index_in(const Queue &queue, const u8 *cqe)
	{
		return queue.index_at(get<Be32>(cqe + Cqe::wqe_address.offset).value());
	}

	// Some firmware names the last WQE by the address just below the ring. The ring's mask puts that
	// right.
	template <class Id>
	RIDGE_HOT static bool retire_receive(ReceiveQueue<Env> &queue, const u8 *cqe, Id &id)
	{
		return queue.retire_through(index_in(queue, cqe), id);
	}

	// One of Tavor's error entries stands for a chain of WQEs. If the chain goes on, this gives the entry
	// that flushes the next of them.
	static std::optional<Cqe> flush_next(const WorkQueues<Env> &qp, const u8 *cqe)
	{
		if (format == Format::arbel)
			return std::nullopt;
		return is_send(cqe) ? follow_link(qp.send, cqe)
		       : qp.shared  ? std::nullopt
				    : follow_link(qp.receive, cqe);
	}

	RIDGE_HOT static void hand_back(u8 *cqe)
	{
		Env::Order::reads_before_writes();
		*static_cast<volatile u8 *>(cqe + owner_byte) = Cqe::owned_by_card.mask;
	}

	static Cqe on_lap(const Cqe &cqe, u8) { return cqe; }

	// In a resize only an entry in the new ring shows that the card has moved. Tavor keeps its place
	// modulo the size of the ring.
	static bool ends_ring(const u8 *) { return false; }
	static u32 resumes_at(const Cq &cq, u32 end)
	{
		return format == Format::tavor ? end & (cq.entries.geometry.depth - 1) : end;
	}
	static bool has_moved(const Cq &cq, u32 end)
	{
		return is_ready(cq.successor->cqe(resumes_at(cq, end)), 0);
	}

	RIDGE_HOT static void publish_index(Cq &cq)
	{
		if constexpr (format == Format::tavor) {
			const u32 entries = cq.consumed - std::exchange(cq.announced, cq.consumed);
			if (entries != 0) [[likely]]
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
			const u32 index = read_once(cq.consumed);
			const Doorbell doorbell = arm_doorbell(cq, solicited_only, index);
			const auto record =
				Record{}.set(Record::counter, index)
					.set(Record::queue, raw(cq.number))
					.set(Record::type, hw::infinihost::RecordType::cq_arm)
					.set(Record::arm_sequence, doorbell.get(Doorbell::sequence))
					.set(Record::arm_command, doorbell.get(Doorbell::command));
			publish(cq.arm_record, as_word(record));
			ring<Env>(cq.uar, doorbell);
		}
	}

private:
	static constexpr u32 owner_byte = sizeof(Cqe) - 1;

	static constexpr auto receipts = [] {
		using enum hw::infinihost::ReceiveOpcode;
		std::array<Received, Cqe::receive_opcode.max + 1> table{};
		table.fill(Received::send);
		table[raw(send_last_immediate)] = table[raw(send_only_immediate)] = Received::send_immediate;
		table[raw(rdma_write_last_immediate)] = table[raw(rdma_write_only_immediate)] =
			Received::rdma_write_immediate;
		return table;
	}();

	RIDGE_HOT static void ring_tavor(const Cq &cq, TavorCommand command, u32 parameter)
	{
		ring<Env, TavorDoorbell>(cq.uar, TavorDoorbell::command.encode(command) | raw(cq.number),
					 parameter);
	}

	template <class Queue> static std::optional<Cqe> follow_link(const Queue &queue, const u8 *at)
	{
		using Next = hw::infinihost::NextSegment;
		const u32 index = queue.slot(index_in(queue, at));
		// A link behind the newest WQE, or behind one that has completed, may be left from an earlier
		// lap.
		if (queue.slot(index - queue.tail) + 1 >= read_once(queue.head) - queue.tail)
			return std::nullopt;

		Cqe cqe = get<Cqe>(at);
		const Next link = get<Next>(queue.wqe(index));
		const u32 doorbells = cqe.get(Cqe::doorbell_count);
		const u32 cost = link.get(Next::next_has_doorbell);
		if (link.get(Next::next_size) == 0 || cost > doorbells)
			return std::nullopt;

		return cqe.set(Cqe::syndrome, hw::Syndrome::flushed)
			.set(Cqe::doorbell_count, doorbells - cost)
			.set(Cqe::wqe_address,
			     queue.offset_of(queue.slot(index + 1)) >> hw::infinihost::log_wqe_alignment);
	}
};

} // namespace ridge::queue::infinihost
