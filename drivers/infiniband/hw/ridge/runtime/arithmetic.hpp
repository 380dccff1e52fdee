// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The little of <algorithm> and <numeric> that the module needs. Those headers are not freestanding.
#pragma once

#include <bit>
#include <type_traits>

#include "ridge/hw/types.hpp"

namespace ridge {

template <class T> constexpr T min(T a, std::type_identity_t<T> b)
{
	return b < a ? b : a;
}

template <class T> constexpr T max(T a, std::type_identity_t<T> b)
{
	return a < b ? b : a;
}

template <class T> constexpr T divide_up(T value, std::type_identity_t<T> divisor)
{
	return (value + divisor - 1) / divisor;
}

template <class T> constexpr T round_up(T value, std::type_identity_t<T> multiple)
{
	return divide_up(value, multiple) * multiple;
}

// The least n for which 2^n is at least `value`.
constexpr u32 log2_up(u64 value)
{
	return value <= 1 ? 0 : static_cast<u32>(std::bit_width(value - 1));
}

} // namespace ridge
