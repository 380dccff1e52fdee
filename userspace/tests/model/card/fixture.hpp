// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Runs a suite on several cards. A test fails if it breaks a rule that it does not claim.
#pragma once

#include <algorithm>
#include <gtest/gtest.h>

#include "tests/model/card/driver.hpp"

namespace ridge::model::card_test {

class CardTest : public testing::TestWithParam<const char *>, public Driver {
protected:
	explicit CardTest(std::optional<u64> seed = {}) : Driver(GetParam(), seed) {}

	void TearDown() override { EXPECT_EQ(take_breaches(), std::vector<Rule>{}); }

	// Whether this rule, and no other, was broken since the last call.
	testing::AssertionResult broke(Rule rule)
	{
		const std::vector<Rule> rules = take_breaches();
		if (rules == std::vector{rule})
			return testing::AssertionSuccess();
		return testing::AssertionFailure()
		       << "the broken rules are " << testing::PrintToString(rules);
	}
};

class BootedTest : public CardTest {
protected:
	using CardTest::CardTest;
	void SetUp() override { boot(); }
};

inline std::string card_name(const testing::TestParamInfo<const char *> &info)
{
	std::string name = info.param;
	std::ranges::replace_if(name, [](char letter) { return letter == '-' || letter == ','; }, '_');
	return name;
}

#define SUITE(Name, Base, ...)       \
	class Name : public Base {}; \
	INSTANTIATE_TEST_SUITE_P(, Name, testing::Values(__VA_ARGS__), card_name)

#define EACH_FAMILY "connectx3", "sinai", "tavor"

} // namespace ridge::model::card_test
