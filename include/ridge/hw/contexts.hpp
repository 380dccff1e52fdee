// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What the CQ and QP contexts of every chip share. Each chip's contexts.hpp extends them.
// Sources: mlx4's and mthca's qp.c and cq.c; iPXE; illumos. Only Linux has most of QpMailbox's flags.
#pragma once

#include "ridge/hw/command.hpp"

namespace ridge::hw {

// Input of SW2HW_CQ and MODIFY_CQ, whose input modifier is the CQ's number.
struct CqContext : Layout<CqContext, 64> {
	static constexpr Field<0x0c, 28, 24> log_size{};
	static constexpr Field<0x0c, 23, 0, UarIndex> uar{};
	static constexpr Field<0x14, 9, 0, EqNumber> eq{};
	static constexpr Field<0x28> consumer_index{};
	static constexpr Field<0x2c> producer_index{};
};

// A context gives the logarithm of a work queue's stride less this.
inline constexpr u32 log_min_stride = 4;

enum class QpState : u8 { reset, init, rtr, rts, sq_error, sq_drained, error, sq_draining };
enum class QpService : u8 { rc = 0, uc = 1, ud = 3, xrc = 6, mlx = 7 };
enum class MigrationState : u8 { armed = 0, rearm = 1, migrated = 3 };

struct QpPath : Layout<QpPath, 32> {
	static constexpr Field<0x00, 6, 0> pkey_index{};
	static constexpr Flag<0x04, 23> has_grh{};
	static constexpr Field<0x04, 22, 16> source_path_bits{};
	static constexpr Field<0x04, 15, 0> dlid{};
	static constexpr Field<0x08, 31, 27> ack_timeout{};
	static constexpr Field<0x08, 23, 16> gid_index{};
	static constexpr Field<0x08, 11, 8> static_rate{}; // as in AddressVector
	static constexpr Field<0x08, 7, 0> hop_limit{};
	static constexpr Field<0x0c, 27, 20> traffic_class{};
	static constexpr Field<0x0c, 19, 0> flow_label{};
	static constexpr Bytes<0x10, 16> dgid{};
};

struct QpContext : Layout<QpContext, 256> {
	static constexpr Field<0x00, 31, 28, QpState> state{};
	static constexpr Field<0x00, 19, 16, QpService> service{};
	static constexpr Field<0x00, 12, 11, MigrationState> migration{};
	static constexpr Field<0x08, 31, 29> mtu{}; // 1 is 256 bytes and 5 is 4096
	static constexpr Field<0x08, 28, 24> log_max_message{};
	// Not on Tavor. A stride is 16 << log_stride bytes.
	static constexpr Field<0x08, 22, 19> log_receive_size{};
	static constexpr Field<0x08, 18, 16> log_receive_stride{};
	static constexpr Field<0x08, 14, 11> log_send_size{};
	static constexpr Field<0x08, 10, 8> log_send_stride{};
	static constexpr Flag<0x08, 4> reserved_lkey_enable{};
	static constexpr Field<0x0c, 23, 0, UarIndex> uar{};
	static constexpr Field<0x10, 23, 0, QpNumber> local_qp{};
	static constexpr Field<0x14, 23, 0, QpNumber> remote_qp{};

	static constexpr Field<0x70, 31, 28> log_ack_request_interval{};
	static constexpr Field<0x70, 23, 21> log_initiator_reads{};
	static constexpr Field<0x70, 18, 16> retry_count{};
	static constexpr Field<0x78, 23, 0> send_psn{};
	static constexpr Field<0x7c, 23, 0, CqNumber> send_cq{};

	static constexpr Field<0x90, 23, 21> log_responder_reads{};
	static constexpr Flag<0x90, 15> remote_read{};
	static constexpr Flag<0x90, 14> remote_write{};
	static constexpr Flag<0x90, 13> remote_atomic{};
	static constexpr Flag<0x90, 4> no_receive_credits{}; // set with an SRQ
	static constexpr Field<0x94, 28, 24> min_rnr_timer{};
	static constexpr Field<0x94, 23, 0> receive_psn{};
	static constexpr Field<0x9c, 23, 0, CqNumber> receive_cq{};
	static constexpr Field<0xa8> qkey{};
	static constexpr Flag<0xac, 24> has_srq{};
	static constexpr Field<0xac, 23, 0, SrqNumber> srq{};
	static constexpr Field<0xb4, 31, 16> receive_counter{};
	static constexpr Field<0xb4, 15, 0> send_counter{};
};

// Input of the QP transitions, and output of QUERY_QP. A transition takes its required fields from the
// context, and of its optional fields those that are flagged here.
struct QpMailbox : Layout<QpMailbox, 512> {
	static constexpr Field<0x00> optional{};
	static constexpr Flag<0x00, 0> alternate_path{};
	static constexpr Flag<0x00, 1> remote_read{};
	static constexpr Flag<0x00, 2> remote_atomic{};
	static constexpr Flag<0x00, 3> remote_write{};
	static constexpr Flag<0x00, 4> pkey_index{};
	static constexpr Flag<0x00, 5> qkey{};
	static constexpr Flag<0x00, 6> min_rnr_timer{};
	static constexpr Flag<0x00, 7> primary_path{};
	static constexpr Flag<0x00, 8> initiator_reads{};
	static constexpr Flag<0x00, 9> responder_reads{};
	static constexpr Flag<0x00, 10> migration{};
	static constexpr Flag<0x00, 12> retry_count{};
	static constexpr Flag<0x00, 14> ack_timeout{};
	static constexpr Flag<0x00, 16> schedule_queue{}; // on ConnectX it holds the port and the SL

	static constexpr Part<0x08, QpContext> context{};
};

struct QpModifier : Layout<QpModifier, 4> {
	static constexpr Flag<0x00, 31> report_drained{}; // rts2sqd_qp
	static constexpr Field<0x00, 23, 0, QpNumber> qp{};
};

// Opcode modifier of to_reset_qp: leave any state, not only `error`.
inline constexpr u8 from_any_state = 2;

} // namespace ridge::hw
