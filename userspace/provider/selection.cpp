// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "selection.hpp"

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include <config.h>
#include <dlfcn.h>

#include "rdma_core.hpp"

namespace ridge::provider {

namespace {

using Path = std::array<char, PATH_MAX>;

bool leads_to(const char *link, std::string_view ending)
{
	Path target{};
	return realpath(link, target.data()) && std::string_view{target.data()}.ends_with(ending);
}

bool is_named_in_environment()
{
	for (const char *variable : {"RDMAV_DRIVERS", "IBV_DRIVERS", "LD_PRELOAD"})
		if (const char *value = std::getenv(variable); value && std::strstr(value, "ridge"))
			return true;
	return false;
}

} // namespace

// The library's file name ends with its release: libibverbs.so.1.14.56.1.
bool is_in_its_own_libibverbs()
{
	Dl_info library{};
	if (dladdr(reinterpret_cast<void *>(verbs_register_driver), &library) &&
	    leads_to(library.dli_fname, "." RDMA_CORE_RELEASE))
		return true;
	if (is_named_in_environment())
		std::fputs("libridge: built for rdma-core " RDMA_CORE_RELEASE
			   ", and this is another; the stock provider takes over\n",
			   stderr);
	return false;
}

bool is_wanted_for(const char *device_path)
{
	Path driver{};
	std::snprintf(driver.data(), driver.size(), "%s/device/driver", device_path);
	return is_named_in_environment() || leads_to(driver.data(), "/ib_ridge");
}

} // namespace ridge::provider
