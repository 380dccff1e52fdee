// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "firmware/object_table.hpp"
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
      CASE(runs_fill_the_pool_exactly_and_gaps_merge), CASE(absurd_runs_are_refused),
      CASE(a_full_table_is_out_of_memory));

} // namespace
} // namespace ridge::test
