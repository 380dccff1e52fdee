// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// libibverbs, as a provider sees it.
#pragma once

#include <cerrno>

// These have C++ forms, which must be seen outside extern "C".
#include <pthread.h>
#include <stdatomic.h>

#include <infiniband/verbs.h>

extern "C" {
#include <infiniband/driver.h>
}

#include "releases.hpp"

namespace ridge::provider {

// A uverbs command or response: the core's part, then the driver's.
template <class Core, class Driver> struct Message {
	Core core;
	Driver driver;
};

} // namespace ridge::provider
