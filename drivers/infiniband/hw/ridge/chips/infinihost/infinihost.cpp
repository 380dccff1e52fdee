// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The bring-up, event queues and ports that Tavor and Arbel have in common.
#include "chips/infinihost/infinihost.hpp"

#include "ridge/hw/cqe.hpp"
#include "ridge/hw/infinihost/registers.hpp"
#include "ridge/queue/address.hpp"

namespace ridge::chips::infinihost {
namespace {

using hw::Opcode;
using Limits = ih::DeviceLimits;

using Hw2SwEq = Command<Opcode::hw2sw_eq, EqNumber, Nothing, Ignored>;
using InitPort = Command<Opcode::init_port, PortNumber, hw::InitPort>;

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

u64 InfiniHost::Tables::pack(IcmAddress start, u64 least_size)
{
	std::array all{&qp,	   &eec,   &srq, &cq,  &alternate,   &extended_eec,    &eq,
		       &responder, &group, &mpt, &mtt, &uar_scratch, &address_vectors, &uar_context};
	return pack_tables(all, start, least_size);
}

InfiniHost::InfiniHost(PciFunction &pci, Firmware &firmware, queue::Format format, const char *model)
	: pci_(pci), firmware_(firmware)
{
	capabilities_.qp_limits.format = format;
	snprintf(capabilities_.identity.model, sizeof(capabilities_.identity.model), "%s", model);
}

Status InfiniHost::query_firmware()
{
	TRY(firmware_.read(command::QueryFw{}, firmware_info_));
	read_firmware_info(firmware_info_, capabilities_);
	// The firmware gives a bus address.
	capabilities_.error_buffer = {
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
	Capabilities &can = capabilities_;
	TRY(firmware_.read(command::QueryDevCap{}, limits_));
	TRY(read_device_limits(pci_, limits_, can));
	sizes_ = TRY(choose_table_sizes(pci_.log(), asked, default_sizes(limits_), limits_));
	if (!limits_.get(Limits::srq))
		sizes_.srqs = 0;
	// A QP's context has 32 bits for its place in the table of incoming reads.
	TRY(check_fit(pci_, u64{sizes_.qps} * sizes_.responder_reads * ih::responder_entry_size, 1ULL << 32));

	can.ports.fill({.gids = 1U << limits_.get(Limits::log_max_gids),
			.pkeys = 1U << limits_.get(Limits::log_max_pkeys)});
	can.queues_are_regions = true;
	can.cqe_size = hw::cqe_size;
	can.max_responder_reads = sizes_.responder_reads;
	can.max_message_size = max_message_size;
	can.max_mtu = IB_MTU_2048;
	can.mad_details_repeat_slid = true;
	can.multicast = {.entries = sizes_.groups, .log_entry_size = ih::log_group_entry_size};

	// Old firmware does not say which rates it has.
	const u32 rates = limits_.get(Limits::static_rates);
	static_rates_ = rates != 0 ? rates : default_rates;
	return {};
}

void InfiniHost::set_queue_limits(u32 max_requests, u32 max_shared_requests, u32 max_entries,
				  u32 max_wqe_size)
{
	// A UD send has the least room for entries.
	const queue::Format format = capabilities_.format();
	const u32 room =
		max_wqe_size - min(queue::sizing::send_overhead(format, queue::Transport::ud), max_wqe_size);
	const u32 entries = min(max_entries, room / queue::entry_size);
	capabilities_.qp_limits = {format, max_requests, entries, max_wqe_size};
	capabilities_.srq_limits = {format, max_shared_requests, entries, max_wqe_size};
	capabilities_.max_read_entries = entries;
}

// Leaves the tables that only one of the two has to the caller.
void InfiniHost::plan_tables()
{
	tables_.read_limits(limits_);
	tables_.set_counts(sizes_);
	tables_.eq.count = tables_.eq.reserved = eq_count_limit;
	tables_.responder.entry_size = ih::responder_entry_size * sizes_.responder_reads;
	tables_.group.entry_size = 1U << ih::log_group_entry_size;
	tables_.uar_scratch = {limits_.get(Limits::uar_scratch_entry_size), uar_bytes(limits_) / page_size};
}

hw::InitHca InfiniHost::describe_tables() const
{
	using Init = ih::InitHca;
	hw::InitHca init{};
	tables_.describe(init);
	return init.set(Init::eec_base, tables_.eec.base)
		.set(Init::extended_eec_base, tables_.extended_eec.base)
		.set(Init::group_buckets, sizes_.groups / 2)
		.set(Init::uar_scratch_base, tables_.uar_scratch.base)
		.set(Init::log_uar_page_size, log_icm_pages_per_page);
}

// Says which numbers the driver may use, with no ICM behind them.
void InfiniHost::offer_tables()
{
	Capabilities &can = capabilities_;
	can.qps = supply_from(tables_.qp);
	can.cqs = supply_from(tables_.cq);
	can.srqs = supply_from(tables_.srq);
	can.mpts = supply_from(tables_.mpt);
	can.mtts = supply_from(tables_.mtt);
	can.eqs = {.first = 1U << limits_.get(Limits::log_reserved_eqs), .end = eq_count_limit};
	can.pds = {.first = limits_.get(Limits::reserved_pds), .end = pd_count};
	can.doorbell_pages = {.first = limits_.get(Limits::reserved_uars) + 1,
			      .end = static_cast<u32>(tables_.uar_scratch.count)};

	can.first_special_qp = QpNumber{round_up(can.qps.first, ih::special_qp_block)};
	can.qps.first = raw(can.first_special_qp) + 2 * ih::special_qp_block;
}

Status InfiniHost::read_adapter(u64 interrupt_clear)
{
	hw::AdapterInfo adapter;
	TRY(firmware_.read(command::QueryAdapter{}, adapter));
	read_board_id(adapter, capabilities_.identity);
	interrupt_pin_ = adapter.get(hw::AdapterInfo::interrupt_pin);
	return interrupt_clear_.map(pci_, Bar::registers, interrupt_clear, interrupt_pin_);
}

EqFormat InfiniHost::eq_format() const
{
	return {.entry_size = hw::eqe_size, .hands_entries_back = true};
}

Chip::QueueCount InfiniHost::eq_count() const
{
	return {.least = 3, .most = 3};
}

EqRole InfiniHost::eq_role(u32 index) const
{
	constexpr u32 commands_outstanding = 128;
	if (index == 0)
		return completion_role(capabilities_);
	if (index == 2)
		return {EqRole::Kind::commands, commands_outstanding, event_mask(hw::EventType::command)};
	const u64 mask = object_and_port_events | event_mask(hw::EventType::card_fatal) |
			 (limits_.get(Limits::srq) ? srq_events : 0);
	return asynchronous_role(capabilities_, mask);
}

Result<Undo> InfiniHost::create_eq(const EqSpec &spec)
{
	using Context = ih::EqContext;
	auto context = Context{}
			       .set(Context::owned_by_card, true)
			       .set(Context::translated, true)
			       .set(Context::log_size, spec.log_depth)
			       .set(Context::interrupt,
				    spec.msi_x_vector ? Context::msix_interrupt_base + *spec.msi_x_vector
						      : interrupt_pin_)
			       .set(Context::lkey, spec.ring.key);
	complete_eq(spec, context);
	return firmware_.hand_over(command::Sw2HwEq{spec.number}, context, Hw2SwEq{spec.number});
}

Result<Chip::SpecialQps> InfiniHost::prepare_ports()
{
	using command::ConfSpecialQp;
	SpecialQps special;
	for (const auto type : {raw(ih::SpecialQpType::smi), raw(ih::SpecialQpType::gsi)}) {
		const QpNumber first{raw(capabilities_.first_special_qp) + type * ih::special_qp_block};
		special[type] =
			TRY(firmware_.hand_over(ConfSpecialQp{first, type}, {}, ConfSpecialQp{{}, type}));
	}
	return special;
}

Status InfiniHost::open_port(PortNumber port)
{
	using Settings = hw::InitPort;
	const auto settings = Settings{}
				      .set(Settings::mtu, limits_.get(Limits::max_mtu))
				      .set(Settings::width, limits_.get(Limits::max_width))
				      .set(Settings::vls, limits_.get(Limits::max_vls))
				      .set(Settings::gids, capabilities_.port(port).gids)
				      .set(Settings::pkeys, capabilities_.port(port).pkeys);
	return firmware_.run(InitPort{port}, settings);
}

u8 InfiniHost::encode_rate(ib_rate rate, u32 link_rate) const
{
	// Every firmware has this code, and it is never faster than another.
	constexpr u8 fallback = 1;
	const int multiple = ib_rate_to_mult(rate);
	if (multiple <= 0)
		return 0;
	const u8 code = queue::infinihost_rate_code(capabilities_.format(), multiple, link_rate);
	return code == 0 || (static_rates_ >> code & 1) ? code : fallback;
}

} // namespace ridge::chips::infinihost
