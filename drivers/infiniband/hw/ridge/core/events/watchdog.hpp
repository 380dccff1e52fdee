// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Notices the failures that no command reveals, and fences the card.
#pragma once

#include "core/capabilities.hpp"
#include "core/events/router.hpp"
#include "runtime/pci.hpp"
#include "runtime/work.hpp"

namespace ridge::inline core {

// Where the firmware describes a catastrophic error. It is empty until it is mapped.
class ErrorBuffer {
public:
	static constexpr u32 max_dwords = 64;

	Status map(PciFunction &pci, const ErrorBufferPlace &place);

	u32 dwords() const { return dwords_; }
	u32 read(u32 index) const { return registers_.read(index * sizeof(u32)); }
	std::optional<Fault> find_fault() const;

private:
	Mmio registers_;
	u32 dwords_ = 0;
	bool names_its_cause_ = false;
};

class Watchdog final : EventListener, Pinned {
public:
	Watchdog(CommandEngine &commands, const ErrorBuffer &buffer, Milliseconds interval)
		: commands_(commands), buffer_(buffer), interval_(interval)
	{
	}

	Status start(EventRouter &router, const EventSources &sources);

private:
	void on_event(const hw::Eqe &event) override;
	void poll();

	CommandEngine &commands_;
	const ErrorBuffer &buffer_;
	const Milliseconds interval_;
	Relaxed<bool> has_lost_events_;
	Work<"ridge.watchdog", Watchdog> poll_{*this, &Watchdog::poll};
	EventRouter::Subscription subscription_;
};

} // namespace ridge::inline core
