// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// How a guest tells counter.cpp that a measurement starts or ends.
#pragma once

#include <array>

namespace ridge::bench {

// An x86 instruction that does nothing, and that no compiler writes.
inline constexpr std::array<unsigned char, 7> mark_code{0x0f, 0x1f, 0x80, 'R', 'D', 'G', 'E'};

inline void mark()
{
	asm volatile(".byte 0x0f, 0x1f, 0x80; .ascii \"RDGE\"" ::: "memory");
}

} // namespace ridge::bench
