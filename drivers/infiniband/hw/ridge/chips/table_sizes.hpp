// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// How large the card's tables are to be: what the administrator asked for, or else the chip's defaults.
#pragma once

#include "core/memory/regions.hpp"

namespace ridge::chips {

using TableSizes = ridge_table_sizes;

// Every size comes out as a power of two. Refuses one that the card cannot work with, and says which.
// The translation table's default is only its least size. It grows with the others and the host's memory.
Result<TableSizes> choose_table_sizes(device *log, const TableSizes &asked, const TableSizes &defaults,
				      const hw::DeviceLimits &limits);

} // namespace ridge::chips
