// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/infinihost/arbel.hpp"

#include "model/transport/traced_record.hpp"
#include "ridge/hw/infinihost/registers.hpp"

namespace ridge::model::infinihost {

namespace {

using ih::ArbelSrqContext;
using ih::DoorbellRecord;
using ih::QpContext;
using ih::RecordType;
using Firmware = ih::FirmwareInfo;
using Limits = ih::DeviceLimits;

constexpr u32 log_max_uar_context_pages = 12;

class Record : public QueueMemory {
public:
	Record(ContextMemory &memory, IcmAddress address)
		: memory_(memory), address_(address),
		  pin_(memory, "doorbell record", address, sizeof(DoorbellRecord))
	{
	}

	bool read(u64 offset, std::span<u8> into) override
	{
		return fits_in(sizeof(DoorbellRecord), offset, into.size()) &&
		       memory_.read(address_ + offset, into);
	}

private:
	ContextMemory &memory_;
	IcmAddress address_;
	ContextMemory::Pin pin_;
};

// A provider names the CQ in its records only after the CQ is made, so they are checked at each use.
class Records : public CqRecords {
public:
	Records(Monitor &monitor, CqNumber cq, std::unique_ptr<QueueMemory> index,
		std::unique_ptr<QueueMemory> arm)
		: monitor_(monitor), cq_(cq),
		  index_(monitor, {"cq_index", raw(cq), sizeof(DoorbellRecord)}, std::move(index)),
		  arm_(monitor, {"cq_arm", raw(cq), sizeof(DoorbellRecord)}, std::move(arm))
	{
	}

	std::optional<u32> consumer_index() override
	{
		const auto record = load(index_, RecordType::cq_index);
		return record ? std::optional{record->get(DoorbellRecord::counter)} : std::nullopt;
	}

	std::optional<u32> arm_sequence() override
	{
		const auto record = load(arm_, RecordType::cq_arm);
		if (!record || record->get(DoorbellRecord::arm_command) == hw::ArmCommand{})
			return std::nullopt;
		return record->get(DoorbellRecord::arm_sequence);
	}

private:
	std::optional<DoorbellRecord> load(QueueMemory &memory, RecordType type) const
	{
		const auto record = memory.load<DoorbellRecord>(0);
		if (!record || (record->get(DoorbellRecord::type) == type &&
				record->get(DoorbellRecord::queue) == raw(cq_)))
			return record;
		monitor_.broken(Rule::arbel_records, "a record of CQ %#x has type %u and names queue %#x",
				raw(cq_), raw(record->get(DoorbellRecord::type)),
				record->get(DoorbellRecord::queue));
		return std::nullopt;
	}

	Monitor &monitor_;
	CqNumber cq_;
	TracedRecord index_;
	TracedRecord arm_;
};

} // namespace

Arbel::Arbel(const Slot &slot, const CardSpec &spec, Traits traits)
	: InfiniHost(slot, spec, QueueFormat::arbel), traits_(traits),
	  icm_(monitor(), master(), commands(),
	       {spec.firmware.get(Firmware::area_pages), spec.limits.get(Limits::max_icm_size), true})
{
	CommandTable &table = commands();
	table.add(Opcode::enable_lam, while_stopped,
		  [this](Command &command) { enable_local_memory(command); });
	table.add(Opcode::sw2hw_eq, while_open, [this](Command &command) { create_eq(command); });
	table.add(Opcode::sw2hw_srq, while_open, [this](Command &command) { create_srq(command); });
	table.add(Opcode::query_srq, while_open,
		  [this](Command &command) { query_srq<ArbelSrqContext>(command); });
	// Linux sends SYS_DIS where it means DISABLE_LAM.
	if (traits.local_memory)
		for (const Opcode opcode : {Opcode::disable_lam, Opcode::sys_dis})
			table.add(opcode, while_stopped, [](Command &) {});
}

void Arbel::reset_chip(Reset kind)
{
	Card::reset_chip(kind);
	icm_.reset();
}

void Arbel::enable_local_memory(Command &command) const
{
	using ih::DdrInfo;
	constexpr IcmAddress last_byte{(128 << 20) - 1};
	if (!traits_.local_memory)
		refuse(Status::no_local_memory, "the card is mem-free");
	command.reply(DdrInfo{}.set(DdrInfo::end, last_byte).set(DdrInfo::hidden, true));
}

void Arbel::describe_firmware(hw::FirmwareInfo &info) const
{
	info.set(Firmware::interrupt_clear, register_address(info.get(Firmware::interrupt_clear)))
		.set(Firmware::eq_arm, register_address(info.get(Firmware::eq_arm)))
		.set(Firmware::eq_indices, register_address(info.get(Firmware::eq_indices)));
}

bool Arbel::write_register(u32 offset, u32 value)
{
	return write_interrupt_clear(spec().firmware.get(Firmware::interrupt_clear), offset, value) ||
	       (is_open() && write_eq_register(offset, value));
}

bool Arbel::write_eq_register(u32 offset, u32 value)
{
	const u32 index_offset = offset - spec().firmware.get(Firmware::eq_indices);
	if (index_offset < ih::eq_index_registers * ih::eq_index_stride &&
	    index_offset % ih::eq_index_stride == 0) {
		hca().events.set_consumer_index(EqNumber{index_offset / ih::eq_index_stride}, value);
		return true;
	}

	const u64 armed = bits_written(spec().firmware.get(Firmware::eq_arm), offset, value);
	for (u64 rest = armed; rest != 0; rest &= rest - 1)
		hca().events.arm(static_cast<EqNumber>(std::countr_zero(rest)));
	return armed != 0;
}

void Arbel::ring(UarIndex page, u32 offset, const DoorbellLatch::Doorbell &doorbell)
{
	if (offset == ih::SendDoorbell::uar_offset)
		work_queues().ring(page, std::bit_cast<ih::SendDoorbell>(doorbell));
	else if (offset == hw::CqArmDoorbell::uar_offset)
		ring_cq_arm_doorbell(page, std::bit_cast<hw::CqArmDoorbell>(doorbell));
	else
		log_stray_doorbell(page, offset);
}

void Arbel::finish_setup(const hw::InitHca &request, HcaSetup &setup)
{
	using ih::InitHca;
	HcaLayout &layout = setup.layout;
	setup.keys.sinai_keys = request.get(InitHca::sinai_keys);
	if (setup.keys.sinai_keys && !traits_.sinai)
		refuse(Rule::sinai_key, Status::bad_parameter, "only Sinai has the key optimisation");

	require_size("a UAR table", request.get(InitHca::log_uars), std::countr_zero(layout.max_uars));
	require_size("a UAR context", request.get(InitHca::log_uar_context_pages), log_max_uar_context_pages);
	layout.max_uars = 1U << request.get(InitHca::log_uars);
	uar_contexts_ = {"UAR context", request.get(InitHca::uar_context_base), layout.max_uars,
			 ih::record_page_size << request.get(InitHca::log_uar_context_pages)};
	// iPXE puts this table beyond the size that it gives SET_ICM_SIZE.
	layout.loose.push_back(uar_contexts_);
	icm_.allow_remapping(uar_contexts_.base, uar_contexts_.size());
}

std::unique_ptr<QueueMemory> Arbel::open_record(UarIndex uar, u32 index)
{
	hca().layout.require_usable(uar);
	if (index >= uar_contexts_.entry_size / sizeof(DoorbellRecord))
		refuse(Rule::arbel_records, Status::bad_index, "record %#x is outside the UAR's context",
		       index);
	return std::make_unique<Record>(icm_, uar_contexts_.entry(raw(uar)) + index * sizeof(DoorbellRecord));
}

void Arbel::check_record_order(u32 from_bottom, u32 from_top) const
{
	if (from_bottom >= from_top)
		monitor().broken(Rule::arbel_records,
				 "record %#x should grow from the bottom, and record %#x from the top",
				 from_bottom, from_top);
}

void Arbel::create_eq(Command &command)
{
	using ih::EqContext;
	const auto context = command.read_mailbox<hw::EqContext>();
	hand_over_eq(command, context, context.get(EqContext::arbel_pd), EqContext::arbel_armed, [] {});
}

void Arbel::finish_cq(CqNumber number, CqSetup &setup)
{
	const UarIndex uar = setup.context.get(ih::CqContext::uar);
	const u32 index = setup.context.get(ih::CqContext::index_record);
	const u32 arm = setup.context.get(ih::CqContext::arm_record);
	setup.records =
		std::make_unique<Records>(monitor(), number, open_record(uar, index), open_record(uar, arm));
	check_record_order(arm, index);
}

void Arbel::create_srq(Command &command)
{
	const auto context = command.read_mailbox<ArbelSrqContext>();
	const PdNumber pd = context.get(ArbelSrqContext::pd);
	SrqBuffers buffers;
	buffers.uar = context.get(ArbelSrqContext::uar);
	buffers.ring = {context.get(ArbelSrqContext::log_size),
			context.get(ArbelSrqContext::log_stride) + hw::log_min_stride};
	require_size("an SRQ", buffers.ring.log_entries, spec().limits.get(Limits::log_max_srq_size));
	buffers.buffer = open_region({context.get(ArbelSrqContext::lkey),
				      context.get(ArbelSrqContext::wqe_base), pd, Right::local_read},
				     buffers.ring.size());
	buffers.record = open_record(buffers.uar, context.get(ArbelSrqContext::record));
	hand_over_srq(command, bytes_of(context), pd, std::move(buffers));
}

void Arbel::finish_qp(const hw::QpContext &context, const QpAttributes &attributes, QpBuffers &buffers)
{
	const u32 log_max_size = spec().limits.get(Limits::log_max_qp_size);
	buffers.send = send_shape(context, log_max_size);
	buffers.send_base = context.get(QpContext::send_base);
	buffers.send_record = open_record(buffers.uar, context.get(QpContext::send_record));
	if (attributes.srq)
		return;

	buffers.receive = receive_shape(context, log_max_size);
	buffers.receive_base = context.get(QpContext::receive_base);
	buffers.receive_record = open_record(buffers.uar, context.get(QpContext::receive_record));
	check_record_order(context.get(QpContext::send_record), context.get(QpContext::receive_record));
}

} // namespace ridge::model::infinihost
