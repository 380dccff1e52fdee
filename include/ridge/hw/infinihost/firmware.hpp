// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The mailboxes of InfiniHost bring-up. "Tavor" includes Arbel in compatibility mode.
// Sources: mthca's mthca_cmd.c; iPXE for Arbel; illumos for Tavor. Only mthca has Sinai's keys.
#pragma once

#include "ridge/hw/firmware.hpp"

namespace ridge::hw::infinihost {

struct FirmwareInfo : hw::FirmwareInfo {
	static constexpr Flag<0x10, 0> command_doorbells{};
	// Tavor: the firmware's place at the top of DDR. The end is its last byte.
	static constexpr Wide<0x20, IcmAddress> ddr_start{};
	static constexpr Wide<0x28, IcmAddress> ddr_end{};
	// Arbel: bus addresses in BAR 0.
	static constexpr Wide<0x40> eq_arm{};
	static constexpr Wide<0x48> eq_indices{};
};

// Output of QUERY_DDR and ENABLE_LAM. The end is the last byte.
struct DdrInfo : Layout<DdrInfo, 256> {
	static constexpr Wide<0x00, IcmAddress> start{};
	static constexpr Wide<0x08, IcmAddress> end{};
	static constexpr Flag<0x10, 4> hidden{};
};

// On Tavor a work queue holds one WQE fewer than the logarithms say.
struct DeviceLimits : hw::DeviceLimits {
	static constexpr Field<0x14, 11, 8> log_reserved_eecs{};
	static constexpr Field<0x14, 4, 0> log_max_eecs{};
	static constexpr Field<0x24, 5, 0> log_max_address_vectors{}; // Tavor
	static constexpr Field<0x80, 31, 16> eec_entry_size{};
	static constexpr Field<0x84, 31, 16> extended_eec_entry_size{};
	static constexpr Field<0x8c, 15, 0> uar_scratch_entry_size{};
	static constexpr Flag<0x9c, 0> needs_local_memory{}; // Arbel
};

inline constexpr u32 responder_entry_size = 32;
inline constexpr u32 mtt_segment_size = 64;
inline constexpr u32 log_group_entry_size = 8;

struct InitHca : hw::InitHca {
	static constexpr Flag<0x0c, 0> sinai_keys{}; // see sinai_key()
	static constexpr Field<0x14, 5, 3> checksum_offloads{};
	static constexpr Base<0x40> eec_base{};
	static constexpr Field<0x44, 4, 0> log_eecs{};
	static constexpr Base<0x70> extended_eec_base{};
	static constexpr Field<0xd4, 16, 0> group_buckets{};
	static constexpr Field<0xf8, 18, 16> log_mtt_segment_size{};   // Tavor; less 6
	static constexpr Field<0x128, 23, 16> log_uar_context_pages{}; // Arbel
	static constexpr Base<0x130> uar_scratch_base{};
	static constexpr Base<0x138> uar_context_base{}; // Arbel: the doorbell records
};

} // namespace ridge::hw::infinihost
