// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/events/watchdog.hpp"

#include "ridge/hw/names.hpp"

namespace ridge::inline core {

Status ErrorBuffer::map(PciFunction &pci, const ErrorBufferPlace &place)
{
	const u32 dwords = min(place.dwords, max_dwords);
	if (dwords == 0)
		return {};
	registers_ = TRY(pci.map(static_cast<Bar>(place.bar), place.offset, dwords * sizeof(u32)));
	dwords_ = dwords;
	names_its_cause_ = place.names_its_cause;
	return {};
}

std::optional<Fault> ErrorBuffer::find_fault() const
{
	for (u32 index = 0; index < (names_its_cause_ ? dwords_ : min(dwords_, 1)); ++index) {
		const u32 value = read(index);
		if (value == ~0U)
			return reads_all_ones;
		if (value != 0)
			return Fault{"catastrophic error",
				     names_its_cause_ ? hw::name_of(hw::ErrorBuffer::cause.decode(read(0)))
						      : nullptr};
	}
	return std::nullopt;
}

Status Watchdog::start(EventRouter &router, const EventSources &sources)
{
	subscription_ = TRY(router.subscribe({Subject::card, 0, sources}, *this));
	poll_.run_after(interval_);
	return {};
}

// Nothing says which events were lost, and their CQs would never be armed again. Only a restart is safe.
void Watchdog::on_event(const hw::Eqe &event)
{
	if (event.get(hw::Eqe::type) == hw::EventType::eq_overflow)
		has_lost_events_.store(true);
	poll_.run_now();
}

void Watchdog::poll()
{
	const bool is_running = commands_.check_health([this] {
		return has_lost_events_.load() ? Fault{"event queue overflow"} : buffer_.find_fault();
	});
	if (is_running)
		poll_.run_after(interval_);
}

} // namespace ridge::inline core
