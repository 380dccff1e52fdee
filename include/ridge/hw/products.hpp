// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The PCI functions that Ridge drives. The module and the provider include this list, and ridgectl reads
// its rows, so each stays on one line.
// Source: the PCI tables of Linux's mlx4_core and ib_mthca.
#pragma once

#include "ridge/hw/types.hpp"

namespace ridge::hw {

inline constexpr u16 mellanox = 0x15b3, topspin = 0x1867;

// ConnectX and ConnectX-2 share their IDs.
enum class ChipKind : u8 { connectx, connectx3, tavor, arbel_compat, arbel, sinai };

struct Product {
	u16 vendor;
	u16 device;
	ChipKind kind;
	const char *name;

	constexpr bool is_connectx() const
	{
		return kind == ChipKind::connectx || kind == ChipKind::connectx3;
	}
	constexpr bool is_mem_free() const { return kind == ChipKind::arbel || kind == ChipKind::sinai; }
};

inline constexpr Product products[] = {
	{mellanox, 0x6340, ChipKind::connectx, "ConnectX"},
	{mellanox, 0x634a, ChipKind::connectx, "ConnectX"},
	{mellanox, 0x6354, ChipKind::connectx, "ConnectX"},
	{mellanox, 0x6732, ChipKind::connectx, "ConnectX"},
	{mellanox, 0x673c, ChipKind::connectx, "ConnectX or ConnectX-2"},
	{mellanox, 0x6746, ChipKind::connectx, "ConnectX-2"},
	{mellanox, 0x6368, ChipKind::connectx, "ConnectX EN"},
	{mellanox, 0x6372, ChipKind::connectx, "ConnectX EN"},
	{mellanox, 0x6750, ChipKind::connectx, "ConnectX EN or ConnectX-2 EN"},
	{mellanox, 0x675a, ChipKind::connectx, "ConnectX EN"},
	{mellanox, 0x6764, ChipKind::connectx, "ConnectX EN"},
	{mellanox, 0x676e, ChipKind::connectx, "ConnectX-2 EN"},
	{mellanox, 0x1003, ChipKind::connectx3, "ConnectX-3"},
	{mellanox, 0x1007, ChipKind::connectx3, "ConnectX-3 Pro"},
	{mellanox, 0x1005, ChipKind::connectx3, "ConnectX-3 family"},
	{mellanox, 0x1006, ChipKind::connectx3, "ConnectX-3 family"},
	{mellanox, 0x1008, ChipKind::connectx3, "ConnectX-3 family"},
	{mellanox, 0x1009, ChipKind::connectx3, "ConnectX-3 family"},
	{mellanox, 0x100a, ChipKind::connectx3, "ConnectX-3 family"},
	{mellanox, 0x100b, ChipKind::connectx3, "ConnectX-3 family"},
	{mellanox, 0x100c, ChipKind::connectx3, "ConnectX-3 family"},
	{mellanox, 0x100d, ChipKind::connectx3, "ConnectX-3 family"},
	{mellanox, 0x100e, ChipKind::connectx3, "ConnectX-3 family"},
	{mellanox, 0x100f, ChipKind::connectx3, "ConnectX-3 family"},
	{mellanox, 0x1010, ChipKind::connectx3, "ConnectX-3 family"},
	{mellanox, 0x5a44, ChipKind::tavor, "InfiniHost"},
	{topspin, 0x5a44, ChipKind::tavor, "InfiniHost"},
	{mellanox, 0x6278, ChipKind::arbel_compat, "InfiniHost III Ex in Tavor mode"},
	{topspin, 0x6278, ChipKind::arbel_compat, "InfiniHost III Ex in Tavor mode"},
	{mellanox, 0x6282, ChipKind::arbel, "InfiniHost III Ex"},
	{topspin, 0x6282, ChipKind::arbel, "InfiniHost III Ex"},
	{mellanox, 0x6274, ChipKind::sinai, "InfiniHost III Lx"},
	{topspin, 0x6274, ChipKind::sinai, "InfiniHost III Lx"},
	{mellanox, 0x5e8c, ChipKind::sinai, "InfiniHost III Lx"},
	{topspin, 0x5e8c, ChipKind::sinai, "InfiniHost III Lx"},
};

} // namespace ridge::hw
