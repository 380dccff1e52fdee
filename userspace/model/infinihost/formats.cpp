// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/infinihost/formats.hpp"

#include "model/transport/wqe_reader.hpp"
#include "ridge/hw/infinihost/contexts.hpp"
#include "ridge/hw/infinihost/cqe.hpp"
#include "ridge/hw/infinihost/wqe.hpp"

namespace ridge::model::infinihost {

namespace {

namespace ih = hw::infinihost;
using ih::Cqe;
using ih::QpContext;
using ih::QpPath;
using ih::ReceiveOpcode;

void describe_receive(Cqe &cqe, const Completion &completion)
{
	cqe.set(Cqe::source_qp, completion.source_qp)
		.set(Cqe::service_level, completion.service_level)
		.set(Cqe::has_grh, completion.has_grh)
		.set(Cqe::dlid_path_bits, completion.path_bits)
		.set(Cqe::slid, completion.source_lid);
	if (completion.checksums.valid)
		cqe.set(Cqe::ip_ok, true)
			.set(Cqe::checksum_high, Cqe::checksum_high.max)
			.set(Cqe::checksum_low, Cqe::checksum_low.max);

	if (completion.operation == Operation::send) {
		cqe.set(Cqe::receive_opcode, ReceiveOpcode::send_only)
			.set(Cqe::pkey_index, completion.pkey_index);
		return;
	}
	const bool written = completion.operation == Operation::write_immediate;
	cqe.set(Cqe::receive_opcode,
		written ? ReceiveOpcode::rdma_write_only_immediate : ReceiveOpcode::send_only_immediate)
		.set(Cqe::immediate, completion.immediate);
}

} // namespace

RingEntry encode_cqe(const Completion &completion)
{
	auto cqe = Cqe{}.set(Cqe::qp, completion.qp)
			   .set(Cqe::wqe_address, completion.wqe >> ih::log_wqe_alignment);
	if (completion.syndrome != Syndrome::none)
		return std::bit_cast<RingEntry>(
			cqe.set(Cqe::opcode,
				completion.is_send ? Cqe::send_error_opcode : Cqe::receive_error_opcode)
				.set(Cqe::syndrome, completion.syndrome)
				.set(Cqe::vendor_syndrome, vendor_syndrome(completion.syndrome))
				.set(Cqe::doorbell_count, completion.doorbell_count));

	cqe.set(Cqe::byte_count, completion.byte_count).set(Cqe::is_send, completion.is_send);
	if (completion.is_send)
		cqe.set(Cqe::opcode, raw(send_opcode(completion.operation)));
	else
		describe_receive(cqe, completion);
	return std::bit_cast<RingEntry>(cqe);
}

QpFieldMap qp_fields()
{
	using Flag = ih::QpMailbox;
	constexpr std::size_t primary = QpContext::primary_path.offset;
	constexpr std::size_t alternate = QpContext::alternate_path.offset;

	QpFieldMap fields = shared_qp_fields(primary, alternate);
	fields.push_back({QpField::port, Flag::port.mask, {bits_of(QpPath::port, primary)}});
	fields.push_back(
		{QpField::alternate_path, Flag::alternate_path.mask, {bits_of(QpPath::port, alternate)}});
	fields.push_back({QpField::retries, Flag::rnr_retry.mask, {bits_of(QpPath::rnr_retry, primary)}});
	fields.push_back(
		{QpField::retries, Flag::alternate_rnr_retry.mask, {bits_of(QpPath::rnr_retry, alternate)}});
	fields.push_back({QpField::initiator_reads,
			  Flag::initiator_reads.mask,
			  {bits_of(QpContext::send_reads), bits_of(QpContext::send_atomics)}});
	fields.push_back(
		{QpField::schedule,
		 Flag::schedule_queue.mask,
		 {bits_of(QpContext::tavor_schedule_queue), bits_of(QpContext::arbel_schedule_queue)}});
	return fields;
}

QpAttributes qp_attributes(const hw::QpContext &context)
{
	const hw::QpPath path = context.get(QpContext::primary_path);
	const hw::QpPath alternate = context.get(QpContext::alternate_path);
	QpAttributes attributes = shared_qp_attributes(context, path, alternate);
	attributes.pd = context.get(QpContext::pd);
	attributes.signal_all_sends = context.get(QpContext::signal_all_sends);
	attributes.path.port = path.get(QpPath::port);
	attributes.path.service_level = path.get(QpPath::service_level);
	attributes.alternate.path.port = alternate.get(QpPath::port);
	attributes.alternate.path.service_level = alternate.get(QpPath::service_level);
	attributes.rnr_retry = path.get(QpPath::rnr_retry);
	return attributes;
}

void take_alternate_path(hw::QpContext &context)
{
	context.set(QpContext::primary_path, context.get(QpContext::alternate_path));
}

} // namespace ridge::model::infinihost
