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

// As libibverbs takes it (ridge, or /folder/libridge), or as the loader does (libridge-rdmav34.so).
bool names_ridge(std::string_view entry)
{
	entry.remove_prefix(entry.rfind('/') + 1);
	return entry == "ridge" || entry == "libridge" || entry.starts_with("libridge-rdmav");
}

bool lists_ridge(const char *variable, const char *separators)
{
	for (const char *rest = std::getenv(variable); rest && *rest;) {
		const std::string_view entry{rest, std::strcspn(rest, separators)};
		if (names_ridge(entry))
			return true;
		rest += entry.size();
		rest += std::strspn(rest, separators);
	}
	return false;
}

bool is_named_in_environment()
{
	return lists_ridge("RDMAV_DRIVERS", ":;") || lists_ridge("IBV_DRIVERS", ":;") ||
	       lists_ridge("LD_PRELOAD", ": ");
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
