// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What RoCE adds to ConnectX's contexts, WQEs and CQEs, and a port's table of GIDs.
//
// A path names its source by indices into the port's tables of MACs, VLANs and GIDs. Wherever InfiniBand has
// a service level, its upper three bits are the priority.
// Sources: mlx4_ib's qp.c, ah.c, cq.c and main.c; rdma-core's mlx4 provider for the datagrams and CQEs.
#pragma once

#include "ridge/hw/connectx/ethernet/port.hpp"
#include "ridge/hw/connectx/ethernet/queues.hpp"
#include "ridge/hw/ib/roce.hpp"

namespace ridge::hw::connectx::eth {

inline constexpr u32 priority_shift = 1; // within a service level

// All but the UDP port are taken at INIT2RTR. QP1 has only the version and frames_name_source.
struct RoceContext : QpContext {
	static constexpr Field<0x08, 7, 6, roce::Version> version{};
	static constexpr Flag<0x18, 30> is_tagged{};
	static constexpr Field<0x1c, 22, 16> mac_index{};
	static constexpr Field<0x38, 23, 16> vlan_index{};
	static constexpr Flag<0x38, 15> frames_name_source{};
	static constexpr Flag<0x38, 14> forces_priority{};
	static constexpr Flag<0x38, 11> forces_vlan{};
	static constexpr Wide<0x3c, roce::Mac, 47, 0> destination_mac{};
	static constexpr Field<0x80, 31, 16, u16> udp_source_port{}; // at RTR2RTS
};

// The kernel's stock driver leaves is_tagged and has_grh clear, and its provider leaves `tag` undefined
// unless is_tagged is set.
struct RoceVector : AddressVector {
	static constexpr u16 multicast_lid = 0xc000;

	static constexpr Flag<0x00, 29> is_tagged{};
};

// The last eight bytes of a DatagramSegment.
struct DatagramLink : Layout<DatagramLink, 8> {
	static constexpr u32 offset = 0x28;
	static constexpr Field<0x00, 31, 16, u16> tag{};
	static constexpr Wide<0x00, roce::Mac, 47, 0> destination{};
};

// A received datagram's source takes the place of the LID and the checksum flags.
struct RoceCqe : Cqe {
	static constexpr Wide<0x0c, roce::Mac, 47, 0> source{};
};

// On a card with version 2, each entry of the table is one of these. Otherwise it is a bare GID. A zero GID
// is free.
struct TypedGid : Layout<TypedGid, 32> {
	static constexpr Part<0x00, ib::Gid> gid{};
	static constexpr Flag<0x18, 8> is_ipv6{}; // only for version 2
	static constexpr Field<0x18, 7, 0, roce::Version> version{};
};

// CONFIG_DEV says which UDP port the card takes for version 2.
struct RoceConfig : DeviceConfig {
	static constexpr Flag<0x00, 3> change_udp_port{};
	static constexpr Field<0x14, 15, 0, u16> udp_port{};
};

} // namespace ridge::hw::connectx::eth
