// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What an Ethernet port offers beside traffic: link modes, its module's memory, the LED, wake-on-LAN, and
// the requests of a management controller that shares it.
// Sources: mlx4's fw.c, port.c, device.h, en_port.h and mlx4_en.h. No field here has a second source.
#pragma once

#include "ridge/hw/layout.hpp"

namespace ridge::hw::connectx::eth {

// Bits of Ptys's masks.
namespace link_mode {
inline constexpr u32 sgmii_1g = 1U << 0;
inline constexpr u32 kx_1g = 1U << 1;
inline constexpr u32 cx4_10g = 1U << 2;
inline constexpr u32 kx4_10g = 1U << 3;
inline constexpr u32 kr_10g = 1U << 4;
inline constexpr u32 kr2_20g = 1U << 5;
inline constexpr u32 cr4_40g = 1U << 6;
inline constexpr u32 kr4_40g = 1U << 7;
inline constexpr u32 kr4_56g = 1U << 8;
inline constexpr u32 cr_10g = 1U << 12;
inline constexpr u32 sr_10g = 1U << 13;
inline constexpr u32 sr4_40g = 1U << 15;
inline constexpr u32 cr4_56g = 1U << 17;
inline constexpr u32 sr4_56g = 1U << 18;
inline constexpr u32 tx_100m = 1U << 24;
inline constexpr u32 t_1g = 1U << 25;
inline constexpr u32 t_10g = 1U << 26;
} // namespace link_mode

// The register of a port's type and speed. Drivers reopen the port after writing it.
struct Ptys : Layout<Ptys, 52> {
	static constexpr u32 id = 0x5004;

	static constexpr Flag<0x00, 30> skip_negotiation{}; // only at 1 GbE
	static constexpr Flag<0x00, 29> can_skip_negotiation{};
	static constexpr Field<0x00, 23, 16> port{};
	static constexpr Flag<0x00, 2> ethernet{};
	static constexpr Field<0x0c> supported{};
	static constexpr Field<0x18> allowed{};
	static constexpr Field<0x24> running{};
	static constexpr Field<0x30> partner{};
};

// Both mailboxes of ACCESS_REG.
struct RegisterAccess : Layout<RegisterAccess, 72> {
	enum class Method : u8 { query = 1, write = 2 };

	// Two records follow each other: the operation, and the register. Each starts with a type and a
	// length.
	static constexpr u32 operation_record = 1, operation_dwords = 4, register_record = 6;
	static constexpr u32 register_class = 1;

	static constexpr Field<0x00, 31, 27> first_type{};
	static constexpr Field<0x00, 26, 16> first_length{};
	static constexpr Field<0x00, 14, 8> status{};
	static constexpr Field<0x04, 31, 16> id{};
	static constexpr Field<0x04, 14, 8, Method> method{};
	static constexpr Field<0x04, 7, 0> operation_class{};
	static constexpr Field<0x10, 31, 27> second_type{};
	static constexpr Field<0x10, 26, 16> length{}; // the register's dwords, and one
	static constexpr Part<0x14, Ptys> ptys{};
};

enum class ModuleError : u8 { none = 0, no_cable = 3, bad_page = 5, bad_offset = 6, bad_i2c_address = 7 };

// A subnet management Get through MAD_IFC, which reads the memory of the module in the port.
struct ModuleMad : Layout<ModuleMad, 256> {
	static constexpr u32 module_attribute = 0xff60;
	static constexpr u32 max_size = 48;
	static constexpr u32 page_end = 256; // no read crosses it
	static constexpr u32 usual_i2c_address = 0x50;
	static constexpr u32 diagnostics_i2c_address = 0x51; // of an SFP module, if it has any

	static constexpr Flag<0x00, 7> is_response{};
	static constexpr Field<0x04, 31, 16> status{};
	static constexpr Field<0x04, 31, 24, ModuleError> error{};
	static constexpr Field<0x10, 31, 16> attribute{};
	static constexpr Field<0x40, 31, 24> i2c_address{};
	static constexpr Field<0x40, 23, 16> page{};
	static constexpr Field<0x40, 15, 0> offset{};
	static constexpr Field<0x44, 15, 0> size{};
	static constexpr Bytes<0x50, max_size> data{};
};

// Input of SET_PORT in PortForm::beacon.
struct Beacon : Layout<Beacon, 4> {
	static constexpr Field<0x00, 15, 0> duration{}; // 0 stops the blinking
};

// The input modifier of MOD_STAT_CFG for wake-on-LAN. The setting is the immediate input or output.
struct WakeOnLan : Layout<WakeOnLan, 4> {
	static constexpr u8 write = 1; // opcode modifiers
	static constexpr u8 read = 3;
	static constexpr u32 wake_on_lan_mode = 5;
	static constexpr u64 change = 1ULL << 63;
	static constexpr u64 enabled = 1ULL << 62;
	static constexpr u64 by_magic_packet = 1ULL << 61;

	static constexpr Field<0x00, 31, 28> mode{};
	static constexpr Field<0x00, 15, 8> port{};
};

// Output of GET_OP_REQ, which the driver sends after each operation_required event. The one known request
// is to add the firmware's own QPs to a group, or to take them out.
struct FirmwareRequest : Layout<FirmwareRequest, 256> {
	static constexpr u8 fetch = 0; // opcode modifiers
	static constexpr u8 acknowledge = 1;
	static constexpr u32 change_group = 0x26;  // a type
	static constexpr u32 result_mask = 0xffff; // of the input modifier that acknowledges; 0 is success

	static constexpr Field<0x14, 31, 16> token{};
	static constexpr Field<0x18, 11, 0> type{};
	static constexpr Field<0x24, 31, 30> protocol{};
	static constexpr Flag<0x24, 24> leave{};
	static constexpr Field<0x24, 23, 0> member_count{};
	static constexpr Bytes<0x30, 16> group{};
	static constexpr Field<0x40, 23, 0, QpNumber> first_member{};
};

} // namespace ridge::hw::connectx::eth
