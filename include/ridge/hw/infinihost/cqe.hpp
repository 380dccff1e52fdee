// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// InfiniHost completion queue entries.
// Sources: mthca's mthca_cq.c; iPXE for Arbel; illumos for Tavor.
#pragma once

#include "ridge/hw/cqe.hpp"
#include "ridge/hw/wqe.hpp"

namespace ridge::hw::infinihost {

// The low five bits of the BTH opcode of a message's last packet.
enum class ReceiveOpcode : u8 {
	send_last = 0x02,
	send_last_immediate = 0x03,
	send_only = 0x04,
	send_only_immediate = 0x05,
	rdma_write_last_immediate = 0x09,
	rdma_write_only_immediate = 0x0b,
};

struct Cqe : Layout<Cqe, cqe_size> {
	static constexpr Field<0x00, 23, 0, QpNumber> qp{};
	static constexpr Field<0x08, 23, 0, QpNumber> source_qp{};
	static constexpr Field<0x0c, 31, 28> service_level{};
	// Arbel, of an IPoIB datagram: whether its IP header is sound, and the sum over its payload.
	static constexpr Flag<0x0c, 24> ip_ok{};
	static constexpr Field<0x04, 31, 24> checksum_high{};
	static constexpr Field<0x08, 31, 24> checksum_low{};
	static constexpr Flag<0x0c, 23> has_grh{};
	static constexpr Field<0x0c, 22, 16> dlid_path_bits{};
	static constexpr Field<0x0c, 15, 0> slid{};
	static constexpr Field<0x10> immediate{};
	static constexpr Field<0x10, 31, 16> pkey_index{}; // when there is no immediate data

	// An error entry has these in place of the immediate data.
	static constexpr Field<0x10, 31, 24, Syndrome> syndrome{};
	static constexpr Field<0x10, 23, 16> vendor_syndrome{};
	// Tavor: this entry also flushes the chain behind its WQE, across this many next_has_doorbell links.
	static constexpr Field<0x10, 15, 0> doorbell_count{};

	static constexpr Field<0x14> byte_count{};
	static constexpr Field<0x18, 31, 6> wqe_address{}; // shifted right by log_wqe_alignment
	static constexpr Field<0x18, 5, 0> wqe_size{};

	// One of the two codes below, a SendOpcode, or for a receive a BTH opcode.
	static constexpr Field<0x1c, 31, 24> opcode{};
	static constexpr Field<0x1c, 28, 24, ReceiveOpcode> receive_opcode{};
	static constexpr Flag<0x1c, 23> is_send{}; // not in an error entry
	// Software sets it to hand the entry back.
	static constexpr Flag<0x1c, 7> owned_by_card{};

	static constexpr u32 receive_error_opcode = 0xfe;
	static constexpr u32 send_error_opcode = 0xff;
};

} // namespace ridge::hw::infinihost
