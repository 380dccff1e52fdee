// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Receive-side scaling: a hash of a frame's addresses and ports chooses among consecutive QPs.
#pragma once

#include "model/ethernet/frame.hpp"
#include "ridge/hw/connectx/ethernet/queues.hpp"

namespace ridge::model::connectx {

struct RssChoice {
	QpNumber qp;
	u32 hash;
};

RssChoice spread(const hw::connectx::eth::RssContext &context, const ethernet::Frame &frame);

} // namespace ridge::model::connectx
