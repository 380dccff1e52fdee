// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* As wrappers.c, for the RDMA core. */
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>

/* clang-format off */

size_t wrap_ib_umem_num_pages(struct ib_umem *umem) { return ib_umem_num_pages(umem); }
int wrap_ib_copy_from_udata(void *to, struct ib_udata *udata, size_t size)
{ return copy_from_user(to, udata->inbuf, size) ? -EFAULT : 0; }
int wrap_ib_copy_to_udata(struct ib_udata *udata, const void *from, size_t size)
{ return copy_to_user(udata->outbuf, from, size) ? -EFAULT : 0; }
bool wrap_ib_is_udata_cleared(struct ib_udata *udata, size_t offset, size_t size)
{ return ib_is_udata_cleared(udata, offset, size); }
struct ib_ucontext *wrap_rdma_udata_to_context(struct ib_udata *udata)
{ return container_of(udata, struct uverbs_attr_bundle, driver_udata)->context; }
void wrap_ib_flush_events(void) { flush_workqueue(ib_wq); }
int wrap_ib_width_enum_to_int(enum ib_port_width width) { return ib_width_enum_to_int(width); }
unsigned long wrap_vma_pages(struct vm_area_struct *vma) { return vma_pages(vma); }
unsigned long wrap_vma_page_offset(struct vm_area_struct *vma) { return vma->vm_pgoff; }

int wrap_rdma_user_mmap_io(struct ib_ucontext *context, struct vm_area_struct *vma, phys_addr_t address,
			   bool write_combining)
{
	pgprot_t protection = write_combining ? pgprot_writecombine(vma->vm_page_prot) :
						pgprot_noncached(vma->vm_page_prot);

	return rdma_user_mmap_io(context, vma, PHYS_PFN(address), PAGE_SIZE, protection, NULL);
}
