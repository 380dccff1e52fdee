// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#pragma once

#include <string>

#include "ridge/hw/types.hpp"

namespace ridge::model {

enum class LinkSpeed { sdr, ddr, qdr, fdr };

// What a node's management agents say about it.
struct NodeIdentity {
	u64 guid = 0; // An adapter's port p has guid + p, and its system image guid + 3.
	u16 device_id = 0;
	u32 revision = 0;
	std::string description{};
	u8 ports = 2;
	LinkSpeed speed = LinkSpeed::sdr;
	bool fdr10 = false;    // Mellanox's own speed, which PortInfo shows as QDR.
	bool one_lane = false; // Otherwise links are four lanes wide.
	u32 max_mtu = 2048;    // bytes
	u8 data_vls = 8;
	u16 pkeys = 64;
	u8 guids = 32;
	u32 capability_mask = 0;
	bool extended_counters = false; // Whether the PMA has the 64-bit counters.
};

} // namespace ridge::model
