// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What every part of the firmware stands on.
#pragma once

#include "model/firmware/command.hpp"
#include "model/firmware/context_memory.hpp"

namespace ridge::model {

struct Platform {
	Monitor &monitor;
	pci::BusMaster &master;
	ContextMemory &memory;
};

} // namespace ridge::model
