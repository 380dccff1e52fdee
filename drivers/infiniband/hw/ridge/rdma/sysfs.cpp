// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rdma/sysfs.hpp"

#include "rdma/device.hpp"

namespace ridge::rdma {
namespace {

const Identity &identity_of(const ib_device *device)
{
	return Device::of(device).capabilities().identity;
}

template <int Show(const Device &, char *)> constexpr device_attribute read_only(const char *name)
{
	device_attribute file{};
	file.attr.name = name;
	file.attr.mode = 0444;
	file.show = [](auto *directory, auto *, char *text) -> ssize_t {
		const auto *inside = reinterpret_cast<const u8 *>(directory);
		return Show(
			Device::of(reinterpret_cast<const ib_device *>(inside - offsetof(ib_device, dev))),
			text);
	};
	return file;
}

int show_model(const Device &device, char *text)
{
	return sysfs_emit(text, "%s\n", device.capabilities().identity.model);
}

int show_revision(const Device &device, char *text)
{
	return sysfs_emit(text, "%x\n", device.hardware_revision());
}

int show_board(const Device &device, char *text)
{
	return sysfs_emit(text, "%s\n", device.capabilities().identity.board);
}

constinit device_attribute hca_type = read_only<show_model>("hca_type");
constinit device_attribute hw_rev = read_only<show_revision>("hw_rev");
constinit device_attribute board_id = read_only<show_board>("board_id");
constinit attribute *files[] = {&hca_type.attr, &hw_rev.attr, &board_id.attr, nullptr};

} // namespace

constinit const attribute_group device_attributes{.attrs = files};

void format_firmware_version(ib_device *device, char *text)
{
	const Identity &identity = identity_of(device);
	snprintf(text, IB_FW_VERSION_NAME_MAX, "%u.%u.%u", identity.firmware_major, identity.firmware_minor,
		 identity.firmware_subminor);
}

} // namespace ridge::rdma
