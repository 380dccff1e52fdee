// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ConnectX, ConnectX-2, ConnectX-3 and ConnectX-3 Pro.
#pragma once

#include "chips/connectx/facets.hpp"

namespace ridge::chips::connectx {

using QueryHca = Command<hw::Opcode::query_hca, Nothing, Nothing, hw::InitHca>;

struct Options {
	// Chips before ConnectX-3 can sense a port's link type, and do not say so.
	bool always_senses;
	// Nothing is sensed, and a port whose type is not named is InfiniBand if it can be.
	bool force_infiniband;
	std::array<u32, max_ports> named_types;
	// Of the multicast table. Anything below 1 asks for device-managed steering.
	int log_group_entry_size;
	TableSizes sizes;
};

// Also chooses the port's type, as the stock driver does.
Result<PortCapabilities> read_port(CommonFacts &chip, const Options &options, PortNumber port);

class ConnectX final : public Chip {
public:
	ConnectX(PciFunction &pci, Firmware &firmware) : chip_{pci, firmware}, memory_(firmware, pci.dma()) {}

	Status start(const Options &options);
	const Capabilities &capabilities() const override { return chip_.capabilities; }
	Facets facets() override
	{
		return {regions_, records_, events_, cqs_,	srqs_,
			qps_,	  paths_,   ports_,  counters_, &ethernet_};
	}

private:
	struct Tables;

	Status start_firmware();
	Status read_limits(const Options &options);
	void choose_steering(int log_entry_size);
	void read_uar_limits();
	void read_features();
	bool can_insert_service_tags();
	void read_ethernet_features();
	u64 plan(Tables &tables) const;
	Status map(const Tables &tables);
	void describe_steering(const Tables &tables, hw::InitHca &init) const;
	Status initialise(const Tables &tables);
	Status read_eq_limits();
	void read_clock();
	Status read_adapter();
	Status configure_mad_demux();

	CommonFacts chip_;
	hw::FirmwareInfo firmware_info_{};
	TableSizes sizes_{};

	RegionFacet regions_{chip_};
	RecordFacet records_{chip_};
	EventFacet events_{chip_};
	CqFacet cqs_{chip_};
	SrqFacet srqs_{chip_};
	QpFacet qps_{chip_};
	PathFacet paths_{chip_};
	PortFacet ports_{chip_};
	CounterFacet counters_{chip_};
	EthernetFacet ethernet_{chip_};

	LentMemory firmware_area_;
	ContextMemory memory_;
	Undo running_;
};

} // namespace ridge::chips::connectx
