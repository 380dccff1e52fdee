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

	static bool has_shapes(const Queue &queue) { return queue.geometry.max_entries != 0; }

	template <Shape shape> RIDGE_HOT static bool is(const Queue &, const Request &request)
	{
		return shape == Shape::plain && is_simple(entries_of(request));
	}

	// For the queues whose WQEs do not state their size.
	RIDGE_HOT static void write_only_entry(const Queue &queue, u8 *list, const Request &request)
	{
		put_scatter_entry(list, *request.sg_list);
		if (queue.geometry.max_entries != 1)
			put(list + entry_size, end_of_list());
	}
};

// For WQEs whose scatter list starts at `list_offset`.
template <class Env, class Queue, u32 list_offset> class RecordedReceiver : public ReceiveWriter<Env, Queue> {
public:
	using Request = typename Env::ReceiveRequest;

	explicit RecordedReceiver(Queue &queue) : queue_(queue) {}

	template <Shape> RIDGE_HOT void append(const Request &request, bool)
	{
		this->write_only_entry(queue_, queue_.wqe(queue_.claim(request.wr_id)) + list_offset,
				       request);
	}

	RIDGE_HOT bool append(const Request &request)
	{
		u8 *list = queue_.wqe(queue_.next_index()) + list_offset;
		if (!write_terminated_scatter(list, entries_of(request), queue_.geometry.max_entries))
			[[unlikely]]
			return false;
		queue_.claim(request.wr_id);
		return true;
	}

	RIDGE_HOT void finish() { publish_head<Env>(queue_); }

private:
	Queue &queue_;
};

} // namespace ridge::queue
