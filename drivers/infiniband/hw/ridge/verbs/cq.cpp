// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "verbs/cq.hpp"

#include "ridge/queue/queue_pair.hpp"

namespace ridge::verbs {

Status Cq::start(const ib_cq_init_attr &attributes, ib_udata *udata)
{
	Adapter &adapter = device_.adapter();
	const Capabilities &capabilities = adapter.capabilities;
	const Interrupts &interrupts = adapter.interrupts();
	TRY(require(attributes.flags == 0, EOPNOTSUPP));
	TRY(require(attributes.comp_vector < interrupts.completion_vectors()));
	const auto geometry = TRY(abi::feasible(
		queue::plan_cq(capabilities.max_completions, attributes.cqe, capabilities.cqe_size)));
	const auto user = udata ? TRY(device_.abi().decode_cq(*udata, capabilities)) : abi::UserCq{};
	if (user.pd)
		user_pd_ = TRY(Context::of(*udata).share_pd(*user.pd));

	number_ = TRY(adapter.cqs.take());
	TRY(udata ? adopt_memory(geometry, Context::of(*udata), user) : allocate_memory(geometry));
	core().cqe = static_cast<int>(geometry.capacity());

	const EventSources sources = interrupts.sources(attributes.comp_vector);
	quarantine_ = adapter.events.quarantine(sources);
	live_ = TRY(adapter.chip.create_cq({
		.number = number(),
		.log_depth = log2_up(geometry.depth),
		.ring = ring_.place(),
		.pd = user.pd.value_or(adapter.kernel_pd()),
		.uar = udata ? Context::of(*udata).uar() : adapter.kernel_uar(),
		.completion_eq = interrupts.completion_eq(attributes.comp_vector),
		.error_eq = interrupts.asynchronous_eq(),
		.index_record = index_record_,
		.arm_record = arm_record_,
	}));
	if (udata)
		TRY(abi::answer_number(*udata, raw(number())));
	subscription_ = TRY(adapter.events.subscribe({Subject::cq, raw(number()), sources}, *this));
	return {};
}

Status Cq::allocate_memory(const queue::CqGeometry &geometry)
{
	Adapter &adapter = device_.adapter();
	ring_ = TRY(adapter.rings.allocate(geometry.bytes(), adapter.kernel_pd(), Rings::Writer::card));
	index_record_ = TRY(adapter.kernel_records().allocate(RecordUse::cq_index));
	arm_record_ = TRY(adapter.kernel_records().allocate(RecordUse::cq_arm));

	data_path_.init({
		.format = adapter.capabilities.format(),
		.geometry = geometry,
		.buffer = ring_.view(),
		.uar = adapter.kernel_doorbells().unordered(),
		.index_record = index_record_.cpu,
		.arm_record = arm_record_.cpu,
		.table = &device_.kernel_qps(),
	});
	data_path_.set_number(number());
	is_kernel_ = true;
	return {};
}

Status Cq::adopt_memory(const queue::CqGeometry &geometry, Context &context, const abi::UserCq &user)
{
	ring_ = TRY(device_.adapter().rings.adopt(device_.core(), user.ring, geometry.bytes()));
	index_record_ = TRY(context.records().adopt(RecordUse::cq_index, user.index_record));
	arm_record_ = TRY(context.records().adopt(RecordUse::cq_arm, user.arm_record));
	return {};
}

// The card raises an event for whatever lies beyond the index that it is armed with, so none is ever missed.
int Cq::arm(ib_cq_notify_flags flags)
{
	if (!is_kernel_)
		return -EINVAL;
	data_path_.arm((flags & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED);
	return 0;
}

void Cq::on_event(const hw::Eqe &event)
{
	ib_cq &cq = core();
	if (event.get(hw::Eqe::type) == hw::EventType::completion) {
		data_path_.note_event();
		if (cq.comp_handler)
			cq.comp_handler(&cq, cq.cq_context);
		return;
	}

	const bool overran = event.get(hw::Eqe::cq_error) == hw::CqError::overrun;
	dev_warn_ratelimited(device_.adapter().pci.log(), "CQ %#x %s\n", raw(number()),
			     overran ? "overran" : "cannot reach its buffer");
	ib_event failure{.device = cq.device, .element = {.cq = &cq}, .event = IB_EVENT_CQ_ERR};
	if (cq.event_handler)
		cq.event_handler(&failure, cq.cq_context);
}

} // namespace ridge::verbs
