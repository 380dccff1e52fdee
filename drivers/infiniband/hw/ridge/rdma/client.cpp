// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rdma/client.hpp"

#include "rdma/cq.hpp"

namespace ridge::rdma {
namespace {

Status read_nothing(ib_udata *udata)
{
	return udata ? abi::decode_nothing(*udata) : Status{};
}

template <class Request> Error refuse_all(const Request *requests, const Request **refused)
{
	*refused = requests;
	return refuse(EINVAL, "the queue's process posts for itself");
}

} // namespace

Result<MmioAddress> Client::doorbell_page(bool) const
{
	return refuse(EINVAL, "the kernel data path has no doorbell page");
}

Result<abi::UserCq> Client::read_cq(ib_udata *udata) const
{
	TRY(read_nothing(udata));
	return abi::UserCq{};
}

Result<abi::UserRing> Client::read_resize(ib_udata *udata) const
{
	TRY(read_nothing(udata));
	return abi::UserRing{};
}

Result<abi::UserSrq> Client::read_srq(ib_udata *udata) const
{
	TRY(read_nothing(udata));
	return abi::UserSrq{};
}

Result<abi::UserQp> Client::read_qp(ib_udata *udata, const queue::QpDemand &demand) const
{
	TRY(read_nothing(udata));
	abi::UserQp qp{.geometry = TRY(abi::geometry_for(adapter_.capabilities.qp_limits, demand))};
	// A kernel request's addresses are bus addresses, which cannot be copied inline.
	qp.granted = abi::capacity_of(qp.geometry);
	qp.granted.max_inline_data = 0;
	return qp;
}

Result<Ring> Client::ring(const abi::UserRing &, std::size_t size, PdNumber pd, Rings::Writer writer)
{
	return adapter_.kernel.ring(size, pd, writer);
}

Result<Record> Client::record(RecordUse use, const UserRecord &)
{
	return adapter_.kernel.record(use);
}

Status Client::post(Qp &, const ib_send_wr *requests, const ib_send_wr **refused)
{
	return refuse_all(requests, refused);
}

Status Client::post(Qp &, const ib_recv_wr *requests, const ib_recv_wr **refused)
{
	return refuse_all(requests, refused);
}

Status Client::post(Srq &, const ib_recv_wr *requests, const ib_recv_wr **refused)
{
	return refuse_all(requests, refused);
}

int Client::poll(Cq &cq, int, ib_wc *)
{
	return to_errno(refuse(EINVAL, "CQ %#x is polled by its process", raw(cq.number())));
}

} // namespace ridge::rdma
