// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ConnectX completion queue entries. In a 64-byte entry this is the second half.
// Sources: mlx4's cq.h; iPXE. Only mlx4 has the timestamp and the single IPoIB flags.
#pragma once

#include "ridge/hw/cqe.hpp"
#include "ridge/hw/wqe.hpp"

namespace ridge::hw::connectx {

enum class ReceiveOpcode : u8 { rdma_write_immediate = 0, send = 1, send_immediate = 2, send_invalidate = 3 };

// Drivers set this bit in the number of an XRC target QP, and in no other.
inline constexpr u32 xrc_qp_bit = 1U << 23;

struct Cqe : Layout<Cqe, cqe_size> {
	static constexpr Field<0x00, 23, 0, QpNumber> qp{};
	static constexpr Field<0x04> immediate{};	 // or the invalidated key
	static constexpr Field<0x04, 6, 0> pkey_index{}; // when there is neither
	static constexpr Flag<0x08, 31> has_grh{};
	static constexpr Field<0x08, 30, 24> dlid_path_bits{};
	static constexpr Field<0x08, 23, 0, QpNumber> source_qp{};
	static constexpr Field<0x08, 23, 0, SrqNumber> xrc_srq{}; // a receive of a QP with xrc_qp_bit
	static constexpr Field<0x0c, 31, 28> service_level{};
	static constexpr Field<0x0c, 15, 0> slid{};
	// A CQ with CqContext::timestamps has the clock's low 48 bits in place of the SL and the LID.
	static constexpr Field<0x0c> timestamp_high{};
	static constexpr Field<0x1c, 23, 8> timestamp_low{};

	// What the card found in an IPoIB datagram.
	static constexpr Flag<0x10, 28> ip_ok{};
	static constexpr Flag<0x10, 27> udp{};
	static constexpr Flag<0x10, 26> tcp{};
	static constexpr Flag<0x10, 24> ipv6{};
	static constexpr Flag<0x10, 22> ipv4{};
	static constexpr Flag<0x10, 2> l4_checksum_ok{};

	static constexpr Field<0x14> byte_count{};
	// The queue's WQE counter, or for a shared receive queue the WQE's index.
	static constexpr Field<0x18, 31, 16> wqe_counter{};
	static constexpr Field<0x18, 15, 0> checksum{};
	// An error entry has these in place of the checksum.
	static constexpr Field<0x18, 15, 8> vendor_syndrome{};
	static constexpr Field<0x18, 7, 0, Syndrome> syndrome{};

	// The entry is valid when this equals the parity of the lap: 0 on the first.
	static constexpr Flag<0x1c, 7> owner{};
	static constexpr Flag<0x1c, 6> is_send{};
	// One of the two codes below, a SendOpcode or a ReceiveOpcode.
	static constexpr Field<0x1c, 4, 0> opcode{};

	static constexpr u32 resize_opcode = 0x16;
	static constexpr u32 error_opcode = 0x1e;
	static constexpr u32 good_checksum = 0xffff;
	static constexpr u32 timestamp_low_bits = 16;
};

} // namespace ridge::hw::connectx
