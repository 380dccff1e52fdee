// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/nic.hpp"

namespace ridge::net {

Status Nic::start()
{
	TRY(controller.start());
	pd_ = TRY(adapter.numbers.pds.take());
	all_memory_ = TRY(
		adapter.regions.create({MptKind::region, {pd(), 0, ~0ULL, access::local_write}, nullptr}));

	if (adapter.rules())
		sink_ = TRY(adapter.numbers.qps.take());
	for (PortNumber number = 1; number <= adapter.capabilities.port_count; ++number) {
		if (!adapter.capabilities.port(number).is_ethernet())
			continue;
		ports_[number - 1] = TRY(make<EthernetPort>(adapter, number));
		// A channel's interrupt goes to the CPU that sends through it.
		for (u32 channel = 0; channel < vectors_per_port(); ++channel)
			adapter.interrupts().direct(vector_of(number, channel),
						    cpu_near(adapter.pci.log(), channel));
	}
	return {};
}

u32 Nic::vectors_per_port() const
{
	return max(adapter.interrupts().completion_vectors() / adapter.capabilities.port_count, 1);
}

u32 Nic::vector_of(PortNumber port, u32 channel) const
{
	const u32 share = vectors_per_port();
	return ((port - 1) * share + channel % share) % adapter.interrupts().completion_vectors();
}

} // namespace ridge::net
