// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Arbel's doorbell records. A context names one by its index in a UAR's own pages of context memory.
#pragma once

#include "firmware/icm.hpp"
#include "firmware/records.hpp"

namespace ridge::chips::infinihost {

struct UarContext {
	Firmware &firmware;
	IcmAddress base;
	u32 size;
};

Result<Box<KernelRecords>> make_kernel_records(const UarContext &context, Dma &dma);
Result<Box<UserRecords>> make_user_records(const UarContext &context, ib_device &device);

} // namespace ridge::chips::infinihost
