// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The two CRCs of an InfiniBand packet. Both start as all ones, shift right and end complemented.
#pragma once

#include <array>
#include <span>

#include "ridge/hw/types.hpp"

namespace ridge::model {

template <class T, T ReflectedPolynomial> T crc(std::span<const u8> bytes)
{
	static constexpr auto table = [] {
		std::array<T, 256> entries{};
		for (unsigned byte = 0; byte < entries.size(); ++byte) {
			T value = byte;
			for (int bit = 0; bit < 8; ++bit)
				value = value >> 1 ^ (value & 1 ? ReflectedPolynomial : 0);
			entries[byte] = value;
		}
		return entries;
	}();

	T value = ~T{};
	for (const u8 byte : bytes)
		value = value >> 8 ^ table[static_cast<u8>(value ^ byte)];
	return ~value;
}

inline constexpr auto crc32 = crc<u32, 0xedb88320>; // polynomial 0x04c11db7, as in Ethernet
inline constexpr auto crc16 = crc<u16, 0xd008>;	    // polynomial 0x100b

} // namespace ridge::model
