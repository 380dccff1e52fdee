// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The commands that every chip takes in the same form.
#include "model/firmware/card.hpp"

#include "ridge/hw/port.hpp"
#include "ridge/hw/registers.hpp"

namespace ridge::model {

void Card::add_firmware_commands()
{
	commands_.add(Opcode::query_fw, always, [this](Command &command) { command.reply(spec_.firmware); });
	commands_.add(Opcode::query_dev_cap, unless_stopped,
		      [this](Command &command) { command.reply(spec_.limits); });
	commands_.add(Opcode::query_adapter, unless_stopped,
		      [this](Command &command) { query_adapter(command); });
	commands_.add(Opcode::nop, unless_stopped, [](Command &) {});
	commands_.add(Opcode::init_hca, while_running, [this](Command &command) { init_hca(command); });
	commands_.add(Opcode::close_hca, while_open, [this](Command &) { close_hca(); });
}

void Card::query_adapter(Command &command) const
{
	using Info = hw::AdapterInfo;
	std::array<u8, Info::board_id.size> board_id{};
	for (std::size_t i = 0; i < std::min(spec_.board_id.size(), board_id.size()); ++i)
		board_id[i ^ (sizeof(u32) - 1)] = spec_.board_id[i];

	command.reply(Info{}.set(Info::vendor_id, hw::mellanox_vendor_id)
			      .set(Info::device_id, spec_.pci.device_id)
			      .set(Info::revision, spec_.pci.revision)
			      .set(Info::interrupt_pin, spec_.interrupt_pin)
			      .set(Info::board_id, board_id));
}

void Card::init_hca(Command &command)
{
	const auto request = command.read_mailbox<hw::InitHca>();
	HcaSetup setup = read_setup(request);
	setup.layout.check(context_memory());
	hca_ = std::make_unique<Hca>(platform(), adapter_, spec_.node, std::move(setup));
	adapter_.offload_checksums(request.get(hw::InitHca::ipoib_checksum) &&
				   spec_.limits.get(hw::DeviceLimits::ipoib_checksum));
	commands_.enter(Phase::open);
	hca_opened();
}

void Card::close_hca()
{
	const auto count_leak = [this](const char *kind, std::size_t count) {
		monitor().counter(std::string{"leaked_"} + kind) += count;
		if (count)
			monitor().log("CLOSE_HCA leaves %zu %s behind", count, kind);
	};
	count_leak("qps", hca_->qps.count());
	count_leak("srqs", hca_->srqs.count());
	count_leak("cqs", hca_->cqs.count());
	count_leak("eqs", hca_->events.count());
	count_leak("mpts", hca_->regions.count());
	count_leak("groups", hca_->groups.count());
	hca_->translations.verify_reserved();
	drop_hca();
	commands_.enter(Phase::running);
}

u8 Card::require_port(u32 port) const
{
	if (port < 1 || port > spec_.node.ports)
		refuse(Status::bad_parameter, "there is no port %u", port);
	return port;
}

u32 Card::require_mtu(u32 code) const
{
	if (code == 0 || hw::mtu_bytes(code) > spec_.node.max_mtu)
		refuse(Status::bad_parameter, "a port cannot have MTU code %u", code);
	return hw::mtu_bytes(code);
}

u8 Card::require_vls(u32 count) const
{
	if (count == 0 || count > spec_.node.data_vls)
		refuse(Status::bad_parameter, "a port cannot have %u VLs", count);
	return count;
}

// Linux closes ports that it never opened, and more than once.
void Card::add_port_commands()
{
	commands_.add(Opcode::close_port, while_open,
		      [this](Command &command) { adapter_.close_port(port_in(command)); });
	commands_.add(Opcode::mad_ifc, while_open, [this](Command &command) { process_mad(command); });
}

void Card::process_mad(Command &command)
{
	namespace ifc = hw::mad_ifc;
	const u8 port = require_port(command.modifier(ifc::Modifier::port));
	MadOptions options;
	options.check_mkey = !(command.opcode_modifier() & ifc::ignore_mkey);

	MadBytes request;
	if (command.opcode_modifier() & ifc::with_receive_details) {
		options.source_lid = command.modifier(ifc::Modifier::slid);
		request = command.read_mailbox<ifc::Input>().get(ifc::Input::mad);
	} else {
		request = command.read_mailbox<MadBytes>();
	}

	const auto response = adapter_.process_mad(port, request, options);
	if (!response)
		refuse(Status::bad_packet, "port %u discards the MAD", port);
	command.reply(*response);
}

void Card::add_memory_commands()
{
	commands_.add(Opcode::sw2hw_mpt, while_open,
		      [this](Command &command) { hca_->regions.hand_over(command); });
	commands_.add(Opcode::hw2sw_mpt, while_open,
		      [this](Command &command) { hca_->regions.take_back(command); });
	commands_.add(Opcode::query_mpt, while_open,
		      [this](Command &command) { hca_->regions.query(command); });
	commands_.add(Opcode::sync_tpt, while_open, [this](Command &) { hca_->regions.synchronise(); });
	commands_.add(Opcode::write_mtt, while_open,
		      [this](Command &command) { hca_->translations.write_entries(command); });

	commands_.add(Opcode::mgid_hash, while_open,
		      [this](Command &command) { hca_->groups.hash(command); });
	commands_.add(Opcode::read_mgm, while_open, [this](Command &command) { hca_->groups.read(command); });
	commands_.add(Opcode::write_mgm, while_open,
		      [this](Command &command) { hca_->groups.write(command); });
}

void Card::add_queue_commands()
{
	for (const char *name : {"completion_events", "cq_overruns", "cq_resizes", "chained_groups"})
		monitor().counter(name);
	commands_.add(Opcode::map_eq, while_open, [this](Command &command) { hca_->events.map(command); });
	commands_.add(Opcode::hw2sw_eq, while_open,
		      [this](Command &command) { hca_->events.take_back(command); });
	commands_.add(Opcode::hw2sw_cq, while_open, [this](Command &command) {
		hca_->cqs.take_back(command, CqNumber{command.modifier()});
	});
	commands_.add(Opcode::arm_srq, while_open,
		      [this](Command &command) { adapter_.arm_srq(srq_in(command), command.input()); });
	commands_.add(Opcode::hw2sw_srq, while_open, [this](Command &command) {
		const SrqNumber number = srq_in(command);
		hca_->srqs.take_back(command, number);
		adapter_.destroy_srq(number);
	});
}

void Card::create_cq(const Command &command, CqSetup setup)
{
	if (!hw::Eqe::object.fits(command.modifier()))
		refuse(Status::bad_index, "there is no CQ %#x", command.modifier());
	hca_->layout.require_usable(setup.context.get(hw::CqContext::uar));
	hca_->cqs.create(CqNumber{command.modifier()}, monitor(), hca_->events, std::move(setup));
}

CompletionQueue &Card::cq_in(const Command &command)
{
	return hca_->cqs.require(CqNumber{command.modifier()});
}

SrqNumber Card::srq_in(const Command &command)
{
	const SrqNumber number{command.modifier()};
	hca_->srqs.require(number);
	return number;
}

void Card::create_srq(const Command &command, std::span<const u8> context, PdNumber pd,
		      const std::function<bool(SrqNumber)> &start)
{
	const SrqNumber number{command.modifier()};
	if (!hw::Eqe::object.fits(raw(number)))
		refuse(Status::bad_index, "there is no SRQ %#x", raw(number));
	hca_->layout.require_usable(pd);
	hca_->srqs.create(number, context);
	if (!start(number)) {
		hca_->srqs.erase(number);
		refuse(Status::bad_parameter, "SRQ %#x has an impossible shape", raw(number));
	}
}

void Card::add_qp_commands()
{
	commands_.add(Opcode::rst2init_qp, while_open, [this](Command &command) {
		hca_->qps.create(command, [this](const QpAttributes &attributes) {
			hca_->cqs.require(attributes.send_cq);
			hca_->cqs.require(attributes.receive_cq);
			if (attributes.srq)
				hca_->srqs.require(*attributes.srq);
		});
	});
	for (const QpTransition &transition : qp_transitions())
		commands_.add(transition.opcode, while_open, [this, &transition](Command &command) {
			hca_->qps.modify(command, transition);
		});
	commands_.add(Opcode::to_error_qp, while_open,
		      [this](Command &command) { hca_->qps.to_error(command); });
	commands_.add(Opcode::to_reset_qp, while_open,
		      [this](Command &command) { hca_->qps.to_reset(command); });
	commands_.add(Opcode::query_qp, while_open, [this](Command &command) { hca_->qps.query(command); });
}

} // namespace ridge::model
