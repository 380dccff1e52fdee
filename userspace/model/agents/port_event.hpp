// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#pragma once

#include "ridge/hw/types.hpp"

namespace ridge::model {

// A change to a port. Every chip reports active and down; the rest are port-management events.
struct PortEvent {
	enum class Kind { active, down, port_info, pkey_table, guid_table, sl_to_vl_table };

	Kind kind;
	u8 port;

	// For port_info: what changed, and the values now.
	bool lid_changed = false;
	bool gid_prefix_changed = false;
	bool sm_lid_changed = false;
	bool sm_sl_changed = false;
	bool client_reregister = false;
	u16 lid = 0;
	u16 sm_lid = 0;
	u8 sm_sl = 0;
	u64 gid_prefix = 0;

	// For pkey_table and guid_table: the block that was set, and a bit for each entry that changed.
	u32 block = 0;
	u32 changed_entries = 0;

	// For sl_to_vl_table: four bits for each service level, the first in the highest.
	u64 sl_to_vl = 0;
};

} // namespace ridge::model
