// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ConnectX contexts. A queue's buffer is a run of MTT entries: mtt_offset is in bytes from the table's
// base, log_page_size is less 12, and page_offset counts 64 bytes (32 for an EQ or a CQ) into the first page.
// Sources: mlx4's qp.h, mlx4.h and resource_tracker.c; iPXE; illumos. Only mlx4 has timestamps.
#pragma once

#include "ridge/hw/contexts.hpp"
#include "ridge/hw/event.hpp"
#include "ridge/hw/memory.hpp"

namespace ridge::hw::connectx {

// A window has is_region clear. A type 2 window and a region for fast registration start as `free`.
// To re-register a region: HW2SW_MPT, edit its entry in context memory, store `valid` last, then SYNC_TPT.
struct Mpt : hw::Mpt {
	static constexpr Field<0x04, 31, 8, QpNumber> bound_qp{};
	static constexpr Flag<0x04, 7> binds_to_qp{}; // a type 2 window
	static constexpr Flag<0x0c, 28> remote_access_enable{};
	static constexpr Flag<0x0c, 27> fast_register_enable{};
	static constexpr Flag<0x0c, 25> local_invalidate_enable{};
	static constexpr Flag<0x0c, 24> remote_invalidate_enable{};
	static constexpr Flag<0x28, 22> length_bit_64{}; // the region is the whole address space
	static constexpr Field<0x34> mtt_capacity{};	 // for fast registration
	static constexpr Field<0x38, 20, 0> log_page_size{};
	static constexpr Field<0x3c, 20, 0> first_byte_offset{};
};

struct EqContext : hw::EqContext {
	static constexpr u32 armed = 9; // a state

	static constexpr Field<0x08, 11, 5> page_offset{};
	static constexpr Field<0x18, 29, 24> log_page_size{};
	static constexpr Wide<0x18, u64, 39, 3> mtt_offset{};
};

struct CqContext : hw::CqContext {
	// Opcode modifier of SW2HW_CQ: software has set the owner bits.
	static constexpr u8 initialised_by_software = 1;
	// Opcode modifiers of MODIFY_CQ.
	static constexpr u8 resize = 0;
	static constexpr u8 moderate = 1;

	static constexpr Flag<0x00, 19> timestamps{};
	static constexpr Flag<0x00, 18> collapsed{};
	static constexpr Flag<0x00, 17> ignore_overrun{};
	static constexpr Field<0x08, 11, 5> page_offset{};
	static constexpr Field<0x10, 31, 16> moderation_microseconds{};
	static constexpr Field<0x10, 15, 0> moderation_count{};
	static constexpr Field<0x18, 29, 24> log_page_size{};
	static constexpr Wide<0x18, u64, 39, 3> mtt_offset{};
	static constexpr Wide<0x38, BusAddress, 63, 3> record{};
};

// Input of SW2HW_SRQ, and output of QUERY_SRQ. The input of ARM_SRQ is the new limit.
struct SrqContext : Layout<SrqContext, 64> {
	static constexpr Field<0x00, 27, 24> log_size{};
	static constexpr Field<0x00, 23, 0, SrqNumber> number{};
	static constexpr Field<0x04, 26, 24> log_stride{}; // less 4
	static constexpr Field<0x04, 15, 0> xrcd{};
	static constexpr Field<0x08, 31, 26> page_offset{};
	static constexpr Field<0x08, 23, 0, CqNumber> xrc_cq{};
	static constexpr Field<0x10, 29, 24> log_page_size{};
	static constexpr Wide<0x10, u64, 39, 3> mtt_offset{};
	static constexpr Field<0x18, 23, 0, PdNumber> pd{};
	static constexpr Field<0x1c, 31, 16> limit{};
	static constexpr Field<0x1c, 15, 0> wqe_count{};
	static constexpr Field<0x20, 15, 0> wqe_counter{};
	static constexpr Wide<0x28, BusAddress, 63, 2> record{};
};

struct QpPath : hw::QpPath {
	static constexpr Field<0x04, 31, 24> counter_index{};
};

// The byte that follows each path.
struct ScheduleQueue : Layout<ScheduleQueue, 4> {
	static constexpr u32 usual_class = 0x83;
	static constexpr u32 qp0_class = 0x3f;

	static constexpr Field<0x00, 31, 24> whole{}; // one of the two classes, then the port and the SL
	static constexpr Field<0x00, 30, 30> port_index{};
	static constexpr Field<0x00, 29, 26> service_level{};
};

struct QpContext : hw::QpContext {
	static constexpr u32 usual_log_ack_request_interval = 8;

	static constexpr Field<0x04, 23, 0, PdNumber> pd{};
	// The receive queue's size and stride together. With an SRQ, cards have only ever been sent this.
	static constexpr Field<0x08, 23, 16> receive_shape{};
	static constexpr u32 shape_with_srq = 0xfc;
	static constexpr Flag<0x08, 15> no_prefetch{};
	static constexpr Part<0x18, hw::QpPath> primary_path{};
	static constexpr Part<0x38, ScheduleQueue> primary_schedule{};
	static constexpr Part<0x44, hw::QpPath> alternate_path{};
	static constexpr Part<0x64, ScheduleQueue> alternate_schedule{};
	static constexpr Field<0x70, 15, 13> rnr_retry{};
	static constexpr Flag<0x70, 11> fast_register_enable{};
	static constexpr Field<0x90, 11, 6> page_offset{};
	static constexpr Field<0x98, 15, 0> xrcd{};
	static constexpr Wide<0xa0, BusAddress, 63, 2> record{};
	static constexpr Flag<0xc0, 25> inline_receive{};
	static constexpr Field<0xc8, 29, 24> log_page_size{};
	static constexpr Wide<0xc8, u64, 39, 3> mtt_offset{};
};

struct QpMailbox : hw::QpMailbox {
	static constexpr Flag<0x00, 13> rnr_retry{};
	static constexpr Flag<0x00, 20> counter_index{};
};

// CONF_SPECIAL_QP names a block of this many QPs, aligned to its size; 0 gives them up. QP0 of each port
// comes first, then QP1 of each.
inline constexpr u32 special_qp_block = 8;

} // namespace ridge::hw::connectx
