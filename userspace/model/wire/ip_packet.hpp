// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// An IP packet inside a frame of any link layer, and what a card's offloads do to it.
#pragma once

#include <optional>
#include <span>

#include "ridge/hw/types.hpp"

namespace ridge::model {

// Where one frame lies in a large send.
struct TcpSegment {
	u32 index;
	u32 payload_offset;
	bool last;
};

// It holds offsets, so each function takes the frame that was parsed. IPv6 extension headers are payload.
struct IpPacket {
	// Nothing unless a whole IP header of this EtherType begins at `start`.
	static std::optional<IpPacket> parse(std::span<const u8> frame, u16 type, std::size_t start);

	bool is_tcp() const;
	bool is_udp() const;
	bool has_options() const;
	// Whether the frame holds all that the header claims.
	bool is_whole(std::span<const u8> frame) const
	{
		return transport_start <= end && end <= frame.size();
	}
	// Where the TCP or UDP checksum is, if that whole packet is present.
	std::optional<std::size_t> checksum_offset(std::span<const u8> frame) const;
	// The source's, then the destination's.
	std::span<const u8> addresses(std::span<const u8> frame) const;
	// Likewise. Empty unless there is a checksum_offset().
	std::span<const u8> ports(std::span<const u8> frame) const;

	bool header_is_right(std::span<const u8> frame) const;
	// The sum of a whole packet's payload and of a pseudo-header that names this protocol.
	u16 payload_sum(std::span<const u8> frame, u8 named_protocol) const;
	bool transport_is_right(std::span<const u8> frame) const;

	void insert_checksums(std::span<u8> frame, bool for_ip, bool for_transport) const;
	// Adapts a large send's headers to a frame that starts with them. False unless they are TCP's.
	bool adapt_to_segment(std::span<u8> frame, const TcpSegment &segment) const;
	// The same for the IP header alone.
	void adapt_header(std::span<u8> frame, u32 index) const;

	bool is_v4;
	bool is_fragment;
	u8 protocol;
	std::size_t start;
	std::size_t transport_start;
	std::size_t end; // as the header claims
};

} // namespace ridge::model
