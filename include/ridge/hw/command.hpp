// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The host command register (HCR), and the firmware's opcodes and statuses.
// Sources: mlx4's and mthca's cmd.c; iPXE; illumos for the register. Only Linux has the late opcodes.
#pragma once

#include "ridge/hw/layout.hpp"

namespace ridge::hw {

// A mailbox is this large and aligned to its size.
inline constexpr u32 mailbox_size = 4096;
inline constexpr u16 polling_token = 0xffff;

enum class Opcode : u16 {
	sys_en = 0x001,	 // Tavor
	sys_dis = 0x002, // Tavor
	query_dev_cap = 0x003,
	query_fw = 0x004,
	query_ddr = 0x005, // Tavor
	query_adapter = 0x006,
	init_hca = 0x007,
	close_hca = 0x008,
	init_port = 0x009,
	close_port = 0x00a,
	query_hca = 0x00b,
	set_port = 0x00c,
	sw2hw_mpt = 0x00d,
	query_mpt = 0x00e,
	hw2sw_mpt = 0x00f,
	write_mtt = 0x011,
	map_eq = 0x012,
	sw2hw_eq = 0x013,
	hw2sw_eq = 0x014,
	sw2hw_cq = 0x016,
	hw2sw_cq = 0x017,
	rst2init_qp = 0x019,
	init2rtr_qp = 0x01a,
	rtr2rts_qp = 0x01b,
	rts2rts_qp = 0x01c,
	sqerr2rts_qp = 0x01d,
	to_error_qp = 0x01e,
	rts2sqd_qp = 0x01f,
	sqd2rts_qp = 0x020,
	to_reset_qp = 0x021,
	query_qp = 0x022,
	conf_special_qp = 0x023,
	mad_ifc = 0x024,
	read_mgm = 0x025,
	write_mgm = 0x026,
	mgid_hash = 0x027,
	modify_cq = 0x02c,
	init2init_qp = 0x02d,
	sync_tpt = 0x02f,
	diag_rprt = 0x030,
	nop = 0x031,
	mod_stat_cfg = 0x034,
	sw2hw_srq = 0x035,
	hw2sw_srq = 0x036,
	query_srq = 0x037,
	sqd2sqd_qp = 0x038,
	config_dev = 0x03a, // ConnectX
	access_reg = 0x03b, // ConnectX
	arm_srq = 0x040,
	query_port = 0x043,	// ConnectX
	set_vlan_fltr = 0x047,	// ConnectX
	set_mcast_fltr = 0x048, // ConnectX
	dump_eth_stats = 0x049, // ConnectX
	sense_port = 0x04d,	// ConnectX
	health_check = 0x050,	// ConnectX
	query_if_stat = 0x054,	// ConnectX
	query_func = 0x056,	// ConnectX
	get_op_req = 0x059,	// ConnectX
	set_node = 0x05a,	// ConnectX
	virt_port_map = 0x05c,	// ConnectX
	update_qp = 0x061,	// ConnectX
	steer_qp_range = 0x064, // ConnectX
	attach_flow = 0x065,	// ConnectX
	detach_flow = 0x066,	// ConnectX
	mad_demux = 0x203,	// ConnectX
	run_fw = 0xff6,
	disable_lam = 0xff7, // Arbel
	enable_lam = 0xff8,  // Arbel
	unmap_icm = 0xff9,
	map_icm = 0xffa,
	unmap_icm_aux = 0xffb,
	map_icm_aux = 0xffc,
	set_icm_size = 0xffd,
	unmap_fa = 0xffe,
	map_fa = 0xfff,
};

enum class Status : u8 {
	ok = 0x00,
	internal_error = 0x01,
	bad_opcode = 0x02,
	bad_parameter = 0x03,
	bad_system_state = 0x04,
	bad_resource = 0x05, // reserved, or never allocated
	resource_busy = 0x06,
	exceeds_limit = 0x08,
	bad_resource_state = 0x09,
	bad_index = 0x0a,
	bad_flash = 0x0b,
	icm_error = 0x0c,
	bad_qp_state = 0x10,
	bad_segment = 0x20,
	windows_bound = 0x21,
	no_local_memory = 0x22,
	bad_packet = 0x30, // MAD_IFC discarded the MAD
	bad_size = 0x40,
};

// Written one dword at a time, the control dword last. A parameter is a value or a mailbox's bus address.
struct Hcr : Layout<Hcr, 28> {
	static constexpr u32 bar_offset = 0x80680;

	static constexpr Wide<0x00> input{};
	static constexpr Field<0x08> input_modifier{};
	static constexpr Wide<0x0c> output{};
	static constexpr Field<0x14, 31, 16> token{};

	static constexpr Field<0x18> control{};
	static constexpr Field<0x18, 31, 24, Status> status{};
	static constexpr Flag<0x18, 23> go{};
	static constexpr Flag<0x18, 22> event{};
	// ConnectX: 0 after reset, and each command carries the opposite of the one before.
	static constexpr Flag<0x18, 21> toggle{};
	static constexpr Field<0x18, 15, 12> opcode_modifier{};
	static constexpr Field<0x18, 11, 0, Opcode> opcode{};
};

// Opcode modifier of the HW2SW commands and of to_reset_qp: there is no output mailbox.
inline constexpr u8 no_output_mailbox = 1;
// Input modifier of NOP.
inline constexpr u32 nop_finish_at_once = 0x1f;

} // namespace ridge::hw
