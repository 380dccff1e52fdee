// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The tracepoints, which trace.c defines. Each function fires one if it is enabled.
#pragma once

#include "runtime/rdma.hpp"

extern "C" {
void ridge_trace_transition(const ib_qp *qp, ib_qp_state from, ib_qp_state to, int mask, int result);
void ridge_trace_error(const ib_wc *completion, const char *cause);

// Only for relayed clients.
void ridge_trace_send(const ib_qp *qp, const ib_send_wr *request);
void ridge_trace_receive(const ib_device *device, const char *kind, u32 number, const ib_recv_wr *request);
void ridge_trace_completion(const ib_wc *completion);
}
