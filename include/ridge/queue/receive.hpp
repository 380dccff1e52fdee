// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Receive queues that the card reads on its own, up to a count in a doorbell record: ConnectX's and Arbel's.
#pragma once

#include "ridge/hw/connectx/doorbell.hpp"
#include "ridge/queue/payload.hpp"
#include "ridge/queue/state.hpp"

namespace ridge::queue {

// Both families keep 16 bits of the count in the record's first dword.
template <class Env, class Queue> RIDGE_HOT void publish_head(const Queue &queue)
{
	using Record = hw::connectx::ReceiveRecord;
	Env::Order::writes_before_writes();
	publish(queue.record, as_word(Record{}.set(Record::counter, queue.head)));
}

// A Writer for post(), for WQEs whose scatter list starts at `list_offset`.
template <class Env, class Queue, u32 list_offset> class RecordedReceiver {
public:
	explicit RecordedReceiver(Queue &queue) : queue_(queue) {}

	RIDGE_HOT bool append(const typename Env::ReceiveRequest &request)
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
