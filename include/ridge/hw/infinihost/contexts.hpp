// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// InfiniHost contexts. A queue's buffer is reached through a memory region in the queue's own PD.
// Sources: mthca; iPXE for Arbel; illumos for Tavor. Only mthca has Sinai's keys, Arbel's SRQ `eq` and
// Tavor's SRQ `limit`.
#pragma once

#include "ridge/hw/contexts.hpp"
#include "ridge/hw/event.hpp"
#include "ridge/hw/memory.hpp"

namespace ridge::hw::infinihost {

struct Mpt : hw::Mpt {
	static constexpr Field<0x04, 4, 0> log_page_size{}; // less 12
};

// With InitHca::sinai_keys, an entry's own key has this form, and the table is no larger than this.
inline constexpr u32 log_max_sinai_mpts = 23;

constexpr u32 sinai_key(u32 key)
{
	constexpr u32 copied_bit = 3;
	const u32 copy = key >> copied_bit & 1;
	return copy << log_max_sinai_mpts | key % (1U << log_max_sinai_mpts);
}

struct EqContext : hw::EqContext {
	// States.
	static constexpr u32 tavor_armed = 1;
	static constexpr u32 arbel_armed = 9;
	static constexpr u32 msix_interrupt_base = 128;

	static constexpr Flag<0x00, 24> owned_by_card{};
	static constexpr Flag<0x00, 18> translated{}; // otherwise `start` is a bus address
	static constexpr Wide<0x04> start{};
	static constexpr Field<0x0c, 23, 0, UarIndex> tavor_uar{};
	static constexpr Field<0x10, 23, 0, PdNumber> tavor_pd{};
	static constexpr Field<0x18, 23, 0, PdNumber> arbel_pd{};
	static constexpr Field<0x1c> lkey{};
};

// To resize, MODIFY_CQ takes only log_size and lkey.
struct CqContext : hw::CqContext {
	static constexpr u8 resize = 1; // the opcode modifier

	static constexpr Flag<0x00, 18> translated{}; // Tavor; Arbel always goes through the key
	static constexpr Wide<0x04> start{};
	static constexpr Field<0x10, 7, 0, EqNumber> error_eq{}; // Tavor
	static constexpr Field<0x18, 23, 0, PdNumber> pd{};
	static constexpr Field<0x1c> lkey{};
	static constexpr Field<0x30, 23, 0, CqNumber> number{};
	static constexpr Field<0x34> index_record{}; // Arbel
	static constexpr Field<0x38> arm_record{};   // Arbel
};

// Input of SW2HW_SRQ, and output of QUERY_SRQ. The input of ARM_SRQ is the new limit.
struct TavorSrqContext : Layout<TavorSrqContext, 32> {
	static constexpr Field<0x00> wqe_base_high{};
	static constexpr Field<0x04, 6, 0> wqe_size{}; // in wqe_unit
	static constexpr Field<0x08, 23, 0, PdNumber> pd{};
	static constexpr Field<0x0c> lkey{};
	static constexpr Field<0x10, 23, 0, UarIndex> uar{};
	static constexpr Field<0x14, 31, 16> limit{};
	static constexpr Field<0x14, 15, 0> wqe_count{};
};

struct ArbelSrqContext : Layout<ArbelSrqContext, 48> {
	static constexpr Field<0x00, 27, 24> log_size{};
	static constexpr Field<0x00, 23, 0, SrqNumber> number{};
	static constexpr Field<0x04> lkey{};
	static constexpr Field<0x08> record{};
	static constexpr Field<0x0c, 31, 29> log_stride{}; // less 4
	static constexpr Field<0x0c, 23, 0, UarIndex> uar{};
	static constexpr Wide<0x10> wqe_base{};
	static constexpr Field<0x18, 31, 24, EqNumber> eq{};
	static constexpr Field<0x18, 23, 0, PdNumber> pd{};
	static constexpr Field<0x1c, 31, 16> limit{};
	static constexpr Field<0x1c, 15, 0> wqe_count{};
	static constexpr Field<0x20, 15, 0> wqe_counter{};
};

struct QpPath : hw::QpPath {
	static constexpr Field<0x00, 25, 24> port{};
	static constexpr Field<0x04, 31, 29> rnr_retry{};
	static constexpr Field<0x0c, 31, 28> service_level{};
};

struct QpContext : hw::QpContext {
	static constexpr u32 usual_log_ack_request_interval = 10;
	static constexpr u32 usual_flight_limit = 9;
	// An RC QP's schedule queue, set on the way to RTR.
	static constexpr u32 kernel_schedule_queue = 1;
	static constexpr u32 user_schedule_queue = 2;

	static constexpr Flag<0x00, 8> descriptor_events{};
	static constexpr Field<0x04, 3, 0> tavor_schedule_queue{};
	static constexpr Field<0x08, 3, 0> arbel_schedule_queue{};
	static constexpr Part<0x20, hw::QpPath> primary_path{};
	static constexpr Part<0x40, hw::QpPath> alternate_path{};
	static constexpr Field<0x64, 23, 0, PdNumber> pd{};
	static constexpr Field<0x68> wqe_base_high{};
	static constexpr Field<0x6c> wqe_lkey{};
	static constexpr Field<0x70, 27, 24> flight_limit{};
	static constexpr Flag<0x70, 15> send_reads{};
	static constexpr Flag<0x70, 14> send_writes{};
	static constexpr Flag<0x70, 13> send_atomics{};
	static constexpr Flag<0x70, 3> signal_all_sends{};
	static constexpr Field<0x80> send_base{};   // Arbel
	static constexpr Field<0x84> send_record{}; // Arbel
	static constexpr Flag<0x90, 3> signal_all_receives{};
	static constexpr Field<0x98> responder_address{}; // its low 32 bits
	static constexpr Field<0xa0> receive_base{};	  // Arbel
	static constexpr Field<0xa4> receive_record{};	  // Arbel
};

struct QpMailbox : hw::QpMailbox {
	static constexpr Flag<0x00, 11> port{};
	static constexpr Flag<0x00, 13> alternate_rnr_retry{};
	static constexpr Flag<0x00, 15> rnr_retry{};
};

// CONF_SPECIAL_QP takes one of these as its opcode modifier, and names an even QP for port 1; 0 gives them
// up.
enum class SpecialQpType : u8 { smi = 0, gsi = 1 };
inline constexpr u32 special_qp_block = 2;

} // namespace ridge::hw::infinihost
