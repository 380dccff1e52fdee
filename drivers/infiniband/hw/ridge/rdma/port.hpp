// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// One port, as the RDMA core and its consumers see it. An Ethernet port keeps its number, so that the other
// has the one that it has under the stock driver. It is always down, and speaks no protocol.
#pragma once

#include "core/adapter.hpp"
#include "rdma/traps.hpp"

namespace ridge::rdma {

class Port final : PortListener, Pinned {
public:
	Port(ib_device &device, Adapter &adapter, PortNumber number)
		: device_(device), capabilities_(adapter.capabilities), port_(adapter.port(number)),
		  traps_(device, adapter.firmware, number)
	{
	}

	// Passes the port's events on to consumers, unless it does so already.
	Status listen();
	void stop_listening() { subscription_ = {}; }

	bool is_ethernet() const { return port_.capabilities().is_ethernet(); }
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
	core::Port::Subscription subscription_;
};

} // namespace ridge::rdma
