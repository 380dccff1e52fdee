// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Hands send WQEs to an InfiniHost.
//
// A WQE does not hold its own opcode and size: the one before it does, in its link. So a post completes that
// link, which a card that is still busy may follow at once. For a card that has stopped, a doorbell repeats
// the opcode and size of the first new WQE.
//
// Tavor follows links until it finds an empty one, and its doorbell gives an address. Arbel goes by the count
// in a doorbell record, and its doorbell gives a counter and covers at most 255 WQEs.
#pragma once

#include <utility>

#include "ridge/hw/infinihost/doorbell.hpp"
#include "ridge/queue/bodies.hpp"
#include "ridge/queue/receive.hpp"

namespace ridge::queue::infinihost {

template <class Queue> RIDGE_HOT u32 link_address(const Queue &queue, u32 index)
{
	return queue.offset_of(index) >> hw::infinihost::log_wqe_alignment;
}

template <class Env, Format format> class Sender {
	using Next = hw::infinihost::NextSegment;
	using Doorbell = hw::infinihost::SendDoorbell;
	static constexpr bool has_record = traits_of(format).has_records;

public:
	explicit Sender(SendQueue<Env> &queue) : queue_(queue) {}

	static constexpr Be32 checksum_flags{
		traits_of(format).computes_checksums ? Next::ip_checksum.mask | Next::l4_checksum.mask : 0};

	static u32 doorbell_of(QpNumber qp) { return Doorbell::qp.encode(qp); }

	// To signal every request is a setting of the QP's context.
	static Be32 flag_word(bool signaled, bool solicited, bool)
	{
		return Next{}
			.set(Next::signaled, signaled)
			.set(Next::solicited, solicited)
			.set(Next::always_one, true)
			.dword_of(Next::signaled);
	}

	RIDGE_HOT void submit(const Draft &draft, u32 counter, u32 index, bool is_last)
	{
		// The link may be left from an earlier lap.
		if constexpr (!has_record)
			put(draft.wqe, Be64{0});
		put(draft.wqe + Next::signaled.offset, draft.flags);
		put(draft.wqe + Next::immediate.offset, draft.immediate);

		// A WQE's offset is aligned, so it is its own address field.
		const u32 address = queue_.offset_of(index);
		link(draft, address);

		if (count_++ == 0)
			describe_first(draft, has_record ? Doorbell::arbel_counter.encode(counter) : address);
		if (has_record && count_ == Doorbell::arbel_max_count && !is_last) [[unlikely]] {
			finish();
			count_ = 0;
		}
	}

	RIDGE_HOT void finish()
	{
		u32 high = doorbell_high_;
		if constexpr (has_record) {
			if (count_ == 0) [[unlikely]]
				return;
			high |= Doorbell::arbel_count.encode(count_);
			publish_head<Env>(queue_);
		}
		ring<Env, Doorbell>(queue_.uar, high, queue_.doorbell | first_size_);
	}

private:
	// The card may follow the link as soon as it has a size.
	RIDGE_HOT void link(const Draft &draft, u32 address) const
	{
		u8 *previous = std::exchange(queue_.last_wqe, draft.wqe);
		publish(previous, Be32{address | Next::next_opcode.encode(draft.opcode)});
		Env::Order::writes_before_writes();
		publish(previous + Next::next_size.offset,
			Be32{Next::next_has_doorbell.encode(has_record || count_ == 0) |
			     Next::next_fence.encode(draft.fence) | draft.size / hw::wqe_unit});
	}

	RIDGE_HOT void describe_first(const Draft &draft, u32 place)
	{
		doorbell_high_ =
			place | Doorbell::opcode.encode(draft.opcode) | Doorbell::fence.encode(draft.fence);
		first_size_ = draft.size / hw::wqe_unit;
	}

	SendQueue<Env> &queue_;
	u32 doorbell_high_ = 0;
	u32 first_size_ = 0;
	u32 count_ = 0;
};

} // namespace ridge::queue::infinihost
