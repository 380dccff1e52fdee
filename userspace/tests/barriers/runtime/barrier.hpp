// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Takes the place of the module's own header. The test defines these.
#pragma once

#include "runtime/kernel.hpp"

namespace ridge::barrier::inline observed {

void store_then_store();
void load_then_load();
void load_then_store();
void store_then_register();

} // namespace ridge::barrier::inline observed
