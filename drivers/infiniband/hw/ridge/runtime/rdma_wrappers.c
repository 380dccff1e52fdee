// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* As wrappers.c, for the RDMA core. */
#include <linux/pid_namespace.h>
#include <linux/sched/mm.h>
#include <net/netlink.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>

/* clang-format off */

size_t wrap_ib_umem_num_dma_blocks(struct ib_umem *umem, size_t size) { return ib_umem_num_dma_blocks(umem, size); }
bool wrap_ib_umem_is_writable(struct ib_umem *umem) { return umem->writable; }
size_t wrap_ib_umem_find_best_pgsz(struct ib_umem *umem, u64 sizes, u64 start)
{ return ib_umem_find_best_pgsz(umem, sizes, start); }
struct scatterlist *wrap_ib_umem_first_element(struct ib_umem *umem) { return umem->sgt_append.sgt.sgl; }
unsigned int wrap_ib_umem_element_count(struct ib_umem *umem) { return umem->sgt_append.sgt.nents; }

struct scatterlist *wrap_sg_take_bus_range(struct scatterlist *element, u64 *start, u64 *end)
{
	*start = sg_dma_address(element);
	*end = *start + sg_dma_len(element);
	return sg_next(element);
}

struct ib_umem *wrap_ib_umem_get_dma_buf(struct ib_device *device, u64 offset, size_t size, int fd, int access)
{
	struct ib_umem_dmabuf *shared = ib_umem_dmabuf_get_pinned(device, offset, size, fd, access);

	return IS_ERR(shared) ? ERR_CAST(shared) : &shared->umem;
}

struct mm_struct *wrap_grab_current_mm(void) { mmgrab(current->mm); return current->mm; }
int wrap_current_thread(void) { return task_pid_nr(current); }

bool wrap_thread_exists(int thread)
{
	bool exists;

	rcu_read_lock();
	exists = find_pid_ns(thread, &init_pid_ns);
	rcu_read_unlock();
	return exists;
}

void wrap_mmdrop(struct mm_struct *mm) { mmdrop(mm); }
bool wrap_ib_access_writable(int access) { return ib_access_writable(access); }
struct ib_cq *wrap_ib_create_silent_cq(struct ib_device *device, const struct ib_cq_init_attr *attributes)
{ return ib_create_cq(device, NULL, NULL, NULL, attributes); }
void wrap_ib_destroy_cq(struct ib_cq *cq) { ib_destroy_cq(cq); }
struct ib_qp *wrap_ib_create_qp(struct ib_pd *pd, struct ib_qp_init_attr *attributes)
{ return ib_create_qp(pd, attributes); }
void wrap_ib_destroy_qp(struct ib_qp *qp) { ib_destroy_qp(qp); }
enum ib_mtu wrap_iboe_get_mtu(int mtu) { return iboe_get_mtu(mtu); }
struct nlattr *wrap_start_driver_attributes(struct sk_buff *message)
{ return nla_nest_start_noflag(message, RDMA_NLDEV_ATTR_DRIVER); }
void wrap_nla_nest_end(struct sk_buff *message, struct nlattr *start) { nla_nest_end(message, start); }
int wrap_ib_copy_from_udata(void *to, struct ib_udata *udata, size_t size)
{ return copy_from_user(to, udata->inbuf, size) ? -EFAULT : 0; }
int wrap_ib_copy_to_udata(struct ib_udata *udata, const void *from, size_t size)
{ return copy_to_user(udata->outbuf, from, size) ? -EFAULT : 0; }
bool wrap_ib_is_udata_cleared(struct ib_udata *udata, size_t offset, size_t size)
{ return ib_is_udata_cleared(udata, offset, size); }
struct ib_ucontext *wrap_rdma_udata_to_context(struct ib_udata *udata)
{ return container_of(udata, struct uverbs_attr_bundle, driver_udata)->context; }
/* The core's own clean-up after a process passes a request with nothing in it. */
bool wrap_ib_is_process_request(struct ib_udata *udata)
{
	const struct uverbs_attr_bundle *request = container_of(udata, struct uverbs_attr_bundle, driver_udata);

	return request->ucore.inlen || !bitmap_empty(request->attr_present, UVERBS_API_ATTR_BKEY_LEN);
}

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
