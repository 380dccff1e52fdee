// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/qp_context.hpp"

namespace ridge::inline core {
namespace {

using hw::Opcode;
using hw::QpPath;
using Context = hw::QpContext;
using Optional = hw::QpMailbox;

// By QpState.
constexpr std::array states{hw::QpState::reset, hw::QpState::init,	 hw::QpState::rtr,
			    hw::QpState::rts,	hw::QpState::sq_drained, hw::QpState::sq_error,
			    hw::QpState::error};

Result<Opcode> opcode_for(const QpChange &change)
{
	using enum QpState;
	struct Transition {
		QpState from, to;
		Opcode opcode;
	};
	static constexpr Transition transitions[] = {
		{reset, init, Opcode::rst2init_qp},
		{init, init, Opcode::init2init_qp},
		{init, ready_to_receive, Opcode::init2rtr_qp},
		{ready_to_receive, ready_to_send, Opcode::rtr2rts_qp},
		{ready_to_send, ready_to_send, Opcode::rts2rts_qp},
		{ready_to_send, draining, Opcode::rts2sqd_qp},
		{draining, draining, Opcode::sqd2sqd_qp},
		{draining, ready_to_send, Opcode::sqd2rts_qp},
		{send_error, ready_to_send, Opcode::sqerr2rts_qp},
	};

	if (change.to == error)
		return Opcode::to_error_qp;
	for (const Transition &transition : transitions)
		if (change.is(transition.from, transition.to))
			return transition.opcode;
	return refuse(EINVAL, "the card has no transition from state %u to %u", raw(change.from),
		      raw(change.to));
}

hw::QpService service_of(const QpSpec &spec)
{
	if (spec.is_special() || spec.kind == QpKind::raw)
		return hw::QpService::mlx;
	if (spec.is_xrc())
		return hw::QpService::xrc;
	return spec.kind == QpKind::rc	 ? hw::QpService::rc
	       : spec.kind == QpKind::uc ? hw::QpService::uc
					 : hw::QpService::ud;
}

void encode_identity(const QpChange &change, Context &context)
{
	const QpSpec &spec = change.spec;
	context.set(Context::service, service_of(spec))
		.set(Context::local_qp, change.number)
		.set(Context::uar, spec.uar)
		.set(Context::send_cq, spec.send_cq)
		.set(Context::receive_cq, spec.receive_cq);
	if (spec.srq)
		context.set(Context::has_srq, true)
			.set(Context::srq, *spec.srq)
			.set(Context::no_receive_credits, true);
}

QpPath encode_path(const Path &given)
{
	auto path = QpPath{}.set(QpPath::dlid, given.dlid)
			    .set(QpPath::source_path_bits, given.source_path_bits)
			    .set(QpPath::static_rate, given.rate_code);
	if (given.has_grh)
		path.set(QpPath::has_grh, true)
			.set(QpPath::gid_index, given.gid_index)
			.set(QpPath::hop_limit, given.hop_limit)
			.set(QpPath::traffic_class, given.traffic_class)
			.set(QpPath::flow_label, given.flow_label)
			.set(QpPath::dgid, given.dgid);
	return path;
}

// A field that is not given stays zero.
void encode_paths(const QpSettings &given, QpImage &image)
{
	if (given.path)
		image.primary = encode_path(*given.path);
	image.primary.set(QpPath::pkey_index, given.pkey_index.value_or(0))
		.set(QpPath::ack_timeout, given.ack_timeout.value_or(0));
	if (given.alternate)
		image.alternate = encode_path(given.alternate->path)
					  .set(QpPath::pkey_index, given.alternate->pkey_index)
					  .set(QpPath::ack_timeout, given.alternate->ack_timeout);
}

bool sets_rights(const QpSettings &given)
{
	return given.access || given.responder_reads;
}

void encode_settings(const QpChange &change, Context &context)
{
	const QpSettings &given = change.given;
	context.set(Context::state, states[raw(change.to)])
		.set(Context::migration, given.migration.value_or(hw::MigrationState::migrated))
		.set(Context::mtu, raw(given.mtu.value_or(Mtu{})))
		.set(Context::remote_qp, given.peer.value_or(QpNumber{}))
		.set(Context::qkey, given.qkey.value_or(0))
		.set(Context::send_psn, given.send_psn.value_or(0))
		.set(Context::receive_psn, given.receive_psn.value_or(0))
		.set(Context::retry_count, given.retries.value_or(0))
		.set(Context::min_rnr_timer, given.min_rnr_timer.value_or(0))
		.set(Context::log_initiator_reads, log2_up(given.initiator_reads.value_or(0)))
		.set(Context::log_responder_reads, log2_up(given.responder_reads.value_or(0)));
	if (!sets_rights(given))
		return;

	// A logarithm cannot say "no reads", so the rights say it.
	const u32 rights = change.responder_reads > 0 ? change.access : change.access & access::remote_write;
	context.set(Context::remote_read, (rights & access::remote_read) != 0)
		.set(Context::remote_write, (rights & access::remote_write) != 0)
		.set(Context::remote_atomic, (rights & access::remote_atomic) != 0);
}

void flag_optional_fields(const QpSettings &given, hw::QpMailbox &mailbox)
{
	mailbox.set(Optional::migration, given.migration.has_value())
		.set(Optional::primary_path, given.path.has_value())
		.set(Optional::alternate_path, given.alternate.has_value())
		.set(Optional::pkey_index, given.pkey_index.has_value())
		.set(Optional::ack_timeout, given.ack_timeout.has_value())
		.set(Optional::qkey, given.qkey.has_value())
		.set(Optional::retry_count, given.retries.has_value())
		.set(Optional::min_rnr_timer, given.min_rnr_timer.has_value())
		.set(Optional::initiator_reads, given.initiator_reads.has_value())
		.set(Optional::responder_reads, given.responder_reads.has_value())
		.set(Optional::remote_read, sets_rights(given))
		.set(Optional::remote_write, sets_rights(given))
		.set(Optional::remote_atomic, sets_rights(given));
}

void decode_path(const QpPath &stored, Path &path)
{
	path.dlid = stored.get(QpPath::dlid);
	path.source_path_bits = stored.get(QpPath::source_path_bits);
	path.rate_code = stored.get(QpPath::static_rate);
	path.has_grh = stored.get(QpPath::has_grh);
	if (!path.has_grh)
		return;
	path.gid_index = stored.get(QpPath::gid_index);
	path.hop_limit = stored.get(QpPath::hop_limit);
	path.traffic_class = stored.get(QpPath::traffic_class);
	path.flow_label = stored.get(QpPath::flow_label);
	path.dgid = stored.get(QpPath::dgid);
}

Result<QpState> decode_state(hw::QpState stored)
{
	if (stored == hw::QpState::sq_draining)
		return QpState::draining;
	for (u32 state = 0; state < states.size(); ++state)
		if (states[state] == stored)
			return static_cast<QpState>(state);
	return Error{EIO};
}

void decode_settings(const Context &context, QpSettings &found)
{
	found.migration = context.get(Context::migration);
	found.mtu = static_cast<Mtu>(context.get(Context::mtu));
	found.qkey = context.get(Context::qkey);
	found.receive_psn = context.get(Context::receive_psn);
	found.send_psn = context.get(Context::send_psn);
	found.peer = context.get(Context::remote_qp);
	found.initiator_reads = 1 << context.get(Context::log_initiator_reads);
	found.responder_reads = 1 << context.get(Context::log_responder_reads);
	found.min_rnr_timer = context.get(Context::min_rnr_timer);
	found.retries = context.get(Context::retry_count);
	found.access = context.get(Context::remote_read) * access::remote_read |
		       context.get(Context::remote_write) * access::remote_write |
		       context.get(Context::remote_atomic) * access::remote_atomic;
}

} // namespace

void set_queue_sizes(Context &context, const queue::QpGeometry &geometry)
{
	context.set(Context::log_send_size, geometry.send.log_depth())
		.set(Context::log_send_stride, log_stride_in_units(geometry.send))
		.set(Context::log_receive_size, geometry.receive.log_depth())
		.set(Context::log_receive_stride, log_stride_in_units(geometry.receive));
}

Status transition_qp(Firmware &firmware, const QpFormat &format, const QpChange &change)
{
	const Opcode opcode = TRY(opcode_for(change));
	QpImage image{};
	encode_identity(change, image.context);
	encode_settings(change, image.context);
	encode_paths(change.given, image);
	flag_optional_fields(change.given, image.mailbox);
	format.complete(change, image);
	image.mailbox.set(hw::QpMailbox::context, image.context);

	using Modifier = hw::QpModifier;
	const bool wants_event = opcode == Opcode::rts2sqd_qp && change.given.reports_drained;
	const u32 subject = Modifier::qp.encode(change.number) | Modifier::report_drained.encode(wants_event);
	TRY(firmware.execute({.opcode = opcode, .input_modifier = subject}, bytes_of(image.mailbox)));
	return {};
}

Status query_qp(Firmware &firmware, const QpFormat &format, QpNumber qp, QpReport &report)
{
	QpImage image{};
	TRY(firmware.read(command::QueryQp{qp}, image.mailbox));
	image.context = image.mailbox.get(hw::QpMailbox::context);
	report.state = TRY(decode_state(image.context.get(Context::state)));
	report.is_still_draining = image.context.get(Context::state) == hw::QpState::sq_draining;

	QpSettings &found = report.settings;
	Path &path = found.path.emplace(Path{});
	AlternatePath &alternate = found.alternate.emplace(AlternatePath{});
	decode_settings(image.context, found);
	format.report(image, found);
	decode_path(image.primary, path);
	decode_path(image.alternate, alternate.path);
	found.port = path.port;
	found.pkey_index = image.primary.get(QpPath::pkey_index);
	found.ack_timeout = image.primary.get(QpPath::ack_timeout);
	alternate.pkey_index = image.alternate.get(QpPath::pkey_index);
	alternate.ack_timeout = image.alternate.get(QpPath::ack_timeout);
	return {};
}

} // namespace ridge::inline core
