// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The plain verbs that post and poll.
#include "context.hpp"

namespace ridge::provider {

namespace {

// From libibverbs' structures to the queues in them.

struct RingOf {
	RIDGE_HOT operator queue::CompletionRing<Env> &() const { return as<Cq>(cq).data_path.ring(); }
	ibv_cq *cq;
};

struct SendQueueOf {
	RIDGE_HOT operator queue::SendQueue<Env> &() const { return as<Qp>(qp).data_path.send; }
	ibv_qp *qp;
};

struct ReceiveQueueOf {
	RIDGE_HOT operator queue::ReceiveQueue<Env> &() const { return as<Qp>(qp).data_path.receive; }
	ibv_qp *qp;
};

struct SharedQueueOf {
	RIDGE_HOT operator queue::SharedQueue<Env> &() const { return as<Srq>(srq).data_path.queue(); }
	ibv_srq *srq;
};

template <class Hardware> int poll(ibv_cq *cq, int wanted, ibv_wc *completions)
{
	return queue::Poller<Env, Hardware, RingOf>::poll({cq}, wanted, completions);
}

// A context has one format, so these need not ask.
template <class Hardware> struct DataPath {
	static int post_send(ibv_qp *qp, ibv_send_wr *requests, ibv_send_wr **refused)
	{
		if (qp->qp_type == IBV_QPT_UD)
			return post_datagrams(qp, requests, refused);
		using Poster = queue::Poster<Env, queue::SendWriterFor<Env, Hardware, queue::ConnectedBody>,
					     SendQueueOf>;
		return raw(Poster::post({qp}, requests, as_read_only(refused)));
	}

	[[gnu::noinline]] static int post_datagrams(ibv_qp *qp, ibv_send_wr *requests, ibv_send_wr **refused)
	{
		using Poster = queue::Poster<Env, queue::SendWriterFor<Env, Hardware, queue::DatagramBody>,
					     SendQueueOf>;
		return raw(Poster::post({qp}, requests, as_read_only(refused)));
	}

	static int post_receive(ibv_qp *qp, ibv_recv_wr *requests, ibv_recv_wr **refused)
	{
		using Poster = queue::Poster<Env, typename Hardware::Receiver, ReceiveQueueOf>;
		return raw(Poster::post({qp}, requests, as_read_only(refused)));
	}

	static int post_shared(ibv_srq *srq, ibv_recv_wr *requests, ibv_recv_wr **refused)
	{
		using Poster = queue::Poster<Env, typename Hardware::SharedReceiver, SharedQueueOf>;
		return raw(Poster::post({srq}, requests, as_read_only(refused)));
	}

	static void add(verbs_context_ops &verbs)
	{
		verbs.post_send = post_send;
		verbs.post_recv = post_receive;
		verbs.post_srq_recv = post_shared;
	}
};

} // namespace

void add_posts_and_polls(verbs_context_ops &verbs, queue::Format format, bool has_ethernet)
{
	queue::with_polling_hardware<Env>(format, has_ethernet,
					  [&]<class Hardware>(Hardware) { verbs.poll_cq = poll<Hardware>; });
	queue::with_hardware<Env>(format, [&]<class Hardware>(Hardware) { DataPath<Hardware>::add(verbs); });
}

} // namespace ridge::provider
