// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/srq.hpp"

#include "core/adapter.hpp"

namespace ridge::inline core {

Status Srq::prepare(const SrqSpec &spec, QueueMemory &memory)
{
	spec_ = spec;
	number_ = TRY(adapter_.numbers.srqs.take());
	ring_ = TRY(memory.ring(spec.geometry.bytes(), spec.pd, Rings::Writer::driver));
	record_ = TRY(memory.record(RecordUse::shared_receive));
	return {};
}

Status Srq::start()
{
	// An Arbel SRQ's context names the first completion EQ, so its events may come by that one too.
	const EventSources sources = adapter_.interrupts().sources(0);
	quarantine_ = adapter_.events.quarantine(sources);
	live_ = TRY(adapter_.chip.srqs.create({spec_, number(), ring_.place(), record_}));
	subscription_ = TRY(adapter_.events.subscribe({Subject::srq, raw(number()), sources}, *this));
	return {};
}

Status Srq::arm(u32 limit)
{
	const u32 most = queue::max_srq_limit(adapter_.capabilities.format(), spec_.geometry);
	TRY(require(limit <= most, EINVAL, "a limit of %u is above SRQ %#x's size of %u", limit,
		    raw(number()), most));
	return adapter_.firmware.run(command::ArmSrq{number()}, limit);
}

Result<u32> Srq::limit()
{
	return adapter_.chip.srqs.query_limit(number());
}

void Srq::on_event(const hw::Eqe &event)
{
	if (event.get(hw::Eqe::type) == hw::EventType::srq_limit)
		listener_.on_limit_reached();
	else
		listener_.on_failure();
}

} // namespace ridge::inline core
