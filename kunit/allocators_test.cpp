// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/memory/object_table.hpp"
#include "core/memory/runs.hpp"
#include "harness.hpp"

namespace ridge::test {
namespace {

Status numbers_keep_to_their_range_and_come_back()
{
	NumberPool pool;
	pool.start(8, 10);
	auto first = TRY(pool.take());
	const auto second = TRY(pool.take());
	EXPECT_EQ(*first, 8);
	EXPECT_EQ(*second, 9);
	EXPECT_ERROR(pool.take(), ENOSPC);
	first = {};
	EXPECT_EQ(*TRY(pool.take()), 8);
	return {};
}

Status late_reuse_goes_round_and_skips_what_is_held()
{
	NumberPool pool;
	pool.start(4, 7, Reuse::late);
	const auto held = TRY(pool.take());
	for (const u32 expected : {5, 6, 5, 6})
		EXPECT_EQ(*TRY(pool.take()), expected);
	return {};
}

Status an_empty_range_has_no_numbers()
{
	NumberPool pool;
	pool.start(5, 5);
	EXPECT_ERROR(pool.take(), ENOSPC);
	return {};
}

Status a_range_is_aligned_and_avoids_what_is_taken()
{
	NumberPool pool;
	pool.start(3, 30, Reuse::late);
	auto high = TRY(pool.take_range(8));
	EXPECT_EQ(high->first, 16);
	std::array<NumberPool::Number, 11> singles;
	for (auto &single : singles)
		single = TRY(pool.take());
	EXPECT_EQ(*singles.back(), 13);
	EXPECT_ERROR(pool.take_range(8), ENOSPC);
	EXPECT_ERROR(pool.take_range(6), EINVAL);

	// A search that fails halfway keeps nothing.
	for (auto &single : std::span{singles}.first(10))
		single = {};
	EXPECT_ERROR(pool.take_range(8), ENOSPC);
	const auto top = TRY(pool.take_range(4));
	EXPECT_EQ(top->first, 24);
	EXPECT_EQ(TRY(pool.take_range(4))->first, 8);
	high = {};
	EXPECT_EQ(TRY(pool.take_range(8))->first, 16);
	return {};
}

Status runs_fill_the_pool_exactly_and_gaps_merge()
{
	RunPool pool;
	TRY(pool.start(3, 203));
	auto low = TRY(pool.take(70));
	auto middle = TRY(pool.take(61));
	const auto high = TRY(pool.take(69));
	EXPECT_EQ(low->first, 3);
	EXPECT_EQ(middle->first, 73);
	EXPECT_EQ(high->first, 134);
	EXPECT_ERROR(pool.take(1), ENOSPC);

	middle = {};
	EXPECT_ERROR(pool.take(62), ENOSPC);
	low = {};
	EXPECT_EQ(TRY(pool.take(131))->first, 3);
	return {};
}

// Beside the plainest first fit there is.
Status each_run_is_the_lowest_that_fits()
{
	constexpr u32 first = 5, end = 1500, holders = 60, rounds = 1500;
	RunPool pool;
	TRY(pool.start(first, end));
	const auto is_taken = TRY(Array<bool>::create(end));
	const auto runs = TRY(Array<RunPool::Run>::create(holders));
	const auto mark = [&](const RunPool::Run &run, bool taken) {
		for (u32 offset = 0; run && offset < run->count; ++offset)
			is_taken[run->first + offset] = taken;
	};

	u32 random = 1, refusals = 0;
	const auto below = [&](u32 limit) { return ((random = random * 1664525 + 1013904223) >> 8) % limit; };
	for (u32 round = 0; round < rounds; ++round) {
		RunPool::Run &run = runs[below(holders)];
		mark(run, false);
		run = {};

		const u32 count = 1 + below(round % 3 == 0 ? 200 : 9);
		u32 expected = first;
		for (u32 number = first; number < end && number - expected < count; ++number)
			if (is_taken[number])
				expected = number + 1;
		if (expected + count > end) {
			EXPECT_ERROR(pool.take(count), ENOSPC);
			++refusals;
			continue;
		}
		run = TRY(pool.take(count));
		EXPECT_EQ(run->first, expected);
		mark(run, true);
	}
	EXPECT(refusals > 0);
	return {};
}

Status absurd_runs_are_refused()
{
	RunPool pool;
	TRY(pool.start(0, 64));
	EXPECT_ERROR(pool.take(0), EINVAL);
	for (const u64 count : {65ULL, 1ULL << 32, (1ULL << 32) + 1, ~0ULL})
		EXPECT_ERROR(pool.take(count), ENOSPC);
	return {};
}

Status a_full_table_is_out_of_memory()
{
	TestDevice device;
	TRY(device.start());
	ObjectTable<CqNumber> table;
	table.start(device.dma().owner(), "CQ", {.first = 1, .end = 2});
	const auto only = TRY(table.take());
	EXPECT_EQ(*only, 1);
	EXPECT_ERROR(table.take(), ENOMEM);
	return {};
}

SUITE(allocators, CASE(numbers_keep_to_their_range_and_come_back),
      CASE(late_reuse_goes_round_and_skips_what_is_held), CASE(an_empty_range_has_no_numbers),
      CASE(a_range_is_aligned_and_avoids_what_is_taken), CASE(runs_fill_the_pool_exactly_and_gaps_merge),
      CASE(each_run_is_the_lowest_that_fits), CASE(absurd_runs_are_refused),
      CASE(a_full_table_is_out_of_memory));

} // namespace
} // namespace ridge::test
