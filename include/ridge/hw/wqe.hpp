// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The work queue entry (WQE) segments that every chip shares.
// Sources: mlx4's qp.h and mthca's mthca_wqe.h; iPXE; illumos.
#pragma once

#include "ridge/hw/layout.hpp"

namespace ridge::hw {

// Segments start on this boundary, and WQE sizes count in it.
inline constexpr u32 wqe_unit = 16;
inline constexpr u32 max_wqe_size = 63 * wqe_unit;

// A scatter entry with this key ends its list.
inline constexpr u32 end_of_list_key = 0x100;

// InfiniHost knows only the plain and immediate forms, the unmasked atomics, nop and bind_window.
enum class SendOpcode : u8 {
	nop = 0x00,
	send_invalidate = 0x01,
	rdma_write = 0x08,
	rdma_write_immediate = 0x09,
	send = 0x0a,
	send_immediate = 0x0b,
	lso = 0x0e,
	rdma_read = 0x10,
	compare_swap = 0x11,
	fetch_add = 0x12,
	masked_compare_swap = 0x14,
	masked_fetch_add = 0x15,
	bind_window = 0x18,
	fast_register = 0x19,
	local_invalidate = 0x1b,
};

// A gather or scatter entry. A byte count of 0 stands for 2 GiB.
struct DataSegment : Layout<DataSegment, 16> {
	static constexpr Flag<0x00, 31> is_inline{}; // if set, this is an InlineSegment
	static constexpr Field<0x00, 30, 0> byte_count{};
	static constexpr Field<0x04> lkey{};
	static constexpr Wide<0x08> address{};
};

// The data follows, padded to wqe_unit.
struct InlineSegment : Layout<InlineSegment, 4> {
	static constexpr Flag<0x00, 31> is_inline{};
	static constexpr Field<0x00, 9, 0> byte_count{};
};

struct RemoteAddressSegment : Layout<RemoteAddressSegment, 16> {
	static constexpr Wide<0x00> address{};
	static constexpr Field<0x08> rkey{};
	static constexpr Field<0x0c> reserved{};
};

struct AtomicSegment : Layout<AtomicSegment, 16> {
	static constexpr Wide<0x00> swap_or_add{};
	static constexpr Wide<0x08> compare{};
};

// The path of a datagram.
struct AddressVector : Layout<AddressVector, 32> {
	static constexpr Flag<0x00, 31> force_loopback{}; // ConnectX
	static constexpr Field<0x00, 25, 24> port{};
	static constexpr Field<0x00, 23, 0, PdNumber> pd{};
	static constexpr Flag<0x04, 23> has_grh{};
	static constexpr Field<0x04, 22, 16> source_path_bits{};
	static constexpr Field<0x04, 15, 0> dlid{};
	// InfiniHost numbers the GIDs of both ports in one sequence.
	static constexpr Field<0x08, 23, 16> gid_index{};
	// InfiniHost: the largest message is 256 << message_size bytes.
	static constexpr Field<0x08, 13, 12> message_size{};
	// 0 is the port's rate. The other codes belong to the chip.
	static constexpr Field<0x08, 11, 8> static_rate{};
	static constexpr Field<0x08, 7, 0> hop_limit{};
	static constexpr Field<0x0c, 31, 28> service_level{};
	static constexpr Field<0x0c, 27, 20> traffic_class{};
	static constexpr Field<0x0c, 19, 0> flow_label{};
	static constexpr Bytes<0x10, 16> dgid{};
	static constexpr Field<0x1c> dgid_low{};
};

// The destination of a UD send on ConnectX and Arbel.
struct DatagramSegment : Layout<DatagramSegment, 48> {
	static constexpr Part<0x00, AddressVector> address_vector{};
	static constexpr Field<0x20, 23, 0, QpNumber> destination_qp{};
	static constexpr Field<0x24> qkey{};
};

// QP0 and QP1 use the MLX transport: software supplies the packet's headers as its first data, and this
// takes the place of the WQE's first segment. Dwords 0 and 1 and the signal bits keep their usual meaning.
struct MlxSegment : Layout<MlxSegment, 16> {
	static constexpr Flag<0x08, 17> vl15{};
	// Otherwise the port puts its own LID above the path bits in the header's source LID.
	static constexpr Flag<0x08, 16> source_lid_from_header{};
	static constexpr Field<0x08, 15, 12> static_rate{};
	static constexpr Field<0x08, 11, 8> service_level{};
	static constexpr Field<0x08, 3, 2> signal{};
	static constexpr Field<0x0c, 31, 16> dlid{};
};

// An MLX send ends with an inline segment of this size, which the card fills with the ICRC.
inline constexpr u32 icrc_placeholder_size = 4;

} // namespace ridge::hw
