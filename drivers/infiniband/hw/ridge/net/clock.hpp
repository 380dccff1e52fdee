// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The card's clock as a PTP clock. The card only counts ticks, from its last reset. So the time, its steps
// and its rate are kept here, and while the card is away the host's clock stands in.
#pragma once

#include "core/adapter.hpp"
#include "ridge/hw/connectx/cqe.hpp"
#include "runtime/net.hpp"

namespace ridge::net {

class Clock : Pinned {
public:
	// It does nothing on a card without timestamps.
	Status attach(Adapter &adapter);
	void detach();

	bool exists() const { return ticks_to_nanoseconds_ != 0; }
	// Of /dev/ptpN, or -1.
	int index() const { return registered_ ? ptp_clock_index(registered_.get()) : -1; }
	// For a completion of a CQ that has timestamps. It works in any context.
	u64 nanoseconds_of(const hw::connectx::Cqe &completion);

private:
	static constexpr u32 fraction_bits = 32;

	struct Description {
		ptp_clock_info info;
		Clock *clock;
	};

	static Clock &of(ptp_clock_info *info) { return *reinterpret_cast<Description *>(info)->clock; }
	Status publish(device &parent);
	template <class Change> int adjust(Change change);

	std::optional<u64> read_ticks();
	u64 nanoseconds_at(u64 ticks) const;
	void catch_up();
	void keep_up();

	u64 ticks_to_nanoseconds_ = 0; // The factor, with fraction_bits.

	SpinLock<"ridge.net.clock"> lock_; // Guards what follows.
	Adapter *adapter_ = nullptr;
	u64 factor_ = 0; // The one above, corrected.
	// One moment by three clocks.
	u64 nanoseconds_ = 0;
	u64 ticks_ = 0;
	u64 host_nanoseconds_ = 0;

	Mmio registers_;
	Work<"ridge.net.clock.upkeep", Clock> upkeep_{*this, &Clock::keep_up};
	Description description_{};
	Handle<ptp_clock, ptp_clock_unregister> registered_;
};

} // namespace ridge::net
