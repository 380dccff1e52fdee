// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The differences between kernels that C++ absorbs by overloading. rdma_compat.c has the rest.
#pragma once

#include "runtime/rdma.hpp"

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

// From Linux 6.17 on, a registration is given a DMA handle before the process's request.
inline bool has_dma_handle(const void * /* request */)
{
	return false;
}

inline bool has_dma_handle(const void *handle, const void * /* request */)
{
	return handle != nullptr;
}

// Linux 7 has renamed resize_cq, which the kernel's own consumers can no longer call.
template <class Operations> constexpr auto &resize_cq_of(Operations &operations)
{
	if constexpr (requires { operations.resize_cq; })
		return operations.resize_cq;
	else
		return operations.resize_user_cq;
}

} // namespace ridge
