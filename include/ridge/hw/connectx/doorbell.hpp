// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ConnectX doorbells, and the doorbell records that the card reads from host memory.
// Sources: mlx4's doorbell.h and cq.h; iPXE; illumos.
#pragma once

#include "ridge/hw/doorbell.hpp"

namespace ridge::hw::connectx {

struct SendDoorbell : Layout<SendDoorbell, 4> {
	static constexpr u32 uar_offset = 0x14;

	static constexpr Field<0x00, 31, 8, QpNumber> qp{};
};

// How many WQEs have been posted to a receive queue, shared or not.
struct ReceiveRecord : Layout<ReceiveRecord, 4> {
	static constexpr Field<0x00, 15, 0> counter{};
};

struct CqRecord : Layout<CqRecord, 8> {
	static constexpr Field<0x00, 23, 0> consumer_index{};
	// A copy of the last CqArmDoorbell.
	static constexpr Field<0x04, 29, 28> arm_sequence{};
	static constexpr Field<0x04, 26, 24, ArmCommand> arm_command{};
	static constexpr Field<0x04, 23, 0> arm_index{};
};

} // namespace ridge::hw::connectx
