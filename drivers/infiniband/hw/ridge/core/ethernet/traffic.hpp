// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The card's sets of counters for the traffic of verbs on Ethernet ports.
//
// A port's QPs share one set. The card also tells by the set whose multicast a packet is, so a QP that is not
// to get its own needs a set to itself.
#pragma once

#include "core/ethernet/hardware.hpp"

namespace ridge::inline core {

class TrafficCounters : Pinned {
public:
	using Set = Lease<TrafficCounters, u32>;

	TrafficCounters(EthernetHardware &hardware, const Capabilities &capabilities);

	Result<Set> take(PortNumber port);
	// Over all the sets that the port has had.
	Result<Traffic> read(PortNumber port);

private:
	friend Set;
	void take_back(u32 set);

	EthernetHardware &hardware_;
	const u32 first_, end_;

	Mutex<"ridge.traffic"> lock_;	      // Guards what follows.
	std::array<PortNumber, 255> users_{}; // By set, or 0.
	std::array<Traffic, max_ports> retired_{};
};

} // namespace ridge::inline core
