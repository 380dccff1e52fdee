// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The commands behind ethtool, and the requests of a management controller that shares a port.
#include "model/connectx/ethernet/nic.hpp"

#include <algorithm>

namespace ridge::model::connectx {

namespace {

using eth::FirmwareRequest;
using eth::ModuleError;
using eth::ModuleMad;
using eth::Ptys;
using eth::RegisterAccess;
using eth::WakeOnLan;
using Limits = eth::DeviceLimits;

constexpr std::pair<ethernet::Speeds, u32> link_modes[] = {
	{ethernet::speed::gbe_1, eth::link_mode::kx_1g},
	{ethernet::speed::gbe_10, eth::link_mode::cr_10g},
	{ethernet::speed::gbe_40, eth::link_mode::cr4_40g},
	{ethernet::speed::gbe_56, eth::link_mode::cr4_56g},
};

u32 modes_of(ethernet::Speeds speeds)
{
	u32 modes = 0;
	for (const auto &[speed, mode] : link_modes)
		modes |= speeds & speed ? mode : 0;
	return modes;
}

ethernet::Speeds speeds_of(u32 modes)
{
	ethernet::Speeds speeds = 0;
	for (const auto &[speed, mode] : link_modes)
		speeds |= modes & mode ? speed : 0;
	return speeds;
}

// A plug without pages ignores the page that is asked for.
ModuleError check_module_read(const EthernetPort &port, const ModuleMad &request)
{
	const u32 size = request.get(ModuleMad::size);
	if (port.faults.unplugged)
		return ModuleError::no_cable;
	if (request.get(ModuleMad::i2c_address) != ModuleMad::usual_i2c_address)
		return ModuleError::bad_i2c_address;
	const u32 offset = request.get(ModuleMad::offset);
	// Linux stops a read at the end of page 0, but lets one run past the end of a later page.
	const u32 checked_size = request.get(ModuleMad::page) == 0 ? size : 1;
	return size > ModuleMad::max_size || offset + checked_size > ModuleMad::page_end
		       ? ModuleError::bad_offset
		       : ModuleError::none;
}

} // namespace

void Nic::add_management_commands(CommandTable &table)
{
	table.intercept(Opcode::mad_ifc, [this](Command &command) { return read_module(command); });
	table.intercept(Opcode::mod_stat_cfg, [this](Command &command) { return configure_waking(command); });
	table.add(Opcode::health_check, while_open, [](Command &) {});
	table.add(Opcode::get_op_req, while_open, [this](Command &command) { serve_request(command); });
	if (offers(Limits::link_modes))
		table.add(Opcode::access_reg, while_open,
			  [this](Command &command) { access_register(command); });
}

// New link modes take effect when the port is next opened.
void Nic::access_register(Command &command)
{
	auto access = command.read_mailbox<RegisterAccess>();
	Ptys ptys = access.get(RegisterAccess::ptys);
	if (access.get(RegisterAccess::id) != Ptys::id || !ptys.get(Ptys::ethernet))
		refuse(Status::bad_parameter, "only the Ethernet side of register PTYS is modelled");
	EthernetPort &asked = require_port(ptys.get(Ptys::port));

	const RegisterAccess::Method method = access.get(RegisterAccess::method);
	if (method == RegisterAccess::Method::write) {
		const u32 allowed = ptys.get(Ptys::allowed);
		if (allowed == 0 || (allowed & ~modes_of(equipment_.speeds)))
			refuse(Status::bad_parameter, "port %u cannot have link modes %#x", asked.number(),
			       allowed);
		asked.settings.allowed_speeds = speeds_of(allowed);
	} else if (method != RegisterAccess::Method::query) {
		refuse(Status::bad_parameter, "method %u is not modelled", raw(method));
	}
	ptys.set(Ptys::supported, modes_of(equipment_.speeds))
		.set(Ptys::allowed, modes_of(asked.settings.allowed_speeds))
		.set(Ptys::running, modes_of(asked.speed()))
		.set(Ptys::partner, modes_of(asked.partner_speeds()));
	command.reply(access.set(RegisterAccess::ptys, ptys));
}

bool Nic::read_module(Command &command)
{
	const EthernetPort &asked = require_port(command.modifier(hw::mad_ifc::Modifier::port));
	if (!asked.is_ethernet())
		return false;
	auto mad = command.read_mailbox<ModuleMad>();
	if (mad.get(ModuleMad::attribute) != ModuleMad::module_attribute)
		return false;

	const ModuleError error = check_module_read(asked, mad);
	std::array<u8, ModuleMad::max_size> data{};
	if (error == ModuleError::none) {
		const auto memory =
			ethernet::memory_of(equipment_.module, card_.spec.node.guid + asked.number());
		const auto rest = std::span{memory}.subspan(mad.get(ModuleMad::offset));
		std::ranges::copy(rest.first(std::min<std::size_t>(rest.size(), mad.get(ModuleMad::size))),
				  data.begin());
	}
	command.reply(mad.set(ModuleMad::is_response, true)
			      .set(ModuleMad::error, error)
			      .set(ModuleMad::data, data));
	return true;
}

bool Nic::configure_waking(Command &command)
{
	const u32 action = command.opcode_modifier();
	if ((action != WakeOnLan::read && action != WakeOnLan::write) || !offers(Limits::wake_on_lan) ||
	    command.modifier(WakeOnLan::mode) != WakeOnLan::wake_on_lan_mode)
		return false;
	EthernetPort &asked = require_port(command.modifier(WakeOnLan::port));
	if (action == WakeOnLan::read)
		command.set_output(asked.wake_on_lan);
	else if (command.input() & WakeOnLan::change)
		asked.wake_on_lan = command.input() & (WakeOnLan::enabled | WakeOnLan::by_magic_packet);
	return true;
}

// The driver owns the multicast table, so the firmware has to ask it for a place in the broadcast group.
void Nic::ask_for_controller(const EthernetPort &port, bool leave)
{
	using eth::GroupKey;
	const auto key =
		GroupKey{}.set(GroupKey::port, port.number()).set(GroupKey::mac, ethernet::broadcast);
	requests_.push_back(FirmwareRequest{}
				    .set(FirmwareRequest::type, FirmwareRequest::change_group)
				    .set(FirmwareRequest::protocol, GroupKey::protocol)
				    .set(FirmwareRequest::leave, leave)
				    .set(FirmwareRequest::group, std::bit_cast<Gid>(key))
				    .set(FirmwareRequest::member_count, 1)
				    .set(FirmwareRequest::first_member, controller_qp));
	hca_->events.post(hw::Eqe{}.set(hw::Eqe::type, hw::EventType::operation_required));
}

// Linux on x86 loses the token on its way back, so an acknowledgement is for the oldest request.
void Nic::serve_request(Command &command)
{
	if (requests_.empty())
		refuse(Status::bad_resource_state, "the firmware has no request");
	if (command.opcode_modifier() == FirmwareRequest::fetch)
		return command.reply(requests_.front());
	if (command.opcode_modifier() != FirmwareRequest::acknowledge)
		refuse(Status::bad_parameter, "modifier %u is not modelled", command.opcode_modifier());
	requests_.pop_front();
	controller_requests_ += (command.modifier() & FirmwareRequest::result_mask) == 0;
}

} // namespace ridge::model::connectx
