// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Reads an InfiniHost CQ.
//
// An entry's owner bit is set while the entry is the card's. The card clears it when it has written the rest,
// and software sets it again before the consumer index passes the entry. That index reaches Arbel by a
// doorbell record, and Tavor by a doorbell that says how far it has moved. An entry names its WQE by address.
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
	static constexpr const Traits &traits = traits_of(format);

public:
	using Cqe = hw::infinihost::Cqe;

	static void prepare(const CqeArray<Env> &ring)
	{
		for (u32 index = 0; index < ring.geometry.depth; ++index)
			hand_back(ring.cqe(index));
	}

	RIDGE_HOT static bool is_ready(const u8 *cqe, u32)
	{
		return !(peek(cqe + owner_byte) & Cqe::owned_by_card.mask);
	}

	// A first look at an entry that may not be ready. The owner bit shares a dword with all that is
	// asked.
	class Glance {
	public:
		RIDGE_HOT Glance(const u8 *cqe, u32)
			: dword_(Be32::from_stored(peek<u32>(cqe + Cqe::opcode.offset)))
		{
		}

		RIDGE_HOT bool is_ready() const { return !any(Cqe::owned_by_card.mask); }
		RIDGE_HOT bool is_plain_send() const { return queue::is_plain_send(sent()); }
		RIDGE_HOT bool is_plain_receive() const
		{
			return !any(Cqe::owned_by_card.mask | Cqe::is_send.mask | top_of_opcode);
		}
		// Read from its first byte up, the dword of a ready send is its opcode plus a constant. Any
		// other entry gives a code that is out of range, so one comparison asks all three questions.
		RIDGE_HOT std::size_t sent() const
		{
			constexpr u32 asked = Cqe::opcode.mask | Cqe::is_send.mask | Cqe::owned_by_card.mask;
			return in_reverse((dword_ & Be32{asked})) - in_reverse(Be32{Cqe::is_send.mask});
		}
		RIDGE_HOT std::size_t received() const
		{
			return raw(receipts[in_reverse(dword_) & Cqe::receive_opcode.max]);
		}
		// Comes between a yes and any other load from the entry.
		RIDGE_HOT static void trust() { Env::Order::reads_before_reads(); }

	private:
		// Set in an error entry.
		static constexpr u32 top_of_opcode = Cqe::opcode.encode(0x80);

		RIDGE_HOT bool any(u32 bits) const { return (dword_ & Be32{bits}).stored() != 0; }
		// With the opcode, which is the first byte, at the bottom.
		RIDGE_HOT static std::size_t in_reverse(Be32 dword)
		{
			return __builtin_bswap32(dword.value());
		}

		Be32 dword_;
	};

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
		if (!traits.chains_errors)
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

	static Cqe on_lap(const Cqe &cqe, u32) { return cqe; }

	// In a resize only an entry in the new ring shows that the card has moved. Tavor keeps its place
	// modulo the size of the ring.
	static bool ends_ring(const u8 *) { return false; }
	static u32 resumes_at(const Cq &cq, u32 end)
	{
		return traits.has_records ? end : end & (cq.entries.geometry.depth - 1);
	}
	static bool has_moved(const Cq &cq, u32 end)
	{
		return is_ready(cq.successor->cqe(resumes_at(cq, end)), 0);
	}

	RIDGE_HOT static void publish_index(Cq &cq, u32 consumed)
	{
		if constexpr (!traits.has_records) {
			const u32 entries = consumed - std::exchange(cq.announced, consumed);
			if (entries != 0) [[likely]]
				ring_tavor(cq, TavorCommand::advance, entries - 1);
		} else {
			Env::Order::writes_before_writes();
			publish(cq.index_record, Be32{consumed});
		}
	}

	static void arm(const Cq &cq, bool solicited_only)
	{
		if constexpr (!traits.has_records) {
			ring_tavor(cq, solicited_only ? TavorCommand::arm_solicited : TavorCommand::arm_any,
				   TavorDoorbell::current_index);
		} else {
			using Doorbell = hw::CqArmDoorbell;
			const u32 index = read_once(cq.consumed);
			const u32 request = arm_request(cq, solicited_only);
			const auto record =
				Record{}.set(Record::counter, index)
					.set(Record::queue, raw(cq.number))
					.set(Record::type, hw::infinihost::RecordType::cq_arm)
					.set(Record::arm_sequence, Doorbell::sequence.decode(request))
					.set(Record::arm_command, Doorbell::command.decode(request));
			publish(cq.arm_record, as_word(record));
			ring_arm(cq, request, index);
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
