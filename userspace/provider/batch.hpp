// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The ibv_wr_* API. ConnectX may start on a WQE as soon as it is written, so a batch, which may yet be
// aborted, is kept as ordinary requests until ibv_wr_complete() posts it.
#pragma once

#include "environment.hpp"

namespace ridge::provider {

struct Qp;

struct Batch {
	// Fails unless the QP can have all the `operations`.
	Status allocate(queue::Format format, const queue::QpGeometry &geometry, u64 operations);

	// Each gives a request to fill in.
	ibv_send_wr &add_first()
	{
		count = 1;
		return first.request;
	}
	ibv_send_wr &add_another();
	void clear();
	// Room for the newest request's list or inline data. It is null if the batch is too long.
	u8 *space() const
	{
		return count - 1 < capacity ? spaces.data() + std::size_t{count - 1} * space_size : nullptr;
	}

	// Held from ibv_wr_start() to the batch's end. It is not the send queue's, so that a program may use
	// any other verb meanwhile.
	SpinLock lock;
	u32 count = 0;
	struct Item {
		ibv_send_wr request;
		ibv_sge entry;
	};
	Item first{};
	Item *newest = &first;
	const ibv_send_wr *refused = nullptr;

	// The last of these takes all that are beyond the capacity.
	Array<Item> others;
	Array<u8> spaces;
	u32 capacity = 0;
	u32 space_size = 0;
};

// Fills in the functions behind ibv_wr_start() and its kin.
void offer_batches(Qp &qp, queue::Format format, bool is_locked);

} // namespace ridge::provider
