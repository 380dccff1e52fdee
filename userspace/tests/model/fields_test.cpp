// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// In this program, a value too wide for its field fails the test that sets it.
#include <gtest/gtest-spi.h>

#include "ridge/hw/connectx/contexts.hpp"

void ridge::hw::value_too_wide(const char *field, u64 value)
{
	ADD_FAILURE() << value << " is too wide for " << field;
}

namespace ridge::hw::connectx {
namespace {

TEST(Fields, AValueThatDoesNotFitIsReported)
{
	QpContext{}.set(QpContext::page_offset, 63).set(QpContext::mtt_offset, 8);
	EXPECT_NONFATAL_FAILURE(QpContext{}.set(QpContext::page_offset, 64), "QpContext, 144, 11, 6");
	EXPECT_NONFATAL_FAILURE(QpContext{}.set(QpContext::mtt_offset, 4), "4 is too wide");
}

// The stock drivers leave these at zero, or set them together, so no run of theirs shows where they are.
TEST(Fields, LieWhereIpxeAndIllumosHaveThem)
{
	EXPECT_EQ(QpContext{}.set(QpContext::page_offset, 63).dwords[0x90 / 4].value(), 0xfc0U);
	EXPECT_EQ(Mpt{}.set(Mpt::local_invalidate_enable, true).dwords[0x0c / 4].value(), 1U << 25);
	EXPECT_EQ(Mpt{}.set(Mpt::remote_invalidate_enable, true).dwords[0x0c / 4].value(), 1U << 24);
}

} // namespace
} // namespace ridge::hw::connectx
