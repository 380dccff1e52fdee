// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "chips/infinihost/infinihost.hpp"

#include "ridge/hw/cqe.hpp"
#include "ridge/hw/infinihost/registers.hpp"
#include "ridge/hw/multicast.hpp"

namespace ridge::chips::infinihost {
namespace {

using Limits = ih::DeviceLimits;

constexpr u32 eq_count_limit = ih::eq_index_registers;
constexpr u32 pd_count = 1 << 15;
constexpr u32 max_message_size = 1U << 31;

TableSizes default_sizes(const hw::DeviceLimits &limits)
{
	// Two QP numbers are set aside for a second port even if there is none. The larger table makes up for
	// them.
	return {.qps = limits.get(Limits::ports) == max_ports ? 1U << 16 : 1U << 17,
		.cqs = 1 << 16,
		.srqs = 1U << limits.get(Limits::log_max_srqs),
		.mpts = 1 << 17,
		.mtt_segments = 1 << 20,
		.groups = 1 << 13,
		.responder_reads = 4,
		.address_vectors = 1 << 15};
}

} // namespace

u64 Tables::pack(IcmAddress start, u64 least_size)
{
	std::array all{&qp,	   &eec,   &srq, &cq,  &alternate,   &extended_eec,    &eq,
		       &responder, &group, &mpt, &mtt, &uar_scratch, &address_vectors, &uar_context};
	return pack_tables(all, start, least_size);
}

InfiniHost::InfiniHost(PciFunction &pci, Firmware &firmware, queue::Format format, const char *model)
	: chip_{{pci, firmware}}
{
	chip_.capabilities.qp_limits.format = format;
	snprintf(chip_.capabilities.identity.model, sizeof(chip_.capabilities.identity.model), "%s", model);
}

Status InfiniHost::query_firmware()
{
	TRY(chip_.firmware.read(command::QueryFw{}, firmware_info_));
	read_firmware_info(firmware_info_, chip_.capabilities);
	// The firmware gives a bus address.
	chip_.capabilities.error_buffer = {
		.bar = hw::register_bar,
		.offset = firmware_info_.get(hw::FirmwareInfo::error_buffer) % hw::register_bar_size,
		.dwords = firmware_info_.get(hw::FirmwareInfo::error_buffer_dwords),
		.names_its_cause = true,
	};
	return {};
}

// Leaves the limits of the queues to the caller.
Status InfiniHost::read_limits(u32 default_rates, const TableSizes &asked)
{
	Capabilities &can = chip_.capabilities;
	TRY(chip_.firmware.read(command::QueryDevCap{}, chip_.limits));
	TRY(read_device_limits(chip_.pci, chip_.limits, can));
	sizes_ = TRY(choose_table_sizes(chip_.pci.log(), asked, default_sizes(chip_.limits), chip_.limits));
	if (!chip_.limits.get(Limits::srq))
		sizes_.srqs = 0;
	// A QP's context has 32 bits for its place in the table of incoming reads.
	TRY(check_fit(chip_.pci, u64{sizes_.qps} * sizes_.responder_reads * ih::responder_entry_size,
		      1ULL << 32));

	can.ports.fill({.gids = 1U << chip_.limits.get(Limits::log_max_gids),
			.pkeys = 1U << chip_.limits.get(Limits::log_max_pkeys)});
	can.queues_are_regions = true;
	can.cqe_size = hw::cqe_size;
	can.max_responder_reads = sizes_.responder_reads;
	can.max_message_size = max_message_size;
	can.max_mtu = Mtu::of_2048;
	can.mad_details_repeat_slid = true;
	can.multicast = {.entries = sizes_.groups,
			 .log_entry_size = ih::log_group_entry_size,
			 .max_members = hw::members_per_group(ih::log_group_entry_size)};

	// Old firmware does not say which rates it has.
	const u32 rates = chip_.limits.get(Limits::static_rates);
	chip_.static_rates = rates != 0 ? rates : default_rates;
	return {};
}

void InfiniHost::set_queue_limits(u32 max_requests, u32 max_shared_requests, u32 max_entries,
				  u32 max_wqe_size)
{
	// A UD send has the least room for entries.
	const queue::Format format = chip_.capabilities.format();
	const u32 room =
		max_wqe_size - min(queue::sizing::send_overhead(format, queue::Transport::ud), max_wqe_size);
	const u32 entries = min(max_entries, room / queue::entry_size);
	chip_.capabilities.qp_limits = {format, max_requests, entries, max_wqe_size};
	chip_.capabilities.srq_limits = {format, max_shared_requests, entries, max_wqe_size};
	chip_.capabilities.max_read_entries = entries;
}

// Leaves the tables that only one of the two has to the caller.
void InfiniHost::plan_tables()
{
	chip_.tables.read_limits(chip_.limits);
	chip_.tables.set_counts(sizes_);
	chip_.tables.eq.count = chip_.tables.eq.reserved = eq_count_limit;
	chip_.tables.responder.entry_size = ih::responder_entry_size * sizes_.responder_reads;
	chip_.tables.group.entry_size = 1U << ih::log_group_entry_size;
	chip_.tables.uar_scratch = {chip_.limits.get(Limits::uar_scratch_entry_size),
				    uar_bytes(chip_.limits) / page_size};
}

hw::InitHca InfiniHost::describe_tables() const
{
	using Init = ih::InitHca;
	hw::InitHca init{};
	chip_.tables.describe(init);
	return init.set(Init::eec_base, chip_.tables.eec.base)
		.set(Init::extended_eec_base, chip_.tables.extended_eec.base)
		.set(Init::group_buckets, sizes_.groups / 2)
		.set(Init::uar_scratch_base, chip_.tables.uar_scratch.base)
		.set(Init::log_uar_page_size, log_icm_pages_per_page);
}

// Says which numbers the driver may use, with no ICM behind them.
void InfiniHost::offer_tables()
{
	Capabilities &can = chip_.capabilities;
	can.qps = supply_from(chip_.tables.qp);
	can.cqs = supply_from(chip_.tables.cq);
	can.srqs = supply_from(chip_.tables.srq);
	can.mpts = supply_from(chip_.tables.mpt);
	can.mtts = supply_from(chip_.tables.mtt);
	can.eqs = {.first = 1U << chip_.limits.get(Limits::log_reserved_eqs), .end = eq_count_limit};
	can.pds = {.first = chip_.limits.get(Limits::reserved_pds), .end = pd_count};
	can.doorbell_pages = {.first = chip_.limits.get(Limits::reserved_uars) + 1,
			      .end = static_cast<u32>(chip_.tables.uar_scratch.count)};

	can.first_special_qp = QpNumber{round_up(can.qps.first, ih::special_qp_block)};
	can.qps.first = raw(can.first_special_qp) + 2 * ih::special_qp_block;
}

Status InfiniHost::read_adapter(u64 interrupt_clear)
{
	hw::AdapterInfo adapter;
	TRY(chip_.firmware.read(command::QueryAdapter{}, adapter));
	read_board_id(adapter, chip_.capabilities.identity);
	chip_.interrupt_pin = adapter.get(hw::AdapterInfo::interrupt_pin);
	return chip_.interrupt_clear.map(chip_.pci, Bar::registers, interrupt_clear, chip_.interrupt_pin);
}

} // namespace ridge::chips::infinihost
