// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Which devices the provider serves, and its registration with libibverbs.
#include <cstdio>
#include <cstring>

#include <rdma/mlx4-abi.h>
#include <rdma/mthca-abi.h>

#include "context.hpp"
#include "ridge/hw/products.hpp"
#include "selection.hpp"

namespace ridge::provider {

namespace {

using queue::Format;

// A match entry points at one of these.
constinit Format tavor = Format::tavor, arbel = Format::arbel, connectx = Format::connectx;

constexpr Format &format_of(const hw::Product &product)
{
	return product.is_connectx() ? connectx : product.is_mem_free() ? arbel : tavor;
}

// A family's devices, up to the first empty entry. The PCI IDs serve kernels that report no driver ID. Under
// mthca, only they tell the format.
constexpr auto match_table(bool is_connectx)
{
	std::array<verbs_match_ent, std::size(hw::products) + 1> table{};
	auto *entry = table.begin();
	if (is_connectx)
		*entry++ = {.driver_data = &connectx,
			    .u = {.driver_id = RDMA_DRIVER_MLX4},
			    .kind = VERBS_MATCH_DRIVER_ID};
	for (const hw::Product &product : hw::products)
		if (product.is_connectx() == is_connectx)
			*entry++ = {.driver_data = &format_of(product),
				    .vendor = product.vendor,
				    .device = product.device,
				    .kind = VERBS_MATCH_PCI};
	return table;
}

constexpr auto connectx_devices = match_table(true), infinihost_devices = match_table(false);

bool serves(verbs_sysfs_dev *device)
{
	return device->match && is_wanted_for(device->ibdev_path);
}

verbs_device *add_device(verbs_sysfs_dev *found)
{
	auto *device = new Device{};
	if (device) {
		device->format = *static_cast<const Format *>(found->match->driver_data);
		device->abi_version = found->abi_ver;
	}
	return device;
}

constexpr verbs_device_ops driver(const verbs_match_ent *devices, u32 oldest_abi, u32 newest_abi)
{
	return {.name = "ridge",
		.match_min_abi_version = oldest_abi,
		.match_max_abi_version = newest_abi,
		.match_table = devices,
		.match_device = serves,
		.alloc_context = Context::open,
		.alloc_device = add_device,
		.uninit_device = [](verbs_device *device) { delete static_cast<Device *>(device); }};
}

constexpr verbs_device_ops connectx_driver =
	driver(connectx_devices.data(), MLX4_IB_UVERBS_NO_DEV_CAPS_ABI_VERSION, MLX4_IB_UVERBS_ABI_VERSION);
constexpr verbs_device_ops infinihost_driver =
	driver(infinihost_devices.data(), MTHCA_UVERBS_ABI_VERSION, MTHCA_UVERBS_ABI_VERSION);

[[gnu::constructor]] void register_drivers()
{
	if (!is_in_its_own_libibverbs())
		return;
	verbs_register_driver(&connectx_driver);
	verbs_register_driver(&infinihost_driver);
}

} // namespace

} // namespace ridge::provider
