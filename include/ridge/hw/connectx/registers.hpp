// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The registers that only ConnectX has.
// Sources: mlx4's eq.c, reset.c and main.c; iPXE and illumos for the EQ doorbell.
#pragma once

#include "ridge/hw/layout.hpp"
#include "ridge/hw/registers.hpp"

namespace ridge::hw::connectx {

// A read that returns 0 takes a semaphore. Writing 0 gives ownership back, and a reset frees the other.
inline constexpr u32 ownership_register = 0x8069c;
inline constexpr u32 reset_semaphore = 0xf03fc;

// The first UAR pages carry the EQs' doorbells, so no QP or CQ may use them.
inline constexpr u32 eq_doorbell_pages = 128;
inline constexpr u32 eqs_per_uar = 4;

struct EqDoorbell : Layout<EqDoorbell, 4> {
	static constexpr u32 uar_offset = 0x800;
	static constexpr u32 stride = 8;

	static constexpr u32 bar_offset(EqNumber eq)
	{
		return raw(eq) / eqs_per_uar * uar_page_size + uar_offset + raw(eq) % eqs_per_uar * stride;
	}

	static constexpr Flag<0x00, 31> arm{};
	static constexpr Field<0x00, 23, 0> consumer_index{};
};

// The free-running clock, where QUERY_FW says. Read the high half again to see whether the low one wrapped.
struct Clock : Layout<Clock, 8> {
	static constexpr u32 timestamp_bits = 48; // what a CQE has of it

	static constexpr Field<0x00> high{};
	static constexpr Field<0x04> low{};
};

} // namespace ridge::hw::connectx
