// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The parts of bring-up that both families do alike.
#pragma once

#include "chips/table_sizes.hpp"
#include "core/chip.hpp"

namespace ridge::chips {

// Fills in what the firmware's first answers say in the same way on every chip.
void read_firmware_info(const hw::FirmwareInfo &info, Capabilities &capabilities);
Status read_device_limits(PciFunction &pci, const hw::DeviceLimits &limits, Capabilities &capabilities);
void read_board_id(const hw::AdapterInfo &info, Identity &identity);

u64 uar_bytes(const hw::DeviceLimits &limits);

// The numbers of a table that are not the firmware's.
Supply supply_from(const TablePlan &table, const decltype(Supply::tables) &backing = {});

// How contexts give the host's page size.
inline constexpr u32 log_icm_pages_per_page = page_shift - hw::log_icm_page_size;

template <class... Types> constexpr u64 event_mask(Types... types)
{
	return (hw::event_bit(types) | ...);
}

inline constexpr u64 object_and_port_events = [] {
	using enum hw::EventType;
	return event_mask(path_migrated, communication_established, send_queue_drained, cq_error, qp_fatal,
			  eec_fatal, path_migration_failed, qp_invalid_request, qp_access_error, port_change,
			  ecc);
}();
inline constexpr u64 srq_events =
	event_mask(hw::EventType::srq_fatal, hw::EventType::last_wqe_reached, hw::EventType::srq_limit);

// A CQ raises one event each time that it is armed, so this queue cannot overflow.
inline EqRole completion_role(const Capabilities &capabilities)
{
	return {EqRole::Kind::completions, capabilities.cqs.available(), 0};
}

// One overrun or one pulled cable can fail every QP at once, and each then raises its error and its last WQE.
// A QP cannot exist without a segment of the translation table.
inline EqRole asynchronous_role(const Capabilities &capabilities, u64 event_mask)
{
	const u32 qps =
		min(capabilities.qps.available(), capabilities.mtts.available() / Regions::mtts_per_segment);
	return {EqRole::Kind::asynchronous, 2 * qps, event_mask};
}

// The tables that every chip has.
struct CommonTables {
	TablePlan qp, alternate, responder, srq, cq, eq, mpt, mtt, group;

	// Sets the entry sizes and reserved counts that QUERY_DEV_CAP gives in the same way on every chip.
	void read_limits(const hw::DeviceLimits &limits);
	void set_counts(const TableSizes &sizes);
	void describe(hw::InitHca &init) const;
};

// Refuses to go on if the tables do not fit.
Status check_fit(PciFunction &pci, u64 needed, u64 available);

// The register that lowers the INTx line.
class InterruptClear {
public:
	Status map(PciFunction &pci, Bar bar, u64 offset, u32 pin);
	void write() const;

private:
	Mmio register_;
	u32 pin_ = 0;
};

// What a chip's facets share. Bring-up fills it in.
struct CommonFacts {
	PciFunction &pci;
	Firmware &firmware;
	hw::DeviceLimits limits{};
	Capabilities capabilities{};
	InterruptClear interrupt_clear{};
};

// A chip's side of one of the core's interfaces.
template <class Interface, class Facts> class FacetOf : public Interface {
public:
	explicit FacetOf(Facts &chip) : chip_(chip) {}

protected:
	Facts &chip_;
};

} // namespace ridge::chips
