// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The packets that a rule is for, under device-managed steering.
#pragma once

#include "core/capabilities.hpp"
#include "ridge/hw/ib/roce.hpp"

namespace ridge::inline core {

using hw::roce::Mac;
inline constexpr Mac broadcast = 0xffff'ffff'ffff;

constexpr bool is_multicast(Mac mac)
{
	return (mac >> 40 & 1) != 0;
}

// Only the mask's bits are compared.
template <class T> struct Masked {
	T value;
	T mask;
};

struct LinkPattern {
	Masked<Mac> destination, source;
	Masked<u16> tag;
	std::optional<u16> type;
};

struct DatagramPattern {
	std::optional<QpNumber> qp;
	std::optional<hw::ib::Gid> group;
};

// IPv4 addresses, or ports.
struct EndsPattern {
	Masked<u32> source, destination;
};

// Of the rules that match, those with the lowest number get the packet. Each band has room for 4096 levels.
namespace rule_priority {
inline constexpr u16 verbs = 0x1000, ethtool = 0x2000, rfs = 0x3000, addresses = 0x5000, levels = 0x1000;
} // namespace rule_priority

struct Flow {
	// The last four take nothing from other rules.
	enum class Kind : u8 {
		matching,
		unmatched,
		unmatched_multicast,
		copies_of_received,
		copies_of_sent,
		copies_of_unicast,
		copies_of_multicast,
	};

	Kind kind;
	PortNumber port;
	u16 priority;
	bool blocks_loopback;
	bool is_exclusive; // No other rule is for the same packets.

	// All that are given must match.
	std::optional<LinkPattern> link;
	std::optional<DatagramPattern> infiniband;
	std::optional<EndsPattern> ipv4, tcp, udp;
	bool is_vxlan;
};

} // namespace ridge::inline core
