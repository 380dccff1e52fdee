// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The multicast group table. MGID_HASH takes an MGID in a mailbox and returns a bucket in the table's first
// half; the driver chains further entries in the second half with READ_MGM and WRITE_MGM.
// Sources: mlx4's and mthca's mcg.c; iPXE; illumos.
#pragma once

#include "ridge/hw/layout.hpp"

namespace ridge::hw {

// An entry is this, followed by as many members as fit the size given to INIT_HCA.
struct GroupHeader : Layout<GroupHeader, 32> {
	static constexpr u32 ethernet = 1; // a protocol

	static constexpr Field<0x00, 31, 6> next_index{};   // 0 ends the chain
	static constexpr Field<0x04, 31, 30> protocol{};    // ConnectX; 0 is InfiniBand
	static constexpr Field<0x04, 23, 0> member_count{}; // ConnectX
	static constexpr Bytes<0x10, 16> mgid{};
};

struct GroupMember : Layout<GroupMember, 4> {
	static constexpr Flag<0x00, 31> valid{};	  // InfiniHost; valid members come first
	static constexpr Flag<0x00, 30> block_loopback{}; // ConnectX
	static constexpr Field<0x00, 23, 0, QpNumber> qp{};
};

constexpr u32 members_per_group(u32 log_entry_size)
{
	return ((1U << log_entry_size) - sizeof(GroupHeader)) / sizeof(GroupMember);
}

} // namespace ridge::hw
