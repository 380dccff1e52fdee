// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Tracepoints for the conversation with the firmware. Each does nothing unless it is enabled.
#pragma once

#include "core/command/engine.hpp"
#include "ridge/hw/event.hpp"

// Every completion interrupt comes by event(), so its caller asks this first.
extern "C" bool ridge_traces_event();

namespace ridge::trace {

void command(const device *card, const Request &request, std::span<const std::byte> mailbox);
void answer(const device *card, const Request &request, const char *status, u64 immediate = 0,
	    std::span<const std::byte> mailbox = {});
void event(const device *card, const hw::Eqe &entry);

} // namespace ridge::trace
