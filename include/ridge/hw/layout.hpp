// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Records made of big-endian dwords, whose fields are each declared once:
//
//	struct Context : Layout<Context, 64> {
//		static constexpr Field<0x0c, 28, 24> log_size{};
//		static constexpr Field<0x0c, 23, 0, UarIndex> uar{};
//	};
//	auto context = Context{}.set(Context::log_size, 5).set(Context::uar, uar);
//	u32 log_size = context.get(Context::log_size);
//
// A field works only on its own layout, and its position is checked at compile time.
// SOURCES.md says where the layouts come from.
#pragma once

#include <array>
#include <bit>

#include "ridge/hw/endian.hpp"

namespace ridge::hw {

// With RIDGE_CHECK_FIELDS, as in debug builds, set() calls this before it cuts a value to fit. The program
// defines it. `field` has the layout's name and the field's place.
void value_too_wide(const char *field, u64 value);

template <class F> constexpr void check_fit([[maybe_unused]] u64 value)
{
#ifdef RIDGE_CHECK_FIELDS
	if (!F::fits(value))
		value_too_wide(__PRETTY_FUNCTION__, value);
#endif
}

// Bits High to Low of one dword.
template <class Record, std::size_t Offset, unsigned High, unsigned Low, class T> struct BitField {
	static_assert(Low <= High && High < 32);
	using Owner = Record;
	using Value = T;
	static constexpr std::size_t offset = Offset, size = 4;
	static constexpr u32 max = ~0U >> (31 - (High - Low));
	static constexpr u32 mask = max << Low;

	static constexpr bool fits(u64 value) { return value <= max; }

	// To and from a host-order dword, for code that composes or loads a dword in one access.
	// encode() keeps the low bits without complaint, so a counter may wrap through it.
	static constexpr u32 encode(T value) { return (static_cast<u32>(value) & max) << Low; }
	static constexpr T decode(u32 dword) { return static_cast<T>((dword >> Low) & max); }

	static constexpr T load(const Be32 *at) { return decode(at->value()); }
	static constexpr void store(Be32 *at, T value)
	{
		check_fit<BitField>(static_cast<u64>(value));
		*at = (*at & Be32{~mask}) | Be32{encode(value)};
	}
};

// Bits High to Low of two dwords. They keep their place, as the bits of an aligned address do.
template <class Record, std::size_t Offset, unsigned High, unsigned Low, class T> struct WideField {
	static_assert(Low <= High && High < 64);
	using Owner = Record;
	using Value = T;
	static constexpr std::size_t offset = Offset, size = 8;
	static constexpr u64 mask = (~0ULL >> (63 - High)) & (~0ULL << Low);

	static constexpr bool fits(u64 value) { return (value & ~mask) == 0; }

	static constexpr T load(const Be32 *at) { return static_cast<T>(both(at) & mask); }
	static constexpr void store(Be32 *at, T value)
	{
		check_fit<WideField>(static_cast<u64>(value));
		const u64 merged = (both(at) & ~mask) | (static_cast<u64>(value) & mask);
		at[0] = Be32{static_cast<u32>(merged >> 32)};
		at[1] = Be32{static_cast<u32>(merged)};
	}

private:
	static constexpr u64 both(const Be32 *at) { return u64{at[0].value()} << 32 | at[1].value(); }
};

// Whole dwords copied unchanged: a nested layout, a byte string, or an array of either.
template <class Record, std::size_t Offset, class T> struct PartField {
	static_assert(sizeof(T) % 4 == 0 && std::is_trivially_copyable_v<T>);
	using Owner = Record;
	using Value = T;
	static constexpr std::size_t offset = Offset, size = sizeof(T);

	static T load(const Be32 *at)
	{
		T value;
		__builtin_memcpy(static_cast<void *>(&value), at, size);
		return value;
	}
	static void store(Be32 *at, const T &value)
	{
		__builtin_memcpy(static_cast<void *>(at), &value, size);
	}
};

template <class F, class Record>
concept FieldOf = std::is_same_v<typename F::Owner, Record>;

// `Record{}` is all zeroes; a record placed over device memory is left as it is.
template <class Record, std::size_t Size> struct Layout {
	static_assert(Size % 4 == 0);

	template <std::size_t Offset, unsigned High = 31, unsigned Low = 0, class T = u32>
	using Field = BitField<Record, Offset, High, Low, T>;
	template <std::size_t Offset, unsigned Bit> using Flag = BitField<Record, Offset, Bit, Bit, bool>;
	template <std::size_t Offset, class T = u64, unsigned High = 63, unsigned Low = 0>
	using Wide = WideField<Record, Offset, High, Low, T>;
	template <std::size_t Offset, class T> using Part = PartField<Record, Offset, T>;
	template <std::size_t Offset, std::size_t Count> using Bytes = Part<Offset, std::array<u8, Count>>;

	template <FieldOf<Record> F> constexpr typename F::Value get(F) const
	{
		return F::load(&dwords[index_of<F>()]);
	}

	template <FieldOf<Record> F> constexpr Record &set(F, const typename F::Value &value)
	{
		F::store(&dwords[index_of<F>()], value);
		return static_cast<Record &>(*this);
	}

	// The dword that holds a field, for the stores and loads whose order matters.
	template <FieldOf<Record> F> constexpr Be32 &dword_of(F) { return dwords[index_of<F>()]; }
	template <FieldOf<Record> F> constexpr const Be32 &dword_of(F) const { return dwords[index_of<F>()]; }

	Be32 dwords[Size / 4];

private:
	template <class F> static constexpr std::size_t index_of()
	{
		static_assert(F::offset % 4 == 0 && F::offset + F::size <= Size, "field outside its layout");
		return F::offset / 4;
	}
};

} // namespace ridge::hw
