// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Checksums and TCP segmentation for datagrams that start with the IPoIB header.
#pragma once

#include "model/wire/ip_packet.hpp"

namespace ridge::model {

// What the card found in an IP datagram that arrived on a ud QP.
struct IpChecksums {
	bool ipv4 = false;
	bool ipv6 = false;
	bool tcp = false;
	bool udp = false;
	bool valid = false; // The IP header's checksum and the TCP or UDP one are both right.
};

IpChecksums verify_checksums(std::span<const u8> datagram);

// Anything but well-formed IP is left as it is.
void insert_checksums(std::span<u8> datagram, bool for_ip, bool for_transport);

// Adapts the large send's headers, with which the datagram starts. False unless they are TCP's.
bool adapt_segment_headers(std::span<u8> datagram, const TcpSegment &segment);

} // namespace ridge::model
