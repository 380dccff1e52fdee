// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ConnectX work queue entries. A send WQE is a control segment, the segments of its transport and opcode,
// then data. A receive WQE is a bare scatter list.
// Sources: mlx4's qp.h; illumos; iPXE. Only mlx4's provider has the BlueFlame fields.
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
	static constexpr Field<0x04, 31, 29> frame_priority{}; // on an MLX QP
	static constexpr Flag<0x04, 6> fence{};
	static constexpr Field<0x04, 5, 0> size{};		     // in wqe_unit
	static constexpr Field<0x08, 31, 8, SrqNumber> remote_srq{}; // XRC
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

// Follows the remote address of a masked compare-and-swap. A masked fetch-and-add has a plain
// AtomicSegment, whose `compare` marks the top bit of each field: no carry leaves those bits.
struct MaskedAtomicSegment : Layout<MaskedAtomicSegment, 32> {
	static constexpr Wide<0x00> swap{};
	static constexpr Wide<0x08> compare{};
	static constexpr Wide<0x10> swap_mask{};
	static constexpr Wide<0x18> compare_mask{};
};

// The next three follow the control segment directly, need its strong_order, and have no data.
struct BindSegment : Layout<BindSegment, 32> {
	static constexpr Flag<0x00, 31> atomic{};
	static constexpr Flag<0x00, 30> remote_write{};
	static constexpr Flag<0x00, 29> remote_read{};
	static constexpr Flag<0x04, 31> type_2{};
	static constexpr Flag<0x04, 30> zero_based{};
	static constexpr Field<0x08> window_key{}; // the key that the window has from now on
	static constexpr Field<0x0c> region_key{};
	static constexpr Wide<0x10> start{};
	static constexpr Wide<0x18> length{}; // 0 unbinds a type 1 window
};

// The card copies the page list, which is made of Mtt entries, into the region's own part of the MTT.
struct FastRegisterSegment : Layout<FastRegisterSegment, 48> {
	static constexpr u32 page_list_alignment = 64;
	// The card reads past the list's end, so the list must stop short of its page's end.
	static constexpr u32 max_pages = 511;

	static constexpr Flag<0x00, 31> atomic{};
	static constexpr Flag<0x00, 30> remote_write{};
	static constexpr Flag<0x00, 29> remote_read{};
	static constexpr Flag<0x00, 28> local_write{};
	static constexpr Flag<0x00, 27> local_read{};
	static constexpr Field<0x04> key{}; // the key that the region has from now on
	static constexpr Wide<0x08, BusAddress> page_list{};
	static constexpr Wide<0x10> start{};
	static constexpr Wide<0x18> length{};
	static constexpr Field<0x20> first_byte_offset{}; // drivers send 0
	static constexpr Field<0x24> log_page_size{};
	static constexpr Wide<0x28> reserved{};
};

struct LocalInvalidateSegment : Layout<LocalInvalidateSegment, 32> {
	static constexpr Field<0x08> key{};
};

// Starts each WQE of a shared receive queue. The scatter list follows.
struct SrqLinkSegment : Layout<SrqLinkSegment, 16> {
	static constexpr Field<0x00, 15, 0> next_index{};
};

} // namespace ridge::hw::connectx
