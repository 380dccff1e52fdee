// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The memory of the module that a port's cable ends in, as one range of bytes.
//
// The first 256 bytes are alike in every module. An SFP has 256 more at another I2C address. A QSFP has
// further pages of 128 bytes, each of which takes the place of the second half of the first 256.
#include "net/ethtool.hpp"

namespace ridge::net {
namespace {

using eth::ModuleMad;

// The first byte of the memory, by SFF-8024.
enum class Identifier : u8 { sfp = 0x03, qsfp = 0x0c, qsfp_plus = 0x0d, qsfp28 = 0x11 };

constexpr u32 first_part = ModuleMad::page_end, qsfp_page_size = 128;

ModuleAddress address_of(bool is_sfp, u32 offset)
{
	if (offset < first_part)
		return {.offset = static_cast<u16>(offset)};
	if (is_sfp)
		return {.i2c_address = ModuleMad::diagnostics_i2c_address,
			.offset = static_cast<u16>(offset - first_part)};
	return {.page = static_cast<u8>(offset / qsfp_page_size - 1),
		.offset = static_cast<u16>(qsfp_page_size + offset % qsfp_page_size)};
}

} // namespace

Status describe_module(const Interface &interface, ethtool_modinfo &module)
{
	constexpr u8 first_sff_8636_revision = 3;
	std::array<u8, 2> start{};
	TRY(TRY(interface.port())->read_module({}, start));
	const Identifier kind{start[0]};
	if (kind == Identifier::sfp) {
		module.type = ETH_MODULE_SFF_8472;
		module.eeprom_len = ETH_MODULE_SFF_8472_LEN;
		return {};
	}

	TRY(require(kind == Identifier::qsfp || kind == Identifier::qsfp_plus || kind == Identifier::qsfp28));
	const bool is_newer = kind == Identifier::qsfp28 ||
			      (kind == Identifier::qsfp_plus && start[1] >= first_sff_8636_revision);
	module.type = is_newer ? ETH_MODULE_SFF_8636 : ETH_MODULE_SFF_8436;
	module.eeprom_len = ETH_MODULE_SFF_8436_MAX_LEN;
	return {};
}

// A passive SFP cable may lack its second part, which then reads as zeroes.
Status read_module(const Interface &interface, u32 offset, std::span<u8> bytes)
{
	EthernetPort &port = *TRY(interface.port());
	u8 kind = 0;
	TRY(port.read_module({}, {&kind, 1}));
	__builtin_memset(bytes.data(), 0, bytes.size());
	while (!bytes.empty()) {
		const ModuleAddress address = address_of(Identifier{kind} == Identifier::sfp, offset);
		const u32 size = min<std::size_t>(
			bytes.size(), min(ModuleMad::page_end - address.offset, ModuleMad::max_size));
		const Status read = port.read_module(address, bytes.first(size));
		if (read.error().number == ENXIO && offset >= first_part)
			return {};
		TRY(read);
		bytes = bytes.subspan(size);
		offset += size;
	}
	return {};
}

} // namespace ridge::net
