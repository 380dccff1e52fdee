// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Disjoint ranges of one address space, each mapped to a run of another.
#pragma once

#include <algorithm>
#include <map>

#include "ridge/hw/types.hpp"

namespace ridge::model {

// `target + n` is the target n bytes further on. The caller sees to it that no range wraps around.
template <class Target> class RangeMap {
public:
	void insert(u64 start, u64 size, Target target) { ranges_.emplace(start, Range{size, target}); }
	void clear() { ranges_.clear(); }
	std::size_t count() const { return ranges_.size(); }

	u64 total_size() const
	{
		u64 total = 0;
		for (const auto &[start, range] : ranges_)
			total += range.size;
		return total;
	}

	bool overlaps(u64 start, u64 size) const
	{
		const auto range = first_ending_after(start);
		return range != ranges_.end() && range->first < start + size;
	}

	// Removes whatever lies in the span, cutting the ranges at its ends. Returns how many bytes that was.
	u64 erase(u64 start, u64 size)
	{
		const u64 end = start + size;
		u64 erased = 0;
		for (auto next = first_ending_after(start); next != ranges_.end() && next->first < end;) {
			const auto [base, range] = *next;
			const u64 range_end = base + range.size;
			next = ranges_.erase(next);
			if (base < start)
				insert(base, start - base, range.target);
			if (range_end > end)
				insert(end, range_end - end, range.target + (end - base));
			erased += std::min(end, range_end) - std::max(start, base);
		}
		return erased;
	}

	// Calls visit(target, bytes before, bytes) for each piece. False at a hole, or once `visit` says so.
	template <class Visit> bool for_each_piece(u64 start, u64 size, Visit visit) const
	{
		auto range = first_ending_after(start);
		for (u64 done = 0; done < size; ++range) {
			if (range == ranges_.end() || range->first > start + done)
				return false;
			const u64 offset = start + done - range->first;
			const u64 piece = std::min(size - done, range->second.size - offset);
			if (!visit(range->second.target + offset, done, piece))
				return false;
			done += piece;
		}
		return true;
	}

private:
	struct Range {
		u64 size;
		Target target;
	};

	auto first_ending_after(u64 address) const
	{
		auto range = ranges_.upper_bound(address);
		if (range != ranges_.begin() &&
		    address - std::prev(range)->first < std::prev(range)->second.size)
			--range;
		return range;
	}

	std::map<u64, Range> ranges_;
};

} // namespace ridge::model
