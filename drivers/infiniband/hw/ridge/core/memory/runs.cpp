// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/memory/runs.hpp"

#include "runtime/arithmetic.hpp"

namespace ridge::inline core {
namespace {

constexpr u32 word_size = 64;
constexpr u32 root = 1;

// The bits of `word` at which `count` ones in a row begin.
u64 starts_of_runs(u64 word, u32 count)
{
	for (u32 length = 1; length < count;) {
		const u32 step = min(length, count - length);
		word &= word >> step;
		length += step;
	}
	return word;
}

} // namespace

Status RunPool::start(u32 first, u32 end)
{
	const u64 words = std::bit_ceil(divide_up<u64>(end, word_size));
	free_ = TRY(Array<u64>::create(words));
	tree_ = TRY(Array<Gaps>::create(2 * words));
	const auto held = lock_.hold();
	if (first < end)
		flip({first, end - first});
	return {};
}

Result<RunPool::Run> RunPool::take(u64 count)
{
	TRY(require(count > 0));
	const auto held = lock_.hold();
	TRY(require(count <= tree_[root].longest, ENOSPC));
	const Extent extent{find(count), static_cast<u32>(count)};
	flip(extent);
	return Run{*this, extent};
}

void RunPool::take_back(Extent extent)
{
	const auto held = lock_.hold();
	flip(extent);
}

u32 RunPool::find(u32 count) const
{
	u32 node = root, first = 0;
	for (u32 half = free_.size() * word_size / 2; half >= word_size; half /= 2) {
		node *= 2;
		const Gaps &low = tree_[node], &high = tree_[node + 1];
		if (low.longest >= count)
			continue;
		if (low.at_end + high.at_start >= count)
			return first + half - low.at_end;
		first += half;
		++node;
	}
	return first + std::countr_zero(starts_of_runs(free_[first / word_size], count));
}

// The numbers are either all free or all taken.
void RunPool::flip(Extent extent)
{
	lock_.assert_held();
	const u32 last = extent.first + extent.count - 1;
	u32 low = extent.first / word_size, high = last / word_size;
	for (u32 word = low; word <= high; ++word) {
		const u64 from_first = word == low ? ~0ULL << extent.first % word_size : ~0ULL;
		const u64 up_to_last = word == high ? ~0ULL >> (word_size - 1 - last % word_size) : ~0ULL;
		free_[word] ^= from_first & up_to_last;
		tree_[free_.size() + word] = gaps_in(free_[word]);
	}

	low += free_.size();
	high += free_.size();
	for (u32 child_size = word_size; low > root; child_size *= 2) {
		low /= 2;
		high /= 2;
		for (u32 node = low; node <= high; ++node)
			tree_[node] = joined(tree_[2 * node], tree_[2 * node + 1], child_size);
	}
}

RunPool::Gaps RunPool::gaps_in(u64 word)
{
	Gaps gaps{.at_start = static_cast<u32>(std::countr_one(word)),
		  .at_end = static_cast<u32>(std::countl_one(word))};
	for (u64 rest = word; rest != 0; rest &= rest + 1) {
		rest >>= std::countr_zero(rest);
		gaps.longest = max(gaps.longest, std::countr_one(rest));
	}
	return gaps;
}

RunPool::Gaps RunPool::joined(const Gaps &low, const Gaps &high, u32 size_of_each)
{
	return {.at_start = low.at_start + (low.at_start == size_of_each ? high.at_start : 0),
		.at_end = high.at_end + (high.at_end == size_of_each ? low.at_end : 0),
		.longest = max(max(low.longest, high.longest), low.at_end + high.at_start)};
}

} // namespace ridge::inline core
