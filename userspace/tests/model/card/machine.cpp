// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "tests/model/card/machine.hpp"

#include <algorithm>
#include <linux/pci_regs.h>

#include "model/program/options.hpp"
#include "ridge/hw/names.hpp"

namespace ridge::model::card_test {

namespace {

using hw::Hcr;

// Nothing is freed, and some tests start the card three times.
constexpr u64 ram_size = 144 << 20;

CardChoice parse_choice(const std::string &name)
{
	const std::string option = "socket:0:" + name;
	return parse_options(std::array{"--card", option.c_str()}).cards.at(0).choice;
}

} // namespace

Machine::Machine(const std::string &name, std::optional<u64> seed)
	: ram_(static_cast<u8 *>(std::calloc(ram_size, 1)), std::free), monitor(environment, 0, name),
	  fabric(environment.scheduler)
{
	environment.strict = true;
	environment.hostility = Hostility{seed};
	environment.log = std::getenv("RIDGE_MODEL_LOG") ? stderr : nullptr;
	card = make_card({monitor, *this, fabric, 0}, parse_choice(name));
	fabric.lay_cables(Topology::switched);
	mailbox = allocate(hw::mailbox_size);
	enable_card();
}

bool Machine::read(BusAddress address, std::span<u8> into)
{
	if (!fits_in(ram_size, raw(address), into.size()))
		return false;
	std::copy_n(&at<u8>(address), into.size(), into.begin());
	return true;
}

bool Machine::write(BusAddress address, std::span<const u8> from)
{
	if (!fits_in(ram_size, raw(address), from.size()))
		return false;
	std::ranges::copy(from, &at<u8>(address));
	return true;
}

BusAddress Machine::allocate(u64 size)
{
	const u64 alignment = std::has_single_bit(size) ? std::max(size, page) : page;
	const u64 start = (used_ + alignment - 1) / alignment * alignment;
	used_ = start + size;
	if (used_ > ram_size)
		throw std::bad_alloc{};
	return BusAddress{start};
}

void Machine::enable_card()
{
	configure<u32>(PCI_BASE_ADDRESS_0, 0xf0000000);
	configure<u32>(PCI_BASE_ADDRESS_2, 0xe0000000);
	configure<u32>(PCI_BASE_ADDRESS_4, 0xd0000000);
	configure<u16>(PCI_COMMAND, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
}

void Machine::enable_msix()
{
	configure<u16>(card->config().identity().msix_capability + PCI_MSIX_FLAGS, PCI_MSIX_FLAGS_ENABLE);
}

u32 Machine::read_register(u32 offset)
{
	Be32 value{};
	card->read_bar(hw::register_bar, offset, writable_bytes_of(value));
	return value.value();
}

Hcr Machine::registers_for(const Request &request)
{
	toggle = !toggle;
	return Hcr{}
		.set(Hcr::input, request.input)
		.set(Hcr::input_modifier, request.modifier)
		.set(Hcr::output, request.output)
		.set(Hcr::token, request.token.value_or(hw::polling_token))
		.set(Hcr::event, request.token.has_value())
		.set(Hcr::toggle, toggle)
		.set(Hcr::opcode_modifier, request.opcode_modifier)
		.set(Hcr::opcode, request.opcode)
		.set(Hcr::go, true);
}

void Machine::post(const Hcr &registers)
{
	for (u32 i = 0; i < std::size(registers.dwords); ++i)
		write_register(Hcr::bar_offset + i * sizeof(u32), registers.dwords[i].value());
}

Hcr Machine::wait()
{
	for (unsigned polls = 0; polls < 1000; ++polls) {
		Hcr registers{};
		card->read_bar(hw::register_bar, Hcr::bar_offset, writable_bytes_of(registers));
		if (!registers.get(Hcr::go))
			return registers;
		environment.scheduler.advance(10us);
	}
	throw std::runtime_error("the go bit stays set");
}

Status Machine::run(const Request &request)
{
	post(request);
	return wait().get(Hcr::status);
}

void Machine::must(Status status)
{
	if (status != Status::ok)
		throw std::runtime_error(std::string{"a command failed: "} + hw::name_of(status));
}

std::vector<Rule> Machine::take_breaches()
{
	std::vector<Rule> rules;
	rules.reserve(environment.breaches.size());
	for (const auto &[rule, count] : environment.breaches)
		rules.push_back(rule);
	environment.breaches.clear();
	return rules;
}

} // namespace ridge::model::card_test
