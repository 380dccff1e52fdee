// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// From a format known at run time to the code for it.
#pragma once

#include "ridge/queue/connectx/hardware.hpp"
#include "ridge/queue/infinihost/hardware.hpp"

namespace ridge::queue {

// Calls `action` with the format's Hardware type.
template <class Env, class Action> auto with_hardware(Format format, Action action)
{
	static_assert(Environment<Env>);
	if (format == Format::connectx)
		return action(connectx::Hardware<Env>{});
	if (format == Format::arbel)
		return action(infinihost::Hardware<Env, Format::arbel>{});
	return action(infinihost::Hardware<Env, Format::tavor>{});
}

// The same for polls, whose code also depends on whether the device has an Ethernet port.
template <class Env, class Action> auto with_polling_hardware(Format format, bool has_ethernet, Action action)
{
	return has_ethernet ? action(connectx::EthernetHardware<Env>{}) : with_hardware<Env>(format, action);
}

} // namespace ridge::queue
