// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The mailboxes of ConnectX bring-up.
// Sources: mlx4's fw.c; iPXE. Only mlx4 has what came with ConnectX-3, such as system EQs and the clock.
#pragma once

#include "ridge/hw/firmware.hpp"

namespace ridge::hw::connectx {

// Revision 2 has no QUERY_PORT, and other forms of INIT_PORT and SET_PORT.
inline constexpr u32 oldest_interface_revision = 2;
inline constexpr u32 newest_interface_revision = 3;

struct FirmwareInfo : hw::FirmwareInfo {
	// The BARs are 64 bits wide, so each of these is half a BAR's number.
	static constexpr Field<0x28, 31, 30> interrupt_clear_bar{};
	static constexpr Field<0x3c, 31, 30> error_buffer_bar{};
	static constexpr Wide<0x50> clock{};
	static constexpr Field<0x58, 31, 30> clock_bar{};
};

struct DeviceLimits : hw::DeviceLimits {
	// If not 0, QUERY_FUNC gives the EQs' limits.
	static constexpr Field<0x24, 11, 0> system_eqs{};
	static constexpr Field<0x2c, 20, 16> log_max_lso_size{}; // 0 without LSO
	static constexpr Flag<0x2c, 13> rss_xor{};
	static constexpr Flag<0x2c, 12> rss_toeplitz{};
	static constexpr Field<0x2c, 11, 8> log_max_rss_table{};
	static constexpr Field<0x38, 28, 24> log_max_message{};
	static constexpr Flag<0x3c, 15> timestamps{};

	static constexpr Field<0x40> extended_flags{};
	static constexpr Flag<0x40, 0> unicast_loopback{};
	static constexpr Flag<0x40, 8> udp_rss{};
	static constexpr Flag<0x40, 9> unicast_steering{}; // with the next, the B0 steering mode
	static constexpr Flag<0x40, 10> multicast_steering{};
	static constexpr Flag<0x40, 16> counters{};
	static constexpr Flag<0x40, 20> rss_ip_fragments{};
	static constexpr Flag<0x40, 23> port_sensing{}; // chips before ConnectX-3 sense without saying so
	static constexpr Flag<0x40, 27> port_management_events{};
	static constexpr Flag<0x40, 29> large_eqes{};
	static constexpr Flag<0x40, 30> large_cqes{};

	static constexpr Flag<0x44, 3> xrc{};
	static constexpr Flag<0x44, 12> mixed_port_types{};
	static constexpr Flag<0x44, 15> big_lso_headers{};
	static constexpr Flag<0x44, 30> roce{};

	// The BlueFlame pages follow the UAR pages in their BAR.
	static constexpr Flag<0x4c, 31> blueflame{};
	static constexpr Field<0x4c, 20, 16> log_blueflame_size{};
	static constexpr Field<0x4c, 13, 8> log_blueflames_per_page{}; // firmware 2.6 overstates it
	static constexpr Field<0x4c, 5, 0> log_blueflame_pages{};
	static constexpr Field<0x64, 15, 12> reserved_xrcds{};
	static constexpr Field<0x64, 4, 0> log_max_xrcds{};
	static constexpr Field<0x68> max_counters{}; // the last one is a sink
	static constexpr Field<0x70> more_flags{};
	static constexpr Flag<0x70, 23> software_cq_init{};
	static constexpr Flag<0x74, 15> managed_steering{};
	static constexpr Field<0x74, 7, 0> max_steering_members{};
	static constexpr Flag<0x78, 29> sl_to_vl_events{};
	static constexpr Field<0x78, 15, 8> stride_flags{};
	static constexpr Flag<0x78, 15> eqe_stride{};
	static constexpr Flag<0x78, 14> cqe_stride{};

	static constexpr Field<0x80, 31, 16> responder_entry_size{};
	static constexpr Field<0x84, 31, 16> auxiliary_entry_size{};
	static constexpr Field<0x8c, 15, 0> cmpt_entry_size{};

	static constexpr Field<0x94> memory_flags{};
	static constexpr Flag<0x94, 1> type_2b_windows{};
	static constexpr Flag<0x94, 6> local_invalidate{};
	static constexpr Flag<0x94, 7> remote_invalidate{};
	static constexpr Flag<0x94, 9> type_2_windows{};
	static constexpr Flag<0x94, 10> has_reserved_lkey{};
	static constexpr Flag<0x94, 11> fast_registration{};
	static constexpr Flag<0x94, 19> roce_v2{};
	static constexpr Flag<0x94, 29> config_dev{};

	static constexpr Field<0x9c> late_flags{};
	static constexpr Flag<0x9c, 11> vxlan{};
	static constexpr Flag<0x9c, 17> port_diagnostics{}; // DIAG_RPRT takes a port, and counts more
	static constexpr Flag<0x9c, 7> recoverable_error_events{};
	static constexpr Flag<0xb0, 0> mad_demux{};
	static constexpr Flag<0xc0, 23> clock_for_users{}; // a process may map the clock's page
};

// Output of QUERY_FUNC, whose input modifier is the function's number.
struct FunctionLimits : Layout<FunctionLimits, 256> {
	static constexpr Field<0x04, 31, 16> reserved_eqs{};
	static constexpr Field<0x04, 15, 0> max_eqs{};
	static constexpr Field<0x08, 3, 0> reserved_uars{};
};

// MAD_DEMUX queries which attributes the firmware's agent keeps to itself, and then takes that answer back.
struct MadDemux : Layout<MadDemux, 256> {
	static constexpr u8 configure = 0; // opcode modifiers
	static constexpr u8 query_restrictions = 2;
	static constexpr u32 subnet_management = 1; // the input modifier
};

// CONFIG_DEV sets or gets what concerns Ethernet on both ports, such as the UDP ports of VXLAN and RoCE v2.
struct DeviceConfig : Layout<DeviceConfig, 136> {
	static constexpr u8 change = 0; // opcode modifiers
	static constexpr u8 query = 1;
};

// Each QP, SRQ, CQ and EQ has an entry in the control MPT (cMPT), which has a range for each kind.
enum class CmptRange : u8 { qp, srq, cq, eq };
inline constexpr u32 cmpt_ranges = 4;
inline constexpr u32 log_cmpt_range_entries = 24;

struct InitHca : hw::InitHca {
	static constexpr u32 current_version = 2;
	static constexpr u32 log_eqs_by_count = 0x1f; // in log_eqs, when system_eqs gives the number

	static constexpr Field<0x00, 31, 24> version{};
	static constexpr Field<0x0c, 31, 16> clock_megahertz{}; // only in the copy that QUERY_HCA returns
	static constexpr Field<0x0c, 15, 13> log_cache_line{};	// less 4
	static constexpr Flag<0x0c, 12> cache_line_valid{};
	static constexpr Flag<0x14, 4> counters{};
	static constexpr Flag<0x14, 6> managed_steering{};
	static constexpr Flag<0x14, 13> rss_ip_fragments{};
	static constexpr Flag<0x18, 31> recoverable_error_events{};
	static constexpr Flag<0x58, 30> large_cqes{};
	static constexpr Flag<0x58, 29> large_eqes{};
	static constexpr Field<0x58, 7, 0> entry_strides{};
	static constexpr Base<0x70> auxiliary_base{};
	static constexpr Field<0x88, 11, 0> system_eqs{};
	static constexpr Field<0x94, 2, 0> log_responder_entries{}; // for each QP
	static constexpr Field<0xd4, 4, 0> log_group_buckets{};
	static constexpr Flag<0xd8, 27> unicast_steering{};
	static constexpr Flag<0xf8, 31> memory_windows{};
	static constexpr Base<0x108> cmpt_base{};
};

// Input of MOD_STAT_CFG with opcode modifier 0.
struct StaticConfig : Layout<StaticConfig, 256> {
	static constexpr Flag<0x00, 8> change_page_size{};
	static constexpr Field<0x00, 7, 0> log_page_size{}; // less 12
};

// Output of MOD_STAT_CFG with this opcode modifier.
struct PortIdentity : Layout<PortIdentity, 256> {
	static constexpr u8 opcode_modifier = 2;
	static constexpr u32 port_shift = 8; // in the input modifier

	static constexpr Field<0x14> guid_high{};
	static constexpr Field<0x1c> guid_low{};
};

// Input of SET_NODE with this input modifier.
struct NodeDescription : Layout<NodeDescription, 64> {
	static constexpr u32 input_modifier = 1;

	static constexpr Bytes<0x00, 64> text{};
};

} // namespace ridge::hw::connectx
