// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "firmware/qp_context.hpp"

#include "ridge/hw/ib/address.hpp"

namespace ridge {
namespace {

using hw::Opcode;
using Context = hw::QpContext;
using Optional = hw::QpMailbox;
using Path = hw::QpPath;

// Indexed by ib_qp_state and ib_mig_state.
constexpr std::array states{hw::QpState::reset, hw::QpState::init,	 hw::QpState::rtr,
			    hw::QpState::rts,	hw::QpState::sq_drained, hw::QpState::sq_error,
			    hw::QpState::error};
constexpr std::array migration_states{hw::MigrationState::migrated, hw::MigrationState::rearm,
				      hw::MigrationState::armed};

template <class Verbs, class Table> Result<Verbs> decode(const Table &table, typename Table::value_type value)
{
	for (std::size_t index = 0; index < table.size(); ++index)
		if (table[index] == value)
			return static_cast<Verbs>(index);
	return Error{EIO};
}

Result<Opcode> opcode_for(const QpChange &change)
{
	struct Transition {
		ib_qp_state from, to;
		Opcode opcode;
	};
	static constexpr Transition transitions[] = {
		{IB_QPS_RESET, IB_QPS_INIT, Opcode::rst2init_qp},
		{IB_QPS_INIT, IB_QPS_INIT, Opcode::init2init_qp},
		{IB_QPS_INIT, IB_QPS_RTR, Opcode::init2rtr_qp},
		{IB_QPS_RTR, IB_QPS_RTS, Opcode::rtr2rts_qp},
		{IB_QPS_RTS, IB_QPS_RTS, Opcode::rts2rts_qp},
		{IB_QPS_RTS, IB_QPS_SQD, Opcode::rts2sqd_qp},
		{IB_QPS_SQD, IB_QPS_SQD, Opcode::sqd2sqd_qp},
		{IB_QPS_SQD, IB_QPS_RTS, Opcode::sqd2rts_qp},
		{IB_QPS_SQE, IB_QPS_RTS, Opcode::sqerr2rts_qp},
	};

	if (change.to == IB_QPS_ERR)
		return Opcode::to_error_qp;
	for (const Transition &transition : transitions)
		if (change.is(transition.from, transition.to))
			return transition.opcode;
	return refuse(EINVAL, "the card has no transition from state %u to %u", change.from, change.to);
}

hw::QpService service_of(ib_qp_type type)
{
	switch (type) {
	case IB_QPT_RC:
		return hw::QpService::rc;
	case IB_QPT_UC:
		return hw::QpService::uc;
	case IB_QPT_UD:
		return hw::QpService::ud;
	case IB_QPT_XRC_INI:
	case IB_QPT_XRC_TGT:
		return hw::QpService::xrc;
	default:
		return hw::QpService::mlx;
	}
}

void encode_identity(const QpSpec &spec, Context &context)
{
	context.set(Context::service, service_of(spec.type))
		.set(Context::local_qp, spec.number)
		.set(Context::uar, spec.uar)
		.set(Context::send_cq, spec.send_cq)
		.set(Context::receive_cq, spec.receive_cq);
	if (spec.srq)
		context.set(Context::has_srq, true)
			.set(Context::srq, *spec.srq)
			.set(Context::no_receive_credits, true);
}

Path encode_path(const queue::Path &given)
{
	auto path = Path{}.set(Path::dlid, given.dlid)
			    .set(Path::source_path_bits, given.source_path_bits)
			    .set(Path::static_rate, given.rate_code);
	if (given.has_grh)
		path.set(Path::has_grh, true)
			.set(Path::gid_index, given.gid_index)
			.set(Path::hop_limit, given.hop_limit)
			.set(Path::traffic_class, given.traffic_class)
			.set(Path::flow_label, given.flow_label)
			.set(Path::dgid, given.dgid);
	return path;
}

void encode_paths(const QpChange &change, QpImage &image)
{
	const ib_qp_attr &attributes = change.attributes;
	if (change.has(IB_QP_AV))
		image.primary = encode_path(change.path);
	if (change.has(IB_QP_PKEY_INDEX))
		image.primary.set(Path::pkey_index, attributes.pkey_index);
	if (change.has(IB_QP_TIMEOUT))
		image.primary.set(Path::ack_timeout, attributes.timeout);
	if (change.has(IB_QP_ALT_PATH))
		image.alternate = encode_path(change.alternate_path)
					  .set(Path::pkey_index, attributes.alt_pkey_index)
					  .set(Path::ack_timeout, attributes.alt_timeout);
}

void encode_attributes(const QpChange &change, Context &context)
{
	const ib_qp_attr &attributes = change.attributes;
	const auto set_if = [&](int attribute, auto field, auto value) {
		if (change.has(attribute))
			context.set(field, value);
	};

	const ib_mig_state migration =
		change.has(IB_QP_PATH_MIG_STATE) ? attributes.path_mig_state : IB_MIG_MIGRATED;
	context.set(Context::state, states[change.to]).set(Context::migration, migration_states[migration]);
	set_if(IB_QP_PATH_MTU, Context::mtu, attributes.path_mtu);
	set_if(IB_QP_DEST_QPN, Context::remote_qp, QpNumber{attributes.dest_qp_num});
	set_if(IB_QP_QKEY, Context::qkey, attributes.qkey);
	set_if(IB_QP_SQ_PSN, Context::send_psn, attributes.sq_psn);
	set_if(IB_QP_RQ_PSN, Context::receive_psn, attributes.rq_psn);
	set_if(IB_QP_RETRY_CNT, Context::retry_count, attributes.retry_cnt);
	set_if(IB_QP_MIN_RNR_TIMER, Context::min_rnr_timer, attributes.min_rnr_timer);
	set_if(IB_QP_MAX_QP_RD_ATOMIC, Context::log_initiator_reads, log2_up(attributes.max_rd_atomic));
	set_if(IB_QP_MAX_DEST_RD_ATOMIC, Context::log_responder_reads,
	       log2_up(attributes.max_dest_rd_atomic));

	// A logarithm cannot say "no reads", so the rights say it.
	const int rights =
		change.responder_reads > 0 ? change.access : change.access & IB_ACCESS_REMOTE_WRITE;
	constexpr int affects_rights = IB_QP_ACCESS_FLAGS | IB_QP_MAX_DEST_RD_ATOMIC;
	set_if(affects_rights, Context::remote_read, (rights & IB_ACCESS_REMOTE_READ) != 0);
	set_if(affects_rights, Context::remote_write, (rights & IB_ACCESS_REMOTE_WRITE) != 0);
	set_if(affects_rights, Context::remote_atomic, (rights & IB_ACCESS_REMOTE_ATOMIC) != 0);
}

void flag_optional_fields(const QpChange &change, hw::QpMailbox &mailbox)
{
	const bool sets_rights = change.has(IB_QP_ACCESS_FLAGS | IB_QP_MAX_DEST_RD_ATOMIC);
	mailbox.set(Optional::migration, change.has(IB_QP_PATH_MIG_STATE))
		.set(Optional::primary_path, change.has(IB_QP_AV))
		.set(Optional::alternate_path, change.has(IB_QP_ALT_PATH))
		.set(Optional::pkey_index, change.has(IB_QP_PKEY_INDEX))
		.set(Optional::ack_timeout, change.has(IB_QP_TIMEOUT))
		.set(Optional::qkey, change.has(IB_QP_QKEY))
		.set(Optional::retry_count, change.has(IB_QP_RETRY_CNT))
		.set(Optional::min_rnr_timer, change.has(IB_QP_MIN_RNR_TIMER))
		.set(Optional::initiator_reads, change.has(IB_QP_MAX_QP_RD_ATOMIC))
		.set(Optional::responder_reads, change.has(IB_QP_MAX_DEST_RD_ATOMIC))
		.set(Optional::remote_read, sets_rights)
		.set(Optional::remote_write, sets_rights)
		.set(Optional::remote_atomic, sets_rights);
}

void decode_path(const Path &path, rdma_ah_attr &address)
{
	address.type = RDMA_AH_ATTR_TYPE_IB;
	address.ib.dlid = path.get(Path::dlid);
	address.ib.src_path_bits = path.get(Path::source_path_bits);
	address.static_rate = path.get(Path::static_rate);
	if (!path.get(Path::has_grh))
		return;
	address.ah_flags = IB_AH_GRH;
	address.grh.sgid_index = path.get(Path::gid_index);
	address.grh.hop_limit = path.get(Path::hop_limit);
	address.grh.traffic_class = path.get(Path::traffic_class);
	address.grh.flow_label = path.get(Path::flow_label);
	address.grh.dgid = std::bit_cast<ib_gid>(path.get(Path::dgid));
}

Status decode_context(const Context &context, ib_qp_attr &attributes)
{
	attributes.sq_draining = context.get(Context::state) == hw::QpState::sq_draining;
	attributes.qp_state = attributes.sq_draining
				      ? IB_QPS_SQD
				      : TRY(decode<ib_qp_state>(states, context.get(Context::state)));
	attributes.path_mig_state =
		TRY(decode<ib_mig_state>(migration_states, context.get(Context::migration)));
	attributes.path_mtu = static_cast<ib_mtu>(context.get(Context::mtu));
	attributes.qkey = context.get(Context::qkey);
	attributes.rq_psn = context.get(Context::receive_psn);
	attributes.sq_psn = context.get(Context::send_psn);
	attributes.dest_qp_num = raw(context.get(Context::remote_qp));
	attributes.max_rd_atomic = 1 << context.get(Context::log_initiator_reads);
	attributes.max_dest_rd_atomic = 1 << context.get(Context::log_responder_reads);
	attributes.min_rnr_timer = context.get(Context::min_rnr_timer);
	attributes.retry_cnt = context.get(Context::retry_count);
	attributes.qp_access_flags = context.get(Context::remote_read) * IB_ACCESS_REMOTE_READ |
				     context.get(Context::remote_write) * IB_ACCESS_REMOTE_WRITE |
				     context.get(Context::remote_atomic) * IB_ACCESS_REMOTE_ATOMIC;
	return {};
}

} // namespace

void set_queue_sizes(Context &context, const queue::QpGeometry &geometry)
{
	context.set(Context::log_send_size, geometry.send.log_depth())
		.set(Context::log_send_stride, log_stride_in_units(geometry.send))
		.set(Context::log_receive_size, geometry.receive.log_depth())
		.set(Context::log_receive_stride, log_stride_in_units(geometry.receive));
}

Status transition_qp(Firmware &firmware, const QpFormat &format, const QpSpec &spec, const QpChange &change)
{
	const Opcode opcode = TRY(opcode_for(change));
	QpImage image{};
	encode_identity(spec, image.context);
	encode_attributes(change, image.context);
	encode_paths(change, image);
	flag_optional_fields(change, image.mailbox);
	format.complete_qp(spec, change, image);
	image.mailbox.set(hw::QpMailbox::context, image.context);

	using Modifier = hw::QpModifier;
	const bool wants_event = opcode == Opcode::rts2sqd_qp && change.has(IB_QP_EN_SQD_ASYNC_NOTIFY) &&
				 change.attributes.en_sqd_async_notify;
	const u32 subject = Modifier::qp.encode(spec.number) | Modifier::report_drained.encode(wants_event);
	TRY(firmware.execute({.opcode = opcode, .input_modifier = subject}, bytes_of(image.mailbox)));
	return {};
}

Status query_qp(Firmware &firmware, const QpFormat &format, const QpSpec &spec, ib_qp_attr &attributes)
{
	QpImage image{};
	TRY(firmware.read(command::QueryQp{spec.number}, image.mailbox));
	image.context = image.mailbox.get(hw::QpMailbox::context);
	TRY(decode_context(image.context, attributes));
	format.report_qp(image, attributes);

	attributes.pkey_index = image.primary.get(Path::pkey_index);
	attributes.timeout = image.primary.get(Path::ack_timeout);
	attributes.port_num = attributes.ah_attr.port_num;
	if (!spec.is_connected()) {
		attributes.ah_attr = attributes.alt_ah_attr = {};
		return {};
	}
	decode_path(image.primary, attributes.ah_attr);
	decode_path(image.alternate, attributes.alt_ah_attr);
	attributes.alt_pkey_index = image.alternate.get(Path::pkey_index);
	attributes.alt_timeout = image.alternate.get(Path::ack_timeout);
	attributes.alt_port_num = attributes.alt_ah_attr.port_num;
	return {};
}

} // namespace ridge
