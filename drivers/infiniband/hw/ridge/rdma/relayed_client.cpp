// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rdma/relayed_client.hpp"

#include "rdma/ah.hpp"
#include "rdma/cq.hpp"
#include "rdma/qp.hpp"
#include "rdma/srq.hpp"
#include "rdma/trace.hpp"

namespace ridge::rdma {
namespace {

std::size_t pages_of(std::size_t bytes)
{
	return divide_up(bytes, page_size);
}

Status status_of(queue::Error error)
{
	return Error{raw(error)};
}

} // namespace

Result<abi::UserQp> RelayedClient::read_qp(ib_udata *udata, const queue::QpDemand &demand) const
{
	TRY(require(demand.transport == queue::Transport::rc || demand.transport == queue::Transport::ud,
		    EOPNOTSUPP, "the kernel data path has only RC and UD QPs"));
	// The kernel would have to read the process's memory to copy it.
	TRY(require(demand.inline_bytes == 0, EINVAL,
		    "the kernel data path has no inline data, and %u bytes are wanted", demand.inline_bytes));
	return Client::read_qp(udata, demand);
}

Result<AnyHandle> RelayedClient::charge_for_queue(std::size_t bytes)
{
	return keep(TRY(charge(bytes)));
}

// The RDMA core allocates a handle, and charges no cgroup for it. A deposit that is as large makes up for
// that.
Result<AnyHandle> RelayedClient::charge_for_address()
{
	constexpr std::size_t size = 1024;
	static_assert(Ah::allocation_size() + sizeof(ib_uobject) <= size);
	struct Deposit {
		Charge charge;
		std::array<u8, size - sizeof(Charge)> ballast;
	};
	auto deposit = TRY(make<Deposit>());
	deposit->charge = TRY(charge(size));
	return AnyHandle{std::move(deposit)};
}

Result<RelayedClient::Charge> RelayedClient::charge(std::size_t bytes)
{
	const auto held = charge_lock_.hold();
	const std::size_t pages = pages_of(charged_ + bytes) - pages_of(charged_);
	TRY(require(account_locked_vm(memory_.get(), pages, true) == 0, ENOMEM,
		    "%zu more bytes are beyond the process's limit of locked memory", bytes));
	charged_ += bytes;
	return Charge{*this, bytes};
}

void RelayedClient::take_back(std::size_t bytes)
{
	const auto held = charge_lock_.hold();
	account_locked_vm(memory_.get(), pages_of(charged_) - pages_of(charged_ - bytes), false);
	charged_ -= bytes;
}

// Each request is traced before it is posted, and so before its completion is.
Status RelayedClient::post(Qp &qp, const ib_send_wr *requests, const ib_send_wr **refused)
{
	for (const ib_send_wr *request = requests; request; request = request->next)
		ridge_trace_send(&qp.ib(), request);
	return status_of(qp.data_path().post_send(requests, refused));
}

Status RelayedClient::post(Qp &qp, const ib_recv_wr *requests, const ib_recv_wr **refused)
{
	for (const ib_recv_wr *request = requests; request; request = request->next)
		ridge_trace_receive(qp.ib().device, "qp", qp.ib().qp_num, request);
	return status_of(qp.data_path().post_receive(requests, refused));
}

Status RelayedClient::post(Srq &srq, const ib_recv_wr *requests, const ib_recv_wr **refused)
{
	for (const ib_recv_wr *request = requests; request; request = request->next)
		ridge_trace_receive(srq.ib().device, "srq", raw(srq.number()), request);
	return status_of(srq.data_path()->post(requests, refused));
}

// The core polls for one completion at a time. It reads the QP's number after the poll has returned, and by
// then another thread may have destroyed the QP. So the completion names a stand-in with that number.
int RelayedClient::poll(Cq &cq, int wanted, ib_wc *completions)
{
	const auto held = poll_lock_.hold();
	auto stand_in = stand_in_of_this_thread();
	if (!stand_in || wanted <= 0)
		return -stand_in.error().number;

	// The core copies every field to the process, also those that a poll leaves as they were.
	ib_wc &completion = *completions;
	__builtin_memset(static_cast<void *>(&completion), 0, sizeof(completion));
	const int count = cq.data_path()->poll(1, &completion);
	if (count > 0) {
		ridge_trace_completion(&completion);
		(*stand_in)->qp_num = completion.qp->qp_num;
		completion.qp = *stand_in;
	}
	return count;
}

// A thread's first poll also drops the stand-ins of threads that have ended.
Result<ib_qp *> RelayedClient::stand_in_of_this_thread()
{
	poll_lock_.assert_held();
	if (ib_qp *known = stand_ins_.find(current_thread()))
		return known;
	for (unsigned long thread = 0; stand_ins_.find_from(thread, ~0UL); ++thread)
		if (!thread_exists(static_cast<int>(thread)))
			stand_ins_.erase(thread);
	return stand_ins_.insert(current_thread(), TRY(make<ib_qp>()));
}

} // namespace ridge::rdma
