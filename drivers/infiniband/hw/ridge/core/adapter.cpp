// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/adapter.hpp"

namespace ridge::inline core {

Adapter::Adapter(PciFunction &function, Firmware &commands, Chip &running)
	: pci(function), firmware(commands), capabilities(running.capabilities()), chip(running.facets()),
	  numbers(pci.log(), capabilities), regions(firmware, chip.regions, pci.log()),
	  rings(pci.dma(), regions, capabilities.queues_are_regions), events(firmware, pci.log()),
	  kernel(rings), bond(chip.ethernet)
{
}

Status Adapter::start(const ridge_parameters &parameters)
{
	TRY(regions.start(capabilities.mpts, capabilities.mtts));
	TRY(kernel.start(pci, capabilities, numbers, chip.records));

	const Interrupts::Parts parts{pci,	   firmware,	 chip.events,
				      events,	   numbers.eqs,	 rings,
				      kernel.pd(), kernel.uar(), kernel.doorbells()};
	interrupts_ = TRY(Interrupts::create(parts, parameters.msi_x, capabilities.max_commands));
	if (parameters.poll_commands)
		interrupts_->poll_for_commands();

	if (capabilities.rules.are_in_use) {
		rules_ = TRY(make<Rules>(*chip.ethernet, capabilities, bond));
		TRY(rules_->start(numbers.qps));
	} else {
		multicast_ = TRY(make<MulticastTable>(firmware, capabilities.multicast, pci.log()));
	}
	if (capabilities.runs(LinkLayer::ethernet) && capabilities.ethernet.counts_by_qp)
		traffic_ = TRY(make<TrafficCounters>(*chip.ethernet, capabilities));
	if (capabilities.runs(LinkLayer::ethernet) && capabilities.ethernet.has_roce_v2)
		TRY(chip.ethernet->claim_udp_port());

	special_qps_ = TRY(chip.ports.prepare());
	for (PortNumber number = 1; number <= capabilities.port_count; ++number) {
		ports_[number - 1] = TRY(make<Port>(*this, number));
		TRY(port(number).start());
	}
	return {};
}

} // namespace ridge::inline core
