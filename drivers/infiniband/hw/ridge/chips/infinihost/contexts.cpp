// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// How InfiniHost describes regions, CQs and QPs.
#include "chips/infinihost/infinihost.hpp"

namespace ridge::chips::infinihost {
namespace {

using hw::Opcode;
using Context = ih::QpContext;
using Optional = ih::QpMailbox;
using Path = ih::QpPath;

using Hw2SwCq = Command<Opcode::hw2sw_cq, CqNumber, Nothing, Ignored>;
using ToResetQp = Command<Opcode::to_reset_qp, QpNumber, Nothing, Ignored>;

constexpr u32 log_max_datagram_message = 11;

void complete_paths(const QpSpec &spec, const QpChange &change, QpImage &image)
{
	const ib_qp_attr &attributes = change.attributes;
	if (spec.is_special() || change.has(IB_QP_PORT))
		image.primary.set(Path::port, change.port);
	image.mailbox.set(Optional::port, !spec.is_special() && change.has(IB_QP_PORT));

	if (change.has(IB_QP_AV))
		image.primary.set(Path::service_level, change.path.service_level);
	if (change.has(IB_QP_ALT_PATH))
		image.alternate.set(Path::port, change.alternate_path.port)
			.set(Path::service_level, change.alternate_path.service_level);
	if (change.has(IB_QP_RNR_RETRY)) {
		image.primary.set(Path::rnr_retry, attributes.rnr_retry);
		image.alternate.set(Path::rnr_retry, attributes.rnr_retry);
		image.mailbox.set(Optional::rnr_retry, true).set(Optional::alternate_rnr_retry, true);
	}
	image.context.set(Context::primary_path, image.primary).set(Context::alternate_path, image.alternate);
}

void report_path(const hw::QpPath &path, rdma_ah_attr &address)
{
	address.port_num = path.get(Path::port);
	address.sl = path.get(Path::service_level);
}

} // namespace

void InfiniHost::complete_mpt(const MptSpec &spec, hw::Mpt &entry) const
{
	if (spec.translation)
		entry.set(ih::Mpt::log_page_size, spec.translation->log_page_size - hw::log_icm_page_size);
}

u64 InfiniHost::mtt_address(u32 index) const
{
	return raw(tables_.mtt.base) + u64{index} * sizeof(hw::Mtt);
}

// Tavor has no records, and leaves their fields 0.
Result<Undo> InfiniHost::create_cq(const CqSpec &spec)
{
	using ih::CqContext;
	const auto context = CqContext{}
				     .set(CqContext::translated, true)
				     .set(CqContext::number, spec.number)
				     .set(CqContext::log_size, spec.log_depth)
				     .set(CqContext::uar, spec.uar)
				     .set(CqContext::eq, spec.completion_eq)
				     .set(CqContext::error_eq, spec.error_eq)
				     .set(CqContext::pd, spec.pd)
				     .set(CqContext::lkey, spec.ring.key)
				     .set(CqContext::index_record, spec.index_record.index)
				     .set(CqContext::arm_record, spec.arm_record.index);
	return firmware_.hand_over(command::Sw2HwCq{spec.number}, context, Hw2SwCq{spec.number});
}

Status InfiniHost::resize_cq(CqNumber cq, u32 log_depth, const RingPlace &ring)
{
	using ih::CqContext;
	return firmware_.run(command::ModifyCq{cq, CqContext::resize},
			     CqContext{}.set(CqContext::log_size, log_depth).set(CqContext::lkey, ring.key));
}

void InfiniHost::complete_qp(const QpSpec &spec, const QpChange &change, QpImage &image) const
{
	const bool initiates_reads =
		change.has(IB_QP_MAX_QP_RD_ATOMIC) && change.attributes.max_rd_atomic > 0;
	const IcmAddress responder = tables_.responder.base + raw(spec.number) * tables_.responder.entry_size;
	hw::QpContext &context = image.context;
	context.set(Context::descriptor_events, true)
		.set(Context::pd, spec.pd)
		.set(Context::wqe_lkey, spec.ring.key)
		.set(Context::log_ack_request_interval, Context::usual_log_ack_request_interval)
		.set(Context::flight_limit, Context::usual_flight_limit)
		.set(Context::send_writes, true)
		.set(Context::send_reads, initiates_reads)
		.set(Context::send_atomics, initiates_reads)
		.set(Context::signal_all_sends, spec.signals_all)
		.set(Context::signal_all_receives, true)
		.set(Context::responder_address, static_cast<u32>(raw(responder)));

	if (!spec.is_connected())
		context.set(Context::mtu, capabilities_.max_mtu)
			.set(Context::log_max_message, log_max_datagram_message);
	else if (change.has(IB_QP_PATH_MTU))
		context.set(Context::log_max_message, log2_up(capabilities_.max_message_size));

	// The kernel's RC QPs are scheduled apart from those of processes, which so cannot starve them.
	const bool is_scheduled = spec.type == IB_QPT_RC && change.is(IB_QPS_INIT, IB_QPS_RTR);
	const u32 schedule_queue =
		spec.is_kernel ? Context::kernel_schedule_queue : Context::user_schedule_queue;
	image.mailbox.set(Optional::schedule_queue, is_scheduled);
	complete_qp_context(spec, is_scheduled ? schedule_queue : 0, context);
	complete_paths(spec, change, image);
}

void InfiniHost::report_qp(QpImage &image, ib_qp_attr &attributes) const
{
	image.primary = image.context.get(Context::primary_path);
	image.alternate = image.context.get(Context::alternate_path);
	report_path(image.primary, attributes.ah_attr);
	report_path(image.alternate, attributes.alt_ah_attr);
	attributes.rnr_retry = image.primary.get(Path::rnr_retry);
}

Request InfiniHost::reset_qp(QpNumber qp) const
{
	return ToResetQp{qp, hw::from_any_state}.request({});
}

} // namespace ridge::chips::infinihost
