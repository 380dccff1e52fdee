// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Receive queues that the card reads on its own, up to a count in a doorbell record: ConnectX's and Arbel's.
#pragma once

#include "ridge/hw/connectx/doorbell.hpp"
#include "ridge/queue/payload.hpp"
#include "ridge/queue/post.hpp"

namespace ridge::queue {

// Both families keep 16 bits of the count in the record's first dword.
template <class Env, class Queue> RIDGE_HOT void publish_head(const Queue &queue)
{
	Env::Order::writes_before_writes();
	publish(queue.record, Be32{hw::connectx::ReceiveRecord::counter.encode(queue.head)});
}

// What the Writers of all receive queues have in common.
template <class Env, class ReceivingQueue> struct ReceiveWriter {
	using Queue = ReceivingQueue;
	using Request = typename Env::ReceiveRequest;
	struct Form {};

	static constexpr bool has(Shape shape) { return shape == Shape::plain; }
	RIDGE_HOT static bool has_form(Form, const Request &request)
	{
		return is_simple(entries_of(request));
	}
	template <Shape> RIDGE_HOT static bool is(const Queue &, const Request &request)
	{
		return has_form({}, request);
	}
	template <Shape, class Action> RIDGE_HOT static auto with_form(const Request &, Action action)
	{
		return action(Form{});
	}
};

// For WQEs whose scatter list starts at `list_offset`. With `has_spare_entry` each has room for two entries.
template <class Env, class Queue, u32 list_offset, bool has_spare_entry>
class RecordedReceiver : public ReceiveWriter<Env, Queue> {
public:
	using Request = typename Env::ReceiveRequest;

	explicit RecordedReceiver(Queue &queue) : queue_(queue) {}

	RIDGE_HOT void append(auto, Space &space, const Request &request, Piece piece, bool)
	{
		u8 *list = queue_.wqe(queue_.claim(space, request.wr_id)) + list_offset;
		piece.put_segment(list);
		if (has_spare_entry || queue_.geometry.max_entries > 1)
			put_end_of_list(list + entry_size);
	}

	RIDGE_HOT bool append(Space &space, const Request &request)
	{
		u8 *list = queue_.wqe(queue_.index_of(space)) + list_offset;
		if (!write_terminated_scatter(list, entries_of(request), queue_.geometry.max_entries))
			[[unlikely]]
			return false;
		queue_.claim(space, request.wr_id);
		return true;
	}

	RIDGE_HOT void finish(Space space)
	{
		queue_.commit(space);
		publish_head<Env>(queue_);
	}

	// Once the QP has left RESET. Until then its record had to stay zero (rule 28).
	static void announce_held(Queue &queue) { publish_head<Env>(queue); }

private:
	Queue &queue_;
};

} // namespace ridge::queue
