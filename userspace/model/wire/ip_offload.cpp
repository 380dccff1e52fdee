// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/wire/ip_offload.hpp"

namespace ridge::model {
namespace {

// The IPoIB header is an EtherType and two reserved bytes.
std::optional<IpPacket> parse(std::span<const u8> datagram)
{
	constexpr std::size_t ip_start = 4;
	if (datagram.size() < ip_start)
		return std::nullopt;
	return IpPacket::parse(datagram, datagram[0] << 8 | datagram[1], ip_start);
}

} // namespace

IpChecksums verify_checksums(std::span<const u8> datagram)
{
	const auto packet = parse(datagram);
	if (!packet)
		return {};
	return {
		.ipv4 = packet->is_v4,
		.ipv6 = !packet->is_v4,
		.tcp = packet->is_tcp(),
		.udp = packet->is_udp(),
		.valid = packet->header_is_right(datagram) && packet->transport_is_right(datagram),
	};
}

void insert_checksums(std::span<u8> datagram, bool for_ip, bool for_transport)
{
	if (const auto packet = parse(datagram))
		packet->insert_checksums(datagram, for_ip, for_transport);
}

bool adapt_segment_headers(std::span<u8> datagram, const TcpSegment &segment)
{
	const auto packet = parse(datagram);
	return packet && packet->adapt_to_segment(datagram, segment);
}

} // namespace ridge::model
