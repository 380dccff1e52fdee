// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Ethernet queues. Each is a "raw" QP: it has the MLX service type, and Ethernet as its path's link type.
// A send WQE takes as many strides of its ring as it needs, and wraps at the end. Counters count strides.
// Sources: mlx4's qp.h, cq.h, en_resources.c, en_tx.c and en_rx.c. No field here has a second source.
#pragma once

#include "ridge/hw/connectx/contexts.hpp"
#include "ridge/hw/connectx/cqe.hpp"
#include "ridge/hw/connectx/wqe.hpp"

namespace ridge::hw::connectx::eth {

enum class LinkType : u8 { infiniband = 0, ethernet = 1 };

// The hash's low bits choose among consecutive QPs. There is no indirection table.
struct RssContext : Layout<RssContext, 56> {
	static constexpr u32 key_size = 40;
	static constexpr u32 inner_headers = 2,
			     inner_ip_headers = 3; // the second only if the tunnel holds IP

	static constexpr Field<0x00, 27, 24> log_qps{};
	static constexpr Field<0x00, 23, 0, QpNumber> first_qp{};
	static constexpr Field<0x04, 23, 0, QpNumber> default_qp{}; // for frames that are not hashed
	static constexpr Flag<0x08, 8> toeplitz{};		    // or else XOR
	static constexpr Field<0x08, 7, 6> tunnel_headers{};
	static constexpr Flag<0x08, 5> ipv4{};
	static constexpr Flag<0x08, 4> tcp_ipv4{};
	static constexpr Flag<0x08, 3> ipv6{};
	static constexpr Flag<0x08, 2> tcp_ipv6{};
	static constexpr Flag<0x08, 1> udp_ipv4{};
	static constexpr Flag<0x08, 0> udp_ipv6{};
	static constexpr Bytes<0x0c, key_size> key{};
	static constexpr Field<0x34, 23, 0, QpNumber> first_udp_qp{};
};

struct QpContext : connectx::QpContext {
	static constexpr u32 raw_mtu = 7;
	static constexpr u32 raw_log_max_message = 31;
	static constexpr u32 with_and_without_tunnels = 7;

	static constexpr Flag<0x00, 13> is_rss{}; // it has no queues, and `rss` in place of its paths' ends
	// With both, the QP takes no looped-back multicast from a QP that has the same counter index.
	static constexpr Flag<0x18, 25> check_multicast_source{};
	static constexpr Flag<0x18, 23> source_is_counter{};
	static constexpr Field<0x20, 26, 24, LinkType> link_type{};
	static constexpr Part<0x3c, RssContext> rss{};
	static constexpr Flag<0x90, 3> stays_on_port{}; // mlx4_en means to set it, but never sends it
	static constexpr Field<0xac, 30, 28> receives{};
	static constexpr Flag<0xc0, 30> keep_tag{};
	static constexpr Flag<0xc0, 29> keep_fcs{};
};

// Input of UPDATE_QP, whose input modifier is the QP's number. It takes the fields that are flagged.
struct QpUpdate : Layout<QpUpdate, 0x120> {
	static constexpr Flag<0x00, 1> keep_tag{};
	static constexpr Flag<0x08, 19> check_multicast_source{};
	static constexpr Part<0x20, hw::QpContext> context{};
};

// A block that software has taken back starts with this, and with the owner bit of the lap that is over.
inline constexpr u32 block_stamp = 0x7fffffff;
inline constexpr u32 min_inline_frame = 17;
// BlueFlame puts the QP's number over the tag, where these bits of it would ask for one.
inline constexpr u32 qp_bits_that_tag = 0xc0;

// LsoSegment, or the frame's first data, follows directly.
struct ControlSegment : connectx::ControlSegment {
	// Within a VXLAN tunnel. The outer UDP checksum stays as it is.
	static constexpr Flag<0x00, 28> inner_ip_checksum{};
	static constexpr Flag<0x00, 27> inner_l4_checksum{};
	static constexpr Field<0x04, 31, 16> tag{};
	static constexpr Flag<0x04, 15> insert_service_tag{};
	static constexpr Flag<0x04, 14> insert_customer_tag{};
	static constexpr Flag<0x08, 1> no_icrc{};
	// A copy of the destination MAC. Only by this does a frame come back to its own port.
	static constexpr Field<0x08, 31, 16> loopback_mac_high{};
	static constexpr Field<0x0c> loopback_mac_low{};
};

// TCP or UDP is good if ip_ok is set and the checksum is good_checksum.
struct Cqe : connectx::Cqe {
	static constexpr Flag<0x00, 30> has_service_tag{};
	static constexpr Flag<0x00, 29> has_customer_tag{};
	static constexpr Flag<0x00, 27>
		is_tunnelled{}; // the flags and the checksum are then the inner packet's
	static constexpr Field<0x04> rss_hash{};
	static constexpr Field<0x0c, 31, 16> tag{}; // a timestamp overwrites it
	static constexpr Flag<0x10, 25> ipv4_options{};
	static constexpr Flag<0x10, 23> ipv4_fragment{};
	static constexpr Flag<0x10, 4> bad_fcs{};
};

} // namespace ridge::hw::connectx::eth
