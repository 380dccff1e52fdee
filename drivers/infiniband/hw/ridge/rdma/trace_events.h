/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The tracepoints' records. Documentation/module.md describes them. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM ib_ridge

#if !defined(RIDGE_TRACE_EVENTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define RIDGE_TRACE_EVENTS_H

#include <linux/tracepoint.h>
#include <rdma/ib_verbs.h>

/* clang-format off */

#define RIDGE_DEVICE_FIELD __array(char, device, 16)
#define RIDGE_NAME_DEVICE(ib) strscpy_pad(__entry->device, dev_name(&(ib)->dev), sizeof(__entry->device))

/* Tools that read the formats know no enumerators, so these are the verbs API's numbers. */
#define RIDGE_STATE(state) __print_symbolic(state, \
	{0, "RESET"}, {1, "INIT"}, {2, "RTR"}, {3, "RTS"}, {4, "SQD"}, {5, "SQE"}, {6, "ERR"})
#define RIDGE_OPERATION(opcode) __print_symbolic(opcode, \
	{0, "write"}, {1, "write_imm"}, {2, "send"}, {3, "send_imm"}, {4, "read"}, {5, "cmp_swap"}, \
	{6, "fetch_add"}, {9, "send_inv"})
#define RIDGE_COMPLETED(opcode) __print_symbolic(opcode, \
	{0, "send"}, {1, "write"}, {2, "read"}, {3, "cmp_swap"}, {4, "fetch_add"}, {128, "recv"}, \
	{129, "recv_write_imm"})

TRACE_EVENT(ridge_qp_transition,
	TP_PROTO(const struct ib_qp *qp, enum ib_qp_state from, enum ib_qp_state to, int mask, int result),
	TP_ARGS(qp, from, to, mask, result),
	TP_STRUCT__entry(RIDGE_DEVICE_FIELD __field(u32, qp) __field(u32, from) __field(u32, to)
			 __field(int, mask) __field(int, result)),
	TP_fast_assign(
		RIDGE_NAME_DEVICE(qp->device);
		__entry->qp = qp->qp_num;
		__entry->from = from;
		__entry->to = to;
		__entry->mask = mask;
		__entry->result = result;
	),
	TP_printk("%s qp=%#x %s -> %s mask=%#x result=%d", __entry->device, __entry->qp,
		  RIDGE_STATE(__entry->from), RIDGE_STATE(__entry->to), __entry->mask, __entry->result)
);

/* A kernel consumer's request ID is often a pointer, so it is left out. */
TRACE_EVENT(ridge_completion_error,
	TP_PROTO(const struct ib_wc *wc, const char *cause),
	TP_ARGS(wc, cause),
	TP_STRUCT__entry(RIDGE_DEVICE_FIELD __field(u32, qp) __field(u32, status) __field(u32, syndrome)
			 __array(char, error, 40) __array(char, cause, 80)),
	TP_fast_assign(
		RIDGE_NAME_DEVICE(wc->qp->device);
		__entry->qp = wc->qp->qp_num;
		__entry->status = wc->status;
		__entry->syndrome = wc->vendor_err;
		strscpy_pad(__entry->error, ib_wc_status_msg(wc->status), sizeof(__entry->error));
		strscpy_pad(__entry->cause, cause, sizeof(__entry->cause));
	),
	TP_printk("%s qp=%#x %s (vendor syndrome %#x): %s", __entry->device, __entry->qp, __entry->error,
		  __entry->syndrome, __entry->cause)
);

TRACE_EVENT(ridge_post_send,
	TP_PROTO(const struct ib_qp *qp, const struct ib_send_wr *wr),
	TP_ARGS(qp, wr),
	TP_STRUCT__entry(RIDGE_DEVICE_FIELD __field(u64, id) __field(u32, qp) __field(u32, opcode)
			 __field(u32, flags) __field(int, entries)),
	TP_fast_assign(
		RIDGE_NAME_DEVICE(qp->device);
		__entry->id = wr->wr_id;
		__entry->qp = qp->qp_num;
		__entry->opcode = wr->opcode;
		__entry->flags = wr->send_flags;
		__entry->entries = wr->num_sge;
	),
	TP_printk("%s qp=%#x id=%llu %s flags=%#x entries=%d", __entry->device, __entry->qp, __entry->id,
		  RIDGE_OPERATION(__entry->opcode), __entry->flags, __entry->entries)
);

TRACE_EVENT(ridge_post_recv,
	TP_PROTO(const struct ib_device *ib, const char *kind, u32 number, const struct ib_recv_wr *wr),
	TP_ARGS(ib, kind, number, wr),
	TP_STRUCT__entry(RIDGE_DEVICE_FIELD __field(u64, id) __array(char, kind, 4) __field(u32, number)
			 __field(int, entries)),
	TP_fast_assign(
		RIDGE_NAME_DEVICE(ib);
		__entry->id = wr->wr_id;
		strscpy_pad(__entry->kind, kind, sizeof(__entry->kind));
		__entry->number = number;
		__entry->entries = wr->num_sge;
	),
	TP_printk("%s %s=%#x id=%llu entries=%d", __entry->device, __entry->kind, __entry->number, __entry->id,
		  __entry->entries)
);

TRACE_EVENT(ridge_completion,
	TP_PROTO(const struct ib_wc *wc),
	TP_ARGS(wc),
	TP_STRUCT__entry(RIDGE_DEVICE_FIELD __field(u64, id) __field(u32, qp) __field(u32, opcode)
			 __field(u32, status) __field(u32, bytes)),
	TP_fast_assign(
		RIDGE_NAME_DEVICE(wc->qp->device);
		__entry->id = wc->wr_id;
		__entry->qp = wc->qp->qp_num;
		__entry->opcode = wc->opcode;
		__entry->status = wc->status;
		__entry->bytes = wc->byte_len;
	),
	TP_printk("%s qp=%#x id=%llu %s status=%u bytes=%u", __entry->device, __entry->qp, __entry->id,
		  RIDGE_COMPLETED(__entry->opcode), __entry->status, __entry->bytes)
);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH rdma
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace_events
#include <trace/define_trace.h>
