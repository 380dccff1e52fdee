// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The test driver's EQs, CQs, SRQs and QPs.
#include "ridge/hw/connectx/doorbell.hpp"
#include "ridge/hw/connectx/registers.hpp"
#include "ridge/hw/connectx/wqe.hpp"
#include "ridge/hw/infinihost/firmware.hpp"
#include "ridge/hw/infinihost/registers.hpp"
#include "tests/model/card/driver.hpp"

namespace ridge::model::card_test {

namespace {

using hw::Eqe;
using hw::QpContext;
using ih::DoorbellRecord;
using ih::RecordType;
using ih::TavorEqDoorbell;

constexpr u64 all_events = ~0ULL;
constexpr u32 log_wqe_size = 6;
constexpr u32 log_wqes = 6; // so that a work queue fills one page

TavorEqDoorbell tavor_eq_doorbell(ih::TavorEqCommand command, u32 parameter = 0)
{
	return TavorEqDoorbell{}
		.set(TavorEqDoorbell::command, command)
		.set(TavorEqDoorbell::eq, Driver::eq)
		.set(TavorEqDoorbell::parameter, parameter);
}

ih::TavorCqDoorbell tavor_cq_doorbell(const Cq &cq, ih::TavorCqCommand command, u32 parameter)
{
	using Doorbell = ih::TavorCqDoorbell;
	return Doorbell{}
		.set(Doorbell::command, command)
		.set(Doorbell::cq, cq.number)
		.set(Doorbell::parameter, parameter);
}

} // namespace

void Driver::back_ring(Ring &ring, u64 size)
{
	ring.buffer = allocate(size);
	ring.mtt = write_mtt(ring.buffer, size);
	if (family == Family::connectx)
		return;
	const hw::Mpt mpt = describe_region(ring.mtt, 0, size);
	must(hand_over(mpt));
	ring.lkey = key_of(mpt);
}

Ring Driver::make_ring(u32 log_size)
{
	Ring ring{.log_size = log_size};
	back_ring(ring, sizeof(Eqe) << log_size);
	for (u32 i = 0; family != Family::connectx && i < 1U << log_size; ++i)
		at<Eqe>(ring.buffer + i * sizeof(Eqe)).set(Eqe::owner, true);
	return ring;
}

std::optional<RingEntry> Driver::poll(Ring &ring)
{
	const u32 size = 1U << ring.log_size;
	Eqe &entry = at<Eqe>(ring.buffer + ring.consumer % size * sizeof(Eqe));
	if (entry.get(Eqe::owner) != (family == Family::connectx && (ring.consumer & size)))
		return std::nullopt;

	const auto copy = std::bit_cast<RingEntry>(entry);
	if (family != Family::connectx)
		entry.set(Eqe::owner, true);
	++ring.consumer;
	return copy;
}

hw::EqContext Driver::describe_eq(const Ring &ring, bool msix)
{
	using Context = ih::EqContext;
	auto context = hw::EqContext{}.set(Context::log_size, ring.log_size);
	if (family == Family::connectx)
		return context.set(Context::state, cx::EqContext::armed)
			.set(Context::interrupt, vector)
			.set(cx::EqContext::mtt_offset, ring.mtt);

	context.set(Context::translated, true).set(Context::lkey, ring.lkey);
	context.set(Context::interrupt, msix ? Context::msix_interrupt_base + vector : interrupt_pin_);
	if (family == Family::arbel)
		return context.set(Context::state, Context::arbel_armed).set(Context::arbel_pd, pd);
	return context.set(Context::state, Context::tavor_armed)
		.set(Context::tavor_pd, pd)
		.set(Context::tavor_uar, uar);
}

void Driver::start_events(u32 log_size)
{
	events = make_ring(log_size);
	must(give(Opcode::sw2hw_eq, describe_eq(events, card->config().msix_enabled()), raw(eq)));
	must(run({Opcode::map_eq, all_events, raw(eq)}));
}

void Driver::close_events()
{
	must(run({Opcode::map_eq, all_events, raw(eq) | hw::MapEqModifier::unmap.mask}));
	must(run({Opcode::hw2sw_eq, 0, raw(eq), hw::no_output_mailbox}));
	if (family != Family::connectx) {
		const u32 key = family == Family::tavor ? events.lkey : hw::unrotated_key(events.lkey);
		must(run({Opcode::hw2sw_mpt, 0, index_of(hw::Mpt{}.set(hw::Mpt::key, key)),
			  hw::no_output_mailbox}));
	}
}

std::vector<Eqe> Driver::take_events()
{
	environment.scheduler.advance(20ms);
	std::vector<Eqe> taken;
	while (const auto entry = poll(events))
		taken.push_back(std::bit_cast<Eqe>(*entry));
	publish_events();
	return taken;
}

void Driver::publish_events()
{
	if (family == Family::connectx)
		write_uar({}, cx::EqDoorbell::bar_offset(eq), Be32{events.consumer});
	else if (family == Family::arbel)
		write_register(firmware_.get(ih::FirmwareInfo::eq_indices) % hw::register_bar_size +
				       u64{raw(eq)} * ih::eq_index_stride,
			       events.consumer);
	else
		write_uar(uar, TavorEqDoorbell::uar_offset,
			  tavor_eq_doorbell(ih::TavorEqCommand::set_index,
					    events.consumer % (1U << events.log_size)));
}

void Driver::arm_events()
{
	if (family == Family::connectx)
		write_uar({}, cx::EqDoorbell::bar_offset(eq),
			  Be32{events.consumer | cx::EqDoorbell::arm.mask});
	else if (family == Family::arbel)
		write_register(firmware_.get(ih::FirmwareInfo::eq_arm) % hw::register_bar_size +
				       hw::bit_register_offset(raw(eq)),
			       hw::bit_register_value(raw(eq)));
	else
		write_uar(uar, TavorEqDoorbell::uar_offset, tavor_eq_doorbell(ih::TavorEqCommand::arm));
}

void Driver::clear_interrupt()
{
	const u32 base = family == Family::tavor
				 ? ih::tavor_interrupt_clear
				 : firmware_.get(hw::FirmwareInfo::interrupt_clear) % hw::register_bar_size;
	write_register(base + hw::bit_register_offset(interrupt_pin_),
		       hw::bit_register_value(interrupt_pin_));
}

Driver::Record Driver::make_record(RecordType type, u32 queue)
{
	if (family != Family::arbel)
		return {0, allocate(sizeof(DoorbellRecord))};

	const u32 index = ih::grows_from_bottom(type) ? next_bottom_record_++ : next_top_record_--;
	const BusAddress address = behind(tables().get(ih::InitHca::uar_context_base)) +
				   (page * 2 * raw(uar) + index * sizeof(DoorbellRecord));
	at<DoorbellRecord>(address).set(DoorbellRecord::type, type).set(DoorbellRecord::queue, queue);
	return {index, address};
}

void Driver::point_at(hw::CqContext &context, const Ring &ring) const
{
	context.set(hw::CqContext::log_size, ring.log_size);
	if (family == Family::connectx)
		context.set(cx::CqContext::mtt_offset, ring.mtt);
	else
		context.set(ih::CqContext::lkey, ring.lkey);
}

Cq Driver::describe_cq(u32 log_size)
{
	using Context = ih::CqContext;
	Cq cq{CqNumber{next_cq_++}, make_ring(log_size)};
	const Record index = make_record(RecordType::cq_index, raw(cq.number));
	const Record arm = family == Family::arbel ? make_record(RecordType::cq_arm, raw(cq.number)) : index;
	cq.index_record = index.address;
	cq.arm_record = arm.address;

	point_at(cq.context.set(Context::uar, uar).set(Context::eq, eq), cq.ring);
	if (family == Family::connectx) {
		cq.context.set(cx::CqContext::record, index.address);
	} else {
		cq.context.set(Context::translated, true)
			.set(Context::pd, pd)
			.set(Context::number, cq.number);
		cq.context.set(Context::error_eq, eq)
			.set(Context::index_record, index.index)
			.set(Context::arm_record, arm.index);
	}
	return cq;
}

Cq Driver::create_cq(u32 log_size)
{
	const Cq cq = describe_cq(log_size);
	must(give(Opcode::sw2hw_cq, cq.context, raw(cq.number)));
	return cq;
}

void Driver::publish(Cq &cq, u32 entries)
{
	if (family != Family::tavor)
		at<Be32>(cq.index_record) = Be32{cq.ring.consumer};
	else if (entries > 0)
		write_uar(uar, ih::TavorCqDoorbell::uar_offset,
			  tavor_cq_doorbell(cq, ih::TavorCqCommand::advance, entries - 1));
}

std::vector<RingEntry> Driver::drain(Cq &cq)
{
	std::vector<RingEntry> entries;
	while (const auto entry = poll(cq.ring))
		entries.push_back(*entry);
	publish(cq, entries.size());
	return entries;
}

void Driver::write_arm_record(const Cq &cq, hw::ArmCommand command)
{
	if (family == Family::connectx)
		at<cx::CqRecord>(cq.arm_record)
			.set(cx::CqRecord::arm_sequence, cq.sequence)
			.set(cx::CqRecord::arm_command, command);
	else
		at<DoorbellRecord>(cq.arm_record)
			.set(DoorbellRecord::arm_sequence, cq.sequence)
			.set(DoorbellRecord::arm_command, command);
}

hw::CqArmDoorbell Driver::arm_doorbell(const Cq &cq, hw::ArmCommand command)
{
	using Doorbell = hw::CqArmDoorbell;
	return Doorbell{}
		.set(Doorbell::sequence, cq.sequence)
		.set(Doorbell::command, command)
		.set(Doorbell::cq, cq.number)
		.set(Doorbell::consumer_index, cq.ring.consumer);
}

void Driver::arm(Cq &cq, hw::ArmCommand command)
{
	using ih::TavorCqCommand;
	if (family == Family::tavor)
		return write_uar(uar, ih::TavorCqDoorbell::uar_offset,
				 tavor_cq_doorbell(cq,
						   command == hw::ArmCommand::any
							   ? TavorCqCommand::arm_any
							   : TavorCqCommand::arm_solicited,
						   ih::TavorCqDoorbell::current_index));
	write_arm_record(cq, command);
	write_uar(uar, hw::CqArmDoorbell::uar_offset, arm_doorbell(cq, command));
}

void Driver::acknowledge(Cq &cq)
{
	cq.sequence = (cq.sequence + 1) & hw::CqArmDoorbell::sequence.max;
	if (family == Family::tavor)
		write_uar(uar, TavorEqDoorbell::uar_offset,
			  tavor_eq_doorbell(ih::TavorEqCommand::disarm_cq, raw(cq.number)));
}

QpContext Driver::describe_qp(const Cq &cq, hw::QpService service)
{
	Ring queues;
	back_ring(queues, 2 * page);
	const Record receives = make_record(RecordType::receive, raw(qp));
	receive_record = receives.address;

	QpContext context{};
	context.set(QpContext::service, service).set(QpContext::uar, uar).set(QpContext::mtu, 3);
	context.set(QpContext::send_cq, cq.number).set(QpContext::receive_cq, cq.number);
	context.set(QpContext::log_send_size, log_wqes)
		.set(QpContext::log_send_stride, log_wqe_size - hw::log_min_stride);
	context.set(QpContext::log_receive_size, log_wqes)
		.set(QpContext::log_receive_stride, log_wqe_size - hw::log_min_stride);
	if (family == Family::connectx) {
		for (u64 offset = 0; offset < page; offset += cx::wqe_block_size)
			at<cx::ControlSegment>(queues.buffer + offset).set(cx::ControlSegment::owner, true);
		return context.set(cx::QpContext::pd, pd)
			.set(cx::QpContext::mtt_offset, queues.mtt)
			.set(cx::QpContext::record, receives.address);
	}

	using Context = ih::QpContext;
	context.set(Context::primary_path, hw::QpPath{}.set(ih::QpPath::port, 1));
	context.set(Context::pd, pd).set(Context::wqe_lkey, queues.lkey).set(Context::send_base, page);
	context.set(Context::responder_address, raw(tables().get(hw::InitHca::responder_base)));
	return context.set(Context::receive_record, receives.index)
		.set(Context::send_record, make_record(RecordType::send, raw(qp)).index);
}

Status Driver::modify_qp(Opcode opcode, const QpContext &context, u32 optional, QpNumber number)
{
	using hw::QpMailbox;
	return give(opcode, QpMailbox{}.set(QpMailbox::optional, optional).set(QpMailbox::context, context),
		    raw(number));
}

Status Driver::create_srq(SrqNumber number)
{
	constexpr u32 log_stride = log_wqe_size - hw::log_min_stride;
	Ring queue;
	back_ring(queue, page);
	const Record record = make_record(RecordType::shared_receive, raw(number));
	const auto hand_over = [&](auto context) {
		return give(Opcode::sw2hw_srq, context.set(decltype(context)::pd, pd), raw(number));
	};

	if (family == Family::connectx) {
		using Context = cx::SrqContext;
		return hand_over(Context{}
					 .set(Context::log_size, log_wqes)
					 .set(Context::log_stride, log_stride)
					 .set(Context::mtt_offset, queue.mtt)
					 .set(Context::record, record.address));
	}
	if (family == Family::arbel) {
		using Context = ih::ArbelSrqContext;
		return hand_over(Context{}
					 .set(Context::log_size, log_wqes)
					 .set(Context::log_stride, log_stride)
					 .set(Context::lkey, queue.lkey)
					 .set(Context::record, record.index)
					 .set(Context::uar, uar));
	}
	using Context = ih::TavorSrqContext;
	return hand_over(Context{}
				 .set(Context::wqe_size, 1U << log_stride)
				 .set(Context::lkey, queue.lkey)
				 .set(Context::uar, uar));
}

} // namespace ridge::model::card_test
