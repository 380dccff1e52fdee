// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Posting and polling on behalf of a process, through the generic uverbs commands. The core offers those
// for every object of the device, so each of these refuses an object that is not a relayed client's.
#include "verbs/cq.hpp"
#include "verbs/qp.hpp"
#include "verbs/srq.hpp"
#include "verbs/trace.hpp"

namespace ridge::verbs {
namespace {

// Each request is traced before it is posted, and so before its completion is.
template <class Request, class Trace, class Post>
int relay_requests(Client client, const Request *requests, const Request **refused, Trace trace, Post post)
{
	if (client != Client::relayed) {
		*refused = requests;
		return to_errno(refuse(EINVAL, "the queue's process posts for itself"));
	}
	for (const Request *request = requests; request; request = request->next)
		trace(request);
	return -raw(post(requests, refused));
}

// The core reads the QP's number after the poll has returned, and by then another thread may have destroyed
// the QP. So the number moves into bytes of the completion that only RoCE uses, and `qp` leads there.
void detach_from_qp(ib_wc &completion)
{
	constexpr std::size_t place = round_up(offsetof(ib_wc, smac), alignof(u32));
	static_assert(place + sizeof(u32) <= offsetof(ib_wc, smac) + sizeof(completion.smac));
	u8 *number = reinterpret_cast<u8 *>(&completion) + place;
	__builtin_memcpy(number, &completion.qp->qp_num, sizeof(u32));
	completion.qp =
		reinterpret_cast<ib_qp *>(reinterpret_cast<unsigned long>(number) - offsetof(ib_qp, qp_num));
}

} // namespace

int Qp::relay_sends(const ib_send_wr *requests, const ib_send_wr **refused)
{
	return relay_requests(
		client_, requests, refused, [this](auto *request) { ridge_trace_send(&core(), request); },
		[this](auto... list) { return data_path_.post_send(list...); });
}

int Qp::relay_receives(const ib_recv_wr *requests, const ib_recv_wr **refused)
{
	return relay_requests(
		client_, requests, refused,
		[this](auto *request) { ridge_trace_receive(core().device, "qp", core().qp_num, request); },
		[this](auto... list) { return data_path_.post_receive(list...); });
}

int Srq::relay(const ib_recv_wr *requests, const ib_recv_wr **refused)
{
	return relay_requests(
		client_, requests, refused,
		[this](auto *request) { ridge_trace_receive(core().device, "srq", raw(number()), request); },
		[this](auto... list) { return data_path_.post(list...); });
}

int Cq::relay_poll(int wanted, ib_wc *completions)
{
	if (client_ != Client::relayed)
		return to_errno(refuse(EINVAL, "CQ %#x is polled by its process", raw(number())));
	// The core copies every field to the process, also those that a poll leaves as they were.
	__builtin_memset(static_cast<void *>(completions), 0, wanted * sizeof(ib_wc));

	const auto held = lock_.hold();
	const int count = data_path_.poll(wanted, completions);
	for (ib_wc &completion : std::span{completions, static_cast<std::size_t>(count)}) {
		ridge_trace_completion(&completion);
		detach_from_qp(completion);
	}
	return count;
}

} // namespace ridge::verbs
