// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The registers that only InfiniHost has. "Tavor" includes Arbel in compatibility mode.
// Sources: mthca's mthca_eq.c and mthca_reset.c; iPXE and illumos for the EQs' doorbells.
#pragma once

#include "ridge/hw/layout.hpp"
#include "ridge/hw/registers.hpp"

namespace ridge::hw::infinihost {

// The card's DDR, unless it is hidden.
inline constexpr unsigned ddr_bar = 4;
// Tavor's own PCI-X bridge has the HCA's device ID plus this.
inline constexpr u16 bridge_id_offset = 2;

// Bit registers. The cause register has a bit for each EQ that has interrupted.
inline constexpr u32 tavor_event_cause = 0x80700;
inline constexpr u32 tavor_event_cause_clear = 0x80708;
inline constexpr u32 tavor_interrupt_clear = 0xf00d8;

// Arbel has a consumer index register for each EQ, where QUERY_FW says.
inline constexpr u32 eq_index_stride = 8;
inline constexpr u32 eq_index_registers = 32;

enum class TavorEqCommand : u8 { advance = 1, arm = 2, disarm_cq = 3, set_index = 4, always_arm = 5 };

struct TavorEqDoorbell : Layout<TavorEqDoorbell, 8> {
	static constexpr u32 uar_offset = 0x28;

	static constexpr Field<0x00, 27, 24, TavorEqCommand> command{};
	static constexpr Field<0x00, 5, 0, EqNumber> eq{};
	static constexpr Field<0x04> parameter{}; // a CQ's number, or the index modulo the EQ's size
};

} // namespace ridge::hw::infinihost
