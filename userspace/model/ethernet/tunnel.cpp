// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/ethernet/tunnel.hpp"

#include <algorithm>

namespace ridge::model::ethernet {

namespace {

constexpr std::size_t udp_destination = 2, udp_length = 4, udp_checksum = 6, udp_and_vxlan_size = 16;

} // namespace

std::optional<Tunnel> Tunnel::find(const Frame &frame, u16 udp_port)
{
	const auto outer = find_ip(frame, 1);
	if (udp_port == 0 || !outer || !outer->is_v4 || !outer->is_udp() ||
	    number_at(frame, outer->transport_start + udp_destination, sizeof(u16)) != udp_port ||
	    outer->transport_start + udp_and_vxlan_size + header_size > frame.size())
		return std::nullopt;
	const auto inner = std::span{frame}.subspan(outer->transport_start + udp_and_vxlan_size);
	return Tunnel{*outer, {inner.begin(), inner.end()}};
}

bool Tunnel::is_intact(const Frame &frame) const
{
	return outer.header_is_right(frame) &&
	       (number_at(frame, outer.transport_start + udp_checksum, sizeof(u16)) == 0 ||
		outer.transport_is_right(frame));
}

void Tunnel::repack(Frame &frame) const
{
	std::ranges::copy(inner, &frame[outer.transport_start + udp_and_vxlan_size]);
}

void Tunnel::adapt_to_segment(Frame &frame, u32 index) const
{
	outer.adapt_header(frame, index);
	const std::size_t length = frame.size() - outer.transport_start;
	frame[outer.transport_start + udp_length] = length >> 8;
	frame[outer.transport_start + udp_length + 1] = length;
}

} // namespace ridge::model::ethernet
