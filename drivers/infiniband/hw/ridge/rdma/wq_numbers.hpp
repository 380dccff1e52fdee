// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The numbers of one process's WQs. The card spreads frames only over an aligned range of consecutive QPs, so
// WQs that are made in a row get consecutive numbers, from the start of such a range.
#pragma once

#include "core/adapter.hpp"

namespace ridge::rdma {

class WqNumbers : Pinned {
	struct Range {
		NumberPool::Range numbers;
		u32 given = 0;
		u32 users = 0;
	};

public:
	struct Place {
		Range *range;
		QpNumber number;
	};
	using Number = Lease<WqNumbers, Place>;

	explicit WqNumbers(Adapter &adapter) : adapter_(adapter) {}

	// A size above 1 starts a new range. So does the first WQ after any has been destroyed.
	Result<Number> take(u32 range_size)
	{
		const auto held = lock_.hold();
		if (range_size > 1 || !open_ || open_->given == open_->numbers->count)
			open_ = TRY(open(range_size));
		++open_->users;
		return Number{*this, {open_, QpNumber{open_->numbers->first + open_->given++}}};
	}

private:
	// Only mlx4dv can say how many WQs are to come. Without it the range is as large as can be had.
	Result<Range *> open(u32 least)
	{
		auto range = TRY(make<Range>());
		for (u32 size = least > 1 ? least : adapter_.capabilities.ethernet.max_spread;; size /= 2) {
			auto numbers = adapter_.numbers.qps.set_aside(size);
			if (!numbers && size > least)
				continue;
			range->numbers = TRY(std::move(numbers));
			const u32 first = range->numbers->first;
			return ranges_.insert(first, std::move(range));
		}
	}

	friend Number;
	void take_back(const Place &place)
	{
		const auto held = lock_.hold();
		open_ = nullptr;
		if (--place.range->users == 0)
			ranges_.erase(place.range->numbers->first);
	}

	Adapter &adapter_;
	Mutex<"ridge.wq.numbers"> lock_; // Guards what follows.
	OwningTable<Range> ranges_;
	Range *open_ = nullptr;
};

} // namespace ridge::rdma
