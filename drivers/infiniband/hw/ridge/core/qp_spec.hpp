// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// How a QP is described: at its creation, in a transition, and when it is queried.
#pragma once

#include "core/memory/rings.hpp"
#include "core/path.hpp"

namespace ridge::inline core {

using queue::QpState;

// smi and gsi are a port's QP0 and QP1, and `raw` has whole Ethernet frames.
enum class QpKind : u8 { rc, uc, ud, xrc_sender, xrc_target, smi, gsi, raw };

// How a raw QP with no queues of its own spreads frames over consecutive others, by a Toeplitz hash.
struct Spread {
	QpNumber first;
	u32 log_count;
	bool by_ipv4, by_ipv6, by_tcp_ports, by_udp_ports;
	bool looks_into_tunnels;
	std::array<u8, 40> key;
};

// What is fixed when a QP is created.
struct QpSpec {
	QpKind kind;
	bool is_kernel; // A kernel consumer's, and so privileged.
	bool signals_all;
	bool no_prefetch;
	bool segments_sends;
	bool blocks_loopback;
	bool keeps_fcs;
	PortNumber special_port;
	// A port's second QP1, which has an ordinary number. It only sends, with RoCE v2's ICRC (rule 44).
	bool is_for_roce_v2;
	XrcdNumber xrcd;
	const Spread *spread;
	// One of a range that the user has set aside. Otherwise the QP takes the next.
	std::optional<QpNumber> chosen_number;
	queue::QpGeometry geometry;
	PdNumber pd;
	UarIndex uar;
	CqNumber send_cq;
	CqNumber receive_cq;
	std::optional<SrqNumber> srq;

	bool is_xrc() const { return kind == QpKind::xrc_sender || kind == QpKind::xrc_target; }
	bool is_connected() const { return kind == QpKind::rc || kind == QpKind::uc || is_xrc(); }
	bool has_receive_queue() const { return !srq && !is_xrc(); }
	bool is_special() const { return kind == QpKind::smi || kind == QpKind::gsi; }
};

struct AlternatePath {
	Path path;
	u16 pkey_index;
	u8 ack_timeout;
};

// What a transition sets, or what a query finds. Each value fits its field.
struct QpSettings {
	std::optional<PortNumber> port;
	std::optional<u16> pkey_index;
	std::optional<u32> qkey;
	std::optional<u32> access;

	std::optional<Path> path;
	std::optional<AlternatePath> alternate;
	std::optional<hw::MigrationState> migration;
	std::optional<Mtu> mtu;
	std::optional<QpNumber> peer;

	std::optional<u32> send_psn;
	std::optional<u32> receive_psn;
	std::optional<u8> ack_timeout;
	std::optional<u8> retries;
	std::optional<u8> rnr_retries;
	std::optional<u8> min_rnr_timer;
	std::optional<u8> initiator_reads;
	std::optional<u8> responder_reads;

	// For the way to the draining state.
	bool reports_drained = false;
};

struct QpReport {
	QpState state = QpState::reset;
	bool is_still_draining = false;
	QpSettings settings;
};

} // namespace ridge::inline core
