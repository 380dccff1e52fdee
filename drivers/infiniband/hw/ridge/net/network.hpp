// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A card's network interfaces and their clock, for as long as the driver is bound to it.
#pragma once

#include "net/interface.hpp"

namespace ridge::net {

// Its user serialises the calls, which take the RTNL lock.
class Network : Pinned {
public:
	struct Parts {
		PciFunction &pci;
		std::span<devlink_port, max_ports> devlink_ports;
		StallListener &card;
	};

	explicit Network(const Parts &parts) : parts_(parts) {}

	// Each Ethernet port gets its interface back, or a new one, and the other ports lose theirs. `nic` is
	// null if there is no Ethernet port. Even after a failure, detach() must come before `nic` goes.
	Status attach(Nic *nic);
	void detach();

	// Null for a port that has none.
	std::array<net_device *, max_ports> netdevs() const;
	// Nothing unless the two interfaces are the whole of a bond that the card can follow.
	std::optional<PortMap> read_bond() const;
	Status replace_stalled_queues();

private:
	const Parts parts_;
	Clock clock_;
	Vxlan vxlan_;
	std::array<Box<Interface>, max_ports> interfaces_;
};

} // namespace ridge::net
