// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Defines the tracepoints, and the functions of trace.hpp. */
#define CREATE_TRACE_POINTS
#include "rdma/trace_events.h"

/* clang-format off */

void ridge_trace_transition(const struct ib_qp *qp, enum ib_qp_state from, enum ib_qp_state to, int mask, int result)
{ trace_ridge_qp_transition(qp, from, to, mask, result); }
void ridge_trace_error(const struct ib_wc *completion, const char *cause)
{ trace_ridge_completion_error(completion, cause); }
void ridge_trace_send(const struct ib_qp *qp, const struct ib_send_wr *request) { trace_ridge_post_send(qp, request); }
void ridge_trace_receive(const struct ib_device *device, const char *kind, u32 number, const struct ib_recv_wr *request)
{ trace_ridge_post_recv(device, kind, number, request); }
void ridge_trace_completion(const struct ib_wc *completion) { trace_ridge_completion(completion); }
