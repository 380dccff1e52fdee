// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Markers say what a test needs, and what kind it is. A test has its own, its suite's and its value's.
//
//	MARK_SUITE(Xrc, connectx);
//	MARKED_TEST_F(Tolerance, KeepsItsReceives, ridge_provider, slow) { ... }
//	INSTANTIATE_TEST_SUITE_P(Verbs, Sweep, testing::ValuesIn(verbs), marked_by_value);
//
// A behaviour with none holds on any card, module and provider. main.cpp has the options that choose among
// them.
#pragma once

#include <set>
#include <string>

#include <gtest/gtest.h>

namespace ridge::test {

using Markers = std::set<std::string>;

// Adds to the markers that a command line may name.
std::string declare_marker(const char *name);

namespace marker {
#define RIDGE_MARKER(name) inline const std::string name = declare_marker(#name)

// The card that a test needs.
RIDGE_MARKER(connectx);
RIDGE_MARKER(connectx3);
RIDGE_MARKER(infinihost);
RIDGE_MARKER(infiniband);
RIDGE_MARKER(ethernet); // Its ports are eth0 and eth1.

// The software and the machine that it needs.
RIDGE_MARKER(ridge_module);
RIDGE_MARKER(ridge_provider);
RIDGE_MARKER(rules);	    // Device-managed steering, and both ports up.
RIDGE_MARKER(unmanaged);    // No subnet manager, since the test plays it.
RIDGE_MARKER(small_tables); // Tables that it can fill.
RIDGE_MARKER(full_size);    // The default tables, and an active port.
RIDGE_MARKER(huge_pages);   // Huge pages of 2 MiB.
RIDGE_MARKER(own_boot);	    // Something more, which its comment names.

// When it is worth its time.
RIDGE_MARKER(slow);  // Not in every boot.
RIDGE_MARKER(quick); // In `make test`, though the rest of its program is for `make soak`.

// What it does.
RIDGE_MARKER(kernel_path);	   // Posts and polls through the kernel.
RIDGE_MARKER(dma_buf);		   // Registers memory from /dev/udmabuf.
RIDGE_MARKER(rare_packets);	   // Sends XRC packets or invalidations.
RIDGE_MARKER(longest_srq);	   // Creates the longest SRQ that the device reports.
RIDGE_MARKER(one_verb);		   // Fails each step of one verb in turn.
RIDGE_MARKER(binding);		   // Probes and removes its card.
RIDGE_MARKER(restart);		   // Has its card fail and start again, under the same name.
RIDGE_MARKER(failing_allocations); // Fails each allocation in turn.
RIDGE_MARKER(single_pages);	   // Fails every allocation of more than a page.

#undef RIDGE_MARKER
} // namespace marker

// An empty part of a name stands for any.
struct TestName {
	std::string suite, test, value;

	auto operator<=>(const TestName &) const = default;
};

bool mark(const TestName &tests, const Markers &markers);

#define RIDGE_MARK(suite, test_name, ...)                                        \
	[[maybe_unused]] static const bool marked_##suite##_##test_name = [] {   \
		using namespace ::ridge::test::marker;                           \
		return ::ridge::test::mark({#suite, #test_name}, {__VA_ARGS__}); \
	}()

#define MARK_SUITE(suite, ...) RIDGE_MARK(suite, , __VA_ARGS__)
#define MARKED_TEST(suite, name, ...)         \
	RIDGE_MARK(suite, name, __VA_ARGS__); \
	TEST(suite, name)
#define MARKED_TEST_F(suite, name, ...)       \
	RIDGE_MARK(suite, name, __VA_ARGS__); \
	TEST_F(suite, name)
#define MARKED_TEST_P(suite, name, ...)       \
	RIDGE_MARK(suite, name, __VA_ARGS__); \
	TEST_P(suite, name)

// Names the tests of a value that has the members `name` and `markers`, and marks them.
inline constexpr auto marked_by_value = [](const auto &info) -> std::string {
	mark({.value = info.param.name}, info.param.markers);
	return info.param.name;
};

} // namespace ridge::test
