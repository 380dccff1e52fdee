// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "verbs/cq.hpp"

#include "ridge/queue/queue_pair.hpp"

namespace ridge::verbs {

Status Cq::start(const ib_cq_init_attr &attributes, ib_udata *udata)
{
	Adapter &adapter = device_.adapter();
	const Capabilities &capabilities = adapter.capabilities;
	const Interrupts &interrupts = adapter.interrupts();
	client_ = Context::client_of(udata);
	const bool is_direct = client_ == Client::direct;
	// Only a provider can return a timestamp, which takes the place of the sender's LID.
	const bool can_stamp = is_direct && capabilities.clock.kilohertz > 0;
	const bool has_timestamps = attributes.flags == IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION;
	TRY(require(attributes.flags == 0 || (has_timestamps && can_stamp), EOPNOTSUPP,
		    "this kind of CQ has no flags %#x", attributes.flags));
	TRY(require(attributes.comp_vector < interrupts.completion_vectors(), EINVAL,
		    "completion vector %u is beyond the device's %u", attributes.comp_vector,
		    interrupts.completion_vectors()));
	const auto geometry = TRY(plan(attributes.cqe));
	if (client_ == Client::relayed)
		TRY(abi::decode_nothing(*udata));
	const auto user = is_direct ? TRY(device_.abi().decode_cq(*udata, capabilities)) : abi::UserCq{};
	if (user.pd)
		user_pd_ = TRY(Context::of(*udata).share_pd(*user.pd));

	number_ = TRY(adapter.cqs.take());
	TRY(is_direct ? adopt_memory(geometry, Context::of(*udata), user) : allocate_memory(geometry));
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
		.has_timestamps = has_timestamps,
	}));
	if (is_direct)
		TRY(abi::answer_number(*udata, raw(number())));
	subscription_ = TRY(adapter.events.subscribe({Subject::cq, raw(number()), sources}, *this));
	return {};
}

Result<queue::CqGeometry> Cq::plan(u32 completions) const
{
	const Capabilities &can = device_.capabilities();
	if (const auto geometry = queue::plan_cq(can.max_completions, completions, can.cqe_size))
		return *geometry;
	return refuse(EINVAL, "a CQ has from 1 to %u entries, not %u", can.max_completions, completions);
}

Status Cq::allocate_memory(const queue::CqGeometry &geometry)
{
	Adapter &adapter = device_.adapter();
	charge_ = TRY(Context::charge(client_, geometry.bytes()));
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
		.liveness = device_.liveness().is_alive(),
	});
	data_path_.set_number(number());
	return {};
}

Status Cq::adopt_memory(const queue::CqGeometry &geometry, Context &context, const abi::UserCq &user)
{
	ring_ = TRY(device_.adapter().rings.adopt(device_.core(), user.ring, geometry.bytes()));
	index_record_ = TRY(context.records().adopt(RecordUse::cq_index, user.index_record));
	arm_record_ = TRY(context.records().adopt(RecordUse::cq_arm, user.arm_record));
	return {};
}

Status Cq::resize(u32 completions, ib_udata *udata)
{
	const auto geometry = TRY(plan(completions));
	if (client_ == Client::relayed)
		TRY(abi::decode_nothing(*udata));
	const auto held = lock_.hold();
	if (static_cast<int>(geometry.capacity()) == core().cqe)
		return {};

	if (client_ == Client::direct) {
		const UserRing user = TRY(device_.abi().decode_resize(*udata));
		Ring ring = TRY(device_.adapter().rings.adopt(device_.core(), user, geometry.bytes()));
		TRY(move_card_to(ring, geometry));
		ring_ = std::move(ring);
	} else {
		TRY(move_kernel_ring(geometry));
	}
	core().cqe = static_cast<int>(geometry.capacity());
	return {};
}

// Polls go on meanwhile, and follow the card from one ring to the other.
Status Cq::move_kernel_ring(const queue::CqGeometry &geometry)
{
	Adapter &adapter = device_.adapter();
	auto charge = TRY(Context::charge(client_, geometry.bytes()));
	Ring ring = TRY(adapter.rings.allocate(geometry.bytes(), adapter.kernel_pd(), Rings::Writer::card));
	TRY(require(data_path_.begin_resize(geometry, ring.view()) == queue::Error::none, EINVAL,
		    "CQ %#x holds more than %u completions", raw(number()), geometry.capacity()));
	// A card that reports a failure may have moved all the same.
	if (const Status moved = move_card_to(ring, geometry); !moved && data_path_.cancel_resize())
		return moved;
	data_path_.finish_resize();
	ring_ = std::move(ring);
	charge_ = std::move(charge);
	return {};
}

Status Cq::move_card_to(const Ring &ring, const queue::CqGeometry &geometry)
{
	const Status moved =
		device_.adapter().chip.resize_cq(number(), log2_up(geometry.depth), ring.place());
	if (moved.error().number == ENOSPC)
		return refuse(EINVAL, "CQ %#x holds more than %u completions", raw(number()),
			      geometry.capacity());
	return moved;
}

Status Cq::moderate(u16 count, u16 microseconds)
{
	return device_.adapter().chip.moderate_cq(number(), count, microseconds);
}

// The card raises an event for whatever lies beyond the index that it is armed with, so none is ever missed.
int Cq::arm(ib_cq_notify_flags flags)
{
	if (client_ == Client::direct)
		return to_errno(refuse(EINVAL, "CQ %#x is armed by its process", raw(number())));
	is_armed_.store(true);
	data_path_.arm((flags & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED);
	return 0;
}

// The kernel cannot see whether a process has armed its CQ, so it takes that for granted, once.
void Cq::on_card_dead()
{
	const bool is_due = client_ == Client::direct ? !std::exchange(has_woken_process_, true)
						      : is_armed_.load() && data_path_.has_completions();
	if (!is_due)
		return;
	is_armed_.store(false);
	if (core().comp_handler)
		core().comp_handler(&core(), core().cq_context);
}

void Cq::on_event(const hw::Eqe &event)
{
	ib_cq &cq = core();
	if (event.get(hw::Eqe::type) == hw::EventType::completion) {
		is_armed_.store(false);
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
