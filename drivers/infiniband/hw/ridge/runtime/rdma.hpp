// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The RDMA core, as rdma_bindings.c lists it.
#pragma once

#include <rdma_bindings.hpp>

#include "runtime/kernel.hpp"
