// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// On a kernel with KASAN, hw/ checks that each value fits its field.
#include "ridge/hw/layout.hpp"
#include "runtime/kernel.hpp"

namespace ridge::hw {

void value_too_wide(const char *field, u64 value)
{
	warn_too_wide(field, value);
}

} // namespace ridge::hw
