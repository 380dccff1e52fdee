// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The attributes of subnet management.
// Source: the InfiniBand specification, as Linux and rdma-core have it.
#pragma once

#include "ridge/hw/layout.hpp"

namespace ridge::hw::ib {

using NodeDescription = std::array<char, 64>;
using GuidBlock = std::array<Be64, 8>;
using PkeyBlock = std::array<Be16, 32>;
using VlArbitrationBlock = std::array<u8, 64>;
using LinearForwardingBlock = std::array<u8, 64>;      // a port for each LID
using MulticastForwardingBlock = std::array<Be16, 32>; // a mask of sixteen ports for each LID

inline constexpr u32 mellanox_oui = 0x0002c9;

enum class NodeType : u8 { adapter = 1, switch_node = 2 };

struct NodeInfo : Layout<NodeInfo, 40> {
	static constexpr Field<0x00, 31, 24, u8> base_version{};
	static constexpr Field<0x00, 23, 16, u8> class_version{};
	static constexpr Field<0x00, 15, 8, NodeType> type{};
	static constexpr Field<0x00, 7, 0, u8> ports{};
	static constexpr Wide<0x04> system_image_guid{};
	static constexpr Wide<0x0c> node_guid{};
	static constexpr Wide<0x14> port_guid{};
	static constexpr Field<0x1c, 31, 16, u16> pkeys{};
	static constexpr Field<0x1c, 15, 0, u16> device_id{};
	static constexpr Field<0x20> revision{};
	static constexpr Field<0x24, 31, 24, u8> local_port{};
	static constexpr Field<0x24, 23, 0> vendor{};
};

enum class PortState : u8 { unchanged = 0, down = 1, init = 2, armed = 3, active = 4 };
enum class PhysicalState : u8 { unchanged = 0, sleep = 1, polling = 2, disabled = 3, link_up = 5 };

// Bits of PortInfo's masks.
namespace link_width {
inline constexpr u8 x1 = 1, x4 = 2;
}
namespace link_speed {
inline constexpr u8 sdr = 1, ddr = 2, qdr = 4;
}
namespace extended_speed {
inline constexpr u8 fdr = 1, edr = 2;
inline constexpr u8 disable = 30; // in a Set
} // namespace extended_speed
namespace port_capability {
inline constexpr u32 is_sm = 1U << 1;
inline constexpr u32 traps = 1U << 3;
inline constexpr u32 sl_mapping = 1U << 6;
inline constexpr u32 system_image_guid = 1U << 11;
inline constexpr u32 extended_speeds = 1U << 14;
inline constexpr u32 capability_mask_notice = 1U << 22;
inline constexpr u32 client_reregister = 1U << 25;
} // namespace port_capability

// An MTU code of 1 to 5 stands for 256 to 4096 bytes.
constexpr u32 mtu_bytes(u8 code)
{
	return 128U << code;
}

constexpr u8 mtu_code(u32 bytes)
{
	return static_cast<u8>(std::bit_width(bytes) - 8);
}

struct PortInfo : Layout<PortInfo, 64> {
	static constexpr Wide<0x00> mkey{};
	static constexpr Wide<0x08> gid_prefix{};
	static constexpr Field<0x10, 31, 16, u16> lid{};
	static constexpr Field<0x10, 15, 0, u16> sm_lid{};
	static constexpr Field<0x14> capability_mask{};
	static constexpr Field<0x18, 15, 0, u16> mkey_lease_period{};
	static constexpr Field<0x1c, 31, 24, u8> local_port{};
	static constexpr Field<0x1c, 23, 16, u8> width_enabled{};
	static constexpr Field<0x1c, 15, 8, u8> width_supported{};
	static constexpr Field<0x1c, 7, 0, u8> width_active{};
	static constexpr Field<0x20, 31, 28, u8> speed_supported{};
	static constexpr Field<0x20, 27, 24, PortState> state{};
	static constexpr Field<0x20, 23, 20, PhysicalState> physical_state{};
	static constexpr Field<0x20, 19, 16, PhysicalState> link_down_default{};
	static constexpr Field<0x20, 15, 14, u8> mkey_protection{};
	static constexpr Field<0x20, 10, 8, u8> lmc{};
	static constexpr Field<0x20, 7, 4, u8> speed_active{};
	static constexpr Field<0x20, 3, 0, u8> speed_enabled{};
	static constexpr Field<0x24, 31, 28, u8> neighbor_mtu{};
	static constexpr Field<0x24, 27, 24, u8> sm_sl{};
	static constexpr Field<0x24, 23, 20, u8> vl_capability{}; // 1 to 5: 1, 2, 4, 8 or 15 data lanes
	static constexpr Field<0x24, 15, 8, u8> vl_high_limit{};
	static constexpr Field<0x24, 7, 0, u8> vl_arbitration_high_entries{};
	static constexpr Field<0x28, 31, 24, u8> vl_arbitration_low_entries{};
	static constexpr Field<0x28, 23, 20, u8> init_type_reply{};
	static constexpr Field<0x28, 19, 16, u8> mtu_capability{};
	static constexpr Field<0x28, 15, 13, u8> vl_stall_count{};
	static constexpr Field<0x28, 12, 8, u8> head_of_queue_life{};
	static constexpr Field<0x28, 7, 4, u8> operational_vls{};
	static constexpr Field<0x2c, 31, 16, u16> mkey_violations{};
	static constexpr Field<0x2c, 15, 0, u16> pkey_violations{};
	static constexpr Field<0x30, 31, 16, u16> qkey_violations{};
	static constexpr Field<0x30, 15, 8, u8> guids{};
	static constexpr Flag<0x30, 7> client_reregister{};
	static constexpr Field<0x30, 4, 0, u8> subnet_timeout{};
	static constexpr Field<0x34, 28, 24, u8> response_time{};
	static constexpr Field<0x34, 23, 16, u8> error_thresholds{};
	static constexpr Field<0x3c, 15, 12, u8> extended_speed_active{};
	static constexpr Field<0x3c, 11, 8, u8> extended_speed_supported{};
	static constexpr Field<0x3c, 4, 0, u8> extended_speed_enabled{};
};

// Tells FDR10 from QDR, which PortInfo cannot.
struct MellanoxPortInfo : Layout<MellanoxPortInfo, 64> {
	static constexpr Flag<0x04, 0> fdr10_supported{};
	static constexpr Flag<0x08, 0> fdr10_enabled{};
	static constexpr Flag<0x0c, 0> fdr10_active{};
};

struct SlToVlTable : Layout<SlToVlTable, 8> {
	static constexpr Wide<0x00> lanes{};

	constexpr u8 lane_of(u8 service_level) const
	{
		return static_cast<u8>(get(lanes) >> (60 - 4 * (service_level & 0xf)) & 0xf);
	}
};

struct SwitchInfo : Layout<SwitchInfo, 20> {
	static constexpr Field<0x00, 31, 16, u16> linear_capacity{};
	static constexpr Field<0x04, 31, 16, u16> multicast_capacity{};
	static constexpr Field<0x04, 15, 0, u16> linear_top{};
	static constexpr Field<0x08, 31, 8> default_ports{};
	static constexpr Field<0x08, 7, 3, u8> life_time{};
	static constexpr Flag<0x08, 2> port_state_changed{};
	static constexpr Field<0x10, 15, 0, u16> multicast_top{};
};

// The modifier of a multicast forwarding table MAD.
struct MulticastForwardingModifier : Layout<MulticastForwardingModifier, 4> {
	static constexpr Field<0x00, 31, 28> port_group{};
	static constexpr Field<0x00, 8, 0> block{};
};

enum class TrapNumber : u16 {
	link_state_changed = 128,
	local_change = 144,
	bad_pkey = 257,
	bad_qkey = 258,
};

// The body of a generic trap.
struct Notice : Layout<Notice, 64> {
	static constexpr u8 urgent = 1, security = 2, informational = 4;

	static constexpr Flag<0x00, 31> generic{};
	static constexpr Field<0x00, 30, 24, u8> type{};
	static constexpr Field<0x00, 23, 0, NodeType> producer{};
	static constexpr Field<0x04, 31, 16, TrapNumber> trap{};
	static constexpr Field<0x04, 15, 0, u16> issuer_lid{};
	static constexpr Field<0x08, 15, 0, u16> switch_lid{};

	// TrapNumber::local_change.
	static constexpr Field<0x0c, 31, 16, u16> changed_lid{};
	static constexpr Flag<0x0c, 0> other_changes{};
	static constexpr Field<0x10> capability_mask{};
	static constexpr Flag<0x14, 16> description_changed{};

	// The packet with a bad key.
	static constexpr Field<0x0c, 31, 16, u16> slid{};
	static constexpr Field<0x0c, 15, 0, u16> dlid{};
	static constexpr Field<0x10> key{};
	static constexpr Field<0x14, 31, 28, u8> service_level{};
	static constexpr Field<0x14, 23, 0, QpNumber> source_qp{};
	static constexpr Field<0x18, 23, 0, QpNumber> destination_qp{};
};

} // namespace ridge::hw::ib
