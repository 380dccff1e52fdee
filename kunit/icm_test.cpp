// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/memory/icm.hpp"
#include "fake_card.hpp"

namespace ridge::test {
namespace {

constexpr u64 chunk = IcmTable::usual_chunk_size;
constexpr u64 entry_size = 256, per_chunk = chunk / entry_size;
constexpr TablePlan four_chunks{
	.entry_size = entry_size, .count = 4 * per_chunk, .base = IcmAddress{1 << 30}};

Status a_chunk_is_mapped_from_its_first_pin_to_its_last()
{
	const auto bench = TRY(Bench::create());
	IcmTable table;
	TRY(table.start(bench->firmware(), bench->dma(), four_chunks));
	EXPECT_EQ(bench->card.icm_bytes_mapped, 0);

	auto first = TRY(table.pin(per_chunk));
	auto last = TRY(table.pin(2 * per_chunk - 1));
	EXPECT_EQ(bench->card.command_count(), 1);
	first = {};
	EXPECT_EQ(bench->card.icm_bytes_mapped, chunk);
	last = {};
	EXPECT_EQ(bench->card.icm_bytes_mapped, 0);
	EXPECT_EQ(bench->card.last_command().get(hw::Hcr::input), raw(four_chunks.base) + chunk);
	return {};
}

Status reserved_entries_are_mapped_for_the_life_of_the_table()
{
	const auto bench = TRY(Bench::create());
	TablePlan plan = four_chunks;
	plan.reserved = per_chunk + 1;
	{
		IcmTable table;
		TRY(table.start(bench->firmware(), bench->dma(), plan));
		TRY(table.pin(0));
		EXPECT_EQ(bench->card.icm_bytes_mapped, 2 * chunk);
	}
	EXPECT_EQ(bench->card.icm_bytes_mapped, 0);
	return {};
}

Status a_failed_mapping_undoes_the_whole_pin()
{
	for (u32 failing = 0; failing < 3; ++failing) {
		const auto bench = TRY(Bench::create());
		IcmTable table;
		TRY(table.start(bench->firmware(), bench->dma(), four_chunks));
		bench->card.failing_command = failing;
		EXPECT_ERROR(table.pin(1, 2 * per_chunk), EIO);
		EXPECT_EQ(bench->card.icm_bytes_mapped, 0);
		EXPECT(table.pin(1, 2 * per_chunk));
	}
	return {};
}

Status pins_stay_inside_the_table()
{
	const auto bench = TRY(Bench::create());
	IcmTable table;
	TRY(table.start(bench->firmware(), bench->dma(), {.entry_size = 64, .count = 100}));
	EXPECT_ERROR(table.pin(100), EINVAL);
	EXPECT_ERROR(table.pin(99, 2), EINVAL);
	EXPECT_ERROR(table.pin(~0ULL, 2), EINVAL);
	const auto last = TRY(table.pin(99));
	EXPECT_EQ(bench->card.icm_bytes_mapped, 2 * hw::icm_page_size);
	return {};
}

Status entries_end_with_their_chunk()
{
	const auto bench = TRY(Bench::create());
	constexpr u64 boundary = chunk / sizeof(u64);
	IcmTable table;
	TRY(table.start(bench->firmware(), bench->dma(), {.entry_size = sizeof(u64), .count = 2 * boundary}));
	const auto pin = TRY(table.pin(boundary - 2, 4));
	const auto before = table.entries_from<u64>(boundary - 1);
	EXPECT_EQ(before.size(), 1);
	before[0] = 11;
	table.entries_from<u64>(boundary)[0] = 22;

	u64 index = boundary - 2;
	for (const u64 expected : {0, 11, 22, 0})
		EXPECT_EQ(*static_cast<u64 *>(table.entry(index++)), expected);
	return {};
}

Status tables_are_aligned_to_their_size_and_leave_no_gaps()
{
	TablePlan tiny{1, 10}, large{256, 4096}, odd{64, 1500};
	std::array tables{&tiny, &large, &odd};
	EXPECT_EQ(pack_tables(tables, IcmAddress{1ULL << 32}, 0x1000), 0x121000);
	EXPECT_EQ(large.base, 0x100000000);
	EXPECT_EQ(odd.base, 0x100100000);
	EXPECT_EQ(tiny.base, 0x100120000);
	return {};
}

SUITE(icm, CASE(a_chunk_is_mapped_from_its_first_pin_to_its_last),
      CASE(reserved_entries_are_mapped_for_the_life_of_the_table),
      CASE(a_failed_mapping_undoes_the_whole_pin), CASE(pins_stay_inside_the_table),
      CASE(entries_end_with_their_chunk), CASE(tables_are_aligned_to_their_size_and_leave_no_gaps));

} // namespace
} // namespace ridge::test
