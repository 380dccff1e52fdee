// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ConnectX's registers, doorbells and bring-up.
#include "model/connectx/connectx.hpp"

#include <utility>

#include "ridge/hw/connectx/doorbell.hpp"
#include "ridge/hw/connectx/registers.hpp"

namespace ridge::model::connectx {

namespace {

using cx::InitHca;
using Limits = cx::DeviceLimits;

constexpr u32 reads_until_flash_is_done = 20;
constexpr u32 clock_megahertz = 427;
// Linux maps the contexts of all system EQs, but leaves room between its tables only for this many.
constexpr u32 log_eqs_with_room = 7;
constexpr u32 uar_pages = pci::uar_bar_size / hw::uar_page_size / 2; // the BlueFlame pages follow

u32 log_page_size(const hw::Mpt &mpt)
{
	return mpt.get(cx::Mpt::log_page_size);
}

// The stride of a ring, if the driver may ask for it.
u32 entry_stride(bool large, bool offered)
{
	if (large && !offered)
		refuse(Status::bad_parameter, "this card has no 64-byte entries");
	return large ? 2 * hw::eqe_size : hw::eqe_size;
}

// The table of rules is checked and kept mapped just as the multicast table is, whose place it takes.
hw::InitHca with_rules_as_groups(hw::InitHca request)
{
	return request.set(InitHca::group_base, request.get(eth::InitHca::rule_base))
		.set(InitHca::log_group_entry_size, request.get(eth::InitHca::log_rule_entry_size));
}

// For a command that gets or sets a record, where the model has only the default of all zeroes.
template <class Record> void exchange_defaults(Command &command, u8 get, u8 set)
{
	if (command.opcode_modifier() == get)
		command.reply(Record{});
	else if (command.opcode_modifier() == set)
		command.read_mailbox<Record>();
	else
		refuse(Status::bad_parameter, "modifier %u is not modelled", command.opcode_modifier());
}

} // namespace

ConnectX::ConnectX(const Slot &slot, const CardSpec &spec, Oddities oddities, const Equipment &equipment)
	: Card(slot, spec), oddities_(oddities), icm_(monitor(), master(), commands(),
						      {spec.firmware.get(hw::FirmwareInfo::area_pages),
						       spec.limits.get(Limits::max_icm_size), false}),
	  work_queues_(monitor(), adapter(), 1U << spec.limits.get(Limits::log_blueflame_size)),
	  nic_({monitor(), this->spec(), *this, adapter(), slot.fabric.ethernet()}, equipment)
{
	// Linux asks late firmware before INIT_HCA too.
	const Phases phases = spec.limits.get(Limits::system_eqs) ? unless_stopped : while_open;
	commands().add(Opcode::query_hca, phases, [this](Command &command) {
		hw::InitHca parameters = is_open() ? parameters_ : hw::InitHca{};
		parameters.set(InitHca::clock_megahertz, clock_megahertz);
		command.reply(
			(is_open() ? this->spec().open_hca : this->spec().closed_hca).value_or(parameters));
	});
	add_late_commands();
	add_port_commands();
	add_counter_commands();
	add_context_commands();
	nic_.add_commands(commands());
	reset_semaphores(Reset::hard);
}

Counters ConnectX::state()
{
	Counters state = Card::state();
	nic_.add_state(state);
	return state;
}

void ConnectX::add_fault(Words request)
{
	if (!nic_.take_fault(request))
		Card::add_fault(std::move(request));
}

void ConnectX::clear_faults()
{
	Card::clear_faults();
	nic_.clear_faults();
}

std::vector<MulticastMember> ConnectX::multicast_members(u8 port, const Gid &group)
{
	if (const auto members = nic_.managed_members(port, group))
		return *members;
	return Card::multicast_members(port, group);
}

std::optional<std::vector<MulticastMember>> ConnectX::steer_datagram(u8 port, QpNumber qp,
								     std::span<const u8> payload)
{
	return nic_.steer_datagram(port, qp, payload);
}

void ConnectX::hca_opened()
{
	nic_.start(hca(), Steering::mode_in(parameters_, spec().limits));
}

void ConnectX::add_late_commands()
{
	const hw::DeviceLimits &limits = spec().limits;
	if (limits.get(Limits::system_eqs))
		commands().add(Opcode::query_func, while_open,
			       [this](Command &command) { command.reply(function_limits()); });
	// The agents keep no attribute to themselves, so the first has no effect. The NIC sees the second
	// first.
	if (limits.get(Limits::mad_demux))
		commands().add(Opcode::mad_demux, while_open, [](Command &command) {
			if (command.modifier() != cx::MadDemux::subnet_management)
				refuse(Status::bad_parameter, "class %u is not modelled", command.modifier());
			exchange_defaults<cx::MadDemux>(command, cx::MadDemux::query_restrictions,
							cx::MadDemux::configure);
		});
	if (limits.get(Limits::config_dev))
		commands().add(Opcode::config_dev, while_open, [](Command &command) {
			exchange_defaults<cx::DeviceConfig>(command, cx::DeviceConfig::query,
							    cx::DeviceConfig::change);
		});
}

cx::FunctionLimits ConnectX::function_limits() const
{
	using Function = cx::FunctionLimits;
	if (const auto answer = spec().answers.find({Opcode::query_func, 0}); answer != spec().answers.end())
		return *record_from<Function>(answer->second);
	return Function{}
		.set(Function::max_eqs, 156)
		.set(Function::reserved_eqs, 28)
		.set(Function::reserved_uars, 7);
}

// iPXE takes neither semaphore.
void ConnectX::check_semaphores_at_reset() const
{
	if (oddities_.owned || reads_while_flashing_ > 0)
		monitor().broken(Rule::reset_semaphores, "reset while another holds %s",
				 oddities_.owned ? "ownership" : "the reset semaphore");
	else if (!driver_owns_ || !reset_semaphore_taken_)
		monitor().lapse(Rule::reset_semaphores, "reset without %s",
				driver_owns_ ? "the reset semaphore" : "ownership");
}

void ConnectX::reset_chip(Reset kind)
{
	if (kind == Reset::software)
		check_semaphores_at_reset();
	nic_.stop();
	Card::reset_chip(kind);
	icm_.reset();
	reset_semaphores(kind);
}

void ConnectX::reset_semaphores(Reset kind)
{
	reset_semaphore_taken_ = false;
	if (kind == Reset::hard) {
		driver_owns_ = false;
		reads_while_flashing_ = oddities_.flash_busy ? reads_until_flash_is_done : 0;
	}
}

u64 ConnectX::clock() const
{
	const Time now = monitor().scheduler().now();
	return now / 1us * clock_megahertz + (now % 1us) * clock_megahertz / 1us;
}

u32 ConnectX::read_register(u32 offset)
{
	if (const u64 in_clock = offset - spec().firmware.get(cx::FirmwareInfo::clock);
	    spec().limits.get(Limits::timestamps) && in_clock < sizeof(cx::Clock))
		return in_clock == cx::Clock::high.offset ? clock() >> 32 : clock();
	if (offset == cx::ownership_register)
		return oddities_.owned || std::exchange(driver_owns_, true);
	if (offset != cx::reset_semaphore)
		return 0;
	if (reads_while_flashing_ == 0)
		return std::exchange(reset_semaphore_taken_, true);
	--reads_while_flashing_;
	return 1;
}

bool ConnectX::write_register(u32 offset, u32 value)
{
	if (offset == cx::ownership_register && value == 0) {
		if (!std::exchange(driver_owns_, false))
			monitor().broken(Rule::reset_semaphores,
					 "ownership is given up by one who does not hold it");
		return true;
	}
	if (offset == cx::reset_semaphore && value == 0) {
		reset_semaphore_taken_ = false;
		return true;
	}
	return write_interrupt_clear(spec().firmware.get(hw::FirmwareInfo::interrupt_clear), offset, value);
}

void ConnectX::write_uar(UarIndex page, u32 offset, std::span<const u8> data)
{
	if (raw(page) >= uar_pages)
		return work_queues_.write_blueflame(UarIndex{raw(page) - uar_pages}, offset, data);
	if (raw(page) < hca().layout.eq_doorbell_uars ||
	    (raw(page) < cx::eq_doorbell_pages && offset >= cx::EqDoorbell::uar_offset))
		return write_eq_doorbell(page, offset, data);

	// The send doorbell is one dword, so it needs no lock and may come between the halves of another.
	if (DoorbellLatch::start_of(offset) == DoorbellLatch::start_of(cx::SendDoorbell::uar_offset))
		return work_queues_.write_send_doorbell(page, offset, data);
	if (DoorbellLatch::start_of(offset) != hw::CqArmDoorbell::uar_offset)
		return log_stray_doorbell(page, offset);
	if (const auto doorbell = latch().write(page, offset, data))
		ring_cq_arm_doorbell(page, std::bit_cast<hw::CqArmDoorbell>(*doorbell));
}

void ConnectX::write_eq_doorbell(UarIndex page, u32 offset, std::span<const u8> data)
{
	using Doorbell = cx::EqDoorbell;
	const EqNumber eq{raw(page) * cx::eqs_per_uar + (offset - Doorbell::uar_offset) / Doorbell::stride};
	const auto doorbell = record_from<Doorbell>(data);
	if (!doorbell || Doorbell::bar_offset(eq) != raw(page) * hw::uar_page_size + offset)
		return monitor().broken(Rule::eq_doorbell_pages,
					"%zu-byte write at %#x in UAR %#x is no EQ doorbell", data.size(),
					offset, raw(page));

	hca().events.set_consumer_index(eq, doorbell->get(Doorbell::consumer_index));
	if (doorbell->get(Doorbell::arm))
		hca().events.arm(eq);
}

// Late firmware also takes the EQ table by its count of system EQs, and QUERY_FUNC then says which are ours.
// In that form Linux gives its queues the UAR pages that also carry the EQs' doorbells.
HcaLayout ConnectX::read_shared_tables(const hw::InitHca &request) const
{
	const hw::DeviceLimits &limits = spec().limits;
	const u32 system_eqs = limits.get(Limits::system_eqs);
	if (system_eqs == 0 || request.get(InitHca::log_eqs) != InitHca::log_eqs_by_count) {
		HcaLayout layout{monitor(), request, limits};
		layout.first_eq_with_doorbell = layout.reserved_uars * cx::eqs_per_uar;
		layout.eq_doorbell_uars = cx::eq_doorbell_pages;
		return layout;
	}
	if (request.get(InitHca::system_eqs) != system_eqs)
		refuse(Status::bad_parameter, "%u system EQs of %u", request.get(InitHca::system_eqs),
		       system_eqs);

	const u32 log_room = std::min(limits.get(Limits::log_max_eqs), log_eqs_with_room);
	const cx::FunctionLimits function = function_limits();
	HcaLayout layout{monitor(), hw::InitHca{request}.set(InitHca::log_eqs, log_room), limits};
	layout.eqs.contexts.entries = std::bit_ceil(system_eqs);
	layout.eqs.reserved = function.get(cx::FunctionLimits::reserved_eqs);
	layout.reserved_uars = function.get(cx::FunctionLimits::reserved_uars);
	layout.max_eqs = std::min(function.get(cx::FunctionLimits::max_eqs), system_eqs);
	return layout;
}

HcaLayout ConnectX::read_layout(const hw::InitHca &request) const
{
	const hw::DeviceLimits &limits = spec().limits;
	const bool has_rules = Steering::mode_in(request, limits) == Steering::Mode::managed;
	HcaLayout layout = read_shared_tables(has_rules ? with_rules_as_groups(request) : request);
	if (has_rules) // Linux asks for more rules than the card's limit for groups
		layout.groups.entries = 1ULL << request.get(eth::InitHca::log_rules);
	layout.group_buckets = 1U << request.get(InitHca::log_group_buckets);
	if (request.get(InitHca::log_uar_page_size) != 0)
		refuse(Status::bad_parameter, "only 4 KiB UAR pages are modelled");
	layout.max_uars = std::min(layout.max_uars, 1U << std::min(request.get(InitHca::log_uars), 31U));

	const auto add_for_each_qp = [&](const char *name, IcmAddress base, u32 entry_size) {
		layout.others.push_back({name, base, layout.qps.contexts.entries, entry_size});
		layout.qps.companions.push_back(layout.others.back());
	};
	add_for_each_qp("auxiliary QP", request.get(InitHca::auxiliary_base),
			limits.get(Limits::auxiliary_entry_size));
	// iPXE leaves this one out: its base stays 0, where the cMPT is.
	if (request.get(InitHca::responder_base) == IcmAddress{})
		monitor().lapse(Rule::table_alignment, "INIT_HCA gives no responder table");
	else
		add_for_each_qp("responder", request.get(InitHca::responder_base),
				limits.get(Limits::responder_entry_size)
					<< request.get(InitHca::log_responder_entries));

	const Table cmpt{"cMPT", request.get(InitHca::cmpt_base),
			 cx::cmpt_ranges << cx::log_cmpt_range_entries, limits.get(Limits::cmpt_entry_size)};
	const auto add_range = [&](ObjectLayout &objects, cx::CmptRange range) {
		objects.companions.push_back({cmpt.name,
					      cmpt.entry(u32{raw(range)} << cx::log_cmpt_range_entries),
					      objects.contexts.entries, cmpt.entry_size});
	};
	layout.others.push_back(cmpt);
	add_range(layout.qps, cx::CmptRange::qp);
	add_range(layout.srqs, cx::CmptRange::srq);
	add_range(layout.cqs, cx::CmptRange::cq);
	add_range(layout.eqs, cx::CmptRange::eq);
	return layout;
}

HcaSetup ConnectX::read_setup(const hw::InitHca &request)
{
	const hw::DeviceLimits &limits = spec().limits;
	if (request.get(InitHca::version) != InitHca::current_version)
		refuse(Status::bad_parameter, "version %u", request.get(InitHca::version));
	if (request.get(InitHca::entry_strides))
		refuse(Status::bad_parameter, "entry strides are not modelled");

	parameters_ = request;
	earlier_cq_overruns_ = monitor().counter("cq_overruns");
	eqe_stride_ = entry_stride(request.get(InitHca::large_eqes), limits.get(Limits::large_eqes));
	cqe_stride_ = entry_stride(request.get(InitHca::large_cqes), limits.get(Limits::large_cqes));
	return {
		.layout = read_layout(request),
		.translations = {.relative_addresses = true,
				 .log_min_page_size = limits.get(Limits::log_min_page_size)},
		.keys = {.reserved_lkey = limits.get(Limits::reserved_lkey),
			 .log_page_size = log_page_size,
			 .windows =
				 request.get(InitHca::memory_windows) && limits.get(Limits::memory_windows),
			 .type_2_windows =
				 request.get(InitHca::memory_windows) && limits.get(Limits::type_2_windows),
			 .has_length_bit_64 = true},
		.members = MemberList::counted,
		.qps = qp_format(),
	};
}

} // namespace ridge::model::connectx
