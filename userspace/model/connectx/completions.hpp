// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ConnectX's CQEs and CQ doorbell records.
#pragma once

#include "model/firmware/completion_queue.hpp"

namespace ridge::model::connectx {

RingEntry encode_cqe(const Completion &completion);
RingEntry with_timestamp(const RingEntry &entry, u64 clock);
RingEntry resize_marker();

std::unique_ptr<CqRecords> open_cq_records(const Platform &platform, CqNumber cq, BusAddress address);

} // namespace ridge::model::connectx
