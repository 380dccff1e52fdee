// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The kernel's network side, as net_bindings.c lists it.
#pragma once

#include <net_bindings.hpp>

#include "runtime/kernel.hpp"
