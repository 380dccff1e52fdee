// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The mailboxes of bring-up. Each chip's firmware.hpp extends them with its own fields.
// Sources: mlx4's fw.c and mthca's mthca_cmd.c; iPXE; illumos. Only Linux has the board's name.
#pragma once

#include "ridge/hw/command.hpp"

namespace ridge::hw {

// Output of QUERY_FW.
struct FirmwareInfo : Layout<FirmwareInfo, 256> {
	static constexpr Field<0x00, 31, 16> area_pages{}; // what MAP_FA must supply; not on Tavor
	static constexpr Field<0x00, 15, 0> major{};
	static constexpr Field<0x04, 31, 16> subminor{};
	static constexpr Field<0x04, 15, 0> minor{};
	static constexpr Field<0x08, 15, 0> interface_revision{};
	static constexpr Field<0x0c, 7, 0> log_max_commands{};
	// ConnectX gives offsets into a BAR, and InfiniHost bus addresses in BAR 0.
	static constexpr Wide<0x20> interrupt_clear{}; // not on Tavor
	static constexpr Wide<0x30> error_buffer{};
	static constexpr Field<0x38> error_buffer_dwords{};
};

// Output of QUERY_DEV_CAP, which InfiniHost calls QUERY_DEV_LIM.
struct DeviceLimits : Layout<DeviceLimits, 256> {
	static constexpr Field<0x10, 31, 24> log_max_srq_size{};
	static constexpr Field<0x10, 23, 16> log_max_qp_size{};
	static constexpr Field<0x10, 11, 8> log_reserved_qps{};
	static constexpr Field<0x10, 4, 0> log_max_qps{};
	static constexpr Field<0x14, 31, 28> log_reserved_srqs{};
	static constexpr Field<0x14, 20, 16> log_max_srqs{};
	static constexpr Field<0x18, 23, 16> log_max_cq_size{};
	static constexpr Field<0x18, 11, 8> log_reserved_cqs{};
	static constexpr Field<0x18, 4, 0> log_max_cqs{};
	static constexpr Field<0x1c, 21, 16> log_max_mpts{};
	static constexpr Field<0x1c, 11, 8> log_reserved_eqs{};
	static constexpr Field<0x1c, 3, 0> log_max_eqs{};
	static constexpr Field<0x20, 31, 28> log_reserved_mtts{}; // Tavor counts segments
	static constexpr Field<0x20, 23, 16> log_max_region_size{};
	static constexpr Field<0x20, 11, 8> log_reserved_mpts{};
	static constexpr Field<0x20, 5, 0> log_max_mtt_segments{};
	static constexpr Field<0x28, 21, 16> log_max_initiator_reads{};
	static constexpr Field<0x28, 5, 0> log_max_responder_reads{};
	static constexpr Field<0x2c, 5, 0> log_max_global_reads{};
	static constexpr Flag<0x30, 0> resize_srq{};
	static constexpr Field<0x34, 20, 16> ack_delay{};
	static constexpr Field<0x34, 3, 0> ports{};
	static constexpr Field<0x3c, 31, 16> static_rates{}; // one bit for each rate code

	// The ports' limits. From interface revision 3, ConnectX gives them in QUERY_PORT instead.
	static constexpr Field<0x34, 15, 12> max_mtu{};
	static constexpr Field<0x34, 11, 8> max_width{};
	static constexpr Field<0x34, 7, 4> max_vls{};
	static constexpr Field<0x38, 3, 0> log_max_gids{};
	static constexpr Field<0x3c, 3, 0> log_max_pkeys{};

	static constexpr Field<0x44> flags{};
	static constexpr Flag<0x44, 0> rc{};
	static constexpr Flag<0x44, 1> uc{};
	static constexpr Flag<0x44, 2> ud{};
	static constexpr Flag<0x44, 6> srq{};
	static constexpr Flag<0x44, 7> ipoib_checksum{};
	static constexpr Flag<0x44, 8> bad_pkey_counter{};
	static constexpr Flag<0x44, 9> bad_qkey_counter{};
	static constexpr Flag<0x44, 16> memory_windows{};
	static constexpr Flag<0x44, 17> path_migration{};
	static constexpr Flag<0x44, 18> atomics{};
	static constexpr Flag<0x44, 19> raw_multicast{};
	static constexpr Flag<0x44, 20> av_port_check{};
	static constexpr Flag<0x44, 21> ud_multicast{};

	static constexpr Field<0x48, 31, 28> reserved_uars{};
	static constexpr Field<0x48, 21, 16> log_uar_megabytes{};
	static constexpr Field<0x48, 7, 0> log_min_page_size{};
	static constexpr Field<0x50, 23, 16> max_send_entries{};
	static constexpr Field<0x50, 15, 0> max_send_wqe_size{};
	static constexpr Field<0x54, 23, 16> max_receive_entries{}; // Tavor uses the send limits
	static constexpr Field<0x54, 15, 0> max_receive_wqe_size{};
	static constexpr Field<0x60, 23, 16> log_max_group_members{};
	static constexpr Field<0x60, 11, 8> reserved_groups{};
	static constexpr Field<0x60, 7, 0> log_max_groups{};
	static constexpr Field<0x64, 31, 28> reserved_pds{};
	static constexpr Field<0x64, 21, 16> log_max_pds{};

	// The bytes that one entry takes in context memory.
	static constexpr Field<0x80, 15, 0> qp_entry_size{};
	static constexpr Field<0x84, 15, 0> alternate_entry_size{}; // InfiniHost's extended QP context
	static constexpr Field<0x88, 31, 16> eq_entry_size{};
	static constexpr Field<0x88, 15, 0> cq_entry_size{};
	static constexpr Field<0x8c, 31, 16> srq_entry_size{};
	static constexpr Field<0x90, 31, 16> mtt_entry_size{}; // not on Tavor
	static constexpr Field<0x90, 15, 0> mpt_entry_size{};  // not on Tavor

	static constexpr Field<0x98> reserved_lkey{};
	static constexpr Wide<0xa0> max_icm_size{};
};

// Output of QUERY_ADAPTER.
struct AdapterInfo : Layout<AdapterInfo, 256> {
	static constexpr u32 topspin_signature = 0x5ad;

	static constexpr Field<0x00> vendor_id{}; // these three on Tavor only
	static constexpr Field<0x04> device_id{};
	static constexpr Field<0x08> revision{};
	static constexpr Field<0x10, 31, 24> interrupt_pin{}; // its bit in the interrupt clear register

	// With Topspin's signature in both places, the board's name is a plain string.
	static constexpr Field<0x20, 31, 16> first_signature{};
	static constexpr Field<0xfc, 15, 0> second_signature{};
	static constexpr Bytes<0x40, 64> topspin_board_id{};
	// Otherwise it is here, with the bytes of each dword reversed.
	static constexpr Bytes<0xf0, 16> board_id{};
};

// Input of INIT_HCA. A table is aligned to its size. On Tavor the bases are bus addresses in the card's DDR.
struct InitHca : Layout<InitHca, 512> {
	template <std::size_t Offset> using Base = Wide<Offset, IcmAddress, 63, 5>;

	static constexpr Flag<0x14, 0> check_av_port{};
	static constexpr Flag<0x14, 1> big_endian_host{};
	static constexpr Flag<0x14, 3> ipoib_checksum{};

	static constexpr Base<0x30> qp_base{};
	static constexpr Field<0x34, 4, 0> log_qps{};
	static constexpr Base<0x48> srq_base{};
	static constexpr Field<0x4c, 4, 0> log_srqs{};
	static constexpr Base<0x50> cq_base{};
	static constexpr Field<0x54, 4, 0> log_cqs{};
	static constexpr Base<0x60> alternate_base{}; // InfiniHost's extended QP contexts
	static constexpr Base<0x80> eq_base{};
	static constexpr Field<0x84, 4, 0> log_eqs{};
	static constexpr Base<0x90> responder_base{}; // what a QP remembers of incoming reads and atomics

	static constexpr Base<0xc0> group_base{};
	static constexpr Field<0xd0, 15, 0> log_group_entry_size{};
	static constexpr Field<0xd8, 4, 0> log_groups{};

	static constexpr Base<0xf0> mpt_base{};
	static constexpr Field<0xf8, 5, 0> log_mpts{};
	static constexpr Base<0x100> mtt_base{};

	static constexpr Field<0x128, 15, 8> log_uars{};	 // not on Tavor
	static constexpr Field<0x128, 7, 0> log_uar_page_size{}; // less 12
};

// Context memory (ICM) is mapped in multiples of this. SET_ICM_SIZE and UNMAP_ICM count in it too.
inline constexpr u32 log_icm_page_size = 12;
inline constexpr u32 icm_page_size = 1 << log_icm_page_size;

// The input of MAP_FA, MAP_ICM_AUX and MAP_ICM is a list of these, counted by the input modifier.
struct PageChunk : Layout<PageChunk, 16> {
	static constexpr Wide<0x00, IcmAddress, 63, 12> icm_address{}; // MAP_ICM only
	static constexpr Wide<0x08, BusAddress, 63, 12> bus_address{}; // aligned to the chunk's size
	static constexpr Field<0x0c, 5, 0> log_pages{};
};

inline constexpr u32 max_chunks_per_command = mailbox_size / sizeof(PageChunk);

} // namespace ridge::hw
