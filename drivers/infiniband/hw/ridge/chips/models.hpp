// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The kinds of chip that the module drives.
#pragma once

#include "core/chip.hpp"

namespace ridge::chips {

// ConnectX and ConnectX-2 share their IDs.
extern const ChipModel connectx_model;
extern const ChipModel connectx3_model;

extern const ChipModel tavor_model;
extern const ChipModel arbel_compat_model;
extern const ChipModel arbel_model;
extern const ChipModel sinai_model;

} // namespace ridge::chips
