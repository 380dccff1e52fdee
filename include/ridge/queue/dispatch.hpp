// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// From a format known at run time to the code for it.
#pragma once

#include "ridge/queue/connectx/hardware.hpp"
#include "ridge/queue/infinihost/hardware.hpp"

namespace ridge::queue {

// Calls `action` with the format's Hardware type. Hot paths do this once, and keep a function pointer.
template <class Env, class Action> void with_hardware(Format format, Action action)
{
	static_assert(Environment<Env>);
	switch (format) {
	case Format::tavor:
		return action(infinihost::Hardware<Env, Format::tavor>{});
	case Format::arbel:
		return action(infinihost::Hardware<Env, Format::arbel>{});
	case Format::connectx:
		return action(connectx::Hardware<Env>{});
	}
}

} // namespace ridge::queue
