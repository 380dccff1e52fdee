// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "bench.hpp"

namespace ridge::test {

template <class Env>
Error Calls<Env>::send(Format format, QueuePair<Env> *qp, const ibv_send_wr *requests,
		       const ibv_send_wr **refused)
{
	if constexpr (Env::is_user_space)
		return with_hardware<Env>(format, [&]<class Hardware>(Hardware) {
			return qp->send.transport == Transport::ud
				       ? Poster<Env, SendWriterFor<Env, Hardware, DatagramBody>>::post(
						 qp->send, requests, refused)
				       : Poster<Env, SendWriterFor<Env, Hardware, ConnectedBody>>::post(
						 qp->send, requests, refused);
		});
	return qp->post_send(requests, refused);
}

template <class Env>
Error Calls<Env>::receive(Format format, QueuePair<Env> *qp, const ibv_recv_wr *requests,
			  const ibv_recv_wr **refused)
{
	return with_hardware<Env>(format, [&]<class Hardware>(Hardware) {
		return Poster<Env, typename Hardware::Receiver>::post(qp->receive, requests, refused);
	});
}

template <class Env>
Error Calls<Env>::share(Format format, SharedReceiveQueue<Env> *srq, const ibv_recv_wr *requests,
			const ibv_recv_wr **refused)
{
	return with_hardware<Env>(format, [&]<class Hardware>(Hardware) {
		return Poster<Env, typename Hardware::SharedReceiver>::post(srq->queue(), requests, refused);
	});
}

template <class Env>
int Calls<Env>::poll(Format format, CompletionQueue<Env> &cq, int wanted, ibv_wc *completions)
{
	if constexpr (Env::is_user_space)
		return with_hardware<Env>(format, [&]<class Hardware>(Hardware) {
			return Poller<Env, Hardware>::poll(cq.ring(), wanted, completions);
		});
	return cq.poll(wanted, completions);
}

template <class Env> void Calls<Env>::start(QueuePair<Env> &qp, const QpSetup<Env> &setup)
{
	qp.init(setup);
}

template struct Calls<UserEnv>;
template void Calls<KernelEnv>::start(QueuePair<KernelEnv> &, const QpSetup<KernelEnv> &);
template Error Calls<KernelEnv>::send(Format, QueuePair<KernelEnv> *, const ibv_send_wr *,
				      const ibv_send_wr **);
template int Calls<KernelEnv>::poll(Format, CompletionQueue<KernelEnv> &, int, ibv_wc *);

} // namespace ridge::test
