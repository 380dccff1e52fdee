// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// All that a reset wipes out, from the command engine up to the RDMA device and the Ethernet ports.
#pragma once

#include "core/reset/reset.hpp"
#include "device/health.hpp"
#include "net/nic.hpp"
#include "rdma/device.hpp"

namespace ridge {

struct Product {
	const ChipModel &model;
	const abi::Abi &abi;
};

class RunningCard final : CommandRegister, Pinned {
public:
	// What outlives it.
	struct Parts {
		PciFunction &pci;
		Resetter &resetter;
		Health &health;
		FenceListener &owner;
		const Product &product;
		const ridge_parameters &parameters;
	};

	explicit RunningCard(const Parts &parts);

	Status start();

	// Makes the RDMA device. `name` is empty for the next free one.
	Status publish(const char *name, const rdma::Interfaces &interfaces);
	void withdraw() { device_ = {}; }

	Adapter &adapter() const { return *adapter_; }
	ib_device *device() const { return device_.get(); }
	// Null on a card with no Ethernet port.
	net::Nic *nic() const { return nic_.get(); }

	void fail(const Fault &fault) { firmware_.fence(fault); }
	bool has_failed() const { return firmware_.is_fenced(); }
	// Tells the consumers, if the card has failed and they do not know yet. Returns whether it did.
	bool announce_failure();

private:
	u32 read(u32 offset) override;
	void write(u32 offset, Be32 value) override;
	void fence(const Fault &fault) override;
	void examine(const Fault &fault);

	const Parts parts_;
	bool has_announced_failure_ = false;

	Resetter::Ownership ownership_;
	Handle<pci_dev, pci_clear_master> bus_mastering_;
	ErrorBuffer error_buffer_;
	Firmware firmware_;
	Box<Chip> chip_;
	Box<Adapter> adapter_;
	Watchdog watchdog_;
	EventRouter::Subscription symptoms_;
	std::array<Port::Subscription, max_ports> link_changes_;
	Box<net::Nic> nic_;
	rdma::Device::Registered device_;
};

} // namespace ridge
