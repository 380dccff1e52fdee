// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A card's registers, resets and doorbells, and its service to the transport.
#include "model/firmware/card.hpp"

#include <algorithm>

#include "ridge/hw/registers.hpp"

namespace ridge::model {

namespace {

using hw::Eqe;
using hw::EventType;

Eqe object_event(u8 type, u32 number)
{
	return Eqe{}.set(Eqe::type, EventType{type}).set(Eqe::object, number);
}

Eqe port_change(const PortEvent &event, hw::PortChange change)
{
	return Eqe{}
		.set(Eqe::type, EventType::port_change)
		.set(Eqe::port_change, change)
		.set(Eqe::changed_port, event.port);
}

Eqe port_management(const PortEvent &event, hw::PortManagement what)
{
	auto eqe = Eqe{}.set(Eqe::type, EventType::port_management)
			   .set(Eqe::port_management, what)
			   .set(Eqe::managed_port, event.port);
	if (what != hw::PortManagement::port_info)
		return eqe.set(Eqe::block, event.block).set(Eqe::changed_entries, event.changed_entries);
	return eqe.set(Eqe::sm_lid, event.sm_lid)
		.set(Eqe::lid, event.lid)
		.set(Eqe::sm_sl, event.sm_sl)
		.set(Eqe::gid_prefix, event.gid_prefix)
		.set(Eqe::sm_lid_changed, event.sm_lid_changed)
		.set(Eqe::sm_sl_changed, event.sm_sl_changed)
		.set(Eqe::lid_changed, event.lid_changed)
		.set(Eqe::gid_prefix_changed, event.gid_prefix_changed)
		.set(Eqe::client_reregister, event.client_reregister);
}

std::optional<Eqe> encode(const PortEvent &event)
{
	switch (event.kind) {
	case PortEvent::Kind::active:
		return port_change(event, hw::PortChange::active);
	case PortEvent::Kind::down:
		return port_change(event, hw::PortChange::down);
	case PortEvent::Kind::port_info:
		return port_management(event, hw::PortManagement::port_info);
	case PortEvent::Kind::pkey_table:
		return port_management(event, hw::PortManagement::pkeys);
	case PortEvent::Kind::guid_table:
		return port_management(event, hw::PortManagement::guids);
	default:
		return std::nullopt;
	}
}

} // namespace

u64 Slot::guid() const
{
	constexpr u64 mellanox_prefix = 0x0002c903ULL << 32;
	constexpr u64 guids_per_card = 0x10;
	return mellanox_prefix + (index + 1) * guids_per_card;
}

Card::Card(const Slot &slot, const CardSpec &spec)
	: Function(slot.monitor, slot.bus, spec.pci), spec_(spec), commands_(slot.monitor, spec.answers),
	  command_register_(
		  slot.monitor, master(), commands_,
		  {1U << spec.firmware.get(hw::FirmwareInfo::log_max_commands), spec.has_toggle},
		  [this](const Eqe &event) { return post_event(event); },
		  [this](const hw::Hcr &command) { return faults_.fate_of(command); }),
	  latch_(slot.monitor), adapter_(slot.monitor, *this, slot.fabric, spec.node),
	  faults_(slot.monitor, *this, master(), command_register_, adapter_, hca_)
{
	add_firmware_commands();
	add_port_commands();
	add_memory_commands();
	add_queue_commands();
	add_qp_commands();
	for (const char *name :
	     {"leaked_qps", "leaked_srqs", "leaked_cqs", "leaked_eqs", "leaked_mpts", "leaked_groups",
	      "leaked_icm_pages", "leaked_firmware_pages", "cq_errors", "resets", "unclean_resets",
	      "error_buffer_reads", "lost_doorbells", "broken_rules", "lapses"})
		monitor().counter(name);
}

Counters Card::state()
{
	Counters state = monitor().counters();
	state["bus_master"] = config().bus_master_enabled();
	state["phase"] = static_cast<u64>(ailments().left_running ? Phase::open : commands_.phase());
	state["icm_pages"] = context_memory().lent_pages();
	state["firmware_pages"] = context_memory().firmware_pages();
	state["host_pages"] = state["icm_pages"] + (hca_ ? hca_->events.ring_pages() : 0);
	state["qps"] = hca_ ? hca_->qps.count() : 0;
	state["srqs"] = hca_ ? hca_->srqs.count() : 0;
	state["cqs"] = hca_ ? hca_->cqs.count() : 0;
	state["eqs"] = hca_ ? hca_->events.count() : 0;
	state["mpts"] = hca_ ? hca_->regions.count() : 0;
	state["groups"] = hca_ ? hca_->groups.count() : 0;
	return state;
}

void Card::drop_hca()
{
	adapter_.reset();
	hca_.reset();
}

void Card::reset_chip(Reset kind)
{
	if (kind == Reset::software) {
		++monitor().counter("resets");
		monitor().counter("unclean_resets") +=
			commands_.phase() != Phase::stopped || ailments().left_running;
	}
	drop_hca();
	commands_.enter(Phase::stopped);
	command_register_.reset();
	latch_.reset();
	faults_.notice_reset();
}

void Card::read_memory(unsigned bar, u32 offset, std::span<u8> into)
{
	if (bar != hw::register_bar)
		return;

	const u64 buffer = spec_.firmware.get(hw::FirmwareInfo::error_buffer);
	const bool in_error_buffer =
		offset - buffer < spec_.firmware.get(hw::FirmwareInfo::error_buffer_dwords) * sizeof(u32);
	monitor().counter("error_buffer_reads") += in_error_buffer;
	if (CommandRegister::covers(offset))
		command_register_.read(offset, into);
	else if (in_error_buffer && into.size() == sizeof(u32))
		std::ranges::copy(bytes_of(Be32{offset == buffer ? faults_.error_buffer() : 0}),
				  into.begin());
	else if (into.size() == sizeof(u32))
		std::ranges::copy(bytes_of(Be32{read_register(offset)}), into.begin());
}

void Card::write_memory(unsigned bar, u32 offset, std::span<const u8> from)
{
	if (bar == hw::uar_bar) {
		if (is_open())
			return write_uar(UarIndex{offset / hw::uar_page_size}, offset % hw::uar_page_size,
					 from);
		return monitor().log("doorbell at %#x while the HCA is closed", offset);
	}
	if (CommandRegister::covers(offset))
		return command_register_.write(offset, from);

	const auto dword = record_from<Be32>(from);
	if (dword && write_register(offset, dword->value()))
		return;
	if (dword && offset == hw::reset_register && (dword->value() & hw::reset_value))
		return software_reset();
	monitor().log("%zu-byte write to register %#x, which is not modelled", from.size(), offset);
}

u64 Card::bits_written(u32 base, u32 offset, u32 value)
{
	constexpr u32 first_high_bit = 32;
	if (offset == base + hw::bit_register_offset(first_high_bit))
		return u64{value} << first_high_bit;
	return offset == base + hw::bit_register_offset(0) ? value : 0;
}

bool Card::write_interrupt_clear(u32 base, u32 offset, u32 value)
{
	const bool clears = bits_written(base, offset, value) >> spec_.interrupt_pin & 1;
	if (clears)
		master().set_pin(false);
	return clears;
}

void Card::log_stray_doorbell(UarIndex page, u32 offset) const
{
	monitor().log("write at %#x in UAR %#x, where there is no doorbell", offset, raw(page));
}

CompletionQueue *Card::cq_for_doorbell(CqNumber number, UarIndex page)
{
	CompletionQueue *cq = hca_->cqs.find(number);
	if (!cq)
		monitor().log("doorbell for CQ %#x, which does not exist", raw(number));
	return cq && cq->belongs_to(page) ? cq : nullptr;
}

void Card::ring_cq_arm_doorbell(UarIndex page, const hw::CqArmDoorbell &doorbell)
{
	if (CompletionQueue *cq = cq_for_doorbell(doorbell.get(hw::CqArmDoorbell::cq), page))
		cq->arm(doorbell);
}

bool Card::permits(const MemoryAccess &access, u64 length)
{
	return hca_->regions.permits(access, length);
}

bool Card::read(const MemoryAccess &access, std::span<u8> into)
{
	return hca_->regions.read(access, into);
}

bool Card::write(const MemoryAccess &access, std::span<const u8> from)
{
	return hca_->regions.write(access, from);
}

bool Card::change_key(const KeyUser &user, const KeyChange &change)
{
	return hca_->regions.change(user, change);
}

void Card::complete(CqNumber cq, const Completion &completion)
{
	CompletionQueue *queue = hca_->cqs.find(cq);
	if (!queue)
		monitor().log("QP %#x completes on CQ %#x, which is gone", raw(completion.qp), raw(cq));
	if (!(queue && queue->complete(completion)) && completion.syndrome == Syndrome::none)
		adapter_.fail_qp(completion.qp);
}

bool Card::post_event(const Eqe &event)
{
	return is_open() && hca_->events.post(event);
}

void Card::raise(QpEvent event, QpNumber qp)
{
	post_event(object_event(raw(event), raw(qp)));
}

void Card::raise(SrqEvent event, SrqNumber srq)
{
	post_event(object_event(raw(event), raw(srq)));
}

void Card::raise(const PortEvent &event)
{
	const auto eqe = encode(event);
	if (eqe && (spec_.port_management_events || eqe->get(Eqe::type) == EventType::port_change))
		post_event(*eqe);
}

// An InfiniBand entry names no port. The transport knows which port each member is on.
std::vector<MulticastMember> Card::multicast_members(u8, const Gid &group)
{
	return is_open() ? hca_->groups.members(group) : std::vector<MulticastMember>{};
}

} // namespace ridge::model
