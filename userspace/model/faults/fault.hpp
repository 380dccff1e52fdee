// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A fault, and when it strikes. Documentation/faults.md describes each.
#pragma once

#include "model/core/scheduler.hpp"
#include "model/faults/words.hpp"
#include "ridge/hw/event.hpp"

namespace ridge::model {

// Which commands a fault strikes.
struct Trigger {
	std::optional<hw::Opcode> opcode{}; // any, without one
	u32 to_skip = 0;
	std::optional<u32> times = 1; // all, without a number
	bool before = false;	      // for events: ahead of the command's work
};

struct Fault {
	enum class Kind {
		// These need a command to strike.
		fail,
		hang,
		late,
		corrupt,
		stale_token,
		// These can also strike at once.
		stuck_go,
		catastrophic,
		eq_overflow,
		all_ones,
		reset_fails,
		lose_msix,
		lose_intx,
		left_running,
		slow_sends,
		event,
		garbage,
	};

	// Throws std::invalid_argument.
	explicit Fault(Words words);

	Kind kind;
	std::optional<Trigger> trigger;

	hw::Status status = hw::Status::internal_error; // fail
	std::optional<Duration> duration;		// late, all_ones, slow_sends
	u32 offset = 0, value = 0, mask = ~0U;		// corrupt
	bool alive = false;				// catastrophic
	bool bars_only = false;				// all_ones

	hw::EventType type{};
	std::optional<u32> number;
	std::optional<u32> subtype;
	std::optional<EqNumber> eq;
	u32 count = 1;
	bool quiet = false;
	u32 seed = 0; // garbage

private:
	void read_settings(Words &words);
	void read_delivery(Words &words);
};

} // namespace ridge::model
