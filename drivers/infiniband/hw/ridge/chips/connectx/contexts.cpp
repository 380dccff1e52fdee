// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// How ConnectX describes regions, CQs, SRQs and QPs.
#include "ridge/hw/connectx/contexts.hpp"

#include "chips/connectx/facets.hpp"

namespace ridge::chips::connectx {
namespace {

using cx::ScheduleQueue;
using hw::Opcode;
using Context = cx::QpContext;
using Optional = cx::QpMailbox;

using Hw2SwCq = Command<Opcode::hw2sw_cq, CqNumber>;
using Sw2HwSrq = Command<Opcode::sw2hw_srq, SrqNumber, cx::SrqContext>;
using Hw2SwSrq = Command<Opcode::hw2sw_srq, SrqNumber>;
using QuerySrq = Command<Opcode::query_srq, SrqNumber, Nothing, cx::SrqContext>;
using ToResetQp = Command<Opcode::to_reset_qp, QpNumber>;

constexpr u32 log_max_management_message = 11;
constexpr u32 log_max_datagram_message = 13;

ScheduleQueue schedule(u32 traffic_class, PortNumber port, u8 service_level)
{
	// The SL's bits are shared with the class, and QP0's class sets them.
	return ScheduleQueue{}.set(ScheduleQueue::whole,
				   traffic_class | ScheduleQueue{}
							   .set(ScheduleQueue::port_index, port - 1)
							   .set(ScheduleQueue::service_level, service_level)
							   .get(ScheduleQueue::whole));
}

// A path's port and SL are in its schedule queue.
void set_schedules(const QpChange &change, QpImage &image)
{
	const QpSettings &given = change.given;
	const bool moves_port = given.port && change.is(QpState::draining, QpState::draining);
	image.mailbox.set(Optional::schedule_queue, given.path || moves_port);

	if (given.path)
		image.context.set(Context::primary_schedule, schedule(ScheduleQueue::usual_class, change.port,
								      given.path->service_level));
	else if (moves_port)
		image.context.set(Context::primary_schedule, schedule(0, change.port, 0));

	if (!change.spec.is_connected() && change.is(QpState::init, QpState::ready_to_receive)) {
		const u32 traffic_class = change.spec.kind == QpKind::smi ? ScheduleQueue::qp0_class
									  : ScheduleQueue::usual_class;
		image.context.set(Context::primary_schedule, schedule(traffic_class, change.port, 0));
	}
	if (given.alternate) {
		const Path &path = given.alternate->path;
		image.context.set(Context::alternate_schedule,
				  schedule(ScheduleQueue::usual_class, path.port, path.service_level));
	}
}

void set_message_limits(const QpChange &change, const Capabilities &can, hw::QpContext &context)
{
	const QpSpec &spec = change.spec;
	const u32 log_max_datagram = spec.segments_sends ? can.log_max_lso_size : log_max_datagram_message;
	if (!spec.is_connected())
		context.set(Context::mtu, raw(Mtu::of_4096))
			.set(Context::log_max_message,
			     spec.is_special() ? log_max_management_message : log_max_datagram);
	else if (change.given.mtu)
		context.set(Context::log_max_message, log2_up(can.max_message_size));
}

void report_schedule(const ScheduleQueue &schedule, Path &path)
{
	path.port = schedule.get(ScheduleQueue::port_index) + 1;
	path.service_level = schedule.get(ScheduleQueue::service_level);
}

} // namespace

RegionFormat::Keys RegionFacet::keys_for(u32 tagged_index) const
{
	return {.in_entry = tagged_index, .in_use = hw::rotated_key(tagged_index)};
}

void RegionFacet::complete_mpt(const MptSpec &spec, hw::Mpt &entry) const
{
	using cx::Mpt;
	const bool can_be_invalidated = spec.kind != MptKind::type_1_window;
	entry.set(Mpt::local_invalidate_enable, can_be_invalidated)
		.set(Mpt::remote_invalidate_enable, can_be_invalidated)
		.set(Mpt::binds_to_qp, spec.kind == MptKind::type_2_window)
		.set(Mpt::bind_enable, (spec.region.access & access::bind_windows) != 0);

	if (spec.kind == MptKind::fast)
		entry.set(Mpt::fast_register_enable, true)
			.set(Mpt::remote_access_enable, true)
			.set(Mpt::mtt_capacity, spec.translation->count);
	else if (spec.kind == MptKind::region)
		entry.set(Mpt::log_page_size,
			  spec.translation ? spec.translation->log_page_size : hw::log_icm_page_size);
}

u64 RegionFacet::mtt_address(u32 index) const
{
	return u64{index} * sizeof(hw::Mtt);
}

Result<Undo> CqFacet::create(const CqImage &cq)
{
	using cx::CqContext;
	const auto context = CqContext{}
				     .set(CqContext::timestamps, cq.has_timestamps)
				     .set(CqContext::log_size, cq.log_depth)
				     .set(CqContext::uar, cq.uar)
				     .set(CqContext::eq, cq.completion_eq)
				     .set(CqContext::log_page_size, log_icm_pages_per_page)
				     .set(CqContext::mtt_offset, cq.ring.mtt_address)
				     .set(CqContext::record, cq.index_record.bus);
	return chip_.firmware.hand_over(command::Sw2HwCq{cq.number}, context,
					Hw2SwCq{cq.number, hw::no_output_mailbox});
}

Status CqFacet::resize(CqNumber cq, u32 log_depth, const RingPlace &ring)
{
	using cx::CqContext;
	return chip_.firmware.run(command::ModifyCq{cq, CqContext::resize},
				  CqContext{}
					  .set(CqContext::log_size, log_depth)
					  .set(CqContext::log_page_size, log_icm_pages_per_page)
					  .set(CqContext::mtt_offset, ring.mtt_address));
}

Status CqFacet::moderate(CqNumber cq, u16 count, u16 microseconds)
{
	using cx::CqContext;
	return chip_.firmware.run(command::ModifyCq{cq, CqContext::moderate},
				  CqContext{}
					  .set(CqContext::moderation_count, count)
					  .set(CqContext::moderation_microseconds, microseconds));
}

Result<Undo> SrqFacet::create(const SrqImage &srq)
{
	using cx::SrqContext;
	const auto context = SrqContext{}
				     .set(SrqContext::number, srq.number)
				     .set(SrqContext::log_size, srq.geometry.log_depth())
				     .set(SrqContext::log_stride, log_stride_in_units(srq.geometry))
				     .set(SrqContext::log_page_size, log_icm_pages_per_page)
				     .set(SrqContext::mtt_offset, srq.ring.mtt_address)
				     .set(SrqContext::xrcd, raw(srq.xrcd))
				     .set(SrqContext::xrc_cq, srq.xrc_cq)
				     .set(SrqContext::pd, srq.pd)
				     .set(SrqContext::record, srq.record.bus);
	return chip_.firmware.hand_over(Sw2HwSrq{srq.number}, context,
					Hw2SwSrq{srq.number, hw::no_output_mailbox});
}

Result<u32> SrqFacet::query_limit(SrqNumber srq)
{
	cx::SrqContext context;
	TRY(chip_.firmware.read(QuerySrq{srq}, context));
	return context.get(cx::SrqContext::limit);
}

void QpFacet::complete(const QpChange &change, QpImage &image) const
{
	const QpSpec &spec = change.spec;
	hw::QpContext &context = image.context;
	set_queue_sizes(context, spec.geometry);
	if (!spec.has_receive_queue())
		context.set(Context::receive_shape, Context::shape_with_srq);
	set_message_limits(change, chip_.capabilities, context);
	set_schedules(change, image);
	// The two privileges reach all of host memory, so only the kernel's QPs get them (rule 18).
	context.set(Context::pd, spec.pd)
		.set(Context::log_ack_request_interval, Context::usual_log_ack_request_interval)
		.set(Context::fast_register_enable, spec.is_kernel);

	if (change.is(QpState::reset, QpState::init))
		context.set(Context::reserved_lkey_enable, spec.is_kernel)
			.set(Context::no_prefetch, spec.no_prefetch)
			.set(Context::xrcd, raw(spec.xrcd))
			.set(Context::record, change.receive_record.bus)
			.set(Context::log_page_size, log_icm_pages_per_page)
			.set(Context::mtt_offset, change.ring.mtt_address);

	if (change.is(QpState::init, QpState::ready_to_receive)) {
		// Each port counts its traffic in the set of its own index. The highest index counts nothing.
		const bool counts = chip_.limits.get(cx::DeviceLimits::counters);
		image.primary.set(cx::QpPath::counter_index,
				  counts ? change.port - 1 : cx::QpPath::counter_index.max);
		image.mailbox.set(Optional::counter_index, counts);
	}

	if (change.given.rnr_retries) {
		context.set(Context::rnr_retry, *change.given.rnr_retries);
		image.mailbox.set(Optional::rnr_retry, true);
	}
	context.set(Context::primary_path, image.primary).set(Context::alternate_path, image.alternate);
	if (chip_.capabilities.port(change.port).is_ethernet())
		complete_for_ethernet(change, chip_.capabilities, image);
}

void QpFacet::report(QpImage &image, QpSettings &found) const
{
	image.primary = image.context.get(Context::primary_path);
	image.alternate = image.context.get(Context::alternate_path);
	report_schedule(image.context.get(Context::primary_schedule), *found.path);
	report_schedule(image.context.get(Context::alternate_schedule), found.alternate->path);
	found.rnr_retries = image.context.get(Context::rnr_retry);
}

Request QpFacet::reset(QpNumber qp) const
{
	return ToResetQp{qp, hw::from_any_state}.request({});
}

} // namespace ridge::chips::connectx
