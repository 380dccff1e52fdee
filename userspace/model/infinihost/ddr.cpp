// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/infinihost/ddr.hpp"

#include <algorithm>

#include "model/firmware/buffer.hpp"
#include "ridge/hw/infinihost/registers.hpp"

namespace ridge::model::infinihost {

Ddr::Ddr(const pci::ConfigSpace &config) : config_(config), bytes_(static_cast<u8 *>(std::calloc(size, 1)))
{
	if (!bytes_)
		throw std::bad_alloc{};
}

IcmAddress Ddr::start() const
{
	constexpr IcmAddress hidden_start{0xc0000000};
	return hidden() ? hidden_start : IcmAddress{raw(config_.bar_address(hw::infinihost::ddr_bar))};
}

bool Ddr::has_room(IcmAddress address, u64 length) const
{
	return fits_in(size - firmware_size, address - start(), length);
}

bool Ddr::read(IcmAddress address, std::span<u8> into)
{
	if (!has_room(address, into.size()))
		return false;
	std::ranges::copy(bytes().subspan(address - start(), into.size()), into.begin());
	return true;
}

bool Ddr::write(IcmAddress address, std::span<const u8> from)
{
	if (!has_room(address, from.size()))
		return false;
	std::ranges::copy(from, bytes().subspan(address - start()).begin());
	return true;
}

} // namespace ridge::model::infinihost
