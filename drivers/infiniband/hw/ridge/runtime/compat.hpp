// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The differences between kernels that C++ absorbs by overloading. compat.c has the rest.
#pragma once

#include "runtime/kernel.hpp"

namespace ridge {

// create_cq is given an attribute bundle from Linux 6.11 on.
inline ib_udata *udata_of(ib_udata *udata)
{
	return udata;
}

inline ib_udata *udata_of(uverbs_attr_bundle *bundle)
{
	return bundle ? &bundle->driver_udata : nullptr;
}

// reg_user_mr is given a DMA handle before its udata from Linux 6.17 on.
inline bool has_dma_handle(ib_udata *)
{
	return false;
}

inline bool has_dma_handle(const void *handle, ib_udata *)
{
	return handle != nullptr;
}

} // namespace ridge
