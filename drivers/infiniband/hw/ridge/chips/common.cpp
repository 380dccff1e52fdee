// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "chips/common.hpp"

#include "ridge/hw/registers.hpp"

namespace ridge::chips {

using Limits = hw::DeviceLimits;

namespace {

// Every logarithm is about to be used as a shift.
bool is_plausible(const Limits &limits)
{
	constexpr u32 least_log_queue = 7, most_log_queue = 24, most_log_reads = 7;
	const auto is_queue_size = [](u32 log) { return log >= least_log_queue && log <= most_log_queue; };
	return limits.get(Limits::ports) >= 1 && limits.get(Limits::ports) <= max_ports &&
	       is_queue_size(limits.get(Limits::log_max_qp_size)) &&
	       is_queue_size(limits.get(Limits::log_max_cq_size)) &&
	       limits.get(Limits::log_max_srq_size) <= most_log_queue &&
	       limits.get(Limits::log_max_initiator_reads) <= most_log_reads &&
	       limits.get(Limits::log_uar_megabytes) < 32 && limits.get(Limits::qp_entry_size) > 0;
}

} // namespace

void read_firmware_info(const hw::FirmwareInfo &info, Capabilities &capabilities)
{
	using Info = hw::FirmwareInfo;
	capabilities.identity.firmware_major = info.get(Info::major);
	capabilities.identity.firmware_minor = info.get(Info::minor);
	capabilities.identity.firmware_subminor = info.get(Info::subminor);
	capabilities.max_commands = 1U << min(info.get(Info::log_max_commands), 31);
}

Status read_device_limits(PciFunction &pci, const Limits &limits, Capabilities &capabilities)
{
	if (!is_plausible(limits)) {
		dev_err(pci.log(), "the firmware reports limits that make no sense\n");
		return Error{ENODEV};
	}
	if (limits.get(Limits::log_min_page_size) > page_shift ||
	    uar_bytes(limits) > pci.size_of(Bar::doorbells)) {
		dev_err(pci.log(), "the card needs larger pages or a larger doorbell BAR than it has here\n");
		return Error{ENODEV};
	}

	capabilities.port_count = limits.get(Limits::ports);
	capabilities.max_completions = (1U << limits.get(Limits::log_max_cq_size)) - 1;
	capabilities.max_initiator_reads = 1U << limits.get(Limits::log_max_initiator_reads);
	capabilities.min_page_size = 1U << limits.get(Limits::log_min_page_size);
	capabilities.ack_delay = limits.get(Limits::ack_delay);
	capabilities.page_sizes = page_size;
	capabilities.has = {.counts_bad_pkeys = limits.get(Limits::bad_pkey_counter),
			    .counts_bad_qkeys = limits.get(Limits::bad_qkey_counter),
			    .migrates_paths = limits.get(Limits::path_migration),
			    .checks_vector_port = limits.get(Limits::av_port_check),
			    .atomics = limits.get(Limits::atomics)};
	return {};
}

void read_board_id(const hw::AdapterInfo &info, Identity &identity)
{
	using Info = hw::AdapterInfo;
	if (info.get(Info::first_signature) == Info::topspin_signature &&
	    info.get(Info::second_signature) == Info::topspin_signature) {
		const auto text = info.get(Info::topspin_board_id);
		static_assert(sizeof(text) < sizeof(identity.board));
		__builtin_memcpy(identity.board, text.data(), text.size());
		return;
	}
	const auto swapped = info.get(Info::board_id);
	for (std::size_t index = 0; index < swapped.size(); ++index)
		identity.board[index] = static_cast<char>(swapped[index ^ (sizeof(u32) - 1)]);
}

u64 uar_bytes(const Limits &limits)
{
	constexpr u64 megabyte = 1 << 20;
	return megabyte << limits.get(Limits::log_uar_megabytes);
}

Supply supply_from(const TablePlan &table, const decltype(Supply::tables) &backing)
{
	return {static_cast<u32>(table.reserved), static_cast<u32>(table.count), backing};
}

void CommonTables::read_limits(const Limits &limits)
{
	qp.entry_size = limits.get(Limits::qp_entry_size);
	alternate.entry_size = limits.get(Limits::alternate_entry_size);
	srq.entry_size = limits.get(Limits::srq_entry_size);
	cq.entry_size = limits.get(Limits::cq_entry_size);
	eq.entry_size = limits.get(Limits::eq_entry_size);
	mpt.entry_size = limits.get(Limits::mpt_entry_size);
	mtt.entry_size = sizeof(hw::Mtt);

	qp.reserved = alternate.reserved = 1U << limits.get(Limits::log_reserved_qps);
	srq.reserved = 1U << limits.get(Limits::log_reserved_srqs);
	cq.reserved = 1U << limits.get(Limits::log_reserved_cqs);
	mpt.reserved = 1U << limits.get(Limits::log_reserved_mpts);
	mtt.reserved = 1U << limits.get(Limits::log_reserved_mtts);
}

void CommonTables::set_counts(const TableSizes &sizes)
{
	qp.count = alternate.count = responder.count = sizes.qps;
	cq.count = sizes.cqs;
	srq.count = sizes.srqs;
	mpt.count = sizes.mpts;
	mtt.count = u64{sizes.mtt_segments} * Regions::mtts_per_segment;
	group.count = group.reserved = sizes.groups;
}

void CommonTables::describe(hw::InitHca &init) const
{
	using Init = hw::InitHca;
	init.set(Init::check_av_port, true)
		.set(Init::big_endian_host, std::endian::native == std::endian::big)
		.set(Init::qp_base, qp.base)
		.set(Init::log_qps, qp.log_count())
		.set(Init::alternate_base, alternate.base)
		.set(Init::responder_base, responder.base)
		.set(Init::srq_base, srq.base)
		.set(Init::log_srqs, srq.log_count())
		.set(Init::cq_base, cq.base)
		.set(Init::log_cqs, cq.log_count())
		.set(Init::eq_base, eq.base)
		.set(Init::log_eqs, eq.log_count())
		.set(Init::mpt_base, mpt.base)
		.set(Init::log_mpts, mpt.log_count())
		.set(Init::mtt_base, mtt.base)
		.set(Init::group_base, group.base)
		.set(Init::log_groups, group.log_count())
		.set(Init::log_group_entry_size, log2_up(group.entry_size));
}

Status check_fit(PciFunction &pci, u64 needed, u64 available)
{
	if (needed > available)
		dev_err(pci.log(), "the tables need %llu KiB of context memory, and the card has %llu KiB\n",
			needed >> 10, available >> 10);
	return require(needed <= available, ENODEV);
}

Status InterruptClear::map(PciFunction &pci, Bar bar, u64 offset, u32 pin)
{
	register_ = TRY(pci.map(bar, offset, hw::bit_register_size));
	pin_ = pin;
	return {};
}

void InterruptClear::write() const
{
	register_.write(hw::bit_register_offset(pin_), hw::bit_register_value(pin_));
}

} // namespace ridge::chips
