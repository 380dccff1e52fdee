// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rdma/srq.hpp"

#include "rdma/cq.hpp"
#include "rdma/xrcd.hpp"

namespace ridge::rdma {

Status Srq::start(ib_srq_init_attr &init, ib_udata *udata)
{
	const Capabilities &can = device_.capabilities();
	const Pd &pd = Pd::of(ib().pd);
	client_ = &Context::client_of(ib().device, udata);
	is_privileged_ = client_->is_privileged();
	const bool is_xrc = init.srq_type == IB_SRQT_XRC && client_->has_own_queues() && can.has.xrc;
	TRY(require((init.srq_type == IB_SRQT_BASIC || is_xrc) && can.srqs.available() > 0, EOPNOTSUPP,
		    "this card and client have no SRQs of type %u", init.srq_type));
	TRY(require(&pd.client() == client_, EINVAL, "PD %#x is another client's", raw(pd.number())));
	const auto geometry = queue::plan_srq(can.srq_limits, init.attr.max_wr, init.attr.max_sge);
	TRY(require(geometry.has_value(), EINVAL,
		    "an SRQ of %u requests with %u entries; the limits are %u and %u", init.attr.max_wr,
		    init.attr.max_sge, can.srq_limits.max_requests, can.srq_limits.max_entries));
	const abi::UserSrq user = TRY(client_->read_srq(udata));

	charge_ = TRY(client_->charge_for_queue(geometry->bytes() + geometry->id_count() * sizeof(u64)));
	RequestedMemory memory{*client_, user.ring, user.record};
	TRY(srq_.prepare({.geometry = *geometry,
			  .pd = pd.number(),
			  .uar = client_->uar(),
			  .xrcd = is_xrc ? Xrcd::of(init.ext.xrc.xrcd).number() : can.xrc.no_domain,
			  .xrc_cq = is_xrc ? Cq::of(init.ext.cq).number() : CqNumber{}},
			 memory));
	init.attr.max_wr = geometry->capacity;
	ib().ext.xrc.srq_num = raw(number());
	if (data_path())
		TRY(start_data_path());
	TRY(client_->answer_number(udata, raw(number())));
	return srq_.start();
}

Status Srq::start_data_path()
{
	const Adapter &adapter = device_.adapter();
	request_ids_ = TRY(Array<u64>::create(srq_.geometry().id_count()));
	data_path_.init({
		.format = adapter.capabilities.format(),
		.geometry = srq_.geometry(),
		.buffer = srq_.ring().view(),
		.uar = adapter.kernel.doorbells().unordered(),
		.ids = request_ids_.data(),
		.record = srq_.record().cpu,
	});
	data_path_.set_number(number());
	return {};
}

// Like the stock drivers, it ignores bits of the mask that mean nothing.
Status Srq::modify(const ib_srq_attr &attributes, int mask)
{
	TRY(require(!(mask & IB_SRQ_MAX_WR), EINVAL, "SRQ %#x cannot be resized", raw(number())));
	return mask & IB_SRQ_LIMIT ? srq_.arm(attributes.srq_limit) : Status{};
}

Status Srq::query(ib_srq_attr &attributes)
{
	attributes.srq_limit = TRY(srq_.limit());
	attributes.max_wr = srq_.geometry().capacity;
	attributes.max_sge = srq_.geometry().max_entries;
	return {};
}

int Srq::post(const ib_recv_wr *requests, const ib_recv_wr **refused)
{
	if (is_privileged_) [[likely]]
		return -raw(data_path_.post(requests, refused));
	return to_errno(client_->post(*this, requests, refused));
}

void Srq::announce(ib_event_type type)
{
	ib_event news{.device = ib().device, .element = {.srq = &ib()}, .event = type};
	if (ib().event_handler)
		ib().event_handler(&news, ib().srq_context);
}

} // namespace ridge::rdma
