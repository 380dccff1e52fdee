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
		    EOPNOTSUPP));
	TRY(require(pd.client() == client_));
	if (client_ == Client::relayed)
		TRY(abi::decode_nothing(*udata));
	geometry_ = TRY(
		abi::feasible(queue::plan_srq(capabilities.srq_limits, init.attr.max_wr, init.attr.max_sge)));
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

// An SRQ cannot be resized.
Status Srq::modify(const ib_srq_attr &attributes, int mask)
{
	TRY(require((mask & ~IB_SRQ_LIMIT) == 0));
	if (mask == 0)
		return {};
	TRY(require(attributes.srq_limit <= geometry_.capacity));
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
