// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/network.hpp"

namespace ridge::net {

Status Network::attach(Nic *nic)
{
	if (nic) {
		TRY(clock_.attach(nic->adapter));
		TRY(vxlan_.attach(*nic));
	}
	for (PortNumber port = 1; port <= max_ports; ++port) {
		Box<Interface> &interface = interfaces_[port - 1];
		const Interface::Parts parts{parts_.pci, port,	 parts_.devlink_ports[port - 1],
					     clock_,	 vxlan_, parts_.card};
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
	vxlan_.detach();
	clock_.detach();
}

std::array<net_device *, max_ports> Network::netdevs() const
{
	const auto netdev_of = [](const Box<Interface> &interface) {
		return interface ? &interface->netdev() : nullptr;
	};
	return {netdev_of(interfaces_[0]), netdev_of(interfaces_[1])};
}

// A port that cannot send borrows the other's cable.
std::optional<PortMap> Network::read_bond() const
{
	const auto [first, second] = netdevs();
	if (!first || !second || !interfaces_[0]->can().remaps_ports)
		return std::nullopt;

	const RtnlGuard rtnl;
	if (!netdevs_are_a_bond(first, second))
		return std::nullopt;
	if (bond_sends_by(first) == bond_sends_by(second))
		return PortMap{1, 2};
	return bond_sends_by(first) ? PortMap{1, 1} : PortMap{2, 2};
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
