// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The headers of an InfiniBand packet, in the order in which they appear.
// Source: the InfiniBand specification, as Linux and rdma-core have it.
#pragma once

#include "ridge/hw/ib/address.hpp"
#include "ridge/hw/layout.hpp"

namespace ridge::hw::ib {

inline constexpr u8 management_vl = 15;
inline constexpr u32 icrc_size = 4;
inline constexpr u32 vcrc_size = 2;
inline constexpr u32 psn_mask = 0xffffff;

enum class NextHeader : u8 { raw = 0, ipv6 = 1, local = 2, global = 3 };

// Local route header.
struct Lrh : Layout<Lrh, 8> {
	static constexpr Field<0x00, 31, 28, u8> virtual_lane{};
	static constexpr Field<0x00, 27, 24, u8> version{};
	static constexpr Field<0x00, 23, 20, u8> service_level{};
	static constexpr Field<0x00, 17, 16, NextHeader> next_header{};
	static constexpr Field<0x00, 15, 0, u16> dlid{};
	static constexpr Field<0x04, 26, 16> packet_dwords{}; // from this header to the ICRC, both included
	static constexpr Field<0x04, 15, 0, u16> slid{};
};

// Global route header.
struct Grh : Layout<Grh, 40> {
	static constexpr u8 current_version = 6;
	static constexpr u8 bth_follows = 0x1b;

	static constexpr Field<0x00, 31, 28, u8> version{};
	static constexpr Field<0x00, 27, 20, u8> traffic_class{};
	static constexpr Field<0x00, 19, 0> flow_label{};
	static constexpr Field<0x04, 31, 16> payload_bytes{}; // after this header, the ICRC included
	static constexpr Field<0x04, 15, 8, u8> next_header{};
	static constexpr Field<0x04, 7, 0, u8> hop_limit{};
	static constexpr Part<0x08, Gid> sgid{};
	static constexpr Part<0x18, Gid> dgid{};
};

// The two parts of a BTH opcode.
enum class Transport : u8 { rc = 0, uc = 1, rd = 2, ud = 3, xrc = 5 };

enum class PacketKind : u8 {
	send_first = 0x00,
	send_middle = 0x01,
	send_last = 0x02,
	send_last_immediate = 0x03,
	send_only = 0x04,
	send_only_immediate = 0x05,
	write_first = 0x06,
	write_middle = 0x07,
	write_last = 0x08,
	write_last_immediate = 0x09,
	write_only = 0x0a,
	write_only_immediate = 0x0b,
	read_request = 0x0c,
	read_response_first = 0x0d,
	read_response_middle = 0x0e,
	read_response_last = 0x0f,
	read_response_only = 0x10,
	acknowledge = 0x11,
	atomic_acknowledge = 0x12,
	compare_swap = 0x13,
	fetch_add = 0x14,
	send_last_invalidate = 0x16,
	send_only_invalidate = 0x17,
	// How cards send masked atomics is not published. The model uses these two reserved codes.
	masked_compare_swap = 0x1e,
	masked_fetch_add = 0x1f,
};

// Base transport header.
struct Bth : Layout<Bth, 12> {
	static constexpr Field<0x00, 31, 29, Transport> transport{};
	static constexpr Field<0x00, 28, 24, PacketKind> kind{};
	static constexpr Flag<0x00, 23> solicited{};
	static constexpr Flag<0x00, 22> migrated{};
	static constexpr Field<0x00, 21, 20> pad_bytes{};
	static constexpr Field<0x00, 19, 16, u8> version{};
	static constexpr Field<0x00, 15, 0, u16> pkey{};
	static constexpr Field<0x04, 31, 24, u8> congestion{};
	static constexpr Field<0x04, 23, 0, QpNumber> destination_qp{};
	static constexpr Flag<0x08, 31> ack_request{};
	static constexpr Field<0x08, 23, 0> psn{};
};

// Datagram extended transport header.
struct Deth : Layout<Deth, 8> {
	static constexpr Field<0x00> qkey{};
	static constexpr Field<0x04, 23, 0, QpNumber> source_qp{};
};

// XRC extended transport header, in every request.
struct XrcEth : Layout<XrcEth, 4> {
	static constexpr Field<0x00, 23, 0, SrqNumber> srq{};
};

// RDMA extended transport header.
struct Reth : Layout<Reth, 16> {
	static constexpr Wide<0x00> address{};
	static constexpr Field<0x08> rkey{};
	static constexpr Field<0x0c> length{};
};

struct AtomicEth : Layout<AtomicEth, 28> {
	static constexpr Wide<0x00> address{};
	static constexpr Field<0x08> rkey{};
	static constexpr Wide<0x0c> swap_or_add{};
	static constexpr Wide<0x14> compare{};
};

// Follows the AtomicEth of a masked atomic.
struct AtomicMasks : Layout<AtomicMasks, 16> {
	static constexpr Wide<0x00> swap_or_add{};
	static constexpr Wide<0x08> compare{};
};

enum class AckKind : u8 { ack = 0, receiver_not_ready = 1, nak = 3 };
enum class NakCode : u8 { sequence = 0, invalid_request = 1, remote_access = 2, remote_operation = 3 };

// Acknowledge extended transport header.
struct Aeth : Layout<Aeth, 4> {
	static constexpr u8 no_credit_count = 0x1f;

	static constexpr Field<0x00, 30, 29, AckKind> kind{};
	static constexpr Field<0x00, 28, 24, u8> value{}; // a credit count, an RNR timer or a NakCode
	static constexpr Field<0x00, 23, 0> message_number{};
};

struct AtomicAckEth : Layout<AtomicAckEth, 8> {
	static constexpr Wide<0x00> original{};
};

// Immediate data, or the key that a send invalidates.
struct ImmediateHeader : Layout<ImmediateHeader, 4> {
	static constexpr Field<0x00> value{};
};

} // namespace ridge::hw::ib
