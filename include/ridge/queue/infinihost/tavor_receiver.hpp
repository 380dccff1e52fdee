// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Tavor's receive queues, which have no doorbell record.
//
// Each WQE holds the address of the next from the start. A post adds the size of its WQE to the one before,
// which completes that link. A doorbell then gives the address and size of a chain's first WQE, and the
// chain's length, which is at most 256.
#pragma once

#include "ridge/queue/infinihost/sender.hpp"

namespace ridge::queue::infinihost {

template <class Env, class Queue> class TavorReceiver : public ReceiveWriter<Env, Queue> {
	using Next = hw::infinihost::NextSegment;
	using Doorbell = hw::infinihost::TavorReceiveDoorbell;

public:
	using Request = typename Env::ReceiveRequest;

	explicit TavorReceiver(Queue &queue) : queue_(queue) {}

	RIDGE_HOT void append(auto, Space &space, const Request &request, Piece piece, bool)
	{
		const std::size_t index = queue_.claim(space, request.wr_id);
		u8 *wqe = queue_.wqe(index);
		if constexpr (is_shared)
			put_end_of_list(wqe + sizeof(Next) + entry_size);
		piece.put_segment(wqe + sizeof(Next));
		submit(space, wqe, index, sizeof(Next) + entry_size);
	}

	RIDGE_HOT bool append(Space &space, const Request &request)
	{
		u8 *wqe = queue_.wqe(queue_.index_of(space));
		u8 *list = wqe + sizeof(Next), *end = write_scatter(list, entries_of(request));
		if (!end) [[unlikely]]
			return false;
		if (is_shared && end != list + queue_.geometry.max_entries * entry_size)
			put_end_of_list(end);
		const std::size_t index = queue_.claim(space, request.wr_id);
		if constexpr (!is_shared) {
			if (queue_.is_holding() && index == 0)
				queue_.first_held_size = (end - wqe) / hw::wqe_unit;
		}
		submit(space, wqe, index, end - wqe);
		return true;
	}

	RIDGE_HOT void finish(Space)
	{
		if (count_ != 0) [[likely]]
			ring_for(queue_, first_, count_);
	}

	// Once the QP has left RESET, in which the card ignores its doorbells. The held WQEs start the ring.
	static void announce_held(Queue &queue)
	{
		for (u32 index = 0; index < queue.head; index += Doorbell::max_count) {
			const u32 size = index == 0 ? queue.first_held_size
						    : get(queue.wqe(index - 1), Next::next_size);
			ring_for(queue, queue.offset_of(index) | size,
				 sizing::least(queue.head - index, Doorbell::max_count));
		}
	}

private:
	static constexpr bool is_shared = std::is_same_v<Queue, SharedQueue<Env>>;

	// The longest chain's count is written as 0.
	RIDGE_HOT static void ring_for(const Queue &queue, u32 first, u32 count)
	{
		ring<Env, Doorbell>(queue.uar, first, queue.doorbell | Doorbell::count.encode(count));
	}

	// An SRQ's WQEs state no size.
	RIDGE_HOT void submit(Space space, u8 *wqe, std::size_t index, u32 bytes)
	{
		queue_.commit(space);
		const u32 size = is_shared ? 0 : bytes / hw::wqe_unit;
		u8 *previous = std::exchange(queue_.last_wqe, wqe);
		if constexpr (is_shared) {
			put(wqe + Next::next_size.offset, Be32{0});
		} else {
			put(wqe, Next::next_has_doorbell, true);
			put(wqe, Next::signaled, true);
		}
		Env::Order::writes_before_writes();
		publish(previous + Next::next_size.offset, Be32{Next::next_has_doorbell.mask | size});

		if (count_++ == 0)
			first_ = queue_.offset_of(index) | size;
		if (count_ == Doorbell::max_count) [[unlikely]] {
			if (!queue_.is_holding())
				finish(space);
			count_ = 0;
		}
	}

	Queue &queue_;
	u32 first_ = 0; // the doorbell's description of the first WQE
	u32 count_ = 0;
};

} // namespace ridge::queue::infinihost
