// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Byte order and typed fields.
#include <gmock/gmock.h>

#include "ridge/hw/layout.hpp"

namespace ridge::test {
namespace {

using testing::ElementsAre;

template <class T> auto bytes_of(const T &value)
{
	return std::bit_cast<std::array<u8, sizeof(T)>>(value);
}

struct Inner : hw::Layout<Inner, 4> {
	static constexpr Field<0x00, 15, 0> low{};
};

struct Sample : hw::Layout<Sample, 20> {
	static constexpr Flag<0x00, 31> top{};
	static constexpr Field<0x00, 28, 24> small{};
	static constexpr Field<0x00, 23, 0, QpNumber> qp{};
	static constexpr Wide<0x04, BusAddress, 63, 12> page{};
	static constexpr Field<0x08, 3, 0> below_page{};
	static constexpr Part<0x0c, Inner> inner{};
	static constexpr Bytes<0x10, 4> text{};
};

template <class Record, class F>
concept CanGet = requires(Record record, F field) { record.get(field); };
template <class F, class Value>
concept CanSet = requires(Sample record, F field, Value value) { record.set(field, value); };

static_assert(CanGet<Inner, decltype(Inner::low)> && !CanGet<Sample, decltype(Inner::low)>);
static_assert(CanSet<decltype(Sample::qp), QpNumber> && !CanSet<decltype(Sample::qp), CqNumber>);
static_assert(!CanSet<decltype(Sample::page), UserAddress>);
static_assert(!std::is_convertible_v<u32, Be32> && !std::is_convertible_v<Be32, u32>);

TEST(BigEndian, StoresTheMostSignificantByteFirst)
{
	EXPECT_THAT(bytes_of(Be16{0x0102}), ElementsAre(1, 2));
	EXPECT_THAT(bytes_of(Be32{0x01020304}), ElementsAre(1, 2, 3, 4));
	EXPECT_THAT(bytes_of(Be64{0x0102030405060708}), ElementsAre(1, 2, 3, 4, 5, 6, 7, 8));
}

TEST(BigEndian, TakesAStoredValueAsItIs)
{
	const u32 stored = std::bit_cast<u32>(std::array<u8, 4>{1, 2, 3, 4});
	EXPECT_EQ(Be32::from_stored(stored).value(), 0x01020304U);
	EXPECT_EQ(Be32{0x01020304}.stored(), stored);
}

TEST(BigEndian, CombinesBits)
{
	EXPECT_EQ((Be32{0xff00f000} | Be32{0x0f}).value(), 0xff00f00fU);
	EXPECT_EQ((Be32{0xff00f000} & Be32{0x0f00ffff}).value(), 0x0f00f000U);
}

TEST(Layout, PutsEachFieldInItsPlace)
{
	const auto sample = Sample{}.set(Sample::top, true)
				    .set(Sample::small, 0x15)
				    .set(Sample::qp, QpNumber{0xabcdef})
				    .set(Sample::below_page, 9)
				    .set(Sample::page, BusAddress{0x1122334455667000})
				    .set(Sample::inner, Inner{}.set(Inner::low, 0xbeef))
				    .set(Sample::text, {'a', 'b', 'c', 'd'});
	EXPECT_THAT(bytes_of(sample), ElementsAre(0x95, 0xab, 0xcd, 0xef, 0x11, 0x22, 0x33, 0x44, 0x55, 0x66,
						  0x70, 0x09, 0, 0, 0xbe, 0xef, 'a', 'b', 'c', 'd'));
	EXPECT_EQ(sample.get(Sample::small), 0x15U);
	EXPECT_EQ(sample.get(Sample::page), BusAddress{0x1122334455667000});
	EXPECT_EQ(sample.get(Sample::inner).get(Inner::low), 0xbeefU);
}

TEST(Layout, KeepsAValueOutOfItsNeighbours)
{
	Sample sample{};
	sample.set(Sample::small, ~0U).set(Sample::page, BusAddress{~0ULL});
	EXPECT_EQ(sample.dword_of(Sample::small).value(), 0x1f000000U);
	EXPECT_EQ(sample.get(Sample::below_page), 0U);

	sample.dword_of(Sample::small) = Be32{~0U};
	EXPECT_EQ(sample.set(Sample::small, 0).dword_of(Sample::small).value(), 0xe0ffffffU);
}

TEST(Layout, SaysWhatFits)
{
	EXPECT_TRUE(Sample::small.fits(31));
	EXPECT_FALSE(Sample::small.fits(32));
	EXPECT_TRUE(Sample::page.fits(0x1000));
	EXPECT_FALSE(Sample::page.fits(0x1800));
}

} // namespace
} // namespace ridge::test
