// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Integers, and the addresses and object numbers that must never be mistaken for each other.
#pragma once

#include <cstddef>
#include <type_traits>

namespace ridge {

// The same types as the kernel's, so that both spellings mix in the module.
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;

enum class BusAddress : u64 {};
enum class UserAddress : u64 {};
enum class IcmAddress : u64 {};

enum class QpNumber : u32 {};
enum class CqNumber : u32 {};
enum class SrqNumber : u32 {};
enum class EqNumber : u32 {};
enum class PdNumber : u32 {};
enum class XrcdNumber : u32 {};
enum class UarIndex : u32 {};
enum class MptIndex : u32 {};

// The integer behind an enumeration, for arithmetic and printing.
template <class T> constexpr auto raw(T value)
{
	if constexpr (std::is_enum_v<T>)
		return static_cast<std::underlying_type_t<T>>(value);
	else
		return value;
}

template <class T>
concept Address =
	std::is_same_v<T, BusAddress> || std::is_same_v<T, UserAddress> || std::is_same_v<T, IcmAddress>;

template <Address A> constexpr A operator+(A base, u64 bytes)
{
	return A{raw(base) + bytes};
}

template <Address A> constexpr u64 operator-(A end, A start)
{
	return raw(end) - raw(start);
}

} // namespace ridge
