// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The MADs that the core offers to the driver before it looks for another taker.
#pragma once

#include "core/agents.hpp"
#include "rdma/device.hpp"

namespace ridge::rdma {

// `flags` are ib_process_mad_flags.
MadOrigin origin_of(PortNumber port, int flags, const ib_wc *completion, const ib_grh *grh);

// Returns ib_mad_result flags.
int process_mad(Device &device, const MadOrigin &origin, const hw::ib::Mad &mad, hw::ib::Mad &answer);

} // namespace ridge::rdma
