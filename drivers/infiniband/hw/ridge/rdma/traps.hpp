// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The firmware hands its traps to the host, which sends them on to the subnet manager.
#pragma once

#include "core/command/commands.hpp"
#include "runtime/rdma.hpp"

namespace ridge::rdma {

class TrapForwarder : Pinned {
public:
	TrapForwarder(ib_device &device, Firmware &firmware, PortNumber port)
		: device_(device), firmware_(firmware), port_(port)
	{
	}

	// While the core has the port's QP0 and QP1.
	Status start();
	void stop();

	// A trap that cannot be sent is dropped. The firmware repeats it until it is repressed.
	Status forward(const hw::ib::Mad &trap);

private:
	using Agent = Handle<ib_mad_agent, ib_unregister_mad_agent>;
	// By QP: QP0, then QP1.
	using Agents = std::array<Agent, 2>;

	Result<Agent> register_agent(ib_qp_type type) const;

	ib_device &device_;
	Firmware &firmware_;
	const PortNumber port_;
	Mutex<"ridge.traps"> lock_; // Guards agents_.
	Agents agents_;
};

// Starts and stops the forwarders of each of the module's devices. Only a client of the RDMA core hears when
// that disables a device.
extern ib_client trap_client;

} // namespace ridge::rdma
