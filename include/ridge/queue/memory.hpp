// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Access to memory that the card may be reading or writing at the same time.
#pragma once

#include <bit>

#include "ridge/hw/layout.hpp"

// The steps of a post or a poll are written apart, and compiled as one function.
#define RIDGE_HOT [[gnu::always_inline]] inline
#define RIDGE_HOT_LAMBDA __attribute__((always_inline))

namespace ridge::queue {

// In any order and width, for bytes that the card does not trust yet or no longer changes.
template <class T> RIDGE_HOT void put(u8 *at, const T &value)
{
	__builtin_memcpy(at, &value, sizeof(T));
}

// Sets a field of the record at `at`, and clears the rest of its dword. Segments are written in place like
// this because compilers make slow work of building one in registers.
template <class F> RIDGE_HOT void put(u8 *at, F, const typename F::Value &value)
{
	if constexpr (requires { F::encode(value); })
		put(at + F::offset, Be32{F::encode(value)});
	else if constexpr (requires { F::mask; })
		put(at + F::offset, Be64{value & F::mask});
	else
		put(at + F::offset, value);
}

template <class T> RIDGE_HOT T get(const u8 *at)
{
	T value;
	__builtin_memcpy(static_cast<void *>(&value), at, sizeof(T));
	return value;
}

// In exactly one access, for the words that hand something over.
template <class T> RIDGE_HOT void publish(u8 *at, BigEndian<T> value)
{
	using Word [[gnu::may_alias]] = T;
	*reinterpret_cast<volatile Word *>(at) = value.stored();
}

// Publishes the dword of `record` that holds `field`, to the copy of the record at `at`.
template <class Record, hw::FieldOf<Record> F> RIDGE_HOT void publish(u8 *at, const Record &record, F field)
{
	publish(at + F::offset, record.dword_of(field));
}

// Reads a field of the record at `at`, by the narrowest load that covers it.
template <class F> RIDGE_HOT typename F::Value get(const u8 *at, F)
{
	constexpr u32 low = std::countr_zero(F::mask), high = 31 - std::countl_zero(F::mask);
	u32 bits;
	if constexpr (low / 8 == high / 8)
		bits = u32{at[F::offset + 3 - low / 8]} >> low % 8;
	else if constexpr (low / 16 == high / 16)
		bits = get<Be16>(at + F::offset + 2 - low / 16 * 2).value() >> low % 16;
	else
		bits = get<Be32>(at + F::offset).value() >> low;
	return static_cast<typename F::Value>(bits & F::max);
}

// Reads a field together with the bits above it. That saves an instruction, for a caller that masks the
// value anyway.
template <class F> RIDGE_HOT u32 get_with_neighbours(const u8 *at, F)
{
	constexpr u32 low = std::countr_zero(F::mask);
	static_assert(low % 8 == 0 && F::offset >= low / 8);
	return get<Be32>(at + F::offset - low / 8).value();
}

// In exactly one access, for a word that the card may change at any moment.
template <class T = u8> RIDGE_HOT T peek(const u8 *at)
{
	using Word [[gnu::may_alias]] = T;
	return *reinterpret_cast<const volatile Word *>(at);
}

// For the words that one CPU reads while another, which holds their lock, writes them.
template <class T> RIDGE_HOT T read_once(const T &word)
{
	T value;
	__atomic_load(&word, &value, __ATOMIC_ACQUIRE);
	return value;
}

template <class T> RIDGE_HOT void write_once(T &word, std::type_identity_t<T> value)
{
	__atomic_store(&word, &value, __ATOMIC_RELEASE);
}

// For such a word that is only compared, just after a barrier. Unlike an atomic load, this lets the compiler
// load and compare in one instruction.
template <class T> RIDGE_HOT T glimpse(const T &word)
{
	return word;
}

// A doorbell or a doorbell record as the single word that it is written as.
template <class Record> RIDGE_HOT auto as_word(const Record &record)
{
	return std::bit_cast<std::conditional_t<sizeof(Record) == sizeof(Be64), Be64, Be32>>(record);
}

template <class Env, class Doorbell>
RIDGE_HOT void ring(const typename Env::Uar &uar, const Doorbell &doorbell)
{
	Env::Order::writes_before_doorbell();
	uar.write(Doorbell::uar_offset, as_word(doorbell));
}

// For a doorbell whose two dwords are at hand in host order.
template <class Env, class Doorbell> RIDGE_HOT void ring(const typename Env::Uar &uar, u32 high, u32 low)
{
	Env::Order::writes_before_doorbell();
	uar.write(Doorbell::uar_offset, Be64{u64{high} << 32 | low});
}

constexpr u32 align_up(u32 value, u32 power_of_two)
{
	return (value + power_of_two - 1) & ~(power_of_two - 1);
}

} // namespace ridge::queue
