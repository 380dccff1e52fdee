// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The RDMA device that an adapter is registered as.
#pragma once

#include "rdma/client.hpp"
#include "rdma/embedded.hpp"
#include "rdma/environment.hpp"
#include "rdma/liveness.hpp"
#include "rdma/port.hpp"

namespace ridge::rdma {

class Device : public Embedded<Device, ib_device> {
public:
	static void release(ib_device *device);
	// Releasing it takes the device from every consumer. Processes that hold it open are cut off.
	using Registered = Handle<ib_device, release>;

	// An empty name stands for the next free one.
	static Result<Registered> add(Adapter &adapter, const abi::Abi &abi, const char *name,
				      const Interfaces &interfaces);

	explicit Device(ib_device &device) : Embedded(device) {}
	~Device();
	Status start(Adapter &adapter, const abi::Abi &abi, const char *name, const Interfaces &interfaces);
	// The core calls this once it can take events, and before it tells any consumer of the device. It
	// does so again after it has taken the device from them all, as for a move to another namespace.
	Status enable();

	Adapter &adapter() const { return *adapter_; }
	const Capabilities &capabilities() const { return adapter_->capabilities; }
	const abi::Abi &abi() const { return *abi_; }
	Client &kernel_client() { return *kernel_client_; }
	Client &xrc_target_client() { return *xrc_target_client_; }
	Liveness &liveness() const { return *liveness_; }
	u32 hardware_revision() const { return node_.get(hw::ib::NodeInfo::revision); }
	bool has_port(u32 number) const { return number >= 1 && number <= ib().phys_port_cnt; }
	Port &port(u32 number) const { return *ports_[number - 1]; }
	// Where a poll finds the kernel QP that a completion names.
	Kernel::QpTable &kernel_qps() { return kernel_qps_; }

	// Of a port, or of Counters::whole_card.
	std::span<const rdma_stat_desc> counters(u32 port) const
	{
		return counters_[port != Counters::whole_card];
	}

	// An error completion's line in the log. Processes have a limit of their own.
	bool may_log_error(const Client &client) { return error_lines_[client.is_privileged()].allows(); }

	Status query(ib_device_attr &attributes, ib_udata *udata) const;
	Status modify(int mask, const ib_device_modify &change);
	hw::ib::NodeDescription description();

private:
	Status describe();
	Status name_counters(PortNumber port);

	Adapter *adapter_ = nullptr;
	const abi::Abi *abi_ = nullptr;
	hw::ib::NodeInfo node_{};
	SpinLock<"ridge.description"> description_lock_; // Guards the core's node_desc.
	Kernel::QpTable kernel_qps_;
	std::optional<Client> kernel_client_, xrc_target_client_;
	std::array<Array<rdma_stat_desc>, 2> counters_;
	std::array<RateLimit, 2> error_lines_;
	Box<Liveness> liveness_;
	std::array<Box<Port>, max_ports> ports_;
	Handle<ib_device, ib_unregister_device> registration_;
};

// operations.cpp
void set_operations(ib_device &device, const abi::Binding &binding);

} // namespace ridge::rdma
