// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The differences between the supported kernels' RDMA cores that C++ cannot absorb by overloading. */
#include <linux/mm.h>
#include <linux/version.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>

void wrap_vma_forbid_writing(struct vm_area_struct *vma)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 3, 0)
	vm_flags_clear(vma, VM_MAYWRITE);
#else
	vma->vm_flags &= ~VM_MAYWRITE;
#endif
}

struct ib_device *wrap_ib_alloc_device(size_t size)
{
#ifdef ib_alloc_device_with_net
	return _ib_alloc_device(size, &init_net);
#else
	return _ib_alloc_device(size);
#endif
}

struct ib_umem *wrap_ib_umem_get(struct ib_device *device, unsigned long address, size_t size, int access)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(7, 2, 0)
	return ib_umem_get_va(device, address, size, access);
#else
	return ib_umem_get(device, address, size, access);
#endif
}
