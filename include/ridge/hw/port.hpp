// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The port commands that every chip shares. Their input modifier is the port's number, from 1.
// Sources: mlx4's port.c and fw.c, and mthca's mthca_cmd.c; iPXE; illumos for InitPort.
#pragma once

#include "ridge/hw/layout.hpp"

namespace ridge::hw {

// An MTU's code is the specification's: 1 is 256 bytes, and 5 is 4096.
constexpr u32 mtu_bytes(u32 code)
{
	return 128U << code;
}

// Input of SET_PORT on an InfiniBand port, which InfiniHost calls SET_IB.
struct SetPort : Layout<SetPort, 64> {
	static constexpr Flag<0x00, 0> reset_qkey_violations{};
	static constexpr Field<0x04> capability_mask{};

	// ConnectX. It answers bad_size if it lacks the buffers for this many VLs of this MTU.
	static constexpr Flag<0x00, 22> change_mtu{};
	static constexpr Flag<0x00, 21> change_vls{};
	static constexpr Field<0x00, 15, 12> mtu{};
	static constexpr Field<0x00, 7, 4> vls{}; // a count, not PortInfo's code
};

// Input of INIT_PORT on InfiniHost, and on ConnectX before interface revision 3.
struct InitPort : Layout<InitPort, 56> {
	static constexpr Field<0x00, 15, 12> mtu{}; // InfiniHost
	static constexpr Field<0x00, 11, 8> width{};
	static constexpr Field<0x00, 7, 4> vls{};
	static constexpr Field<0x04, 31, 16> mtu_bytes{}; // ConnectX
	static constexpr Field<0x04, 15, 0> gids{};
	static constexpr Field<0x08, 15, 0> pkeys{};
};

// MAD_IFC hands a MAD to the firmware's agents. The output mailbox receives their answer.
namespace mad_ifc {

inline constexpr u32 mad_size = 256;

// Bits of the opcode modifier.
inline constexpr u8 ignore_mkey = 1;
inline constexpr u8 ignore_bkey = 2;
inline constexpr u8 with_receive_details = 4;

struct Modifier : Layout<Modifier, 4> {
	static constexpr Field<0x00, 31, 16> slid{}; // with receive details
	static constexpr Field<0x00, 7, 0> port{};
};

struct Input : Layout<Input, 512> {
	static constexpr Bytes<0x000, mad_size> mad{};
	static constexpr Field<0x100, 23, 0, QpNumber> local_qp{};
	static constexpr Field<0x108, 23, 0, QpNumber> source_qp{};
	static constexpr Field<0x10c, 31, 28> service_level{};
	static constexpr Flag<0x10c, 23> has_grh{};
	static constexpr Field<0x10c, 22, 16> dlid_path_bits{};
	static constexpr Field<0x10c, 15, 0> slid{}; // InfiniHost
	static constexpr Field<0x110, 15, 0> pkey_index{};
	static constexpr Bytes<0x140, 40> grh{};
};

} // namespace mad_ifc

} // namespace ridge::hw
