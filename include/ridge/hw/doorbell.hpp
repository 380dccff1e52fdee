// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The doorbell that ConnectX and Arbel share. A doorbell is a write to a user access region (UAR) page.
// Sources: mlx4's cq.h and mthca's mthca_cq.c; iPXE.
#pragma once

#include "ridge/hw/layout.hpp"

namespace ridge::hw {

enum class ArmCommand : u8 { solicited = 1, any = 2 };

struct CqArmDoorbell : Layout<CqArmDoorbell, 8> {
	static constexpr u32 uar_offset = 0x20;

	// Starts at 1 and advances with each completion event, so that a late doorbell can be ignored.
	static constexpr Field<0x00, 29, 28> sequence{};
	static constexpr Field<0x00, 26, 24, ArmCommand> command{};
	static constexpr Field<0x00, 23, 0, CqNumber> cq{};
	static constexpr Field<0x04> consumer_index{}; // ConnectX uses the low 24 bits
};

} // namespace ridge::hw
