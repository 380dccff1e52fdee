// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A running chip with its tables, events and ports: all that queues and their consumers are built on.
#pragma once

#include "core/chip.hpp"
#include "core/ethernet/rules.hpp"
#include "core/kernel_queues.hpp"
#include "core/multicast.hpp"

namespace ridge::inline core {

// Only a list of parts, in the order that they start.
class Adapter : Pinned {
public:
	Adapter(PciFunction &function, Firmware &commands, Chip &running);
	Status start(const ridge_parameters &parameters);

	Steering &steering() const { return rules_ ? static_cast<Steering &>(*rules_) : *multicast_; }
	// Null unless the firmware steers.
	Rules *rules() const { return rules_.get(); }
	// Null unless an Ethernet port can count.
	TrafficCounters *traffic() const { return traffic_.get(); }
	const Interrupts &interrupts() const { return *interrupts_; }
	Port &port(PortNumber number) const { return *ports_[number - 1]; }

	PciFunction &pci;
	Firmware &firmware;
	const Capabilities &capabilities;
	const Facets chip;

	Numbering numbers;
	Regions regions;
	Rings rings;
	EventRouter events;
	KernelQueues kernel;
	Bond bond;
	RateLimit cq_failures;

private:
	Box<Interrupts> interrupts_;
	Box<MulticastTable> multicast_;
	Box<Rules> rules_;
	Box<TrafficCounters> traffic_;
	PortHardware::SpecialQps special_qps_;
	std::array<Box<Port>, max_ports> ports_;
};

} // namespace ridge::inline core
