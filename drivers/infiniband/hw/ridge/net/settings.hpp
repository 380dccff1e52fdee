// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What an administrator chooses for an interface. It outlives a reset of the card.
#pragma once

#include "core/capabilities.hpp"
#include "ridge/hw/connectx/ethernet/queues.hpp"
#include "runtime/net.hpp"

namespace ridge::net {

// Only ConnectX has Ethernet, so net/ uses its layouts directly.
namespace cx = hw::connectx;
namespace eth = hw::connectx::eth;

// The first byte on the wire is the highest of the six.
using Mac = u64;
inline constexpr Mac broadcast = 0xffff'ffff'ffff;

constexpr bool is_multicast(Mac mac)
{
	return (mac >> 40 & 1) != 0;
}

constexpr bool is_valid_station(Mac mac)
{
	return mac != 0 && !is_multicast(mac);
}

inline Mac mac_at(const u8 *bytes)
{
	Mac mac = 0;
	for (const u8 byte : std::span{bytes, ETH_ALEN})
		mac = mac << 8 | byte;
	return mac;
}

inline void put_mac(u8 *bytes, Mac mac)
{
	for (u32 index = ETH_ALEN; index-- > 0; mac >>= 8)
		bytes[index] = static_cast<u8>(mac);
}

// A port takes two tags beside the MTU.
constexpr u32 frame_size_of(u32 mtu)
{
	return ETH_HLEN + 2 * VLAN_HLEN + mtu + ETH_FCS_LEN;
}

// Of each kind, on one interface.
inline constexpr u32 max_queues = 64;

// The queues and their port's modes. For most changes the interface makes new queues.
struct QueueSettings {
	u32 mtu;
	u32 receive_queues;
	u32 send_queues;
	u32 receive_depth; // In frames.
	u32 send_depth;	   // In blocks of 64 bytes.

	u32 spread; // How many receive queues the hash chooses among, or 0 for as many as can be.
	bool hashes_by_xor;
	std::array<u8, eth::RssContext::key_size> hash_key;

	bool strips_tags; // Never with stamps_receives, since a timestamp takes the tag's place in a
			  // completion.
	bool keeps_fcs;
	bool inserts_service_tags;
	bool stacks_tags; // The port allows that even while the interface does not ask for it.
	bool takes_bad_fcs;
	bool loops_back;
	bool uses_blueflame;
	bool runs_xdp;
	bool stamps_sends;
	bool stamps_receives;

	bool operator==(const QueueSettings &) const = default;
	bool needs_stacked_tags() const { return inserts_service_tags || stacks_tags; }
	bool has_queues_for(QueueSettings other) const
	{
		other.inserts_service_tags = inserts_service_tags;
		other.stacks_tags = stacks_tags;
		return other == *this;
	}

	u32 hashed_queues() const { return spread ? spread : std::bit_floor(receive_queues); }
};

// A CQ interrupts after this many frames, or this long after the first.
struct Moderation {
	u16 frames;
	u16 microseconds;
};

struct Coalescing {
	Moderation receive;
	Moderation send;
	bool adapts; // To the traffic, in place of `receive`.
};

struct Pause {
	bool sends;
	bool obeys;
};

} // namespace ridge::net
