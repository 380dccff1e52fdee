// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Keeps a line that a process or a sick card can provoke from flooding the log. Each kind of line has its
// own limit on each card, so that a flood silences nothing else.
#pragma once

#include "runtime/kernel.hpp"
#include "runtime/owner.hpp"

namespace ridge {

class RateLimit : Pinned {
public:
	RateLimit() { ratelimit_init(&state_); }

	// True at most ten times in five seconds. It works in any context.
	bool allows() { return ratelimit_allows(&state_); }

private:
	ratelimit_state state_;
};

} // namespace ridge
