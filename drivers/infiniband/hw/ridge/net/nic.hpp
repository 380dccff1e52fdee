// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What a running card's Ethernet ports share. A reset wipes it out.
#pragma once

#include "net/controller.hpp"
#include "net/port.hpp"

namespace ridge::net {

class Nic : Pinned {
public:
	explicit Nic(Adapter &running) : adapter(running), controller(running) {}
	Status start();

	// Null unless the port is Ethernet.
	EthernetPort *port(PortNumber number) const { return ports_[number - 1].get(); }
	PdNumber pd() const { return *pd_; }
	// With it, that PD's QPs reach any bus address.
	u32 key() const { return all_memory_.key; }

	// A QP that stays in the reset state, so a rule that names it drops its frames.
	QpNumber sink() const { return *sink_; }

	// The ports share out the completion vectors.
	u32 vectors_per_port() const;
	u32 vector_of(PortNumber port, u32 channel) const;

	Adapter &adapter;
	Controller controller;

private:
	ObjectTable<PdNumber>::Entry pd_;
	Region all_memory_;
	ObjectTable<QpNumber>::Entry sink_;
	std::array<Box<EthernetPort>, max_ports> ports_;
};

} // namespace ridge::net
