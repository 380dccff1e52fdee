// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// How large the card's tables are to be: what the administrator asked for, or else the chip's defaults.
#pragma once

#include "firmware/regions.hpp"

namespace ridge::chips {

using TableSizes = ridge_table_sizes;

// Every size comes out as a power of two. Refuses one that the card cannot work with, and says which.
Result<TableSizes> choose_table_sizes(device *log, const TableSizes &asked, const TableSizes &defaults,
				      const hw::DeviceLimits &limits);

// Enough to register twice the host's memory beside the queues, and no fewer than `least`.
u32 mtt_segments_for_host(u32 least);

} // namespace ridge::chips
