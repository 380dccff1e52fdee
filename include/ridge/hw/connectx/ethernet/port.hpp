// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The commands that set up an Ethernet port. None names the port's type: a port becomes Ethernet by taking
// SET_PORT in one of these forms, and then INIT_PORT.
// Sources: mlx4's fw.c, fw_qos.c, port.c, mlx4.h and en_port.h. No field here has a second source.
#pragma once

#include "ridge/hw/connectx/firmware.hpp"
#include "ridge/hw/connectx/port.hpp"

namespace ridge::hw::connectx::eth {

struct DeviceLimits : connectx::DeviceLimits {
	static constexpr Flag<0x34, 31> beacon{};
	static constexpr Flag<0x40, 2> keeps_fcs{};
	static constexpr Field<0x40, 6, 5> wake_on_lan{}; // a bit for each port
	static constexpr Flag<0x5c, 26> user_mac{};
	static constexpr Flag<0x70, 28> pause_statistics{};
	static constexpr Flag<0x70, 19> loopback_source_check{};
	static constexpr Flag<0x70, 16> update_qp{};
	static constexpr Flag<0x74, 31> steers_ipoib{};
	static constexpr Flag<0x74, 13> sniffs{};     // rules can copy all unicast or all multicast
	static constexpr Flag<0x78, 13> link_modes{}; // the PTYS register
	static constexpr Flag<0x94, 26> ignores_fcs{};
	static constexpr Flag<0x94, 24> port_remapping{};
	static constexpr Flag<0x94, 15> inserts_service_tag{};
	static constexpr Flag<0x94, 14> skips_service_tag{}; // it strips only 802.1Q tags
	static constexpr Flag<0x9c, 13> schedules_classes{};
	// Otherwise a port that gives up a MAC takes it from the other port too.
	static constexpr Flag<0x9c, 22> reassigns_macs{};
};

// Output of QUERY_HCA, before INIT_HCA.
struct FirmwareModes : connectx::InitHca {
	static constexpr Flag<0x0c, 9> drops_stacked_tags{};
};

enum class SpeedCode : u8 {
	xaui_10g = 0x00,
	xfi_10g = 0x01,
	gbe_1 = 0x02,
	mbe_100 = 0x04,
	gbe_20 = 0x08,
	other = 0x0f, // also without a link
	gbe_56 = 0x20,
	gbe_40 = 0x40,
};

// What QUERY_PORT adds for an Ethernet port. The port-change event says only that it is time to ask.
struct PortLimits : connectx::PortLimits {
	static constexpr Flag<0x00, 30> negotiated{};
	static constexpr Flag<0x00, 23> negotiates{};
	static constexpr Field<0x04, 22, 16, SpeedCode> speed{};
	static constexpr u32 speed_code_mask = 0x6f;
	static constexpr Field<0x18, 31, 24> transceiver{}; // 1 to 12 are optical
};

// Opcode modifiers of SET_PORT.
enum class PortForm : u8 { infiniband = 0, ethernet = 1, beacon = 4 };

enum class PortSetting : u8 {
	general = 0x0,
	receive_qps = 0x1, // A0 steering only
	macs = 0x2,
	vlans = 0x3,
	gids = 0x5,
	traffic_classes = 0x8,
	scheduler = 0x9,
	vxlan = 0xb,
	typed_gids = 0xd,
};

struct SetPortModifier : Layout<SetPortModifier, 4> {
	static constexpr Field<0x00, 15, 8, PortSetting> setting{};
	static constexpr Field<0x00, 7, 0> port{};
};

// Each field counts only with its `change_` flag.
struct GeneralSettings : Layout<GeneralSettings, 36> {
	static constexpr u32 both_roce_versions = 2; // a mode

	static constexpr Flag<0x00, 14> change_user_mac{};
	static constexpr Flag<0x00, 13> change_user_mtu{};
	static constexpr Flag<0x00, 12> change_stacked_tags{};
	static constexpr Flag<0x00, 9> change_ignore_fcs{};
	static constexpr Flag<0x00, 4> change_roce_mode{};
	static constexpr Flag<0x00, 2> change_send_pause{};
	static constexpr Flag<0x00, 1> change_receive_pause{};
	static constexpr Flag<0x00, 0> change_frame_size{};
	static constexpr Field<0x04, 30, 28> roce_mode{};
	static constexpr Flag<0x04, 24> ignore_fcs{};
	static constexpr Field<0x04, 15, 0> frame_size{}; // the MTU, the header, two tags and the FCS
	// In each direction a port pauses either as a whole or by priority.
	static constexpr Flag<0x08, 31> send_pause{};
	static constexpr Field<0x08, 23, 16> send_pause_priorities{};
	static constexpr Flag<0x0c, 31> receive_pause{};
	static constexpr Field<0x0c, 23, 16> receive_pause_priorities{};
	static constexpr Flag<0x14, 31> stacked_tags{}; // it may insert an 802.1ad tag
	// These two only inform a management controller that shares the port.
	static constexpr Field<0x18, 15, 0> user_mtu{};
	static constexpr Wide<0x1c, u64, 47, 0> user_mac{};
};

// SET_PORT takes each table whole.
inline constexpr u32 address_table_size = 128;

struct MacEntry : Layout<MacEntry, 8> {
	static constexpr Flag<0x00, 31> valid{};
	static constexpr Wide<0x00, u64, 47, 0> mac{};
};

// Indices 0 and 1 stand for no tag and for an unknown one.
struct VlanEntry : Layout<VlanEntry, 4> {
	static constexpr Flag<0x00, 31> valid{};
	static constexpr Field<0x00, 11, 0> vlan{};
};

inline constexpr u32 priorities = 8;

// The traffic class of each priority, in four bits. Priority 0 has the highest ones.
struct TrafficClasses : Layout<TrafficClasses, 4> {
	static constexpr u32 bits_per_class = 4;
	static constexpr Field<0x00> all{};
};

// PortSetting::scheduler takes one for each class. A lower group is served first, and the classes of one
// group share by percentage.
struct ClassSchedule : Layout<ClassSchedule, 8> {
	static constexpr u32 shared_group = 7;
	static constexpr u32 in_100_megabits = 3, in_gigabits = 4; // units
	static constexpr u32 highest_limit = 255;

	static constexpr Field<0x00, 31, 16> group{};
	static constexpr Field<0x00, 15, 0> percentage{};
	static constexpr Field<0x04, 31, 16> unit{};
	static constexpr Field<0x04, 15, 0> limit{};
};

struct VxlanSettings : Layout<VxlanSettings, 8> {
	static constexpr Flag<0x04, 31> change_parsing{};
	static constexpr Flag<0x04, 30> change_steering{};
	static constexpr Flag<0x04, 15> parses{};
	static constexpr Flag<0x04, 0> steers_by_outer_mac{};
};

// Input of VIRT_PORT_MAP: the cable that each port's QPs send by. The two cannot be swapped.
struct PortMap : Layout<PortMap, 8> {
	static constexpr u8 opcode_modifier = 1;
	static constexpr Field<0x00> first{};
	static constexpr Field<0x04> second{};
};

// SET_MCAST_FLTR has no mailbox. Its input is a MAC, and its input modifier the port.
enum class MulticastFilter : u8 { add = 0, disable = 1, enable = 2 }; // the opcode modifier
inline constexpr u64 clear_multicast_filter = 1ULL << 63;	      // in the input, before adding

// Input of SET_VLAN_FLTR: a bit for each VLAN, the highest dword first.
struct VlanFilter : Layout<VlanFilter, 512> {};

// What CONFIG_DEV says of Ethernet. In mode 0 a CQE has a checksum only for TCP and UDP.
struct DeviceConfig : connectx::DeviceConfig {
	static constexpr u32 sums_all_ip = 1; // a mode
	static constexpr Flag<0x00, 18> change_port_check{};
	static constexpr Flag<0x00, 0> change_vxlan_port{};
	static constexpr Field<0x10, 31, 16, u16> vxlan_port{};
	static constexpr Flag<0x18, 15> skips_port_check{}; // a QP then receives from either port
	static constexpr Field<0x80, 6, 4> port_2_checksum_mode{};
	static constexpr Field<0x80, 2, 0> port_1_checksum_mode{};
};

} // namespace ridge::hw::connectx::eth
