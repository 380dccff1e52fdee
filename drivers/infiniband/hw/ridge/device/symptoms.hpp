// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What a card says of its own hardware: that it overheats, or that a cable is at fault. Each is logged, and
// kept for devlink across restarts.
#pragma once

#include "core/port.hpp"
#include "runtime/net.hpp"

namespace ridge {

class Symptoms final : public EventListener, public PortListener, Pinned {
public:
	explicit Symptoms(device *log) : log_(log) {}

	void on_event(const hw::Eqe &event) override;
	void on_port_event(PortNumber port, PortEvent event) override;
	void describe(devlink_fmsg &message) const;

private:
	void on_warning(const hw::Eqe &event);
	void on_cable_fault(const hw::Eqe &event);

	device *log_;
	RateLimit warnings_, cable_faults_;
	Relaxed<u32> overheated_celsius_;
	// By port, until its link comes up. The first is for a fault that names no port.
	std::array<Relaxed<const char *>, 1 + max_ports> cables_;
};

} // namespace ridge
