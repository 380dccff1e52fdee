// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The MADs that the core offers to the driver before it looks for another taker.
#pragma once

#include "firmware/agents.hpp"
#include "verbs/device.hpp"

namespace ridge::verbs {

// Returns ib_mad_result flags.
int process_mad(Device &device, const MadOrigin &origin, const hw::ib::Mad &mad, hw::ib::Mad &answer);

} // namespace ridge::verbs
