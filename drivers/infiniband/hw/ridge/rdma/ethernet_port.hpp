// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// An Ethernet port as the RDMA core sees it. It has no subnet manager: its state and its MTU are those of its
// interface, and the core fills its GID table from the interface's addresses. Under a bond it stands for both
// of the card's ports.
#pragma once

#include "core/adapter.hpp"
#include "runtime/rdma.hpp"

namespace ridge::rdma {

// Null for an InfiniBand port. They outlive the device.
using Interfaces = std::array<net_device *, max_ports>;

class EthernetPort final : PortListener, Pinned {
public:
	EthernetPort(ib_device &device, Adapter &adapter, PortNumber number, const Interfaces &interfaces)
		: device_(device), adapter_(adapter), number_(number),
		  last_(adapter.bond.is_on() ? max_ports : number), interfaces_(interfaces)
	{
	}

	Status listen();
	void stop_listening() { subscriptions_ = {}; }

	void query(ib_port_attr &attributes) const;
	void describe(ib_port_immutable &immutable) const;
	// The caller gets a reference.
	net_device *hold_interface() const;

	Status add_gid(const ib_gid_attr &gid) const;
	void remove_gid(u32 index) const;

	// performance.cpp. The firmware has no agent here, so the driver answers for the port's counters.
	Status answer_performance(const hw::ib::Mad &request, hw::ib::Mad &answer);

private:
	InterfaceState state() const;
	void on_port_event(PortNumber, PortEvent event) override;
	Result<Traffic> count(const Traffic &restarts);

	ib_device &device_;
	Adapter &adapter_;
	const PortNumber number_, last_; // The card's ports that it stands for.
	const Interfaces interfaces_;

	Mutex<"ridge.port.counts"> counts_lock_;
	Traffic counted_from_{};

	SpinLock<"ridge.port.state"> state_lock_;
	bool was_up_ = false;
	std::array<core::Port::Subscription, max_ports> subscriptions_;
};

} // namespace ridge::rdma
