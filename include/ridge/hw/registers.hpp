// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The PCI function and the registers that every chip shares. Registers are big-endian.
// Sources: mlx4's and mthca's reset.c, catas.c and eq.c; iPXE for the reset; illumos for the errors' causes.
#pragma once

#include "ridge/hw/layout.hpp"

namespace ridge::hw {

inline constexpr u16 mellanox_vendor_id = 0x15b3;
inline constexpr u16 topspin_vendor_id = 0x1867;

inline constexpr unsigned register_bar = 0;
inline constexpr unsigned uar_bar = 2;
inline constexpr u32 register_bar_size = 1 << 20;
inline constexpr u32 uar_page_size = 4096;

inline constexpr u32 reset_register = 0xf0010;
inline constexpr u32 reset_value = 1;
inline constexpr u32 reset_quiet_ms = 1000;

// These two dwords of configuration space are a gateway into the chip: never save or restore them.
constexpr bool is_config_gateway(u32 offset)
{
	return offset >= 0x58 && offset < 0x60;
}

// InfiniHost's causes of a fatal error. ConnectX's are not published.
enum class FatalError : u8 { internal = 0, uplink_bus = 3, ddr_data = 4, internal_parity = 5 };

// The start of the catastrophic-error buffer, where QUERY_FW says. The whole buffer is zero on a healthy
// card. ConnectX shows an error in the first dword, InfiniHost in any.
struct ErrorBuffer : Layout<ErrorBuffer, 4> {
	static constexpr Field<0x00, 31, 24, FatalError> cause{};
};

// The interrupt clear, event cause and EQ arm registers hold 64 bits, of which the driver writes one half.
inline constexpr u32 bit_register_size = 8;

constexpr u32 bit_register_offset(u32 bit)
{
	return bit < 32 ? 4 : 0;
}

constexpr u32 bit_register_value(u32 bit)
{
	return 1U << (bit % 32);
}

} // namespace ridge::hw
