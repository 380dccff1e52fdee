// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Hands send WQEs to an InfiniHost: each is linked to its predecessor, and a doorbell describes the first.
#pragma once

#include "ridge/hw/infinihost/doorbell.hpp"
#include "ridge/queue/receive.hpp"
#include "ridge/queue/send.hpp"

namespace ridge::queue::infinihost {

template <class Queue> RIDGE_HOT u32 link_address(const Queue &queue, u32 index)
{
	return queue.offset_of(index) >> hw::infinihost::log_wqe_alignment;
}

template <class Env, Format format> class Sender {
	using Next = hw::infinihost::NextSegment;
	using Doorbell = hw::infinihost::SendDoorbell;

public:
	explicit Sender(SendQueue<Env> &queue) : queue_(queue) {}

	// To signal every request is a setting of the QP's context.
	static Be32 flag_word(bool signaled, bool solicited, bool)
	{
		return Next{}
			.set(Next::signaled, signaled)
			.set(Next::solicited, solicited)
			.set(Next::always_one, true)
			.dword_of(Next::signaled);
	}

	RIDGE_HOT void submit(const Draft &draft, u32 counter, bool is_last)
	{
		// Only an empty link stops Tavor. Arbel stops at the count in the doorbell record.
		if constexpr (format == Format::tavor)
			put(draft.wqe, Be64{0});
		put(draft.wqe + Next::signaled.offset, draft.flags);
		put(draft.wqe + Next::immediate.offset, draft.immediate);
		link(draft, counter);

		if (count_++ == 0)
			describe_first(draft, counter);
		if (format == Format::arbel && count_ == Doorbell::arbel_max_count && !is_last) [[unlikely]] {
			finish();
			count_ = 0;
		}
	}

	RIDGE_HOT void finish()
	{
		if constexpr (format == Format::arbel) {
			if (count_ == 0) [[unlikely]]
				return;
			doorbell_.set(Doorbell::arbel_count, count_);
			publish_head<Env>(queue_);
		}
		ring<Env>(queue_.uar, doorbell_);
	}

private:
	// The card may follow the link as soon as it has a size.
	RIDGE_HOT void link(const Draft &draft, u32 counter) const
	{
		const auto next =
			Next{}.set(Next::next_address, link_address(queue_, queue_.slot(counter)))
				.set(Next::next_opcode, draft.opcode)
				.set(Next::next_has_doorbell, format == Format::arbel || count_ == 0)
				.set(Next::next_fence, draft.fence)
				.set(Next::next_size, draft.size / hw::wqe_unit);
		u8 *previous = queue_.wqe(queue_.slot(counter - 1));
		publish(previous, next, Next::next_address);
		Env::Order::writes_before_writes();
		publish(previous, next, Next::next_size);
	}

	RIDGE_HOT void describe_first(const Draft &draft, u32 counter)
	{
		doorbell_ = Doorbell{}
				    .set(Doorbell::opcode, draft.opcode)
				    .set(Doorbell::fence, draft.fence)
				    .set(Doorbell::qp, QpNumber{queue_.number})
				    .set(Doorbell::size, draft.size / hw::wqe_unit);
		if constexpr (format == Format::arbel)
			doorbell_.set(Doorbell::arbel_counter, counter);
		else
			doorbell_.set(Doorbell::tavor_address, link_address(queue_, queue_.slot(counter)));
	}

	SendQueue<Env> &queue_;
	Doorbell doorbell_{};
	u32 count_ = 0;
};

} // namespace ridge::queue::infinihost
