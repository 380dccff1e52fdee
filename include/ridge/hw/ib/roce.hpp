// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// RoCE: InfiniBand's transport headers in an Ethernet frame, with no LRH and no VCRC.
//
//	version 1	Ethernet, GRH, BTH
//	version 2	Ethernet, IPv4 or IPv6, UDP, BTH. An IPv6 header has the GRH's layout.
//
// Source: annexes 16 and 17 of the InfiniBand specification, as Linux's RDMA core and rxe have them.
#pragma once

#include "ridge/hw/ib/packet.hpp"

namespace ridge::hw::roce {

// The numbers are those of ConnectX's contexts and tables.
enum class Version : u8 { v1 = 0, v2 = 2 };

inline constexpr u16 v1_type = 0x8915, ipv4_type = 0x0800, ipv6_type = 0x86dd, tag_type = 0x8100;
inline constexpr u8 udp_protocol = 17;
inline constexpr u16 udp_port = 4791;
// Switches spread flows by the source port, which is this or higher.
inline constexpr u16 first_source_port = 0xc000;

// The first byte on the wire is the highest of the six.
using Mac = u64;

inline constexpr u16 vlan_mask = 0xfff;
inline constexpr u32 tag_priority_shift = 13;

constexpr u16 tag_of(u16 vlan, u8 priority)
{
	return priority << tag_priority_shift | vlan;
}

inline constexpr u32 mac_size = 6;

constexpr Mac mac_at(const u8 *bytes)
{
	Mac mac = 0;
	for (u32 index = 0; index < mac_size; ++index)
		mac = mac << 8 | bytes[index];
	return mac;
}

constexpr void put_mac(u8 *bytes, Mac mac)
{
	for (u32 index = mac_size; index-- > 0; mac >>= 8)
		bytes[index] = static_cast<u8>(mac);
}

// An IPv4 address is the last four bytes of a GID that starts ::ffff.
constexpr bool is_ipv4(const ib::Gid &gid)
{
	for (u32 index = 0; index < 12; ++index)
		if (gid[index] != (index < 10 ? 0 : 0xff))
			return false;
	return true;
}

constexpr u32 ipv4_of(const ib::Gid &gid)
{
	return u32{gid[12]} << 24 | gid[13] << 16 | gid[14] << 8 | gid[15];
}

constexpr ib::Gid gid_of(u32 ipv4)
{
	ib::Gid gid{};
	gid[10] = gid[11] = 0xff;
	for (u32 index = gid.size(); index-- > 12; ipv4 >>= 8)
		gid[index] = static_cast<u8>(ipv4);
	return gid;
}

constexpr bool is_multicast(const ib::Gid &gid)
{
	return is_ipv4(gid) ? gid[12] >> 4 == 0xe : gid[0] == 0xff;
}

struct Ipv4 : Layout<Ipv4, 20> {
	static constexpr Field<0x00, 31, 28> version{};
	static constexpr Field<0x00, 27, 24> header_dwords{};
	static constexpr Field<0x00, 23, 16, u8> service{};
	static constexpr Field<0x00, 15, 0> length{}; // with this header
	static constexpr Flag<0x04, 14> do_not_fragment{};
	static constexpr Field<0x08, 31, 24, u8> time_to_live{};
	static constexpr Field<0x08, 23, 16, u8> protocol{};
	static constexpr Field<0x08, 15, 0> checksum{};
	static constexpr Field<0x0c> source{};
	static constexpr Field<0x10> destination{};
};

struct Udp : Layout<Udp, 8> {
	static constexpr Field<0x00, 31, 16, u16> source_port{};
	static constexpr Field<0x00, 15, 0, u16> destination_port{};
	static constexpr Field<0x04, 31, 16> length{};	// with this header
	static constexpr Field<0x04, 15, 0> checksum{}; // 0, since the ICRC does its work
};

} // namespace ridge::hw::roce
