// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The memory protection table (MPT) and the memory translation table (MTT).
// Sources: mlx4's and mthca's mr.c; iPXE; illumos.
#pragma once

#include "ridge/hw/layout.hpp"

namespace ridge::hw {

// The low bits of an entry's own key index the MPT. Arbel and ConnectX rotate it for use in WQEs and packets.
constexpr u32 rotated_key(u32 entry_key)
{
	return std::rotl(entry_key, 8);
}

constexpr u32 unrotated_key(u32 key)
{
	return std::rotr(key, 8);
}

// `free` is a ConnectX entry that waits for a fast registration or a bind.
enum class MptStatus : u8 { valid = 0x0, free = 0x3, software = 0xf };

// Input of SW2HW_MPT, whose input modifier is the index, and the entry in context memory.
struct Mpt : Layout<Mpt, 64> {
	// SW2HW_MPT takes `software` to mean `valid`.
	static constexpr Field<0x00, 31, 28, MptStatus> status{};
	static constexpr Flag<0x00, 17> memory_io{};
	static constexpr Flag<0x00, 15> bind_enable{};
	static constexpr Flag<0x00, 14> atomic{};
	static constexpr Flag<0x00, 13> remote_write{};
	static constexpr Flag<0x00, 12> remote_read{};
	static constexpr Flag<0x00, 11> local_write{};
	static constexpr Flag<0x00, 10> local_read{};
	static constexpr Flag<0x00, 9> physical{};  // addresses are bus addresses, and there is no MTT
	static constexpr Flag<0x00, 8> is_region{}; // otherwise a window
	static constexpr Field<0x08> key{};	    // unrotated
	static constexpr Field<0x0c, 23, 0, PdNumber> pd{};
	static constexpr Wide<0x10> start{};
	static constexpr Wide<0x18> length{};
	static constexpr Field<0x20> parent_key{}; // of a bound window
	static constexpr Field<0x24> window_count{};
	// ConnectX: a byte offset into the MTT. InfiniHost: the first entry's address in context memory.
	static constexpr Wide<0x2c> mtt_address{};
};

struct Mtt : Layout<Mtt, 8> {
	static constexpr Wide<0x00, BusAddress, 63, 3> address{};
	static constexpr Flag<0x04, 0> present{};
};

// Input of WRITE_MTT. The entries follow, and the input modifier counts them; InfiniHost wants an even count.
struct WriteMttHeader : Layout<WriteMttHeader, 16> {
	static constexpr Wide<0x00> mtt_address{}; // as in Mpt
};

} // namespace ridge::hw
