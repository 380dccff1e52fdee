// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// How a frame finds its QP. INIT_HCA fixes one of three modes, for both ports:
//
//	A0	The MAC's index in the port's table is added to a base QP.
//	B0	Each MAC has an entry in the multicast table.
//	managed	The driver hands the firmware rules. InfiniBand multicast then needs rules too.
//
// Sources: mlx4's mcg.c, port.c, fw.c and device.h. No field here has a second source.
#pragma once

#include "ridge/hw/connectx/firmware.hpp"
#include "ridge/hw/multicast.hpp"

namespace ridge::hw::connectx::eth {

// A0: input of SET_PORT for PortSetting::receive_qps.
struct ReceiveQps : Layout<ReceiveQps, 28> {
	static constexpr u32 unknown_vlan = 1;	       // its index in the port's table
	static constexpr u32 multicast_by_default = 2; // a mode

	static constexpr Field<0x00, 23, 0, QpNumber> base_qp{};
	static constexpr Field<0x04, 23, 16> log_macs{};
	static constexpr Field<0x0c, 7, 0> unknown_vlan_index{};
	static constexpr Flag<0x14, 31> promiscuous{};
	static constexpr Field<0x14, 23, 0, QpNumber> promiscuous_qp{};
	static constexpr Field<0x18, 31, 30> multicast_mode{}; // 0 leaves multicast_qp unused
	static constexpr Field<0x18, 23, 0, QpNumber> multicast_qp{};
};

// B0: what an entry has in place of an MGID.
struct GroupKey : Layout<GroupKey, 16> {
	static constexpr u32 protocol = GroupHeader::ethernet; // also the opcode modifier of MGID_HASH

	static constexpr Field<0x04, 23, 16> port{};
	static constexpr Flag<0x04, 1> unicast{};
	static constexpr Wide<0x08, u64, 47, 0> mac{};
};

// B0: with this opcode modifier, WRITE_MGM names the QPs that get the frames which match no entry.
struct DefaultGroupModifier : Layout<DefaultGroupModifier, 4> {
	static constexpr u8 opcode_modifier = 1;

	static constexpr Field<0x00, 23, 16> port{};
	static constexpr Flag<0x00, 1> unicast{};
};

// With managed_steering, the rules' table takes the place of the multicast table.
struct InitHca : connectx::InitHca {
	static constexpr u32 unicast_tcp_and_udp = 6, usual_addresses = 8;

	static constexpr Base<0x1d0> rule_base{};
	static constexpr Field<0x1e0, 7, 0> log_rule_entry_size{};
	static constexpr Field<0x1e8, 4, 0> log_rules{};
	static constexpr Field<0x1f0, 23, 16> ethernet_protocols{};
	static constexpr Field<0x1f0, 15, 0> ethernet_addresses{};
	static constexpr Field<0x1f4, 23, 16> ipoib_protocols{};
	static constexpr Field<0x1f4, 15, 0> ipoib_addresses{};
};

// A default rule gets what no regular one matches. The last four get copies.
enum class RuleType : u8 {
	regular = 0,
	all_default = 1,
	multicast_default = 3,
	all_received = 4,
	all_sent = 5,
	unicast_sniffer = 6,
	multicast_sniffer = 7,
};

// Input of ATTACH_FLOW: this, then specifications that must all match. The input modifier counts the dwords
// of both. The immediate output is a handle, which DETACH_FLOW takes as its input.
struct RuleHeader : Layout<RuleHeader, 16> {
	static constexpr Field<0x00, 31, 16> priority{};
	static constexpr Field<0x00, 15, 8, RuleType> type{};
	static constexpr Flag<0x00, 3> allow_loopback{};
	static constexpr Flag<0x00, 2> exclusive{};
	static constexpr Flag<0x00, 0> newest_first{};
	static constexpr Field<0x04, 7, 0> port{};
	static constexpr Field<0x08, 23, 0, QpNumber> qp{}; // one that is left in RESET drops the frames
};

enum class SpecKind : u16 {
	ethernet = 0xe001,
	ipv4 = 0xe002,
	tcp = 0xe004,
	infiniband = 0xe005,
	udp = 0xe006,
	vxlan = 0xe008,
};

// The first dword of each specification.
struct SpecHeader : Layout<SpecHeader, 4> {
	static constexpr Field<0x00, 31, 24> dwords_in_spec{};
	static constexpr Field<0x00, 15, 0, SpecKind> kind{};
};

struct EthernetSpec : Layout<EthernetSpec, 48> {
	static constexpr Part<0x00, SpecHeader> header{};
	static constexpr Wide<0x08, u64, 47, 0> destination{};
	static constexpr Wide<0x10, u64, 47, 0> destination_mask{};
	static constexpr Wide<0x18, u64, 47, 0> source{};
	static constexpr Wide<0x20, u64, 47, 0> source_mask{};
	static constexpr Flag<0x28, 16> match_type{};
	static constexpr Field<0x28, 15, 0> type{};
	static constexpr Field<0x2c, 31, 16> tag_mask{};
	static constexpr Field<0x2c, 15, 0> tag{};
};

// The addresses of IPv4, or the ports of TCP or UDP.
struct EndsSpec : Layout<EndsSpec, 24> {
	static constexpr Part<0x00, SpecHeader> header{};
	static constexpr Field<0x08> destination{};
	static constexpr Field<0x0c> destination_mask{};
	static constexpr Field<0x10> source{};
	static constexpr Field<0x14> source_mask{};
};

// An EthernetSpec for the inner frame follows it.
struct VxlanSpec : Layout<VxlanSpec, 16> {
	static constexpr Part<0x00, SpecHeader> header{};
};

// Datagrams pass the rules only if they go to a group, or to a QP in the range that IB_UC_QP_RANGE has named.
// That command's input has the first QP in its upper half and the last in its lower.
struct InfinibandSpec : Layout<InfinibandSpec, 48> {
	static constexpr Part<0x00, SpecHeader> header{};
	static constexpr Field<0x08, 23, 0, QpNumber> qp{};
	static constexpr Field<0x0c, 23, 0> qp_mask{};
	static constexpr Bytes<0x10, 16> gid{};
	static constexpr Bytes<0x20, 16> gid_mask{};
};

} // namespace ridge::hw::connectx::eth
