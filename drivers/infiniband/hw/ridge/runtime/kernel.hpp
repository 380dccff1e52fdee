// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The kernel as C++ sees it: what bindings.c lists, generated for the kernel being built against.
// This is all that core/ and chips/ see of it. net.hpp and rdma.hpp add the rest.
#pragma once

#include <cstddef>

#include <bindings.hpp>

#include "ridge/hw/types.hpp"

namespace ridge {

inline constexpr std::size_t page_size = PAGE_SIZE;
inline constexpr unsigned page_shift = PAGE_SHIFT;

} // namespace ridge
