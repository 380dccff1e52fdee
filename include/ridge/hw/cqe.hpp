// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What the completion queue entries (CQEs) of every chip share.
// Sources: mlx4's cq.h and mthca's mthca_cq.c.
#pragma once

#include "ridge/hw/types.hpp"

namespace ridge::hw {

inline constexpr u32 cqe_size = 32;

enum class Syndrome : u8 {
	none = 0x00, // never in an error entry
	local_length = 0x01,
	local_qp_operation = 0x02,
	local_protection = 0x04,
	flushed = 0x05,
	window_bind = 0x06,
	bad_response = 0x10,
	local_access = 0x11,
	remote_invalid_request = 0x12,
	remote_access = 0x13,
	remote_operation = 0x14,
	retry_exceeded = 0x15,
	rnr_retry_exceeded = 0x16,
	remote_aborted = 0x22,
};

} // namespace ridge::hw
