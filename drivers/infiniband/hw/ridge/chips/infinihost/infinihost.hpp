// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The bring-up that all InfiniHost chips share. Tavor keeps its contexts on the card, and Arbel in host
// memory.
#pragma once

#include "chips/infinihost/facets.hpp"

namespace ridge::chips::infinihost {

class InfiniHost : public Chip {
public:
	const Capabilities &capabilities() const final { return chip_.capabilities; }

protected:
	InfiniHost(PciFunction &pci, Firmware &firmware, queue::Format format, const char *model);

	Status query_firmware();
	Status read_limits(u32 default_rates, const TableSizes &asked);
	void set_queue_limits(u32 max_requests, u32 max_shared_requests, u32 max_entries, u32 max_wqe_size);
	void plan_tables();
	hw::InitHca describe_tables() const;
	void offer_tables();
	Status read_adapter(u64 interrupt_clear);

	Facts chip_;
	hw::FirmwareInfo firmware_info_{};
	TableSizes sizes_{};

	CqFacet cqs_{chip_};
	PortFacet ports_{chip_};
	Counters no_counters_;
};

} // namespace ridge::chips::infinihost
