// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/firmware/qp_transitions.hpp"

#include <algorithm>

#include "model/firmware/command.hpp"
#include "ridge/hw/port.hpp"

namespace ridge::model {

namespace {

using Context = hw::QpContext;
using Flag = hw::QpMailbox;
using hw::QpPath;

std::vector<ContextBits> whole_dwords(std::size_t offset, std::size_t size)
{
	std::vector<ContextBits> bits;
	for (std::size_t at = 0; at < size; at += sizeof(u32))
		bits.push_back({offset + at, ~0U});
	return bits;
}

// The P_Key index, the port, the timeout and the retry counts lie in a path too, but have flags of their own.
std::vector<ContextBits> address_bits(std::size_t path)
{
	constexpr std::size_t whole_from = QpPath::flow_label.offset;
	auto bits = whole_dwords(path + whole_from, sizeof(QpPath) - whole_from);
	bits.insert(bits.end(), {bits_of(QpPath::has_grh, path), bits_of(QpPath::source_path_bits, path),
				 bits_of(QpPath::dlid, path), bits_of(QpPath::gid_index, path),
				 bits_of(QpPath::static_rate, path), bits_of(QpPath::hop_limit, path)});
	return bits;
}

Service service_of(const Context &context)
{
	switch (context.get(Context::service)) {
	case hw::QpService::rc:
		return Service::rc;
	case hw::QpService::uc:
		return Service::uc;
	case hw::QpService::ud:
		return Service::ud;
	case hw::QpService::xrc:
		return Service::xrc;
	case hw::QpService::mlx:
		return Service::mlx;
	default:
		refuse(Status::bad_parameter, "service type %u is not modelled",
		       raw(context.get(Context::service)));
	}
}

Path path_of(const QpPath &path)
{
	Path decoded;
	decoded.dlid = path.get(QpPath::dlid);
	decoded.source_path_bits = path.get(QpPath::source_path_bits);
	decoded.global = path.get(QpPath::has_grh);
	decoded.gid_index = path.get(QpPath::gid_index);
	decoded.hop_limit = path.get(QpPath::hop_limit);
	decoded.traffic_class = path.get(QpPath::traffic_class);
	decoded.flow_label = path.get(QpPath::flow_label);
	decoded.dgid = path.get(QpPath::dgid);
	return decoded;
}

} // namespace

QpFieldMap shared_qp_fields(std::size_t primary, std::size_t alternate)
{
	using enum QpField;
	return {
		{pkey_index, Flag::pkey_index.mask, {bits_of(QpPath::pkey_index, primary)}},
		{qkey, Flag::qkey.mask, {bits_of(Context::qkey)}},
		{access, Flag::remote_read.mask, {bits_of(Context::remote_read)}},
		{access, Flag::remote_write.mask, {bits_of(Context::remote_write)}},
		{access, Flag::remote_atomic.mask, {bits_of(Context::remote_atomic)}},
		{primary_path, Flag::primary_path.mask, address_bits(primary)},
		{alternate_path, Flag::alternate_path.mask, address_bits(alternate)},
		{alternate_path,
		 Flag::alternate_path.mask,
		 {bits_of(QpPath::pkey_index, alternate), bits_of(QpPath::ack_timeout, alternate)}},
		{migration, Flag::migration.mask, {bits_of(Context::migration)}},
		{connection, 0, {bits_of(Context::mtu), bits_of(Context::log_max_message)}},
		{connection, 0, {bits_of(Context::remote_qp), bits_of(Context::receive_psn)}},
		{responder_reads, Flag::responder_reads.mask, {bits_of(Context::log_responder_reads)}},
		{min_rnr_timer, Flag::min_rnr_timer.mask, {bits_of(Context::min_rnr_timer)}},
		{send_psn, 0, {bits_of(Context::send_psn), bits_of(Context::log_ack_request_interval)}},
		{retries, Flag::ack_timeout.mask, {bits_of(QpPath::ack_timeout, primary)}},
		{retries, Flag::retry_count.mask, {bits_of(Context::retry_count)}},
		{initiator_reads, Flag::initiator_reads.mask, {bits_of(Context::log_initiator_reads)}},
	};
}

const std::vector<QpTransition> &qp_transitions()
{
	using enum QpField;
	using enum QpState;
	static const std::vector<QpField> while_sending = {qkey, access, min_rnr_timer, alternate_path,
							   migration};
	static const std::vector<QpTransition> transitions = {
		{Opcode::init2init_qp, init, init, {}, {pkey_index, port, qkey, access}},
		{Opcode::init2rtr_qp,
		 init,
		 rtr,
		 {primary_path, schedule, connection, responder_reads, min_rnr_timer},
		 {pkey_index, qkey, access, alternate_path}},
		{Opcode::rtr2rts_qp, rtr, rts, {send_psn, retries, initiator_reads}, while_sending},
		{Opcode::rts2rts_qp, rts, rts, {}, while_sending},
		{Opcode::sqerr2rts_qp, send_error, rts, {}, {qkey, access}},
		{Opcode::rts2sqd_qp, rts, drained, {}, {}},
		{Opcode::sqd2rts_qp, drained, rts, {}, while_sending},
		{Opcode::sqd2sqd_qp,
		 drained,
		 drained,
		 {},
		 {pkey_index, port, qkey, access, primary_path, alternate_path, migration, schedule,
		  responder_reads, min_rnr_timer, retries, initiator_reads}},
	};
	return transitions;
}

void QpTransition::apply(const QpFieldMap &map, const hw::QpMailbox &mailbox, Context &context) const
{
	const Context given = mailbox.get(Flag::context);
	for (const auto &[field, flag, all_bits] : map) {
		const bool flagged = mailbox.get(Flag::optional) & flag;
		if (!std::ranges::count(required, field) && !(flagged && std::ranges::count(optional, field)))
			continue;
		for (const ContextBits &bits : all_bits) {
			const std::size_t index = bits.offset / sizeof(u32);
			context.dwords[index] = (context.dwords[index] & Be32{~bits.mask}) |
						(given.dwords[index] & Be32{bits.mask});
		}
	}
}

QpAttributes shared_qp_attributes(const Context &context, const QpPath &path, const QpPath &alternate)
{
	QpAttributes attributes;
	attributes.service = service_of(context);
	attributes.send_cq = context.get(Context::send_cq);
	attributes.receive_cq = context.get(Context::receive_cq);
	if (context.get(Context::has_srq))
		attributes.srq = context.get(Context::srq);

	attributes.path = path_of(path);
	attributes.alternate.path = path_of(alternate);
	attributes.alternate.pkey_index = alternate.get(QpPath::pkey_index);
	attributes.alternate.ack_timeout = alternate.get(QpPath::ack_timeout);
	attributes.migration = context.get(Context::migration);
	attributes.pkey_index = path.get(QpPath::pkey_index);
	attributes.qkey = context.get(Context::qkey);
	attributes.remote_qp = context.get(Context::remote_qp);
	attributes.mtu = hw::mtu_bytes(context.get(Context::mtu));
	attributes.max_message = 1U << context.get(Context::log_max_message);

	attributes.send_psn = context.get(Context::send_psn);
	attributes.receive_psn = context.get(Context::receive_psn);
	attributes.ack_timeout = path.get(QpPath::ack_timeout);
	attributes.retry_count = context.get(Context::retry_count);
	attributes.min_rnr_timer = context.get(Context::min_rnr_timer);
	attributes.max_reads_as_requester = 1U << context.get(Context::log_initiator_reads);
	attributes.max_reads_as_responder = 1U << context.get(Context::log_responder_reads);
	attributes.remote_read = context.get(Context::remote_read);
	attributes.remote_write = context.get(Context::remote_write);
	attributes.remote_atomic = context.get(Context::remote_atomic);
	return attributes;
}

} // namespace ridge::model
