// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ConnectX work queue entries. A send WQE is a control segment, the segments of its transport and opcode,
// then data. A receive WQE is a bare scatter list.
#pragma once

#include "ridge/hw/wqe.hpp"

namespace ridge::hw::connectx {

// The card prefetches send WQEs in blocks, up to this far ahead. It distrusts a block that starts with
// the stamp.
inline constexpr u32 wqe_block_size = 64;
inline constexpr u32 send_prefetch_size = 2048;
inline constexpr u32 wqe_stamp = 0xffffffff;

// What AddressVector::static_rate adds to a rate of the verbs API.
inline constexpr u32 static_rate_offset = 5;

struct ControlSegment : Layout<ControlSegment, 16> {
	// The WQE is valid when this equals the parity of the lap: 0 on the first.
	static constexpr Flag<0x00, 31> owner{};
	static constexpr Field<0x00, 23, 8> blueflame_counter{};
	static constexpr Flag<0x00, 6> big_lso_header{}; // the LSO segment exceeds one block
	static constexpr Field<0x00, 4, 0, SendOpcode> opcode{};
	static constexpr Field<0x04, 31, 8, QpNumber> blueflame_qp{};
	static constexpr Flag<0x04, 6> fence{};
	static constexpr Field<0x04, 5, 0> size{}; // in wqe_unit
	static constexpr Flag<0x08, 7> strong_order{};
	static constexpr Flag<0x08, 5> l4_checksum{};
	static constexpr Flag<0x08, 4> ip_checksum{};
	static constexpr Field<0x08, 3, 2> completion{}; // 0 or signaled
	static constexpr Flag<0x08, 1> solicited{};
	static constexpr Flag<0x08, 0> force_loopback{};
	static constexpr Field<0x0c> immediate{}; // or the key to invalidate

	static constexpr u32 signaled = 3;
};

// Follows the datagram segment of an LSO send. The headers to repeat follow it, padded to wqe_unit.
struct LsoSegment : Layout<LsoSegment, 4> {
	static constexpr Field<0x00, 31, 16> mss{};
	static constexpr Field<0x00, 15, 0> header_size{};
};

// Starts each WQE of a shared receive queue. The scatter list follows.
struct SrqLinkSegment : Layout<SrqLinkSegment, 16> {
	static constexpr Field<0x00, 15, 0> next_index{};
};

} // namespace ridge::hw::connectx
