// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "chips/table_sizes.hpp"

namespace ridge::chips {
namespace {

using Limits = hw::DeviceLimits;

constexpr u32 most_mtt_segments = (1U << 31) / Regions::mtts_per_segment;

struct Rule {
	const char *parameter;
	u32 TableSizes::*size;
	u32 least;
	u32 most;
};

// Every queue and region takes a segment, however small it is. Beside them, twice the host's memory fits.
u32 mtt_segments_for(const TableSizes &sizes)
{
	const u64 objects = u64{sizes.qps} + sizes.cqs + sizes.srqs + sizes.mpts;
	const u64 memory = 2 * u64{totalram_pages()} / Regions::mtts_per_segment;
	return static_cast<u32>(min(std::bit_ceil(objects + memory), most_mtt_segments));
}

} // namespace

Result<TableSizes> choose_table_sizes(device *log, const TableSizes &asked, const TableSizes &defaults,
				      const Limits &limits)
{
	// The top bit of a 24-bit number marks an XRC QP, and is part of a Sinai's keys.
	constexpr u32 most_objects = 1 << 23;
	// Providers split the QP table into this many parts.
	constexpr u32 least_qps = 256;
	const auto beyond = [&](auto log_reserved) { return 2U << limits.get(log_reserved); };
	const Rule rules[] = {
		{"num_qp", &TableSizes::qps, max(beyond(Limits::log_reserved_qps), least_qps), most_objects},
		{"num_cq", &TableSizes::cqs, beyond(Limits::log_reserved_cqs), most_objects},
		{"num_srq", &TableSizes::srqs, beyond(Limits::log_reserved_srqs),
		 min(1U << limits.get(Limits::log_max_srqs), most_objects)},
		{"num_mpt", &TableSizes::mpts, beyond(Limits::log_reserved_mpts), most_objects},
		{"num_mtt", &TableSizes::mtt_segments, 1 << 10, most_mtt_segments},
		{"num_mcg", &TableSizes::groups, 2, 1 << 17},
		{"rdb_per_qp", &TableSizes::responder_reads, 1,
		 1U << min(limits.get(Limits::log_max_responder_reads),
			   hw::QpContext::log_responder_reads.max)},
		{"num_udav", &TableSizes::address_vectors, 1, most_objects},
	};

	TableSizes sizes = defaults;
	for (const auto &[parameter, size, least, most] : rules) {
		const u32 wanted = asked.*size;
		if (wanted == 0)
			continue;
		if (wanted > most || std::bit_ceil(wanted) < least) {
			dev_err(log, "%s=%u is out of range: this card takes %u to %u\n", parameter, wanted,
				least, most);
			return Error{EINVAL};
		}
		sizes.*size = std::bit_ceil(wanted);
	}
	if (asked.mtt_segments == 0)
		sizes.mtt_segments = max(defaults.mtt_segments, mtt_segments_for(sizes));
	return sizes;
}

} // namespace ridge::chips
