// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Where INIT_HCA puts the tables.
#pragma once

#include "model/firmware/object_table.hpp"
#include "ridge/hw/firmware.hpp"

namespace ridge::model {

struct HcaLayout {
	// Reads the tables that every chip has. The chip then adds its own.
	HcaLayout(Monitor &monitor, const hw::InitHca &request, const hw::DeviceLimits &limits);

	// Refuses the command unless every table is aligned, within the memory and clear of the others.
	void check(const ContextMemory &memory) const;
	// INIT_HCA gives the MTT no size, so it runs up to the next table.
	u64 mtt_room() const;
	// Refuse the command if the number is the firmware's, or for a UAR out of range.
	void require_usable(PdNumber pd) const;
	void require_usable(UarIndex uar) const;

	ObjectLayout qps;
	ObjectLayout srqs;
	ObjectLayout cqs;
	ObjectLayout eqs;
	ObjectLayout mpts;
	Table reserved_mtts;
	Table groups;
	u32 group_buckets = 0;
	std::vector<Table> others; // the tables that are not named above, those of companions included
	std::vector<Table> loose;  // those for which it is only a lapse to break rule 9

	u32 max_eqs = 0;
	u32 first_eq_with_doorbell = 0;
	u32 reserved_pds = 0;
	u32 max_pds = 0;
	u32 reserved_uars = 0;
	u32 eq_doorbell_uars = 0;
	u32 max_uars = 0;

private:
	std::vector<Table> tables() const;

	Monitor &monitor_;
	Table eq_room_; // the part of the EQ table that must be clear of the others
};

} // namespace ridge::model
