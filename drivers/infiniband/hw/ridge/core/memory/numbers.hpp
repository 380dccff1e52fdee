// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// An allocator of numbers.
#pragma once

#include "runtime/lock.hpp"
#include "runtime/memory.hpp"

namespace ridge::inline core {

enum class Reuse : u8 {
	soon, // The lowest free number, which keeps little context memory mapped.
	late, // Round robin, for numbers that stale packets may still carry.
};

// The numbers from `first` up to, but not including, `end`. It works in any context.
class NumberPool : Pinned {
public:
	using Number = Lease<NumberPool, u32>;

	struct Span {
		u32 first;
		u32 count;
	};
	using Range = Lease<NumberPool, Span>;

	NumberPool() { xa_init_for_numbers(&used_); }
	~NumberPool() { xa_destroy(&used_); }

	void start(u32 first, u32 end, Reuse reuse = Reuse::soon);

	// Fails with ENOSPC if all are taken.
	Result<Number> take(gfp_t flags = GFP_KERNEL);
	// One that is among the first `usable` of a block of `period` numbers. Sleeps.
	Result<Number> take_early(u32 usable, u32 period);
	void take_back(u32 number) { xa_free_number(&used_, number); }

	// Consecutive numbers that start at a multiple of `count`, which is a power of two. Sleeps.
	Result<Range> take_range(u32 count);
	void take_back(Span span);

private:
	xarray used_; // Not an ida, which leaks a bitmap whenever it has to wait for a node.
	u32 first_ = 0;
	u32 end_ = 0;
	Reuse reuse_ = Reuse::soon;
	Relaxed<u32> next_;
};

} // namespace ridge::inline core
