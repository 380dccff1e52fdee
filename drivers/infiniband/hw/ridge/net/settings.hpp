// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What an administrator chooses for an interface. It outlives a reset of the card.
#pragma once

#include "core/ethernet/flow.hpp"
#include "ridge/hw/connectx/ethernet/port.hpp"
#include "ridge/hw/connectx/ethernet/queues.hpp"
#include "runtime/net.hpp"

namespace ridge::net {

// Only ConnectX has Ethernet, so net/ uses its layouts directly.
namespace cx = hw::connectx;
namespace eth = hw::connectx::eth;

using hw::roce::mac_at;
using hw::roce::put_mac;

constexpr bool is_valid_station(Mac mac)
{
	return mac != 0 && !is_multicast(mac);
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

// A port pauses either as a whole or by priority (rule 52).
struct Pause {
	bool sends;
	bool obeys;
	u8 priorities; // A bit for each.
};

// How a port's priorities share its cable. By default each is a class of its own, with no limit.
struct Classes {
	ieee_ets sharing{.tc_tsa = {IEEE_8021QAZ_TSA_VENDOR, IEEE_8021QAZ_TSA_VENDOR, IEEE_8021QAZ_TSA_VENDOR,
				    IEEE_8021QAZ_TSA_VENDOR, IEEE_8021QAZ_TSA_VENDOR, IEEE_8021QAZ_TSA_VENDOR,
				    IEEE_8021QAZ_TSA_VENDOR, IEEE_8021QAZ_TSA_VENDOR},
			 .prio_tc = {0, 1, 2, 3, 4, 5, 6, 7}};
	std::array<u16, eth::priorities> limits{}; // In 100 Mb/s, or 0.
};

} // namespace ridge::net
