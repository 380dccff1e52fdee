// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/network.hpp"

namespace ridge::net {

Status Network::attach(Nic *nic)
{
	if (nic)
		TRY(clock_.attach(nic->adapter));
	for (PortNumber port = 1; port <= max_ports; ++port) {
		Box<Interface> &interface = interfaces_[port - 1];
		const Interface::Parts parts{parts_.pci, port, parts_.devlink_ports[port - 1], clock_,
					     parts_.card};
		if (!nic || !nic->port(port))
			interface = {};
		else if (interface)
			TRY(interface->attach(*nic));
		else
			interface = TRY(make_started<Interface>(parts, *nic));
	}
	return {};
}

void Network::detach()
{
	for (const auto &interface : interfaces_)
		if (interface)
			interface->detach();
	clock_.detach();
}

Status Network::replace_stalled_queues()
{
	Status all;
	for (const auto &interface : interfaces_)
		if (const Status replaced = interface ? interface->replace_stalled_queues() : Status{};
		    !replaced)
			all = replaced;
	return all;
}

} // namespace ridge::net
