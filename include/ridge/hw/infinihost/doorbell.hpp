// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// InfiniHost doorbells, and the doorbell records that Arbel reads from a UAR's context pages.
// Sources: mthca's mthca_qp.c, mthca_cq.c and mthca_memfree.c; iPXE for Arbel; illumos for Tavor.
#pragma once

#include "ridge/hw/doorbell.hpp"
#include "ridge/hw/wqe.hpp"

namespace ridge::hw::infinihost {

// Describes the first WQE of the chain that it announces.
struct SendDoorbell : Layout<SendDoorbell, 8> {
	static constexpr u32 uar_offset = 0x10;
	static constexpr u32 arbel_max_count = 255;

	static constexpr Field<0x00, 31, 6> tavor_address{}; // shifted right by log_wqe_alignment
	static constexpr Field<0x00, 31, 24> arbel_count{};
	static constexpr Field<0x00, 23, 8> arbel_counter{};
	static constexpr Flag<0x00, 5> fence{};
	static constexpr Field<0x00, 4, 0, SendOpcode> opcode{};
	static constexpr Field<0x04, 31, 8, QpNumber> qp{};
	static constexpr Field<0x04, 5, 0> size{};
};

struct TavorReceiveDoorbell : Layout<TavorReceiveDoorbell, 8> {
	static constexpr u32 uar_offset = 0x18;
	static constexpr u32 max_count = 256; // written as 0

	static constexpr Field<0x00, 31, 6> address{}; // of the first WQE, shifted right by log_wqe_alignment
	static constexpr Field<0x00, 5, 0> size{};     // of the first WQE; 0 for an SRQ
	static constexpr Field<0x04, 31, 8> queue{};   // a QP's or an SRQ's number
	static constexpr Field<0x04, 7, 0> count{};
};

enum class TavorCqCommand : u8 { advance = 1, arm_any = 2, arm_solicited = 3, set_index = 4 };

struct TavorCqDoorbell : Layout<TavorCqDoorbell, 8> {
	static constexpr u32 uar_offset = 0x20;
	static constexpr u32 current_index = 0xffffffff;

	static constexpr Field<0x00, 27, 24, TavorCqCommand> command{};
	static constexpr Field<0x00, 23, 0, CqNumber> cq{};
	// To advance, the count less one. To arm, a consumer index or current_index.
	static constexpr Field<0x04> parameter{};
};

enum class RecordType : u8 {
	invalid = 0,
	cq_index = 1,
	cq_arm = 2,
	send = 3,
	receive = 4,
	shared_receive = 5,
	separator = 7,
};

// CQ-arm and send records grow from the bottom of the UAR's context, the others from the top.
constexpr bool grows_from_bottom(RecordType type)
{
	return type == RecordType::cq_arm || type == RecordType::send;
}

inline constexpr u32 record_page_size = 4096;

struct DoorbellRecord : Layout<DoorbellRecord, 8> {
	// A CQ's consumer index, or how many WQEs have been posted, modulo 2^16.
	static constexpr Field<0x00> counter{};
	static constexpr Field<0x04, 31, 8> queue{};
	static constexpr Field<0x04, 7, 5, RecordType> type{};
	// In a CQ-arm record, a copy of the last CqArmDoorbell.
	static constexpr Field<0x04, 4, 3> arm_sequence{};
	static constexpr Field<0x04, 2, 0, ArmCommand> arm_command{};
};

} // namespace ridge::hw::infinihost
