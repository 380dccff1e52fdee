// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/connectx/completions.hpp"

#include "model/connectx/ethernet/reception.hpp"
#include "model/transport/traced_record.hpp"
#include "model/transport/wqe_reader.hpp"
#include "ridge/hw/connectx/cqe.hpp"
#include "ridge/hw/connectx/doorbell.hpp"
#include "ridge/hw/connectx/ethernet/roce.hpp"

namespace ridge::model::connectx {

namespace {

using hw::connectx::Cqe;
using hw::connectx::CqRecord;
using hw::connectx::ReceiveOpcode;

ReceiveOpcode receive_opcode(Operation operation)
{
	if (operation == Operation::write_immediate)
		return ReceiveOpcode::rdma_write_immediate;
	if (operation == Operation::send_invalidate)
		return ReceiveOpcode::send_invalidate;
	return operation == Operation::send_immediate ? ReceiveOpcode::send_immediate : ReceiveOpcode::send;
}

void describe_receive(Cqe &cqe, const Completion &completion)
{
	const IpChecksums &checksums = completion.checksums;
	cqe.set(Cqe::opcode, raw(receive_opcode(completion.operation)))
		.set(Cqe::immediate,
		     completion.operation == Operation::send ? completion.pkey_index : completion.immediate)
		.set(Cqe::has_grh, completion.has_grh)
		.set(Cqe::dlid_path_bits, completion.path_bits)
		.set(Cqe::source_qp, completion.source_qp)
		.set(Cqe::service_level, completion.service_level)
		.set(Cqe::slid, completion.source_lid)
		.set(Cqe::ipv4, checksums.ipv4)
		.set(Cqe::ipv6, checksums.ipv6)
		.set(Cqe::tcp, checksums.tcp)
		.set(Cqe::udp, checksums.udp)
		.set(Cqe::ip_ok, checksums.valid)
		.set(Cqe::checksum, checksums.valid ? Cqe::good_checksum : 0);

	using Roce = hw::connectx::eth::RoceCqe;
	if (const auto &envelope = completion.envelope)
		cqe.set(Roce::has_customer_tag, envelope->tag.has_value())
			.set(Roce::tag, envelope->tag ? envelope->tag->control : 0)
			.set(Roce::source, envelope->source);
}

class Records : public CqRecords {
public:
	Records(const Platform &platform, CqNumber cq, BusAddress address)
		: memory_(platform.monitor, {"cq", raw(cq), sizeof(CqRecord)},
			  std::make_unique<BusBuffer>(platform.master, address, sizeof(CqRecord)))
	{
	}

	std::optional<u32> consumer_index() override
	{
		const auto record = memory_.load<CqRecord>(0);
		return record ? std::optional{record->get(CqRecord::consumer_index)} : std::nullopt;
	}

	std::optional<u32> arm_sequence() override
	{
		const auto record = memory_.load<CqRecord>(0);
		if (!record || record->get(CqRecord::arm_command) == hw::ArmCommand{})
			return std::nullopt;
		return record->get(CqRecord::arm_sequence);
	}

private:
	TracedRecord memory_;
};

} // namespace

RingEntry encode_cqe(const Completion &completion)
{
	auto cqe = Cqe{}.set(Cqe::qp, completion.qp)
			   .set(Cqe::wqe_counter, completion.wqe)
			   .set(Cqe::is_send, completion.is_send);
	if (completion.syndrome != Syndrome::none) {
		cqe.set(Cqe::opcode, Cqe::error_opcode)
			.set(Cqe::syndrome, completion.syndrome)
			.set(Cqe::vendor_syndrome, vendor_syndrome(completion.syndrome));
	} else {
		cqe.set(Cqe::byte_count, completion.byte_count);
		if (completion.is_send)
			cqe.set(Cqe::opcode, raw(send_opcode(completion.operation)));
		else if (completion.frame)
			describe_frame(cqe, *completion.frame);
		else
			describe_receive(cqe, completion);
	}
	if (completion.xrc_srq)
		cqe.set(Cqe::xrc_srq, *completion.xrc_srq);
	return std::bit_cast<RingEntry>(cqe);
}

RingEntry with_timestamp(const RingEntry &entry, u64 clock)
{
	return std::bit_cast<RingEntry>(std::bit_cast<Cqe>(entry)
						.set(Cqe::timestamp_high, clock >> Cqe::timestamp_low_bits)
						.set(Cqe::timestamp_low, clock & Cqe::timestamp_low.max));
}

RingEntry resize_marker()
{
	return std::bit_cast<RingEntry>(Cqe{}.set(Cqe::opcode, Cqe::resize_opcode));
}

std::unique_ptr<CqRecords> open_cq_records(const Platform &platform, CqNumber cq, BusAddress address)
{
	return std::make_unique<Records>(platform, cq, address);
}

} // namespace ridge::model::connectx
