// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// How InfiniHost describes regions, CQs and QPs.
#include "chips/infinihost/facets.hpp"

namespace ridge::chips::infinihost {
namespace {

using hw::Opcode;
using Context = ih::QpContext;
using Optional = ih::QpMailbox;
using ih::QpPath;

using Hw2SwCq = Command<Opcode::hw2sw_cq, CqNumber, Nothing, Ignored>;
using ToResetQp = Command<Opcode::to_reset_qp, QpNumber, Nothing, Ignored>;

constexpr u32 log_max_datagram_message = 11;

void complete_paths(const QpChange &change, QpImage &image)
{
	const QpSettings &given = change.given;
	if (change.spec.is_special() || given.port)
		image.primary.set(QpPath::port, change.port);
	image.mailbox.set(Optional::port, !change.spec.is_special() && given.port);

	if (given.path)
		image.primary.set(QpPath::service_level, given.path->service_level);
	if (given.alternate)
		image.alternate.set(QpPath::port, given.alternate->path.port)
			.set(QpPath::service_level, given.alternate->path.service_level);
	if (given.rnr_retries) {
		image.primary.set(QpPath::rnr_retry, *given.rnr_retries);
		image.alternate.set(QpPath::rnr_retry, *given.rnr_retries);
		image.mailbox.set(Optional::rnr_retry, true).set(Optional::alternate_rnr_retry, true);
	}
	image.context.set(Context::primary_path, image.primary).set(Context::alternate_path, image.alternate);
}

void report_path(const hw::QpPath &stored, Path &path)
{
	path.port = stored.get(QpPath::port);
	path.service_level = stored.get(QpPath::service_level);
}

} // namespace

void RegionFacet::complete_mpt(const MptSpec &spec, hw::Mpt &entry) const
{
	if (spec.translation)
		entry.set(ih::Mpt::log_page_size, spec.translation->log_page_size - hw::log_icm_page_size);
}

u64 RegionFacet::mtt_address(u32 index) const
{
	return raw(chip_.tables.mtt.base) + u64{index} * sizeof(hw::Mtt);
}

// Tavor has no records, and leaves their fields 0.
Result<Undo> CqFacet::create(const CqImage &cq)
{
	using ih::CqContext;
	const auto context = CqContext{}
				     .set(CqContext::translated, true)
				     .set(CqContext::number, cq.number)
				     .set(CqContext::log_size, cq.log_depth)
				     .set(CqContext::uar, cq.uar)
				     .set(CqContext::eq, cq.completion_eq)
				     .set(CqContext::error_eq, cq.error_eq)
				     .set(CqContext::pd, cq.pd)
				     .set(CqContext::lkey, cq.ring.key)
				     .set(CqContext::index_record, cq.index_record.index)
				     .set(CqContext::arm_record, cq.arm_record.index);
	return chip_.firmware.hand_over(command::Sw2HwCq{cq.number}, context, Hw2SwCq{cq.number});
}

Status CqFacet::resize(CqNumber cq, u32 log_depth, const RingPlace &ring)
{
	using ih::CqContext;
	return chip_.firmware.run(
		command::ModifyCq{cq, CqContext::resize},
		CqContext{}.set(CqContext::log_size, log_depth).set(CqContext::lkey, ring.key));
}

void QpFacet::complete(const QpChange &change, QpImage &image) const
{
	const QpSpec &spec = change.spec;
	const bool initiates_reads = change.given.initiator_reads.value_or(0) > 0;
	const IcmAddress responder =
		chip_.tables.responder.base + raw(change.number) * chip_.tables.responder.entry_size;
	hw::QpContext &context = image.context;
	context.set(Context::descriptor_events, true)
		.set(Context::pd, spec.pd)
		.set(Context::wqe_lkey, change.ring.key)
		.set(Context::log_ack_request_interval, Context::usual_log_ack_request_interval)
		.set(Context::flight_limit, Context::usual_flight_limit)
		.set(Context::send_writes, true)
		.set(Context::send_reads, initiates_reads)
		.set(Context::send_atomics, initiates_reads)
		.set(Context::signal_all_sends, spec.signals_all)
		.set(Context::signal_all_receives, true)
		.set(Context::responder_address, static_cast<u32>(raw(responder)));

	if (!spec.is_connected())
		context.set(Context::mtu, raw(chip_.capabilities.max_mtu))
			.set(Context::log_max_message, log_max_datagram_message);
	else if (change.given.mtu)
		context.set(Context::log_max_message, log2_up(chip_.capabilities.max_message_size));

	// The kernel's RC QPs are scheduled apart from those of processes, which so cannot starve them.
	const bool is_scheduled =
		spec.kind == QpKind::rc && change.is(QpState::init, QpState::ready_to_receive);
	const u32 schedule_queue =
		spec.is_kernel ? Context::kernel_schedule_queue : Context::user_schedule_queue;
	image.mailbox.set(Optional::schedule_queue, is_scheduled);
	add_own_fields(change, is_scheduled ? schedule_queue : 0, context);
	complete_paths(change, image);
}

void QpFacet::report(QpImage &image, QpSettings &found) const
{
	image.primary = image.context.get(Context::primary_path);
	image.alternate = image.context.get(Context::alternate_path);
	report_path(image.primary, *found.path);
	report_path(image.alternate, found.alternate->path);
	found.rnr_retries = image.primary.get(QpPath::rnr_retry);
}

Request QpFacet::reset(QpNumber qp) const
{
	return ToResetQp{qp, hw::from_any_state}.request({});
}

} // namespace ridge::chips::infinihost
