// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What the card finds in a frame that it receives, and how the CQE says it.
#pragma once

#include "model/ethernet/frame.hpp"
#include "ridge/hw/connectx/ethernet/queues.hpp"

namespace ridge::model::connectx {

// `sums_all_ip` is CONFIG_DEV's checksum mode.
ethernet::Findings examine(const ethernet::Frame &frame, bool strips_tag, bool sums_all_ip);
void describe_frame(hw::connectx::Cqe &cqe, const ethernet::Findings &findings);

} // namespace ridge::model::connectx
