// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Says in words why a work request failed or was refused, on the queues that the kernel posts to.
#include "rdma/qp.hpp"
#include "rdma/trace.hpp"

namespace ridge::rdma {
namespace {

const char *likely_cause(ib_wc_status status)
{
	switch (status) {
	case IB_WC_LOC_LEN_ERR:
		return "the message does not fit its receive buffer, or the QP's limit";
	case IB_WC_LOC_QP_OP_ERR:
		return "the request does not suit this QP";
	case IB_WC_LOC_PROT_ERR:
		return "a local key does not cover its buffer, with these rights and in this PD";
	case IB_WC_WR_FLUSH_ERR:
		return "the QP is in the error state";
	case IB_WC_MW_BIND_ERR:
		return "the region or window cannot be bound, registered or invalidated so";
	case IB_WC_BAD_RESP_ERR:
		return "the peer's answer does not match the request";
	case IB_WC_LOC_ACCESS_ERR:
		return "the peer wrote where its key does not allow";
	case IB_WC_REM_INV_REQ_ERR:
		return "the peer's QP does not take this operation or length";
	case IB_WC_REM_ACCESS_ERR:
		return "the remote key does not cover the range, with these rights";
	case IB_WC_REM_OP_ERR:
		return "the peer's receive request is faulty";
	case IB_WC_RETRY_EXC_ERR:
		return "the peer does not answer";
	case IB_WC_RNR_RETRY_EXC_ERR:
		return "the peer has no receive posted";
	case IB_WC_REM_ABORT_ERR:
		return "the peer gave the operation up";
	default:
		return "the card gave no known reason";
	}
}

} // namespace

// Flushes only follow from another error, or from the consumer's own doing, so they are not logged.
void Kernel::report_error(const ib_wc &completion)
{
	const char *cause = likely_cause(completion.status);
	ridge_trace_error(&completion, cause);
	Device &device = Device::of(completion.qp->device);
	if (completion.status != IB_WC_WR_FLUSH_ERR && device.may_log_error(Qp::of(completion.qp).client()))
		dev_notice(&device.ib().dev, "QP %#x: %s (vendor syndrome %#x): %s\n", completion.qp->qp_num,
			   ib_wc_status_msg(completion.status), completion.vendor_err, cause);
}

// Linux takes no flushed MAD well, so QP1's sends on a dead card end in one of two other ways:
// - A query's answer may be in the CQ while its retry is posted. If that retry then fails, the SA client
//   calls back twice, and uses freed memory. So at first a send counts as a datagram that was lost. That
//   lasts until the receives are flushed, which takes many polls after the last answer.
// - The connection manager takes a flushed MAD for one that it has cancelled, and tells its consumer nothing.
//   NFS would wait for ever to be disconnected. So later sends get another error.
void Kernel::amend_flushed(ib_wc &flushed)
{
	if (flushed.qp->qp_type != IB_QPT_GSI)
		return;
	queue::QueuePair<Kernel> &qp = Qp::of(flushed.qp).data_path();
	if (flushed.opcode == IB_WC_RECV) {
		qp.send.lost_sends = qp.send.outstanding();
	} else if (qp.send.lost_sends > 0) {
		--qp.send.lost_sends;
		flushed.status = IB_WC_SUCCESS;
	} else {
		flushed.status = qp.receive.has_outstanding() ? IB_WC_SUCCESS : IB_WC_GENERAL_ERR;
	}
}

void Kernel::report_refusal(const queue::Refusal &refusal)
{
	const queue::RingGeometry &ring = refusal.geometry;
	(void)refuse(raw(refusal.error),
		     "a request of %d entries to %s %#x, which takes %u requests of %u: %s", refusal.entries,
		     ring.is_shared ? "SRQ" : "QP", refusal.queue, ring.capacity, ring.max_entries,
		     refusal.reason);
}

void Kernel::report_stray(QpTable *table, CqNumber cq, QpNumber qp)
{
	if (table->strays.allows())
		dev_warn(table->log, "CQ %#x has an entry for no request of QP %#x\n", raw(cq), raw(qp));
}

} // namespace ridge::rdma
