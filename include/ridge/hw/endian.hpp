// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Byte order as a type: the cards and the wire are big-endian.
#pragma once

#include <bit>

#include "ridge/hw/types.hpp"

namespace ridge {

template <class T> class BigEndian {
public:
	BigEndian() = default;
	constexpr explicit BigEndian(T value) : stored_(convert(value)) {}

	// For a value that is big-endian already, such as a work request's immediate data.
	static constexpr BigEndian from_stored(T stored) { return std::bit_cast<BigEndian>(stored); }

	constexpr T value() const { return convert(stored_); }
	constexpr T stored() const { return stored_; }

	constexpr bool operator==(const BigEndian &) const = default;
	constexpr BigEndian operator|(BigEndian other) const { return from_stored(stored_ | other.stored_); }
	constexpr BigEndian operator&(BigEndian other) const { return from_stored(stored_ & other.stored_); }

private:
	static constexpr T convert(T value)
	{
		if constexpr (std::endian::native == std::endian::big)
			return value;
		else if constexpr (sizeof(T) == 2)
			return __builtin_bswap16(value);
		else if constexpr (sizeof(T) == 4)
			return __builtin_bswap32(value);
		else
			return __builtin_bswap64(value);
	}

	T stored_;
};

using Be16 = BigEndian<u16>;
using Be32 = BigEndian<u32>;
using Be64 = BigEndian<u64>;

} // namespace ridge
