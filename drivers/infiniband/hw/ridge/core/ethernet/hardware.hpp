// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What a chip with Ethernet ports or with rules contributes to the core.
#pragma once

#include "core/ethernet/flow.hpp"

namespace ridge::inline core {

// Of each of a port's three tables.
inline constexpr u32 address_table_size = 128;

// A zero GID is a free entry.
struct GidEntry {
	hw::ib::Gid gid;
	hw::roce::Version version;

	bool operator==(const GidEntry &) const = default;
};

struct Traffic {
	u64 received_packets, received_bytes, sent_packets, sent_bytes;
};

// The cable by which each port's RDMA traffic leaves.
using PortMap = std::array<PortNumber, max_ports>;

class EthernetHardware {
public:
	using Addresses = std::span<const std::optional<u64>, address_table_size>;

	virtual Status write_macs(PortNumber port, Addresses macs) = 0;
	// For firmware that has dropped a port's MACs with the other port's. write_macs() must follow.
	virtual void forget_macs(PortNumber port) = 0;
	virtual Status write_vlans(PortNumber port, Addresses vlans) = 0;
	virtual Status write_gids(PortNumber port, std::span<const GidEntry, address_table_size> gids) = 0;
	// Has the card take RoCE v2's UDP port for itself.
	virtual Status claim_udp_port() = 0;

	virtual Result<Traffic> read_counters(u32 set, bool clears) = 0;

	// Whether a QP receives from either port.
	virtual Status merge_ports(bool merges) = 0;
	virtual Status map_ports(const PortMap &map) = 0;

	virtual Result<Undo> add_rule(const Flow &flow, QpNumber qp) = 0;
	// From then on, the datagrams for these QPs pass the rules.
	virtual Status steer_qps(QpNumber first, u32 count) = 0;

protected:
	~EthernetHardware() = default;
};

} // namespace ridge::inline core
