// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// How ConnectX describes regions, CQs, SRQs and QPs.
#include "ridge/hw/connectx/contexts.hpp"

#include "chips/connectx/connectx.hpp"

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
void set_schedules(const QpSpec &spec, const QpChange &change, QpImage &image)
{
	const bool moves_port = change.has(IB_QP_PORT) && change.is(IB_QPS_SQD, IB_QPS_SQD);
	image.mailbox.set(Optional::schedule_queue, change.has(IB_QP_AV) || moves_port);

	if (change.has(IB_QP_AV))
		image.context.set(Context::primary_schedule, schedule(ScheduleQueue::usual_class, change.port,
								      change.path.service_level));
	else if (moves_port)
		image.context.set(Context::primary_schedule, schedule(0, change.port, 0));

	if (!spec.is_connected() && change.is(IB_QPS_INIT, IB_QPS_RTR)) {
		const u32 traffic_class =
			spec.type == IB_QPT_SMI ? ScheduleQueue::qp0_class : ScheduleQueue::usual_class;
		image.context.set(Context::primary_schedule, schedule(traffic_class, change.port, 0));
	}
	if (change.has(IB_QP_ALT_PATH))
		image.context.set(Context::alternate_schedule,
				  schedule(ScheduleQueue::usual_class, change.alternate_path.port,
					   change.alternate_path.service_level));
}

void set_message_limits(const QpSpec &spec, const QpChange &change, const Capabilities &can,
			hw::QpContext &context)
{
	const u32 log_max_datagram = spec.segments_sends ? can.log_max_lso_size : log_max_datagram_message;
	if (!spec.is_connected())
		context.set(Context::mtu, IB_MTU_4096)
			.set(Context::log_max_message,
			     spec.is_special() ? log_max_management_message : log_max_datagram);
	else if (change.has(IB_QP_PATH_MTU))
		context.set(Context::log_max_message, log2_up(can.max_message_size));
}

void report_schedule(const ScheduleQueue &schedule, rdma_ah_attr &address)
{
	address.port_num = schedule.get(ScheduleQueue::port_index) + 1;
	address.sl = schedule.get(ScheduleQueue::service_level);
}

} // namespace

Chip::Keys ConnectX::keys_for(u32 tagged_index) const
{
	return {.in_entry = tagged_index, .in_use = hw::rotated_key(tagged_index)};
}

void ConnectX::complete_mpt(const MptSpec &spec, hw::Mpt &entry) const
{
	using cx::Mpt;
	const bool can_be_invalidated = spec.kind != MptKind::type_1_window;
	entry.set(Mpt::local_invalidate_enable, can_be_invalidated)
		.set(Mpt::remote_invalidate_enable, can_be_invalidated)
		.set(Mpt::binds_to_qp, spec.kind == MptKind::type_2_window)
		.set(Mpt::bind_enable, spec.region.access & IB_ACCESS_MW_BIND);

	if (spec.kind == MptKind::fast)
		entry.set(Mpt::fast_register_enable, true)
			.set(Mpt::remote_access_enable, true)
			.set(Mpt::mtt_capacity, spec.translation->count);
	else if (spec.kind == MptKind::region)
		entry.set(Mpt::log_page_size,
			  spec.translation ? spec.translation->log_page_size : hw::log_icm_page_size);
}

u64 ConnectX::mtt_address(u32 index) const
{
	return u64{index} * sizeof(hw::Mtt);
}

Status ConnectX::write_mtts(u32 first, std::span<const hw::Mtt> entries)
{
	capabilities_.mtts.tables[0]->write(first, std::as_bytes(entries));
	return {};
}

Result<Undo> ConnectX::create_cq(const CqSpec &spec)
{
	using cx::CqContext;
	const auto context = CqContext{}
				     .set(CqContext::timestamps, spec.has_timestamps)
				     .set(CqContext::log_size, spec.log_depth)
				     .set(CqContext::uar, spec.uar)
				     .set(CqContext::eq, spec.completion_eq)
				     .set(CqContext::log_page_size, log_icm_pages_per_page)
				     .set(CqContext::mtt_offset, spec.ring.mtt_address)
				     .set(CqContext::record, spec.index_record.bus);
	return firmware_.hand_over(command::Sw2HwCq{spec.number}, context,
				   Hw2SwCq{spec.number, hw::no_output_mailbox});
}

Status ConnectX::resize_cq(CqNumber cq, u32 log_depth, const RingPlace &ring)
{
	using cx::CqContext;
	return firmware_.run(command::ModifyCq{cq, CqContext::resize},
			     CqContext{}
				     .set(CqContext::log_size, log_depth)
				     .set(CqContext::log_page_size, log_icm_pages_per_page)
				     .set(CqContext::mtt_offset, ring.mtt_address));
}

Status ConnectX::moderate_cq(CqNumber cq, u16 count, u16 microseconds)
{
	using cx::CqContext;
	return firmware_.run(command::ModifyCq{cq, CqContext::moderate},
			     CqContext{}
				     .set(CqContext::moderation_count, count)
				     .set(CqContext::moderation_microseconds, microseconds));
}

Result<Undo> ConnectX::create_srq(const SrqSpec &spec)
{
	using cx::SrqContext;
	const auto context = SrqContext{}
				     .set(SrqContext::number, spec.number)
				     .set(SrqContext::log_size, spec.geometry.log_depth())
				     .set(SrqContext::log_stride, log_stride_in_units(spec.geometry))
				     .set(SrqContext::log_page_size, log_icm_pages_per_page)
				     .set(SrqContext::mtt_offset, spec.ring.mtt_address)
				     .set(SrqContext::xrcd, raw(spec.xrcd))
				     .set(SrqContext::xrc_cq, spec.xrc_cq)
				     .set(SrqContext::pd, spec.pd)
				     .set(SrqContext::record, spec.record.bus);
	return firmware_.hand_over(Sw2HwSrq{spec.number}, context,
				   Hw2SwSrq{spec.number, hw::no_output_mailbox});
}

Result<u32> ConnectX::query_srq_limit(SrqNumber srq)
{
	cx::SrqContext context;
	TRY(firmware_.read(QuerySrq{srq}, context));
	return context.get(cx::SrqContext::limit);
}

void ConnectX::complete_qp(const QpSpec &spec, const QpChange &change, QpImage &image) const
{
	hw::QpContext &context = image.context;
	set_queue_sizes(context, spec.geometry);
	if (!spec.has_receive_queue())
		context.set(Context::receive_shape, Context::shape_with_srq);
	set_message_limits(spec, change, capabilities_, context);
	set_schedules(spec, change, image);
	// The two privileges reach all of host memory, so only the kernel's QPs get them (rule 18).
	context.set(Context::pd, spec.pd)
		.set(Context::log_ack_request_interval, Context::usual_log_ack_request_interval)
		.set(Context::fast_register_enable, spec.is_kernel);

	if (change.is(IB_QPS_RESET, IB_QPS_INIT))
		context.set(Context::reserved_lkey_enable, spec.is_kernel)
			.set(Context::no_prefetch, spec.no_prefetch)
			.set(Context::xrcd, raw(spec.xrcd))
			.set(Context::record, spec.receive_record->bus)
			.set(Context::log_page_size, log_icm_pages_per_page)
			.set(Context::mtt_offset, spec.ring.mtt_address);

	if (change.is(IB_QPS_INIT, IB_QPS_RTR)) {
		// Each port counts its traffic in the set of its own index. The highest index counts nothing.
		const bool counts = limits_.get(cx::DeviceLimits::counters);
		image.primary.set(cx::QpPath::counter_index,
				  counts ? change.port - 1 : cx::QpPath::counter_index.max);
		image.mailbox.set(Optional::counter_index, counts);
	}

	if (change.has(IB_QP_RNR_RETRY)) {
		context.set(Context::rnr_retry, change.attributes.rnr_retry);
		image.mailbox.set(Optional::rnr_retry, true);
	}
	context.set(Context::primary_path, image.primary).set(Context::alternate_path, image.alternate);
}

void ConnectX::report_qp(QpImage &image, ib_qp_attr &attributes) const
{
	image.primary = image.context.get(Context::primary_path);
	image.alternate = image.context.get(Context::alternate_path);
	report_schedule(image.context.get(Context::primary_schedule), attributes.ah_attr);
	report_schedule(image.context.get(Context::alternate_schedule), attributes.alt_ah_attr);
	attributes.rnr_retry = image.context.get(Context::rnr_retry);
}

Request ConnectX::reset_qp(QpNumber qp) const
{
	return ToResetQp{qp, hw::from_any_state}.request({});
}

} // namespace ridge::chips::connectx
