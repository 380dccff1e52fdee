// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/ethernet/module.hpp"

#include <algorithm>
#include <numeric>
#include <span>

#include "model/core/monitor.hpp"

namespace ridge::model::ethernet {

namespace {

constexpr u8 sfp_identifier = 0x03, qsfp_plus_identifier = 0x0d;

// Both kinds describe themselves in 96 bytes, with these fields in the same places.
void describe_cable(std::span<u8> description, u8 identifier, const char *part, u64 serial_number)
{
	constexpr std::size_t connector = 2, bit_rate = 12, metres = 18, vendor = 20, part_number = 40;
	constexpr std::size_t first_checksum = 63, serial = 68, second_checksum = 95;
	constexpr u8 copper_pigtail = 0x21, hundreds_of_megabaud = 103;

	const auto write_text = [&](std::size_t offset, const std::string &text) {
		std::ranges::copy(formatted("%-16.16s", text.c_str()), &description[offset]);
	};
	description[0] = identifier;
	description[connector] = copper_pigtail;
	description[bit_rate] = hundreds_of_megabaud;
	description[metres] = 1;
	write_text(vendor, "Ridge model");
	write_text(part_number, part);
	write_text(serial, formatted("%016llX", serial_number));

	const auto sum = [&](std::size_t from, std::size_t to) {
		return std::accumulate(&description[from], &description[to], 0U);
	};
	description[first_checksum] = sum(0, first_checksum);
	description[second_checksum] = sum(first_checksum + 1, second_checksum);
}

} // namespace

std::array<u8, 256> memory_of(Module module, u64 serial_number)
{
	std::array<u8, 256> memory{};
	if (module == Module::sfp) {
		constexpr std::size_t extended_identifier = 1, cable_technology = 8;
		constexpr u8 defined_by_this_memory = 0x04, passive = 0x04;
		memory[extended_identifier] = defined_by_this_memory;
		memory[cable_technology] = passive;
		describe_cable(memory, sfp_identifier, "SFP-DAC-1M", serial_number);
		return memory;
	}

	constexpr std::size_t status = 2, upper_page = 128, compliance = 131, technology = 147;
	constexpr u8 flat_memory = 0x04, cr4_40g = 0x08, unequalised_copper = 0xa0;
	memory[0] = qsfp_plus_identifier;
	memory[status] = flat_memory;
	memory[compliance] = cr4_40g;
	memory[technology] = unequalised_copper;
	describe_cable(std::span{memory}.subspan(upper_page), qsfp_plus_identifier, "QSFP-DAC-1M",
		       serial_number);
	return memory;
}

} // namespace ridge::model::ethernet
