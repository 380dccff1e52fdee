// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/ethernet/traffic.hpp"

namespace ridge::inline core {

namespace {

void add(Traffic &sum, const Traffic &more)
{
	sum.received_packets += more.received_packets;
	sum.received_bytes += more.received_bytes;
	sum.sent_packets += more.sent_packets;
	sum.sent_bytes += more.sent_bytes;
}

} // namespace

// Each port has the set of its own index, for InfiniBand or for its interface. The last set counts nothing.
TrafficCounters::TrafficCounters(EthernetHardware &hardware, const Capabilities &capabilities)
	: hardware_(hardware), first_(capabilities.port_count),
	  end_(min<u32>(max(capabilities.ethernet.counter_sets, 1) - 1, std::tuple_size_v<decltype(users_)>))
{
}

Result<TrafficCounters::Set> TrafficCounters::take(PortNumber port)
{
	const auto held = lock_.hold();
	for (u32 set = first_; set < end_; ++set) {
		if (users_[set] == 0) {
			users_[set] = port;
			return Set{*this, set};
		}
	}
	return refuse(ENOSPC, "all sets of counters are taken, by QPs that block their own multicast");
}

void TrafficCounters::take_back(u32 set)
{
	const auto held = lock_.hold();
	if (auto last = hardware_.read_counters(set, true))
		add(retired_[users_[set] - 1], *last);
	users_[set] = 0;
}

Result<Traffic> TrafficCounters::read(PortNumber port)
{
	const auto held = lock_.hold();
	Traffic sum = retired_[port - 1];
	for (u32 set = first_; set < end_; ++set)
		if (users_[set] == port)
			add(sum, TRY(hardware_.read_counters(set, false)));
	return sum;
}

} // namespace ridge::inline core
