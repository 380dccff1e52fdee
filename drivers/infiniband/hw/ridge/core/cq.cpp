// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/cq.hpp"

#include "core/adapter.hpp"

namespace ridge::inline core {

Status Cq::prepare(const CqSpec &spec, QueueMemory &memory)
{
	spec_ = spec;
	number_ = TRY(adapter_.numbers.cqs.take());
	ring_ = TRY(memory.ring(spec.geometry.bytes(), spec.pd, Rings::Writer::card));
	index_record_ = TRY(memory.record(RecordUse::cq_index));
	arm_record_ = TRY(memory.record(RecordUse::cq_arm));
	return {};
}

Status Cq::start()
{
	const Interrupts &interrupts = adapter_.interrupts();
	const EventSources sources = interrupts.sources(spec_.vector);
	quarantine_ = adapter_.events.quarantine(sources);
	live_ = TRY(adapter_.chip.cqs.create({
		.number = number(),
		.log_depth = log2_up(spec_.geometry.depth),
		.ring = ring_.place(),
		.pd = spec_.pd,
		.uar = spec_.uar,
		.completion_eq = interrupts.completion_eq(spec_.vector),
		.error_eq = interrupts.asynchronous_eq(),
		.index_record = index_record_,
		.arm_record = arm_record_,
		.has_timestamps = spec_.has_timestamps,
	}));
	subscription_ = TRY(adapter_.events.subscribe({Subject::cq, raw(number()), sources}, *this));
	return {};
}

Status Cq::move_to(const Ring &ring, const queue::CqGeometry &geometry)
{
	const Status moved = adapter_.chip.cqs.resize(number(), log2_up(geometry.depth), ring.place());
	if (moved.error().number == ENOSPC)
		return refuse(EINVAL, "CQ %#x holds more than %u completions", raw(number()),
			      geometry.capacity());
	return moved;
}

Status Cq::moderate(u16 count, u16 microseconds)
{
	return adapter_.chip.cqs.moderate(number(), count, microseconds);
}

void Cq::on_event(const hw::Eqe &event)
{
	if (event.get(hw::Eqe::type) == hw::EventType::completion)
		listener_.on_completions();
	else
		report_failure(event);
}

void Cq::report_failure(const hw::Eqe &event)
{
	const bool overran = event.get(hw::Eqe::cq_error) == hw::CqError::overrun;
	if (adapter_.cq_failures.allows())
		dev_warn(adapter_.pci.log(), "CQ %#x %s\n", raw(number()),
			 overran ? "overran" : "cannot reach its buffer");
	listener_.on_failure();
}

} // namespace ridge::inline core
