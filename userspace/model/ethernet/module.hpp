// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The memory of a passive copper cable's plug. The layouts are those of SFF-8472 and SFF-8636; the contents
// are the model's own.
#pragma once

#include <array>

#include "ridge/hw/types.hpp"

namespace ridge::model::ethernet {

enum class Module { sfp, qsfp };

// At I2C address 0x50. Such a cable has no further page, and no diagnostics at 0x51.
std::array<u8, 256> memory_of(Module module, u64 serial_number);

} // namespace ridge::model::ethernet
