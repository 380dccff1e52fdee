// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// How much memory a test program has, as the kernel reports it.
#pragma once

#include <fstream>

#include "support/verbs.hpp"

namespace ridge::test {

// The number after `key` in one of the kernel's reports on memory.
inline u64 bytes_in(const char *path, const std::string &key)
{
	std::ifstream file{path};
	std::string word;
	while (file >> word && word != key) {
	}
	u64 kibibytes = 0;
	require(bool{file >> kibibytes}, "the kernel does not report " + key);
	return 1024 * kibibytes;
}

inline u64 private_memory()
{
	return bytes_in("/proc/self/smaps_rollup", "Anonymous:");
}

inline u64 address_space()
{
	return bytes_in("/proc/self/status", "VmSize:");
}

} // namespace ridge::test
