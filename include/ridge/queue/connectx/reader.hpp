// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Reads a ConnectX CQ.
//
// The card flips the sense of the owner bit on each lap, so an entry is ready if that bit matches the lap,
// and nothing is handed back. The consumer index reaches the card by a doorbell record. An entry names a send
// by its counter and an SRQ's receive by its index. A QP's own receives complete one by one, and need no
// name.
#pragma once

#include "ridge/hw/connectx/cqe.hpp"
#include "ridge/hw/connectx/doorbell.hpp"
#include "ridge/hw/connectx/ethernet/roce.hpp"
#include "ridge/queue/arm.hpp"
#include "ridge/queue/completion.hpp"

namespace ridge::queue::connectx {

template <class Env> class Reader {
	using Cq = CompletionRing<Env>;
	using Record = hw::connectx::CqRecord;

public:
	using Cqe = hw::connectx::Cqe;

	// The firmware sets the owner bits when it takes the buffer.
	static void prepare(const CqeArray<Env> &) {}

	RIDGE_HOT static bool is_ready(const u8 *cqe, u32 lap)
	{
		return !(tag_of(cqe, lap) & Cqe::owner.mask);
	}

	// A first look at an entry that may not be ready. Its tag has the owner bit on top, then the send
	// bit, then the opcode. So the tag of a ready receive is its opcode, that of a ready send is its
	// opcode plus a constant, and one comparison asks all three questions.
	class Glance {
	public:
		RIDGE_HOT Glance(const u8 *cqe, u32 lap) : tag_(tag_of(cqe, lap)) {}

		RIDGE_HOT bool is_ready() const { return !(tag_ & Cqe::owner.mask); }
		RIDGE_HOT bool is_plain_send() const { return queue::is_plain_send(sent()); }
		// Invalidation is rare in a process, and usual in the kernel.
		RIDGE_HOT bool is_plain_receive() const
		{
			return tag_ <=
			       raw(Env::is_user_space ? Received::send_immediate : Received::send_invalidate);
		}
		RIDGE_HOT std::size_t sent() const { return tag_ - Cqe::is_send.mask; }
		RIDGE_HOT std::size_t received() const { return tag_; }
		// Comes between a yes and any other load from the entry.
		RIDGE_HOT static void trust() { Env::Order::reads_before_reads(); }

	private:
		std::size_t tag_;
	};

	RIDGE_HOT static bool is_send(const u8 *cqe) { return get(cqe, Cqe::is_send); }
	RIDGE_HOT static bool is_error(const u8 *cqe) { return get(cqe, Cqe::opcode) == Cqe::error_opcode; }

	RIDGE_HOT static Received received(const u8 *cqe)
	{
		using enum hw::connectx::ReceiveOpcode;
		static_assert(raw(rdma_write_immediate) == raw(Received::rdma_write_immediate) &&
			      raw(send_invalidate) == raw(Received::send_invalidate));
		const u32 opcode = get(cqe, Cqe::opcode);
		return opcode <= raw(send_invalidate) ? static_cast<Received>(opcode) : Received::send;
	}

	// libibverbs' flag promises IPv4, and the kernel's does not.
	RIDGE_HOT static bool has_good_checksums(const u8 *cqe)
	{
		if constexpr (Env::is_user_space)
			return get(cqe, Cqe::l4_checksum_ok) && get(cqe, Cqe::ip_ok) && get(cqe, Cqe::ipv4);
		return get(cqe, Cqe::l4_checksum_ok) ||
		       (get(cqe, Cqe::ip_ok) && (get(cqe, Cqe::tcp) || get(cqe, Cqe::udp)) &&
			get(cqe, Cqe::checksum) == Cqe::good_checksum);
	}

	static std::optional<SrqNumber> xrc_srq(const u8 *cqe)
	{
		if (!Env::is_user_space || is_send(cqe) ||
		    !(raw(get(cqe, Cqe::qp)) & hw::connectx::xrc_qp_bit))
			return std::nullopt;
		return get(cqe, Cqe::xrc_srq);
	}

	static u64 timestamp(const u8 *cqe)
	{
		return u64{get(cqe, Cqe::timestamp_high)} << Cqe::timestamp_low_bits |
		       get(cqe, Cqe::timestamp_low);
	}

	RIDGE_HOT static u32 index_in(const SharedQueue<Env> &, const u8 *cqe)
	{
		return get(cqe, Cqe::wqe_counter);
	}

	// The ring's mask drops all but the counter.
	RIDGE_HOT static u32 index_in(const SendQueue<Env> &, const u8 *cqe)
	{
		return get_with_neighbours(cqe, Cqe::wqe_counter);
	}

	template <class Id> RIDGE_HOT static bool retire_receive(ReceiveQueue<Env> &queue, const u8 *, Id &id)
	{
		return queue.retire_oldest(id);
	}

	// Each flushed WQE has an entry of its own.
	static std::optional<Cqe> flush_next(const WorkQueues<Env> &, const u8 *) { return std::nullopt; }
	RIDGE_HOT static void hand_back(u8 *) {}

	static Cqe on_lap(Cqe cqe, u32 lap) { return cqe.set(Cqe::owner, lap != 0); }

	// In a resize the card ends the old ring with a marker, which takes up one count.
	static bool ends_ring(const u8 *cqe) { return get(cqe, Cqe::opcode) == Cqe::resize_opcode; }
	static u32 resumes_at(const Cq &, u32 end) { return end + 1; }
	static bool has_moved(const Cq &cq, u32 end)
	{
		const u8 *cqe = cq.entries.cqe(end);
		return is_ready(cqe, cq.entries.lap_of(end)) && ends_ring(cqe);
	}

	RIDGE_HOT static void publish_index(const Cq &cq, u32 consumed)
	{
		Env::Order::reads_before_writes();
		publish(cq.index_record, Be32{Record::consumer_index.encode(consumed)});
	}

	static void arm(const Cq &cq, bool solicited_only)
	{
		using Doorbell = hw::CqArmDoorbell;
		static_assert(Record::arm_sequence.mask == Doorbell::sequence.mask &&
			      Record::arm_command.mask == Doorbell::command.mask);
		const u32 index = read_once(cq.consumed) & Record::arm_index.max;
		const u32 request = arm_request(cq, solicited_only);
		publish(cq.index_record + Record::arm_index.offset, Be32{request | index});
		ring_arm(cq, request, index);
	}

private:
	// An entry's last byte, whose owner bit is clear here if the entry is ready.
	RIDGE_HOT static u32 tag_of(const u8 *cqe, u32 lap) { return peek(cqe + sizeof(Cqe) - 1) ^ lap; }
};

// For a device that has an Ethernet port. The others do not pay for asking a QP's link.
template <class Env> struct EthernetReader : Reader<Env> {
	// Corrects a receive's completion: the entry has a tag and a MAC where InfiniBand has an SL, a LID
	// and checksum flags.
	RIDGE_HOT static void describe_link(const u8 *cqe, typename Env::Completion &completion)
	{
		using Cqe = hw::connectx::eth::RoceCqe;
		const u16 tag = get(cqe, Cqe::tag);
		completion.sl = tag >> hw::roce::tag_priority_shift;
		completion.slid = 0;
		if constexpr (requires { completion.smac; }) {
			constexpr u16 no_vlan = 0xffff;
			completion.vlan_id =
				get(cqe, Cqe::has_customer_tag) ? tag & hw::roce::vlan_mask : no_vlan;
			__builtin_memcpy(completion.smac, cqe + Cqe::source.offset + sizeof(tag),
					 hw::roce::mac_size);
			completion.wc_flags = (completion.wc_flags & ~completion_flag::checksum_ok<Env>) |
					      completion_flag::source_mac | completion_flag::vlan;
		}
	}
};

} // namespace ridge::queue::connectx
