// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Tavor's receive queues, which have no doorbell record: a doorbell names a chain of WQEs and its length.
#pragma once

#include "ridge/queue/infinihost/sender.hpp"

namespace ridge::queue::infinihost {

// A Writer for post(). The links' addresses are in place already.
template <class Env, class Queue> class TavorReceiver {
	using Next = hw::infinihost::NextSegment;
	using Doorbell = hw::infinihost::TavorReceiveDoorbell;

public:
	explicit TavorReceiver(Queue &queue) : queue_(queue) {}

	RIDGE_HOT bool append(const typename Env::ReceiveRequest &request)
	{
		const u32 index = queue_.next_index();
		u8 *previous = queue_.wqe(previous_index());
		const auto size = write(queue_.wqe(index), request);
		if (!size) [[unlikely]]
			return false;
		queue_.claim(request.wr_id);

		Env::Order::writes_before_writes();
		publish(previous, Next{}.set(Next::next_has_doorbell, true).set(Next::next_size, *size),
			Next::next_size);

		if (count_++ == 0)
			doorbell_.set(Doorbell::address, link_address(queue_, index))
				.set(Doorbell::size, *size);
		if (count_ == Doorbell::max_count) [[unlikely]] {
			finish();
			count_ = 0;
		}
		return true;
	}

	RIDGE_HOT void finish()
	{
		if (count_ != 0) [[likely]]
			ring<Env>(queue_.uar,
				  doorbell_.set(Doorbell::queue, queue_.number).set(Doorbell::count, count_));
	}

private:
	static constexpr bool is_shared = std::is_same_v<Queue, SharedQueue<Env>>;

	RIDGE_HOT u32 previous_index() const
	{
		if constexpr (is_shared)
			return queue_.last_posted;
		else
			return queue_.slot(queue_.head - 1);
	}

	// Returns the size to announce. An SRQ's WQEs state none.
	RIDGE_HOT std::optional<u32> write(u8 *wqe, const typename Env::ReceiveRequest &request) const
	{
		u8 *list = wqe + sizeof(Next);
		if constexpr (is_shared) {
			if (!write_terminated_scatter(list, entries_of(request), queue_.geometry.max_entries))
				return std::nullopt;
			publish(wqe, Next{}, Next::next_size);
			return 0;
		} else {
			const u8 *end = write_scatter(list, entries_of(request));
			if (!end)
				return std::nullopt;
			const auto own = Next{}.set(Next::next_has_doorbell, true).set(Next::signaled, true);
			publish(wqe, own, Next::next_size);
			publish(wqe, own, Next::signaled);
			return (end - wqe) / hw::wqe_unit;
		}
	}

	Queue &queue_;
	Doorbell doorbell_{};
	u32 count_ = 0;
};

} // namespace ridge::queue::infinihost
