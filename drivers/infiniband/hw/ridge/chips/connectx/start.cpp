// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// From a ConnectX that has just been reset to one whose tables are in place.
#include "chips/connectx/connectx.hpp"
#include "chips/models.hpp"
#include "core/multicast.hpp"
#include "ridge/hw/connectx/contexts.hpp"
#include "ridge/hw/connectx/ethernet/port.hpp"
#include "ridge/hw/connectx/ethernet/steering.hpp"
#include "ridge/hw/connectx/registers.hpp"
#include "ridge/hw/cqe.hpp"
#include "ridge/hw/registers.hpp"

namespace ridge::chips::connectx {
namespace {

using hw::Opcode;
using Limits = cx::DeviceLimits;

using ModStatCfg = Command<Opcode::mod_stat_cfg, Nothing, cx::StaticConfig>;
using QueryFunc = Command<Opcode::query_func, u32, Nothing, cx::FunctionLimits>;
using QueryMadDemux = Command<Opcode::mad_demux, u32, Nothing, cx::MadDemux>;
using SetMadDemux = Command<Opcode::mad_demux, u32, cx::MadDemux>;

constexpr u32 pd_count = 1 << 15;
constexpr u32 least_log_group_entry_size = 7, usual_log_group_entry_size = 10;
constexpr u32 max_eqs = 128;
// The firmware touches the contexts of EQs that belong to other functions, so all are mapped (rule 10).
constexpr u32 physical_eqs = 1024;

// An RDMA read's WQE may not exceed 512 bytes.
constexpr u32 max_read_entries =
	(512 - sizeof(hw::RemoteAddressSegment) - hw::wqe_unit) / sizeof(hw::DataSegment);

// Most unused entries cost only address space. But each QP has room in the asynchronous event queue, and
// all groups are mapped, which is more than a kdump kernel can spare.
TableSizes default_sizes(const hw::DeviceLimits &limits, bool has_rules)
{
	const auto beyond = [&](auto log_reserved) { return max(2U << limits.get(log_reserved), 1U << 11); };
	if (is_kdump_kernel())
		return {.qps = beyond(Limits::log_reserved_qps),
			.cqs = beyond(Limits::log_reserved_cqs),
			.srqs = beyond(Limits::log_reserved_srqs),
			.mpts = beyond(Limits::log_reserved_mpts),
			.mtt_segments = 1 << 10,
			.groups = 1 << 8,
			.responder_reads = 16};
	return {.qps = 1 << 18,
		.cqs = 1 << 16,
		.srqs = 1 << 16,
		.mpts = 1 << 19,
		.mtt_segments = 1 << 17,
		.groups = has_rules ? 1U << 17 : 1U << 13,
		.responder_reads = 16};
}

u32 eq_count_of(u32 offered)
{
	return min(offered, max_eqs);
}

} // namespace

struct ConnectX::Tables : CommonTables {
	TablePlan auxiliary, cmpt;

	// The part of the cMPT that goes with one of the other tables.
	TablePlan cmpt_for(cx::CmptRange range, const TablePlan &table) const
	{
		const u64 offset = (raw(range) * cmpt.entry_size) << cx::log_cmpt_range_entries;
		return {cmpt.entry_size, table.count, table.reserved, cmpt.base + offset};
	}
};

Status ConnectX::start(const Options &options)
{
	TRY(start_firmware());
	TRY(read_limits(options));

	Tables tables{};
	const u64 icm_size = plan(tables);
	TRY(check_fit(chip_.pci, icm_size, chip_.limits.get(Limits::max_icm_size)));
	TRY(memory_.start(icm_size));
	TRY(map(tables));
	TRY(initialise(tables));

	TRY(read_eq_limits());
	read_clock();
	TRY(read_adapter());
	return configure_mad_demux();
}

Status ConnectX::start_firmware()
{
	using Info = cx::FirmwareInfo;
	TRY(chip_.firmware.read(command::QueryFw{}, firmware_info_));
	read_firmware_info(firmware_info_, chip_.capabilities);
	chip_.capabilities.error_buffer = {.bar = 2 * firmware_info_.get(Info::error_buffer_bar),
					   .offset = firmware_info_.get(Info::error_buffer),
					   .dwords = firmware_info_.get(Info::error_buffer_dwords)};
	if (const u32 revision = firmware_info_.get(Info::interface_revision);
	    revision != cx::newest_interface_revision) {
		dev_err(chip_.pci.log(), "the firmware has command interface %u, and this driver needs %u\n",
			revision, cx::newest_interface_revision);
		return Error{ENODEV};
	}

	firmware_area_ = TRY(LentMemory::firmware_area(chip_.firmware, chip_.pci.dma(),
						       firmware_info_.get(Info::area_pages)));
	TRY(chip_.firmware.run(command::RunFw{}));

	// Asks for 4 KiB pages. Firmware that refuses reports its least page size, which is checked next.
	(void)chip_.firmware.run(ModStatCfg{},
				 cx::StaticConfig{}.set(cx::StaticConfig::change_page_size, true));
	return {};
}

Status ConnectX::read_limits(const Options &options)
{
	Capabilities &can = chip_.capabilities;
	TRY(chip_.firmware.read(command::QueryDevCap{}, chip_.limits));
	TRY(read_device_limits(chip_.pci, chip_.limits, can));
	choose_steering(options.log_group_entry_size);
	sizes_ = TRY(choose_table_sizes(chip_.pci.log(), options.sizes,
					default_sizes(chip_.limits, can.rules.are_in_use), chip_.limits));
	can.multicast.entries = sizes_.groups;
	for (PortNumber port = 1; port <= can.port_count; ++port)
		can.ports[port - 1] = TRY(read_port(chip_, options, port));

	const u32 receive_entries = chip_.limits.get(Limits::max_receive_entries);
	can.qp_limits = {
		.format = queue::Format::connectx,
		.max_requests = (1U << chip_.limits.get(Limits::log_max_qp_size)) -
				queue::send_headroom(queue::min_log_send_stride),
		.max_entries = min(chip_.limits.get(Limits::max_send_entries), receive_entries),
		.max_wqe_size = chip_.limits.get(Limits::max_send_wqe_size),
	};
	can.srq_limits = {
		.format = queue::Format::connectx,
		.max_requests = (1U << chip_.limits.get(Limits::log_max_srq_size)) - 1,
		.max_entries = max(receive_entries, 1) - 1,
	};
	can.max_read_entries = max_read_entries;
	can.max_responder_reads = sizes_.responder_reads;
	can.max_message_size = 1U << chip_.limits.get(Limits::log_max_message);
	can.max_mtu = Mtu::of_4096;
	can.cqe_size = chip_.limits.get(Limits::large_cqes) ? 2 * hw::cqe_size : hw::cqe_size;
	if (chip_.limits.get(Limits::has_reserved_lkey))
		can.reserved_lkey = chip_.limits.get(Limits::reserved_lkey);

	can.reports_port_changes = chip_.limits.get(Limits::port_management_events);
	can.gsi_needs_lane = true;
	can.has_vendor_agents = true;
	can.pds = {.first = chip_.limits.get(Limits::reserved_pds), .end = pd_count};
	read_uar_limits();
	read_features();
	read_ethernet_features();
	return {};
}

// As under the stock driver, a card that cannot steer by rules goes on without.
void ConnectX::choose_steering(int log_entry_size)
{
	using Ethernet = cx::eth::DeviceLimits;
	Capabilities &can = chip_.capabilities;
	u32 log_size = log_entry_size > 0 ? log_entry_size : usual_log_group_entry_size;
	u32 members = hw::members_per_group(log_size);

	if (log_entry_size <= 0 && chip_.limits.get(Limits::managed_steering)) {
		can.rules = {.are_in_use = true,
			     .steer_ipoib = chip_.limits.get(Ethernet::steers_ipoib),
			     .copy_by_kind = chip_.limits.get(Ethernet::sniffs)};
		members = chip_.limits.get(Limits::max_steering_members);
		for (log_size = least_log_group_entry_size; hw::members_per_group(log_size) < members;)
			++log_size;
	} else if (log_entry_size <= 0) {
		dev_info(chip_.pci.log(), "the card has no device-managed steering\n");
	}
	can.multicast = {.log_entry_size = log_size,
			 .counts_members = true,
			 .blocks_loopback = true,
			 .max_members = members};
}

void ConnectX::read_uar_limits()
{
	UarCapabilities &uar = chip_.capabilities.uar;
	const u64 bytes = uar_bytes(chip_.limits);
	uar.log_uars_per_page = log2_up(page_size / hw::uar_page_size);
	const u32 reserved = max(chip_.limits.get(Limits::reserved_uars), cx::eq_doorbell_pages);
	chip_.capabilities.doorbell_pages = {.first = divide_up(reserved, 1U << uar.log_uars_per_page),
					     .end = static_cast<u32>(bytes / page_size)};

	const u32 log_size = chip_.limits.get(Limits::log_blueflame_size);
	if (!chip_.limits.get(Limits::blueflame) || log_size > page_shift ||
	    chip_.pci.size_of(Bar::doorbells) < 2 * bytes)
		return;
	uar.blueflame_offset = bytes;
	uar.blueflame_size = 1U << log_size;
	// Some firmware claims more registers than a page can hold.
	uar.blueflames_per_page =
		1U << min(chip_.limits.get(Limits::log_blueflames_per_page),
			  log2_up(hw::uar_page_size) - min(log_size, log2_up(hw::uar_page_size)));
}

// Returns the size of the ICM space.
u64 ConnectX::plan(Tables &tables) const
{
	tables.read_limits(chip_.limits);
	tables.set_counts(sizes_);

	const u32 system_eqs = chip_.limits.get(Limits::system_eqs);
	tables.eq.count = tables.eq.reserved = system_eqs ? system_eqs : physical_eqs;
	tables.responder.entry_size =
		u64{chip_.limits.get(Limits::responder_entry_size)} * sizes_.responder_reads;
	tables.responder.reserved = tables.qp.reserved;
	tables.auxiliary = {chip_.limits.get(Limits::auxiliary_entry_size), sizes_.qps, tables.qp.reserved};
	tables.group.entry_size = 1U << chip_.capabilities.multicast.log_entry_size;
	tables.cmpt = {chip_.limits.get(Limits::cmpt_entry_size),
		       cx::cmpt_ranges << cx::log_cmpt_range_entries};

	std::array all{&tables.qp,   &tables.responder, &tables.alternate, &tables.auxiliary,
		       &tables.srq,  &tables.cq,	&tables.eq,	   &tables.mpt,
		       &tables.cmpt, &tables.mtt,	&tables.group};
	return pack_tables(all, IcmAddress{0}, page_size);
}

Status ConnectX::map(const Tables &tables)
{
	using enum cx::CmptRange;
	constexpr u64 small = IcmTable::small_chunk_size;
	IcmTable *qp_cmpt = TRY(memory_.add(tables.cmpt_for(qp, tables.qp)));
	IcmTable *srq_cmpt = TRY(memory_.add(tables.cmpt_for(srq, tables.srq), small));
	IcmTable *cq_cmpt = TRY(memory_.add(tables.cmpt_for(cq, tables.cq), small));
	TRY(memory_.add(tables.cmpt_for(eq, tables.eq)));
	TRY(memory_.add(tables.eq));

	Capabilities &can = chip_.capabilities;
	can.mtts = supply_from(tables.mtt, {TRY(memory_.add(tables.mtt))});
	can.mpts = supply_from(tables.mpt, {TRY(memory_.add(tables.mpt, small))});
	can.qps = supply_from(tables.qp, {TRY(memory_.add(tables.qp)), TRY(memory_.add(tables.auxiliary)),
					  TRY(memory_.add(tables.alternate)),
					  TRY(memory_.add(tables.responder)), qp_cmpt});
	can.cqs = supply_from(tables.cq, {TRY(memory_.add(tables.cq, small)), cq_cmpt});
	can.srqs = supply_from(tables.srq, {TRY(memory_.add(tables.srq, small)), srq_cmpt});
	TRY(memory_.add(tables.group));

	can.first_special_qp = QpNumber{round_up(can.qps.first, cx::special_qp_block)};
	can.qps.first = raw(can.first_special_qp) + cx::special_qp_block;
	return {};
}

void ConnectX::describe_steering(const Tables &tables, hw::InitHca &init) const
{
	using Init = cx::eth::InitHca;
	const Capabilities &can = chip_.capabilities;
	if (!can.rules.are_in_use) {
		init.set(Init::log_group_buckets, log2_up(sizes_.groups / 2))
			.set(Init::unicast_steering, can.ethernet.steers_each_address);
		return;
	}

	init.set(Init::group_base, {}).set(Init::log_groups, 0).set(Init::log_group_entry_size, 0);
	init.set(Init::managed_steering, true)
		.set(Init::rule_base, tables.group.base)
		.set(Init::log_rule_entry_size, can.multicast.log_entry_size)
		.set(Init::log_rules, tables.group.log_count())
		.set(Init::ethernet_protocols, Init::unicast_tcp_and_udp)
		.set(Init::ethernet_addresses, Init::usual_addresses)
		.set(Init::ipoib_protocols, Init::unicast_tcp_and_udp)
		.set(Init::ipoib_addresses, Init::usual_addresses);
}

Status ConnectX::initialise(const Tables &tables)
{
	using Init = cx::InitHca;
	constexpr u32 log_cache_line_unit = 4;
	const u32 system_eqs = chip_.limits.get(Limits::system_eqs);
	const u32 log_eqs = log2_up(eq_count_of(1U << chip_.limits.get(Limits::log_max_eqs)));

	hw::InitHca init{};
	tables.describe(init);
	describe_steering(tables, init);
	init.set(Init::version, Init::current_version)
		.set(Init::log_cache_line, log2_up(cache_line_size()) - log_cache_line_unit)
		.set(Init::cache_line_valid, true)
		.set(Init::auxiliary_base, tables.auxiliary.base)
		.set(Init::cmpt_base, tables.cmpt.base)
		.set(Init::log_eqs, system_eqs ? Init::log_eqs_by_count : log_eqs)
		.set(Init::system_eqs, system_eqs)
		.set(Init::log_responder_entries, log2_up(sizes_.responder_reads))
		.set(Init::log_uars, log2_up(uar_bytes(chip_.limits) / hw::uar_page_size));

	// The card runs in the same modes as under the stock driver, whatever its ports' types.
	init.set(Init::ipoib_checksum, chip_.limits.get(Limits::ipoib_checksum))
		.set(Init::counters, chip_.limits.get(Limits::counters))
		.set(Init::rss_ip_fragments, chip_.limits.get(Limits::rss_ip_fragments))
		.set(Init::large_cqes, chip_.limits.get(Limits::large_cqes))
		.set(Init::large_eqes, chip_.limits.get(Limits::large_eqes))
		.set(Init::recoverable_error_events, chip_.limits.get(Limits::recoverable_error_events))
		.set(Init::memory_windows,
		     chip_.limits.get(Limits::memory_windows) || chip_.limits.get(Limits::type_2_windows));

	running_ = TRY(chip_.firmware.hand_over(command::InitHca{}, init, command::CloseHca{}));
	return {};
}

Status ConnectX::read_eq_limits()
{
	if (chip_.limits.get(Limits::system_eqs) == 0) {
		// A reserved UAR also takes the EQs whose doorbells lie on it (rule 13).
		chip_.capabilities.eqs = {
			.first = max(1U << chip_.limits.get(Limits::log_reserved_eqs),
				     chip_.limits.get(Limits::reserved_uars) * cx::eqs_per_uar),
			.end = eq_count_of(1U << chip_.limits.get(Limits::log_max_eqs))};
		return {};
	}

	using Function = cx::FunctionLimits;
	Function function;
	TRY(chip_.firmware.read(QueryFunc{0}, function));
	chip_.capabilities.eqs = {
		.first = function.get(Function::reserved_eqs),
		.end = min(function.get(Function::max_eqs), cx::eq_doorbell_pages * cx::eqs_per_uar)};
	return {};
}

// A card that does not know its clock's rate works without timestamps.
void ConnectX::read_clock()
{
	using Info = cx::FirmwareInfo;
	hw::InitHca settings;
	if (!chip_.limits.get(Limits::timestamps) || !chip_.firmware.read(QueryHca{}, settings))
		return;

	ClockCapabilities &clock = chip_.capabilities.clock;
	clock.kilohertz = settings.get(cx::InitHca::clock_megahertz) * 1000;
	clock.timestamp_mask = (1ULL << cx::Clock::timestamp_bits) - 1;
	const auto bar = static_cast<Bar>(2 * firmware_info_.get(Info::clock_bar));
	const u64 offset = firmware_info_.get(Info::clock);
	if (offset < chip_.pci.size_of(bar))
		clock.registers = chip_.pci.address_in(bar, offset);
	if (chip_.limits.get(Limits::clock_for_users))
		clock.for_processes = clock.registers;
}

Status ConnectX::read_adapter()
{
	hw::AdapterInfo adapter;
	TRY(chip_.firmware.read(command::QueryAdapter{}, adapter));

	Identity &identity = chip_.capabilities.identity;
	read_board_id(adapter, identity);

	snprintf(identity.model, sizeof(identity.model), "MT%u", chip_.pci.raw_device().device);

	const auto bar = static_cast<Bar>(2 * firmware_info_.get(cx::FirmwareInfo::interrupt_clear_bar));
	return chip_.interrupt_clear.map(chip_.pci, bar,
					 firmware_info_.get(cx::FirmwareInfo::interrupt_clear),
					 adapter.get(hw::AdapterInfo::interrupt_pin));
}

// Firmware that shields its agent from the host keeps answering the MADs that it says it must.
Status ConnectX::configure_mad_demux()
{
	using Demux = cx::MadDemux;
	if (!chip_.limits.get(Limits::mad_demux))
		return {};
	Demux restrictions;
	TRY(chip_.firmware.read(QueryMadDemux{Demux::subnet_management, Demux::query_restrictions},
				restrictions));
	return chip_.firmware.run(SetMadDemux{Demux::subnet_management, Demux::configure}, restrictions);
}

namespace {

template <bool AlwaysSenses>
Result<Box<Chip>> start_chip(PciFunction &pci, Firmware &firmware, const ridge_parameters &parameters)
{
	auto chip = TRY(make<ConnectX>(pci, firmware));
	TRY(chip->start({.always_senses = AlwaysSenses,
			 .force_infiniband = parameters.force_ib,
			 .named_types = {parameters.port_types[0], parameters.port_types[1]},
			 .log_group_entry_size = parameters.log_group_entry_size,
			 .sizes = parameters.sizes}));
	return chip;
}

} // namespace
} // namespace ridge::chips::connectx

namespace ridge::chips {

constexpr ResetRules connectx_reset{hw::connectx::ownership_register, hw::connectx::reset_semaphore};

constinit const ChipModel connectx_model{{.uses_toggle = true}, connectx_reset, connectx::start_chip<true>};
constinit const ChipModel connectx3_model{{.uses_toggle = true}, connectx_reset, connectx::start_chip<false>};

} // namespace ridge::chips
