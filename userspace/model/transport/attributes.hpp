// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What a QP or SRQ context says, in terms that suit every chip.
#pragma once

#include <optional>

#include "ridge/hw/contexts.hpp"
#include "ridge/hw/ib/roce.hpp"

namespace ridge::model {

using hw::MigrationState;
using hw::ib::Gid;

// An mlx QP sends packets whose headers software has built, and an ethernet QP whole frames.
enum class Service { rc, uc, ud, mlx, xrc, ethernet };

constexpr bool is_reliable(Service service)
{
	return service == Service::rc || service == Service::xrc;
}

// Numbered as in every chip's QP context.
enum class QpState : u8 { reset, init, rtr, rts, send_error, drained, error, draining };

// As the verbs call it.
constexpr const char *name_of(QpState state)
{
	constexpr std::array names{"RESET", "INIT", "RTR", "RTS", "SQE", "SQD", "ERR", "SQD"};
	return names[raw(state)];
}

// Where packets go: a QP's path, or a datagram's address vector.
struct Path {
	u8 port = 1;
	u16 dlid = 0;
	u8 source_path_bits = 0;
	u8 service_level = 0;
	bool global = false;
	u8 gid_index = 0;
	u8 hop_limit = 0;
	u8 traffic_class = 0;
	u32 flow_label = 0;
	Gid dgid{};
	// On Ethernet.
	hw::roce::Mac destination_mac = 0;
	std::optional<u16> tag{}; // a datagram's
};

// What a QP's context says of RoCE. The indices are into the port's tables.
struct RoceSettings {
	bool is_ethernet = false;
	hw::roce::Version version{};
	u8 mac_index = 0;
	std::optional<u8> vlan_index{};
	u16 udp_source_port = 0;
	bool shuns_own_counter = false; // It takes no multicast from a QP of its own counter set.
	bool stays_on_port = false;	// It does not follow a bond's failover.
};

// What a connected QP takes over when it migrates.
struct AlternatePath {
	Path path{};
	u16 pkey_index = 0;
	u8 ack_timeout = 0;
};

struct QpAttributes {
	Service service = Service::rc;
	PdNumber pd{};
	CqNumber send_cq{};
	CqNumber receive_cq{};
	std::optional<SrqNumber> srq{};
	bool may_use_reserved_lkey = false;
	bool may_fast_register = false;
	bool signal_all_sends = false;
	bool extended_operations = false; // Whether it answers masked atomics and sends that invalidate.
	u16 xrc_domain = 0;
	u8 counter_set = 0;
	RoceSettings roce{};

	Path path{}; // Only the port matters to ud and mlx QPs.
	u16 pkey_index = 0;
	u32 qkey = 0;
	QpNumber remote_qp{};
	u32 mtu = 256; // bytes
	u32 max_message = 1U << 31;

	u32 send_psn = 0;    // Taken on the step from rtr to rts.
	u32 receive_psn = 0; // Taken on the step from init to rtr.
	u8 ack_timeout = 0;  // This and the next three are in the specification's encoding.
	u8 retry_count = 0;
	u8 rnr_retry = 0;
	u8 min_rnr_timer = 0;
	u32 max_reads_as_requester = 1;
	u32 max_reads_as_responder = 1;
	bool remote_read = false;
	bool remote_write = false;
	bool remote_atomic = false;
	bool report_drained = false; // Whether the step from rts to drained raises an event.

	AlternatePath alternate{};
	MigrationState migration = MigrationState::migrated;
};

// The part of a QP context that the transport changes by itself.
struct QpStatus {
	QpState state = QpState::reset;
	u32 send_psn = 0;
	u32 receive_psn = 0;
	MigrationState migration = MigrationState::migrated;
	u32 migrations = 0; // how often the alternate path has become the primary
};

// What makes an SRQ a destination for xrc QPs.
struct XrcTarget {
	u16 domain;
	CqNumber cq;
};

} // namespace ridge::model
