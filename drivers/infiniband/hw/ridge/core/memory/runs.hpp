// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// An allocator of runs of consecutive numbers, whose cost does not depend on how many holes there are.
//
// A bitmap says which numbers are free. A binary tree stands over its words, and each node knows the longest
// gap below it, and the gaps that touch its two ends. So one descent finds the lowest gap that is long
// enough. The lowest, because that keeps the least context memory mapped.
#pragma once

#include "runtime/lock.hpp"
#include "runtime/memory.hpp"

namespace ridge::inline core {

class RunPool : Pinned {
public:
	struct Extent {
		u32 first;
		u32 count;
	};
	using Run = Lease<RunPool, Extent>;

	// The numbers from `first` up to, but not including, `end`.
	Status start(u32 first, u32 end);

	// Exactly `count` numbers. Fails with ENOSPC if no gap is long enough.
	Result<Run> take(u64 count);

private:
	// Lengths, within the numbers below one node.
	struct Gaps {
		u32 at_start;
		u32 at_end;
		u32 longest;
	};

	static Gaps gaps_in(u64 word);
	static Gaps joined(const Gaps &low, const Gaps &high, u32 size_of_each);

	friend Run;
	void take_back(Extent extent);
	u32 find(u32 count) const;
	void flip(Extent extent);

	Mutex<"ridge.runs"> lock_; // Guards what follows.
	Array<u64> free_;
	// The root is node 1, and node n's children are 2n and 2n + 1. The second half has a node for each
	// word.
	Array<Gaps> tree_;
};

} // namespace ridge::inline core
