// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// An Ethernet frame, from its destination to its last byte before the FCS.
#pragma once

#include <array>
#include <vector>

#include "model/wire/ip_packet.hpp"

namespace ridge::model::ethernet {

using Frame = std::vector<u8>;
using Mac = u64;

inline constexpr Mac broadcast = 0xffff'ffff'ffff;
inline constexpr u32 header_size = 14;
inline constexpr u32 min_frame_size = 60;
inline constexpr u32 fcs_size = 4;

constexpr bool is_multicast(Mac mac)
{
	return mac >> 40 & 1;
}

struct Tag {
	static constexpr u16 customer = 0x8100; // 802.1Q
	static constexpr u16 service = 0x88a8;	// 802.1ad

	u16 vlan() const { return control & 0xfff; }
	u8 priority() const { return control >> 13; }

	u16 type;
	u16 control;
};

// What a card found in a frame that it received.
struct Findings {
	std::optional<Tag> tag{};
	std::optional<IpPacket> ip{};
	bool ip_ok = false;
	u16 checksum = 0;
	u32 hash = 0;
	bool bad_fcs = false;
	bool is_tunnelled = false; // `ip` and the checksum are then the inner packet's
};

// A big-endian number. Here and below, bytes past the end read as zero.
u64 number_at(std::span<const u8> bytes, std::size_t offset, std::size_t size);

Mac destination_of(const Frame &frame);
Mac source_of(const Frame &frame);
std::optional<Tag> outer_tag(const Frame &frame);
// Each looks behind at most this many tags.
u16 type_of(const Frame &frame, unsigned tags);
std::optional<IpPacket> find_ip(const Frame &frame, unsigned tags);

void insert_tag(Frame &frame, Tag tag);
void strip_tag(Frame &frame);
void pad(Frame &frame);
std::array<u8, fcs_size> fcs_of(const Frame &frame);

} // namespace ridge::model::ethernet
