// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Tavor's receive queues, which have no doorbell record: a doorbell names a chain of WQEs and its length.
#pragma once

#include "ridge/queue/infinihost/sender.hpp"

namespace ridge::queue::infinihost {

// The links' addresses are in place already.
template <class Env, class Queue> class TavorReceiver : public ReceiveWriter<Env, Queue> {
	using Next = hw::infinihost::NextSegment;
	using Doorbell = hw::infinihost::TavorReceiveDoorbell;

public:
	using Request = typename Env::ReceiveRequest;

	explicit TavorReceiver(Queue &queue) : queue_(queue) {}

	template <Shape> RIDGE_HOT void append(const Request &request, bool)
	{
		const u32 index = queue_.claim(request.wr_id);
		u8 *wqe = queue_.wqe(index);
		if constexpr (is_shared)
			this->write_only_entry(queue_, wqe + sizeof(Next), request);
		else
			put_scatter_entry(wqe + sizeof(Next), *request.sg_list);
		submit(wqe, index, sizeof(Next) + entry_size);
	}

	RIDGE_HOT bool append(const Request &request)
	{
		u8 *wqe = queue_.wqe(queue_.next_index());
		u8 *list = wqe + sizeof(Next), *end = list;
		if (is_shared ? !write_terminated_scatter(list, entries_of(request),
							  queue_.geometry.max_entries)
			      : !(end = write_scatter(list, entries_of(request)))) [[unlikely]]
			return false;
		submit(wqe, queue_.claim(request.wr_id), end - wqe);
		return true;
	}

	RIDGE_HOT void finish()
	{
		if (count_ != 0) [[likely]]
			ring<Env, Doorbell>(queue_.uar, first_,
					    queue_.number << std::countr_zero(Doorbell::queue.mask) |
						    Doorbell::count.encode(count_));
	}

private:
	static constexpr bool is_shared = std::is_same_v<Queue, SharedQueue<Env>>;

	// An SRQ's WQEs state no size.
	RIDGE_HOT void submit(u8 *wqe, u32 index, u32 bytes)
	{
		const u32 size = is_shared ? 0 : bytes / hw::wqe_unit;
		u8 *previous;
		if constexpr (is_shared) {
			put(wqe + Next::next_size.offset, Be32{0});
			previous = queue_.wqe(std::exchange(queue_.last_posted, index));
		} else {
			put(wqe, Next::next_has_doorbell, true);
			put(wqe, Next::signaled, true);
			previous = queue_.wqe(queue_.slot(index - 1));
		}
		Env::Order::writes_before_writes();
		publish(previous + Next::next_size.offset, Be32{Next::next_has_doorbell.mask | size});

		if (count_++ == 0)
			first_ = queue_.offset_of(index) | size;
		if (count_ == Doorbell::max_count) [[unlikely]] {
			finish();
			count_ = 0;
		}
	}

	Queue &queue_;
	u32 first_ = 0; // the doorbell's description of the first WQE
	u32 count_ = 0;
};

} // namespace ridge::queue::infinihost
