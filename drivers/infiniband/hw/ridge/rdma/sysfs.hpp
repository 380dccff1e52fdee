// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A device's files in /sys/class/infiniband, which read as the stock drivers' do.
#pragma once

#include "runtime/rdma.hpp"

namespace ridge::rdma {

extern const attribute_group device_attributes;

void format_firmware_version(ib_device *device, char *text);

} // namespace ridge::rdma
