// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rdma/cq.hpp"

#include "ridge/queue/queue_pair.hpp"

namespace ridge::rdma {

Status Cq::start(const ib_cq_init_attr &attributes, ib_udata *udata)
{
	Adapter &adapter = device_.adapter();
	client_ = &Context::client_of(ib().device, udata);
	is_privileged_ = client_->is_privileged();
	// Only a provider can return a timestamp, which takes the place of the sender's LID.
	const bool can_stamp = client_->has_own_queues() && adapter.capabilities.clock.kilohertz > 0;
	const bool has_timestamps = attributes.flags == IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION;
	TRY(require(attributes.flags == 0 || (has_timestamps && can_stamp), EOPNOTSUPP,
		    "this kind of CQ has no flags %#x", attributes.flags));
	const u32 vectors = adapter.interrupts().completion_vectors();
	TRY(require(attributes.comp_vector < vectors, EINVAL,
		    "completion vector %u is beyond the device's %u", attributes.comp_vector, vectors));
	const auto geometry = TRY(plan(attributes.cqe));
	const abi::UserCq user = TRY(client_->read_cq(udata));

	if (user.pd)
		user_pd_ = TRY(Context::of(*udata).share_pd(*user.pd));
	charge_ = TRY(client_->charge_for_queue(geometry.bytes()));
	RequestedMemory memory{*client_, user.ring, user.index_record, user.arm_record};
	TRY(cq_.prepare({.geometry = geometry,
			 .pd = user.pd.value_or(adapter.kernel.pd()),
			 .uar = client_->uar(),
			 .vector = attributes.comp_vector,
			 .has_timestamps = has_timestamps},
			memory));
	ib().cqe = static_cast<int>(geometry.capacity());
	if (data_path())
		start_data_path(geometry);
	TRY(client_->answer_number(udata, raw(number())));
	return cq_.start();
}

Result<queue::CqGeometry> Cq::plan(u32 completions) const
{
	const Capabilities &can = device_.capabilities();
	if (const auto geometry = queue::plan_cq(can.max_completions, completions, can.cqe_size))
		return *geometry;
	return refuse(EINVAL, "a CQ has from 1 to %u entries, not %u", can.max_completions, completions);
}

void Cq::start_data_path(const queue::CqGeometry &geometry)
{
	const Adapter &adapter = device_.adapter();
	data_path_.init({
		.format = adapter.capabilities.format(),
		.geometry = geometry,
		.buffer = cq_.ring().view(),
		.uar = adapter.kernel.doorbells().unordered(),
		.index_record = cq_.index_record().cpu,
		.arm_record = cq_.arm_record().cpu,
		.table = &device_.kernel_qps(),
		.liveness = device_.liveness().is_alive(),
		.has_ethernet = adapter.capabilities.runs(LinkLayer::ethernet),
	});
	data_path_.set_number(number());
}

Status Cq::resize(u32 completions, ib_udata *udata)
{
	const auto geometry = TRY(plan(completions));
	const auto held = lock_.hold();
	if (static_cast<int>(geometry.capacity()) == ib().cqe)
		return {};

	const abi::UserRing user = TRY(client_->read_resize(udata));
	auto charge = TRY(client_->charge_for_queue(geometry.bytes()));
	Ring ring = TRY(client_->ring(user, geometry.bytes(), cq_.pd(), Rings::Writer::card));
	TRY(data_path() ? move_under_polls(ring, geometry) : cq_.move_to(ring, geometry));
	cq_.replace(std::move(ring));
	charge_ = std::move(charge);
	ib().cqe = static_cast<int>(geometry.capacity());
	return {};
}

// Polls go on meanwhile, and follow the card from one ring to the other.
Status Cq::move_under_polls(const Ring &ring, const queue::CqGeometry &geometry)
{
	TRY(require(data_path_.begin_resize(geometry, ring.view()) == queue::Error::none, EINVAL,
		    "CQ %#x holds more than %u completions", raw(number()), geometry.capacity()));
	// A card that reports a failure may have moved all the same.
	if (const Status moved = cq_.move_to(ring, geometry); !moved && data_path_.cancel_resize())
		return moved;
	data_path_.finish_resize();
	return {};
}

// The card raises an event for whatever lies beyond the index that it is armed with, so none is ever missed.
int Cq::arm(ib_cq_notify_flags flags)
{
	if (!data_path())
		return to_errno(refuse(EINVAL, "CQ %#x is armed by its process", raw(number())));
	is_armed_.store(true);
	data_path_.arm((flags & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED);
	return 0;
}

void Cq::on_completions()
{
	is_armed_.store(false);
	data_path_.note_event();
	if (ib().comp_handler)
		ib().comp_handler(&ib(), ib().cq_context);
}

void Cq::on_failure()
{
	ib_event failure{.device = ib().device, .element = {.cq = &ib()}, .event = IB_EVENT_CQ_ERR};
	if (ib().event_handler)
		ib().event_handler(&failure, ib().cq_context);
}

// The kernel cannot see whether a process has armed its CQ, so it takes that for granted, once.
void Cq::on_card_dead()
{
	const bool is_due = data_path() ? is_armed_.load() && data_path_.has_completions()
					: !std::exchange(has_woken_process_, true);
	if (is_due)
		on_completions();
}

} // namespace ridge::rdma
