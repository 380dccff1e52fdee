// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/ethernet/switch.hpp"

namespace ridge::model::ethernet {

namespace {

// Frames for a station that finds no room are flooded.
constexpr std::size_t max_stations = 1 << 16;

// Pause, LACP, LLDP and the like end at the next device. The switch speaks no spanning tree, so it passes
// that on.
bool is_link_local(Mac mac)
{
	constexpr Mac spanning_tree = 0x0180'c200'0000, last_reserved = 0x0180'c200'000f;
	return mac > spanning_tree && mac <= last_reserved;
}

} // namespace

void Switch::plug_in(LinkEnd &end)
{
	Socket &socket = sockets_.emplace_back(*this);
	socket.offer(speed::all);
	socket.connect(end);
}

void Switch::forward(const Socket &arrival, const Frame &frame)
{
	const u16 vlan = outer_tag(frame).value_or(Tag{}).vlan();
	const Mac source = source_of(frame), destination = destination_of(frame);
	if (!is_multicast(source) && (stations_.size() < max_stations || stations_.contains({vlan, source})))
		stations_[{vlan, source}] = &arrival;
	if (is_link_local(destination))
		return;

	const auto known = stations_.find({vlan, destination});
	for (const Socket &exit : sockets_)
		if (&exit != &arrival && (known == stations_.end() || known->second == &exit))
			exit.transmit(frame);
}

void Switch::forget(const Socket &socket)
{
	std::erase_if(stations_, [&](const auto &station) { return station.second == &socket; });
}

} // namespace ridge::model::ethernet
