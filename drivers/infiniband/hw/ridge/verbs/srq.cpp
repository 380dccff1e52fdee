// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "verbs/srq.hpp"

#include "verbs/cq.hpp"
#include "verbs/xrcd.hpp"

namespace ridge::verbs {

Status Srq::start(ib_srq_init_attr &init, ib_udata *udata)
{
	Adapter &adapter = device_.adapter();
	const Capabilities &capabilities = adapter.capabilities;
	const Pd &pd = Pd::of(core().pd);
	client_ = Context::client_of(udata);
	const bool is_direct = client_ == Client::direct;
	const bool is_xrc = init.srq_type == IB_SRQT_XRC && is_direct && capabilities.has(IB_DEVICE_XRC);
	TRY(require((init.srq_type == IB_SRQT_BASIC || is_xrc) && capabilities.srqs.available() > 0,
		    EOPNOTSUPP, "this card and client have no SRQs of type %u", init.srq_type));
	TRY(require(pd.client() == client_, EINVAL, "PD %#x is for another kind of client",
		    raw(pd.number())));
	if (client_ == Client::relayed)
		TRY(abi::decode_nothing(*udata));
	const queue::Limits &limits = capabilities.srq_limits;
	const auto geometry = queue::plan_srq(limits, init.attr.max_wr, init.attr.max_sge);
	TRY(require(geometry.has_value(), EINVAL,
		    "an SRQ of %u requests with %u entries; the limits are %u and %u", init.attr.max_wr,
		    init.attr.max_sge, limits.max_requests, limits.max_entries));
	geometry_ = *geometry;
	const auto user = is_direct ? TRY(device_.abi().decode_srq(*udata, capabilities)) : abi::UserSrq{};

	number_ = TRY(adapter.srqs.take());
	TRY(is_direct ? adopt_memory(Context::of(*udata), user) : allocate_memory(pd.number()));
	init.attr.max_wr = geometry_.capacity;
	core().ext.xrc.srq_num = raw(number());

	// An Arbel SRQ's context names the first completion EQ, so its events may come by that one too.
	const EventSources sources = adapter.interrupts().sources(0);
	quarantine_ = adapter.events.quarantine(sources);
	live_ = TRY(adapter.chip.create_srq({
		.number = number(),
		.geometry = geometry_,
		.ring = ring_.place(),
		.pd = pd.number(),
		.uar = udata ? Context::of(*udata).uar() : adapter.kernel_uar(),
		.record = record_,
		.xrcd = is_xrc ? Xrcd::of(init.ext.xrc.xrcd).number() : capabilities.xrc.no_domain,
		.xrc_cq = is_xrc ? Cq::of(init.ext.cq).number() : CqNumber{},
	}));
	if (is_direct)
		TRY(abi::answer_number(*udata, raw(number())));
	subscription_ = TRY(adapter.events.subscribe({Subject::srq, raw(number()), sources}, *this));
	return {};
}

Status Srq::allocate_memory(PdNumber pd)
{
	Adapter &adapter = device_.adapter();
	charge_ = TRY(Context::charge(client_, geometry_.bytes() + geometry_.id_count() * sizeof(u64)));
	ring_ = TRY(adapter.rings.allocate(geometry_.bytes(), pd, Rings::Writer::driver));
	record_ = TRY(adapter.kernel_records().allocate(RecordUse::shared_receive));
	request_ids_ = TRY(Array<u64>::create(geometry_.id_count()));

	data_path_.init({
		.format = adapter.capabilities.format(),
		.geometry = geometry_,
		.buffer = ring_.view(),
		.uar = adapter.kernel_doorbells().unordered(),
		.ids = request_ids_.data(),
		.record = record_.cpu,
	});
	data_path_.set_number(number());
	return {};
}

Status Srq::adopt_memory(Context &context, const abi::UserSrq &user)
{
	ring_ = TRY(device_.adapter().rings.adopt(device_.core(), user.ring, geometry_.bytes()));
	record_ = TRY(context.records().adopt(RecordUse::shared_receive, user.record));
	return {};
}

// Like the stock drivers, it ignores bits of the mask that mean nothing.
Status Srq::modify(const ib_srq_attr &attributes, int mask)
{
	TRY(require(!(mask & IB_SRQ_MAX_WR), EINVAL, "SRQ %#x cannot be resized", raw(number())));
	if (!(mask & IB_SRQ_LIMIT))
		return {};
	const u32 most = queue::max_srq_limit(device_.capabilities().format(), geometry_);
	TRY(require(attributes.srq_limit <= most, EINVAL, "a limit of %u is above SRQ %#x's size of %u",
		    attributes.srq_limit, raw(number()), most));
	return device_.adapter().firmware.run(command::ArmSrq{number()}, attributes.srq_limit);
}

Status Srq::query(ib_srq_attr &attributes)
{
	attributes.srq_limit = TRY(device_.adapter().chip.query_srq_limit(number()));
	attributes.max_wr = geometry_.capacity;
	attributes.max_sge = geometry_.max_entries;
	return {};
}

int Srq::post(const ib_recv_wr *requests, const ib_recv_wr **refused)
{
	if (client_ == Client::kernel) [[likely]]
		return -raw(data_path_.post(requests, refused));
	return relay(requests, refused);
}

void Srq::on_event(const hw::Eqe &event)
{
	ib_srq &srq = core();
	const bool is_limit = event.get(hw::Eqe::type) == hw::EventType::srq_limit;
	ib_event news{.device = srq.device,
		      .element = {.srq = &srq},
		      .event = is_limit ? IB_EVENT_SRQ_LIMIT_REACHED : IB_EVENT_SRQ_ERR};
	if (srq.event_handler)
		srq.event_handler(&news, srq.srq_context);
}

} // namespace ridge::verbs
