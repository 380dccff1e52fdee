// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// When the provider steps aside, so that libibverbs goes on to the stock one.
#pragma once

namespace ridge::provider {

// Private structures change between releases even under one ABI number, so only the very same one will do.
bool is_in_its_own_libibverbs();

// Named in the environment, it serves any card. From libibverbs' configuration it follows the module.
bool is_wanted_for(const char *device_path);

} // namespace ridge::provider
