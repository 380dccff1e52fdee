// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The three queue formats.
#pragma once

#include "ridge/hw/types.hpp"

namespace ridge::queue {

// Arbel in compatibility mode uses Tavor's format, and Sinai uses Arbel's.
enum class Format : u8 { tavor, arbel, connectx };

} // namespace ridge::queue
