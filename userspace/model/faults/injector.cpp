// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/faults/injector.hpp"

#include <stdexcept>
#include <utility>

#include "ridge/hw/names.hpp"
#include "ridge/hw/registers.hpp"

namespace ridge::model {

namespace {

using hw::Eqe;
using hw::EventType;
using hw::Hcr;
using Kind = Fault::Kind;

bool makes_events(const Fault &fault)
{
	return fault.kind == Kind::event || fault.kind == Kind::garbage || fault.kind == Kind::eq_overflow;
}

u32 object_of(const Hcr &command)
{
	return command.get(Hcr::input_modifier) & Eqe::object.max;
}

// Half have a type near the real ones, and half name an object near the real ones. None says that the card
// is dead, which would be no garbage.
Eqe random_event(Hostility &random)
{
	constexpr u32 real_types = 0x20;
	constexpr u32 real_objects = 0x400;

	Eqe event{};
	for (Be32 &dword : event.dwords)
		dword = Be32{static_cast<u32>(random.below(1ULL << 32))};
	if (random.one_in(2))
		event.set(Eqe::type, static_cast<EventType>(random.below(real_types)));
	if (random.one_in(2))
		event.set(Eqe::object, random.below(real_objects));
	if (event.get(Eqe::type) == EventType::card_fatal || event.get(Eqe::type) == EventType::eq_overflow)
		event.set(Eqe::type, EventType::command);
	return event.set(Eqe::owner, false);
}

} // namespace

Injector::Injector(Monitor &monitor, pci::Function &function, pci::BusMaster &master,
		   CommandRegister &commands, Adapter &adapter, const std::unique_ptr<Hca> &hca)
	: monitor_(monitor), function_(function), master_(master), commands_(commands), adapter_(adapter),
	  hca_(hca), vanish_(monitor.scheduler(), [this] { function_.vanish(); }),
	  reappear_(monitor.scheduler(), [this] { function_.ailments().gone = false; })
{
}

void Injector::add(const Fault &fault)
{
	if (fault.trigger)
		return armed_.push_back({fault});
	if (makes_events(fault) && !(hca_ && hca_->events.takes_injected(fault.eq)))
		throw std::invalid_argument("the card has no EQ for the event");

	++faults_fired_;
	strike(fault, 0);
	if (vanish_.running()) {
		vanish_.stop();
		function_.vanish();
	}
}

void Injector::clear()
{
	armed_.clear();
	vanish_.stop();
	reappear_.stop();
	pci::Ailments &ailments = function_.ailments();
	ailments.gone = ailments.fails_reset = ailments.loses_msix = ailments.loses_intx = false;
	master_.update_pin();
	adapter_.delay_sends({});
}

void Injector::notice_reset()
{
	error_buffer_ = 0;
	completion_eqs_.clear();
	qps_in_error_.clear();
	armed_.remove_if([](const Armed &armed) {
		return armed.has_struck && (armed.fault.kind == Kind::hang || armed.fault.kind == Kind::late);
	});
}

std::vector<Fault> Injector::take_due(Opcode opcode)
{
	std::vector<Fault> due;
	for (Armed &armed : armed_) {
		Trigger &trigger = *armed.fault.trigger;
		if (trigger.opcode.value_or(opcode) != opcode)
			continue;
		if (trigger.to_skip > 0) {
			--trigger.to_skip;
			continue;
		}
		if (trigger.times)
			--*trigger.times;
		if (!std::exchange(armed.has_struck, true) && !makes_events(armed.fault))
			monitor_.log("an injected fault strikes %s", hw::name_of(opcode));
		due.push_back(armed.fault);
		++armed.fault.seed;
	}
	armed_.remove_if([](const Armed &armed) { return armed.fault.trigger->times == 0U; });
	faults_fired_ += due.size();
	return due;
}

Fate Injector::fate_of(const Hcr &command)
{
	Fate fate;
	if (function_.ailments().left_running)
		fate.failure = Status::bad_system_state;

	std::vector<Fault> before, after;
	for (const Fault &fault : take_due(command.get(Hcr::opcode))) {
		switch (fault.kind) {
		case Kind::fail:
			fate.failure = fault.status;
			break;
		case Kind::hang:
			fate.hangs = true;
			break;
		case Kind::late:
			fate.delay = *fault.duration;
			break;
		case Kind::stale_token:
			fate.repeats_last_token = true;
			break;
		case Kind::corrupt:
		case Kind::event:
		case Kind::garbage:
			(fault.trigger->before ? before : after).push_back(fault);
			break;
		default:
			strike(fault, object_of(command));
		}
	}

	fate.before = [this, before, command] {
		for (const Fault &fault : before)
			strike(fault, object_of(command));
	};
	fate.after_success = [this, after, command] {
		follow(command.get(Hcr::opcode), object_of(command));
		for (const Fault &fault : after)
			strike_after(fault, command);
	};
	return fate;
}

void Injector::strike_after(const Fault &fault, const Hcr &command)
{
	if (fault.kind == Kind::corrupt)
		corrupt_output(fault, command);
	else
		strike(fault, object_of(command));
}

void Injector::strike(const Fault &fault, u32 object)
{
	if (makes_events(fault) && !hca_)
		return;

	pci::Ailments &ailments = function_.ailments();
	switch (fault.kind) {
	case Kind::stuck_go:
		return commands_.jam();
	case Kind::catastrophic:
		error_buffer_ = hw::ErrorBuffer::cause.encode(hw::FatalError::internal_parity);
		return fault.alive ? void() : commands_.halt();
	case Kind::eq_overflow:
		return hca_->events.overflow(fault.eq);
	case Kind::all_ones:
		return answer_all_ones(fault);
	case Kind::slow_sends:
		return adapter_.delay_sends(*fault.duration);
	case Kind::event:
		return post_events(fault, fault.number.value_or(object));
	case Kind::garbage:
		return post_garbage(fault);
	default:
		ailments.fails_reset |= fault.kind == Kind::reset_fails;
		ailments.loses_msix |= fault.kind == Kind::lose_msix;
		ailments.loses_intx |= fault.kind == Kind::lose_intx;
		ailments.left_running |= fault.kind == Kind::left_running;
	}
}

// Vanishing resets the command register, which may be the caller, so it waits for the next turn.
void Injector::answer_all_ones(const Fault &fault)
{
	commands_.halt();
	if (fault.bars_only) {
		function_.ailments().unreadable = true;
		monitor_.excuse_breaches(true); // no driver can take a semaphore that it cannot read
		return;
	}
	vanish_.start();
	reappear_.stop();
	if (fault.duration)
		reappear_.start(*fault.duration);
}

void Injector::post_events(const Fault &fault, u32 object)
{
	auto event = Eqe{}.set(Eqe::type, fault.type).set(Eqe::object, object);
	if (fault.type == EventType::cq_error)
		event.set(Eqe::cq_error, hw::CqError::overrun);
	event.set(Eqe::port_change, static_cast<hw::PortChange>(fault.subtype.value_or(0)));

	std::optional<EqNumber> eq = fault.eq;
	if (!eq && fault.type == EventType::completion && !completion_eqs_.empty()) {
		const auto own = completion_eqs_.find(object);
		eq = (own != completion_eqs_.end() ? own : completion_eqs_.begin())->second;
	}
	for (u32 i = 0; i < fault.count; ++i)
		events_injected_ += hca_->events.inject(eq, event, fault.quiet);
}

void Injector::post_garbage(const Fault &fault)
{
	Hostility random{fault.seed};
	for (u32 i = 0; i < fault.count; ++i)
		events_injected_ += hca_->events.inject(fault.eq, random_event(random), fault.quiet);
}

void Injector::corrupt_output(const Fault &fault, const Hcr &command)
{
	const BusAddress address{command.get(Hcr::output) + fault.offset};
	Be32 dword{};
	if (command.get(Hcr::output) == 0 || !master_.peek(address, writable_bytes_of(dword)))
		return monitor_.log("%s has no output to corrupt", hw::name_of(command.get(Hcr::opcode)));
	dword = Be32{(dword.value() & ~fault.mask) | (fault.value & fault.mask)};
	master_.write(address, bytes_of(dword), Rule::command_lifetime);
	// A driver that believes the card cannot be blamed for what follows.
	monitor_.excuse_breaches(true);
}

void Injector::follow(Opcode opcode, u32 object)
{
	if (opcode == Opcode::sw2hw_cq) {
		const auto stored = hca_->cqs.require(CqNumber{object}).entry.stored();
		completion_eqs_[object] = record_from<hw::CqContext>(stored)->get(hw::CqContext::eq);
	} else if (opcode == Opcode::to_error_qp) {
		qps_in_error_.insert(object);
	} else if (opcode == Opcode::rst2init_qp) {
		qp_error_cycles_ += qps_in_error_.erase(object);
	}
}

} // namespace ridge::model
