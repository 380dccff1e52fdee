// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What administrators' tools read: `hw_counters` and `rdma stat`, and the detail in `rdma res show -dd`.
#pragma once

#include "rdma/cq.hpp"
#include "rdma/qp.hpp"

namespace ridge::rdma {

// For a port, or for Counters::whole_card.
rdma_hw_stats *allocate_counters(ib_device *device, u32 port);
int read_counters(ib_device *device, rdma_hw_stats *counters, u32 port, int index);

Status describe(sk_buff *message, const Qp &qp);
Status describe(sk_buff *message, const Cq &cq);

} // namespace ridge::rdma
