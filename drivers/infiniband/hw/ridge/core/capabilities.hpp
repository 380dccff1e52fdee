// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What a running chip can do, in terms that are the same for every chip.
#pragma once

#include "core/memory/object_table.hpp"
#include "ridge/queue/geometry.hpp"
#include "runtime/mmio.hpp"

namespace ridge::inline core {

inline constexpr PortNumber max_ports = 2;

// InfiniBand's codes.
enum class Mtu : u8 { of_256 = 1, of_512, of_1024, of_2048, of_4096 };

struct Features {
	bool counts_bad_pkeys;
	bool counts_bad_qkeys;
	bool migrates_paths;
	bool checks_vector_port;
	bool atomics;
	bool masked_atomics;
	// Fast registration, and local and remote invalidation.
	bool memory_management;
	bool ipoib_checksums;
	bool xrc;
	bool type_1_windows;
	bool type_2a_windows;
	bool type_2b_windows;

	bool type_2_windows() const { return type_2a_windows || type_2b_windows; }
	bool windows() const { return type_1_windows || type_2_windows(); }
};

struct Identity {
	u16 firmware_major;
	u16 firmware_minor;
	u16 firmware_subminor;
	char model[32];
	char board[64 + 1];
};

struct ErrorBufferPlace {
	u32 bar;
	u64 offset;
	u32 dwords;
	// Then any dword can show an error. Otherwise only the first does, in a code that is not published.
	bool names_its_cause;
};

// The numbers of the parameter port_type_array.
enum class LinkLayer : u8 { infiniband = 1, ethernet = 2 };

struct PortCapabilities {
	u32 gids;
	u32 pkeys;

	// What the port runs as, until the chip is next reset.
	LinkLayer layer = LinkLayer::infiniband;
	bool can_be_either;
	bool can_sense;
	bool senses_by_default;
	bool has_sensed; // The layer is what the port found at the cable's other end.

	u64 mac;
	u32 max_ethernet_mtu;
	bool can_wake;

	bool is_ethernet() const { return layer == LinkLayer::ethernet; }
};

struct EthernetCapabilities {
	bool mixes_layers;
	// Each address has an entry in the multicast table, or a rule. Otherwise a port has one MAC and a
	// filter.
	bool steers_each_address;
	bool has_roce;
	bool has_roce_v2;
	bool offloads_vxlan;
	bool schedules_classes;
	bool segments;
	u32 max_spread; // How many QPs a hash can choose among.
	bool hashes_by_toeplitz;
	bool hashes_by_xor;
	bool hashes_udp;
	bool strips_service_tags;
	bool inserts_service_tags;
	bool keeps_fcs;
	bool ignores_fcs;
	bool loops_back;
	bool checks_loopback_source;
	bool remaps_ports;
	bool reassigns_macs;
	bool takes_user_mac;
	bool counts_by_qp;
	u32 counter_sets;
	bool counts_pauses;
	bool has_link_modes;
	bool blinks;
};

struct UarCapabilities {
	// A doorbell page is one host page, which may span several of the card's UARs.
	u32 log_uars_per_page;
	// Each doorbell page has a BlueFlame page this far into the BAR, if blueflame_size is not 0.
	u64 blueflame_offset;
	u32 blueflame_size;
	u32 blueflames_per_page;
	// The bytes of context memory for each UAR's doorbell records, if records are found by index.
	u32 context_size;
};

struct MulticastCapabilities {
	u32 entries; // Half are hash buckets.
	u32 log_entry_size;
	// An entry either counts its members, or marks each one valid.
	bool counts_members;
	bool blocks_loopback;
	u32 max_members;
};

// Device-managed steering, in which the firmware keeps rules in place of the multicast table.
struct RuleCapabilities {
	bool are_in_use;
	bool steer_ipoib;
	bool copy_by_kind; // All unicast, or all multicast.
};

struct XrcCapabilities {
	Supply domains;
	// What the context of an SRQ that is in no domain names.
	XrcdNumber no_domain;
	// Set in a target QP's number, so that its completions are known to name their SRQ.
	u32 target_qp_bit;
	queue::QpGeometry target_geometry;
};

struct ClockCapabilities {
	u32 kilohertz; // 0 without timestamps.
	u64 timestamp_mask;
	std::optional<MmioAddress> registers;
	// The same, if their page holds nothing that a process may not read.
	std::optional<MmioAddress> for_processes;
};

struct Capabilities {
	Identity identity;
	u32 max_commands;
	ErrorBufferPlace error_buffer;

	Supply qps, cqs, srqs, eqs, pds, doorbell_pages, mpts, mtts;
	// QP0 of each port, then QP1 of each.
	QpNumber first_special_qp;

	queue::Limits qp_limits;
	queue::Limits srq_limits;
	u32 max_read_entries;
	u32 max_completions;
	u32 cqe_size;
	// A context names its queue's buffer either by a memory key, or by a place in the MTT.
	bool queues_are_regions;

	u32 max_initiator_reads;
	u32 max_responder_reads;
	u32 max_message_size;
	Mtu max_mtu;
	u32 min_page_size;
	u64 page_sizes; // A bit for each size of page that a process's region is made of.
	u8 ack_delay;
	Features has;
	// A region can be changed in place, and keep its key.
	bool rewrites_regions;
	// The kernel can post and poll for a process, since its queues need no region in that process's PD.
	bool relays_requests;
	// Each of these is 0 on a chip that lacks the feature.
	u32 max_fast_pages;
	u16 max_cq_moderation; // Both completions and microseconds.
	u32 log_max_lso_size;
	// The key with which a kernel QP reaches all of memory.
	std::optional<u32> reserved_lkey;

	PortNumber port_count;
	std::array<PortCapabilities, max_ports> ports;
	// Otherwise the driver learns of changes by watching the subnet manager's MADs.
	bool reports_port_changes;
	// QP1's packets must carry their service level's virtual lane, and not lane 0.
	bool gsi_needs_lane;
	// The firmware takes the vendor's subnet attributes, and the congestion class.
	bool has_vendor_agents;
	// MAD_IFC wants the source LID in its mailbox as well as in its modifier.
	bool mad_details_repeat_slid;

	UarCapabilities uar;
	MulticastCapabilities multicast;
	RuleCapabilities rules;
	XrcCapabilities xrc;
	ClockCapabilities clock;
	EthernetCapabilities ethernet;

	queue::Format format() const { return qp_limits.format; }
	bool runs(LinkLayer layer) const { return port(1).layer == layer || port(port_count).layer == layer; }
	const PortCapabilities &port(PortNumber number) const { return ports[number - 1]; }
};

} // namespace ridge::inline core
