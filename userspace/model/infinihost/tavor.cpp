// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/infinihost/tavor.hpp"

#include <algorithm>

namespace ridge::model::infinihost {

using ih::EqContext;
using ih::TavorCqDoorbell;
using ih::TavorEqDoorbell;
using ih::TavorSrqContext;

Tavor::Tavor(const Slot &slot, const CardSpec &spec)
	: InfiniHost(slot, spec, QueueFormat::tavor), ddr_(config())
{
	if (!ddr_.hidden())
		master().set_local_memory(ddr_.bytes());

	CommandTable &table = commands();
	table.add(Opcode::sys_en, while_stopped, [&table](Command &) { table.enter(Phase::running); });
	table.add(Opcode::sys_dis, while_running, [&table](Command &) { table.enter(Phase::stopped); });
	table.add(Opcode::query_ddr, unless_stopped, [this](Command &command) { query_ddr(command); });
	table.add(Opcode::sw2hw_eq, while_open, [this](Command &command) { create_eq(command); });
	table.add(Opcode::sw2hw_srq, while_open, [this](Command &command) { create_srq(command); });
	table.add(Opcode::query_srq, while_open,
		  [this](Command &command) { query_srq<TavorSrqContext>(command); });
}

void Tavor::reset_chip(Reset kind)
{
	Card::reset_chip(kind);
	event_cause_ = 0;
	eq_pages_.clear();
}

void Tavor::read_memory(unsigned bar, u32 offset, std::span<u8> into)
{
	if (bar != ih::ddr_bar)
		return Card::read_memory(bar, offset, into);
	std::ranges::copy(ddr_.bytes().subspan(offset, into.size()), into.begin());
}

void Tavor::write_memory(unsigned bar, u32 offset, std::span<const u8> from)
{
	if (bar != ih::ddr_bar)
		return Card::write_memory(bar, offset, from);
	if (commands().phase() == Phase::stopped)
		monitor().broken(Rule::bring_up_order, "write to DDR at %#x before SYS_EN", offset);
	else if (!ddr_.write(ddr_.start() + offset, from))
		monitor().broken(Rule::reserved_objects, "write to the firmware's part of DDR at %#x",
				 offset);
}

u32 Tavor::read_register(u32 offset)
{
	const u64 half = bits_written(ih::tavor_event_cause, offset, ~0U);
	return half ? (event_cause_ & half) >> std::countr_zero(half) : 0;
}

bool Tavor::write_register(u32 offset, u32 value)
{
	const u64 causes = bits_written(ih::tavor_event_cause_clear, offset, value);
	event_cause_ &= ~causes;
	return causes || write_interrupt_clear(ih::tavor_interrupt_clear, offset, value);
}

void Tavor::describe_firmware(hw::FirmwareInfo &info) const
{
	info.set(ih::FirmwareInfo::ddr_start, ddr_.start() + (Ddr::size - Ddr::firmware_size))
		.set(ih::FirmwareInfo::ddr_end, ddr_.start() + (Ddr::size - 1));
}

void Tavor::query_ddr(Command &command) const
{
	using ih::DdrInfo;
	command.reply(DdrInfo{}
			      .set(DdrInfo::start, ddr_.start())
			      .set(DdrInfo::end, ddr_.start() + (Ddr::size - 1))
			      .set(DdrInfo::hidden, ddr_.hidden()));
}

void Tavor::finish_setup(const hw::InitHca &request, HcaSetup &setup)
{
	const u32 segment_size = ih::mtt_segment_size << request.get(ih::InitHca::log_mtt_segment_size);
	setup.layout.reserved_mtts.entry_size = segment_size;
	setup.translations.run_alignment = segment_size;
	setup.keys.rotated = false;
}

void Tavor::finish_cq(CqNumber, CqSetup &setup)
{
	if (!setup.context.get(ih::CqContext::translated))
		refuse(Status::bad_parameter, "a CQ without a memory region is not modelled");
	setup.error_eq = setup.context.get(ih::CqContext::error_eq);
}

void Tavor::create_eq(Command &command)
{
	const auto context = command.read_mailbox<hw::EqContext>();
	const EqNumber number{command.modifier()};
	hca().layout.require_usable(context.get(EqContext::tavor_uar));
	hand_over_eq(command, context, context.get(EqContext::tavor_pd), EqContext::tavor_armed,
		     [this, number] { event_cause_ |= 1ULL << raw(number); });
	eq_pages_[number] = context.get(EqContext::tavor_uar);
}

void Tavor::create_srq(Command &command)
{
	constexpr u32 high_half = 32;
	const auto context = command.read_mailbox<TavorSrqContext>();
	const PdNumber pd = context.get(TavorSrqContext::pd);
	const u32 wqe_size = context.get(TavorSrqContext::wqe_size);
	if (!std::has_single_bit(wqe_size))
		refuse(Status::bad_parameter, "a stride of %u units", wqe_size);

	const u64 base = u64{context.get(TavorSrqContext::wqe_base_high)} << high_half;
	SrqBuffers buffers;
	buffers.buffer = open_region({context.get(TavorSrqContext::lkey), base, pd, Right::local_read}, 0);
	buffers.uar = context.get(TavorSrqContext::uar);
	buffers.ring.log_stride = std::countr_zero(wqe_size) + hw::log_min_stride;
	hand_over_srq(command, bytes_of(context), pd, std::move(buffers));
}

void Tavor::ring(UarIndex page, u32 offset, const DoorbellLatch::Doorbell &doorbell)
{
	switch (offset) {
	case ih::SendDoorbell::uar_offset:
		return work_queues().ring(page, std::bit_cast<ih::SendDoorbell>(doorbell));
	case ih::TavorReceiveDoorbell::uar_offset:
		return work_queues().ring(page, std::bit_cast<ih::TavorReceiveDoorbell>(doorbell));
	case TavorCqDoorbell::uar_offset:
		return ring_cq(page, std::bit_cast<TavorCqDoorbell>(doorbell));
	case TavorEqDoorbell::uar_offset:
		return ring_eq(page, std::bit_cast<TavorEqDoorbell>(doorbell));
	default:
		return log_stray_doorbell(page, offset);
	}
}

void Tavor::ring_cq(UarIndex page, const TavorCqDoorbell &doorbell)
{
	CompletionQueue *cq = cq_for_doorbell(doorbell.get(TavorCqDoorbell::cq), page);
	if (!cq)
		return;

	const u32 parameter = doorbell.get(TavorCqDoorbell::parameter);
	const auto command = doorbell.get(TavorCqDoorbell::command);
	const bool current = parameter == TavorCqDoorbell::current_index;
	if (command == ih::TavorCqCommand::advance)
		cq->advance(parameter + 1);
	else if (command == ih::TavorCqCommand::arm_any && current)
		cq->arm(hw::ArmCommand::any);
	else if (command == ih::TavorCqCommand::arm_solicited && current)
		cq->arm(hw::ArmCommand::solicited);
	else
		monitor().log("CQ doorbell command %u with parameter %#x is not modelled", raw(command),
			      parameter);
}

void Tavor::ring_eq(UarIndex page, const TavorEqDoorbell &doorbell)
{
	const EqNumber eq = doorbell.get(TavorEqDoorbell::eq);
	const u32 parameter = doorbell.get(TavorEqDoorbell::parameter);
	if (const auto own = eq_pages_.find(eq); own != eq_pages_.end() && own->second != page)
		return monitor().broken(Rule::doorbell_page, "doorbell for EQ %#x on UAR %#x, not %#x",
					raw(eq), raw(page), raw(own->second));

	switch (doorbell.get(TavorEqDoorbell::command)) {
	case ih::TavorEqCommand::set_index:
		return hca().events.set_consumer_index(eq, parameter, EventQueues::IndexForm::wrapped);
	case ih::TavorEqCommand::arm:
		return hca().events.arm(eq);
	case ih::TavorEqCommand::disarm_cq:
		// The event may have outlived its CQ.
		if (CompletionQueue *cq = hca().cqs.find(CqNumber{parameter}))
			cq->acknowledge_event();
		return;
	default:
		return monitor().log("EQ doorbell command %u is not modelled",
				     raw(doorbell.get(TavorEqDoorbell::command)));
	}
}

} // namespace ridge::model::infinihost
