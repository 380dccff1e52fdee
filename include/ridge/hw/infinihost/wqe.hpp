// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// InfiniHost work queue entries. They form a linked list: each starts with a segment that describes its
// successor. A WQE's address is its offset in the memory region that holds the queue.
// Sources: mthca's mthca_wqe.h and mthca_av.c; iPXE for Arbel; illumos for Tavor.
#pragma once

#include "ridge/hw/wqe.hpp"

namespace ridge::hw::infinihost {

inline constexpr u32 log_wqe_alignment = 6;

// AddressVector::message_size for 2 KiB, and the AddressVector::dgid_low that Arbel needs without a GRH.
inline constexpr u32 message_size_2k = 3;
inline constexpr u32 dgid_low_without_grh = 2;

// AddressVector::static_rate. Tavor names a rate, and Arbel a fraction of the port's.
enum class TavorRate : u8 { full = 0, sdr_1x = 1, sdr_4x = 2, ddr_1x = 3 };
enum class ArbelRate : u8 { full = 0, quarter = 1, eighth = 2, half = 3 };

struct NextSegment : Layout<NextSegment, 16> {
	static constexpr Field<0x00, 31, 6> next_address{}; // shifted right by log_wqe_alignment
	static constexpr Field<0x00, 4, 0, SendOpcode> next_opcode{};
	static constexpr Flag<0x00, 0> next_is_receive{}; // in Tavor's receive queues, and in every SRQ
	// The successor is counted by a doorbell of its own ("DBD").
	static constexpr Flag<0x04, 7> next_has_doorbell{};
	static constexpr Flag<0x04, 6> next_fence{};
	static constexpr Field<0x04, 5, 0> next_size{}; // in wqe_unit; 0 ends the chain, except in an SRQ

	// The rest describes this WQE.
	static constexpr Flag<0x08, 5> l4_checksum{};
	static constexpr Flag<0x08, 4> ip_checksum{};
	static constexpr Flag<0x08, 3> signaled{};
	static constexpr Flag<0x08, 1> solicited{};
	static constexpr Flag<0x08, 0> always_one{}; // in every send but an MLX one
	static constexpr Field<0x0c> immediate{};
};

// Tavor fetches a UD send's address vector from a memory region.
struct TavorDatagramSegment : Layout<TavorDatagramSegment, 48> {
	static constexpr Field<0x04> address_vector_key{};
	static constexpr Wide<0x08> address_vector{};
	static constexpr Field<0x20, 23, 0, QpNumber> destination_qp{};
	static constexpr Field<0x24> qkey{};
};

} // namespace ridge::hw::infinihost
