// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// One port, as the RDMA core and its consumers see it.
#pragma once

#include "rdma/ethernet_port.hpp"
#include "rdma/traps.hpp"

namespace ridge::rdma {

class Port final : PortListener, Pinned {
public:
	Port(ib_device &device, Adapter &adapter, PortNumber number, const Interfaces &interfaces)
		: device_(device), capabilities_(adapter.capabilities), port_(adapter.port(number)),
		  traps_(device, adapter.firmware, number)
	{
		if (port_.capabilities().is_ethernet())
			ethernet_.emplace(device, adapter, number, interfaces);
	}

	// Passes the port's events on to consumers, unless it does so already.
	Status listen();
	void stop_listening();

	bool is_ethernet() const { return ethernet_.has_value(); }
	EthernetPort &ethernet() { return *ethernet_; }
	net_device *hold_interface() const;
	Status query(ib_port_attr &attributes);
	void describe(ib_port_immutable &immutable) const;
	Result<ib_gid> gid(int index) const;
	Result<u16> pkey(u16 index) const;
	Status modify(int mask, const ib_port_modify &change);

	TrapForwarder &traps() { return traps_; }

private:
	void on_port_event(PortNumber port, PortEvent event) override;

	ib_device &device_;
	const Capabilities &capabilities_;
	core::Port &port_;
	TrapForwarder traps_;
	std::optional<EthernetPort> ethernet_;
	core::Port::Subscription subscription_;
};

} // namespace ridge::rdma
