// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The kernel's macros and inline functions, made callable. C++ knows wrap_NAME() as NAME().
 * A wrapper holds no logic of the driver's.
 */
#include <linux/crash_dump.h>
#include <linux/delay.h>
#include <linux/dma-mapping.h>
#include <linux/dmapool.h>
#include <linux/interrupt.h>
#include <linux/io.h>
#include <linux/jhash.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/ratelimit.h>
#include <linux/semaphore.h>

/* clang-format off */

/* Logging */

#define WRAP_LOGGER(name)						\
	__printf(2, 3) void wrap_##name(const struct device *device, const char *format, ...) \
	{								\
		va_list arguments;					\
		struct va_format message = { format, &arguments };	\
									\
		va_start(arguments, format);				\
		name(device, "%pV", &message);				\
		va_end(arguments);					\
	}

WRAP_LOGGER(dev_err)
WRAP_LOGGER(dev_info)
WRAP_LOGGER(dev_notice)
WRAP_LOGGER(dev_warn)

void wrap_log_refusal(const char *format, void *arguments)
{ pr_debug("ib_ridge: refused: %pV\n", &(struct va_format){ format, arguments }); }
void wrap_ratelimit_init(struct ratelimit_state *state) { ratelimit_default_init(state); }
bool wrap_ratelimit_allows(struct ratelimit_state *state) { return ___ratelimit(state, "ib_ridge"); }
void wrap_warn_too_wide(const char *field, u64 value) { WARN(1, "%#llx does not fit %s", value, field); }
void __cxa_pure_virtual(void) { WARN_ONCE(1, "pure virtual call"); }
struct module *wrap_this_module(void) { return THIS_MODULE; }

/* Memory and containers */

void *wrap_kvzalloc(size_t size, gfp_t flags) { return kvzalloc(size, flags); }
struct kmem_cache *wrap_kmem_cache_create_accounted(const char *name, unsigned int size, unsigned int alignment)
{ return kmem_cache_create(name, size, alignment, SLAB_ACCOUNT, NULL); }
void *wrap_kmem_cache_zalloc(struct kmem_cache *cache, gfp_t flags) { return kmem_cache_zalloc(cache, flags); }
unsigned long wrap_totalram_pages(void) { return totalram_pages(); }
bool wrap_is_kdump_kernel(void) { return is_kdump_kernel(); }
unsigned int wrap_current_cpu(void) { return smp_processor_id(); }
int wrap_cache_line_size(void) { return cache_line_size(); }
unsigned int wrap_num_online_cpus(void) { return num_online_cpus(); }
void wrap_xa_init(struct xarray *array) { xa_init_flags(array, XA_FLAGS_ACCOUNT); }
u32 wrap_jhash(const void *bytes, u32 size, u32 seed) { return jhash(bytes, size, seed); }
int wrap_xa_insert(struct xarray *array, unsigned long index, void *entry)
{ return xa_insert(array, index, entry, GFP_KERNEL); }
void wrap_xa_init_for_numbers(struct xarray *array)
{
	/* Else it would share a lockdep class with the tables, which are locked with interrupts on. */
	static struct lock_class_key numbers;

	xa_init_flags(array, XA_FLAGS_ALLOC | XA_FLAGS_LOCK_IRQ);
	lockdep_set_class(&array->xa_lock, &numbers);
}
int wrap_xa_take_number(struct xarray *array, u32 *number, u32 least, u32 most, gfp_t gfp)
{
	unsigned long flags;
	int error;

	might_alloc(gfp);
	xa_lock_irqsave(array, flags);
	error = __xa_alloc(array, number, NULL, XA_LIMIT(least, most), gfp);
	xa_unlock_irqrestore(array, flags);
	return error;
}
void wrap_xa_free_number(struct xarray *array, u32 number)
{
	unsigned long flags;

	xa_lock_irqsave(array, flags);
	__xa_erase(array, number);
	xa_unlock_irqrestore(array, flags);
}
struct page *wrap_alloc_zeroed_page(void) { return alloc_page(GFP_KERNEL | __GFP_ZERO); }
void wrap_put_page(struct page *page) { put_page(page); }
void *wrap_page_address(struct page *page) { return page_address(page); }
bool wrap_vma_is_writable(struct vm_area_struct *vma) { return vma->vm_flags & VM_WRITE; }
int wrap_vma_insert_page(struct vm_area_struct *vma, struct page *page)
{ return vm_insert_page(vma, vma->vm_start, page); }

/* Locks and time */

void wrap_spin_lock_init(spinlock_t *lock, const char *name, struct lock_class_key *key)
{
	spin_lock_init(lock);
	lockdep_set_class_and_name(lock, key, name);
}

unsigned long wrap_spin_lock_irqsave(spinlock_t *lock) __acquires(lock)
{
	unsigned long flags;

	spin_lock_irqsave(lock, flags);
	return flags;
}

void wrap_spin_unlock_irqrestore(spinlock_t *lock, unsigned long flags) __releases(lock)
{ spin_unlock_irqrestore(lock, flags); }
void wrap_mutex_init(struct mutex *mutex, const char *name, struct lock_class_key *key)
{ __mutex_init(mutex, name, key); }
void wrap_mutex_lock(struct mutex *mutex) { mutex_lock(mutex); }
void wrap_assert_mutex_held(struct mutex *mutex) { lockdep_assert_held(mutex); }
void wrap_assert_spin_lock_held(spinlock_t *lock) { lockdep_assert_held(lock); }
void wrap_sema_init(struct semaphore *semaphore, int count) { sema_init(semaphore, count); }
void wrap_init_completion(struct completion *completion) { init_completion(completion); }
void wrap_reinit_completion(struct completion *completion) { reinit_completion(completion); }
void wrap_local_bh_disable(void) { local_bh_disable(); }
void wrap_local_bh_enable(void) { local_bh_enable(); }
void wrap_cond_resched(void) { cond_resched(); }
void wrap_usleep_range(unsigned long least, unsigned long most) { usleep_range(least, most); }
unsigned long wrap_msecs_to_jiffies(unsigned int milliseconds) { return msecs_to_jiffies(milliseconds); }
u64 wrap_ktime_get_ns(void) { return ktime_get_ns(); }

/* Deferred work */

void wrap_init_delayed_work(struct delayed_work *work, work_func_t body, const char *name, struct lock_class_key *key)
{
	INIT_DELAYED_WORK(work, body);
	lockdep_init_map(&work->work.lockdep_map, name, key, 0);
}

struct workqueue_struct *wrap_long_workqueue(void) { return system_long_wq; }
struct workqueue_struct *wrap_freezable_workqueue(void) { return system_freezable_wq; }
void wrap_queue_delayed_work(struct workqueue_struct *queue, struct delayed_work *work, unsigned long delay)
{ queue_delayed_work(queue, work, delay); }
void wrap_mod_delayed_work(struct workqueue_struct *queue, struct delayed_work *work, unsigned long delay)
{ mod_delayed_work(queue, work, delay); }

/* Barriers and registers. The accessors neither swap bytes nor order anything. */

void wrap_wmb(void) { wmb(); }
void wrap_smp_mb(void) { smp_mb(); }
void wrap_dma_wmb(void) { dma_wmb(); }
void wrap_dma_rmb(void) { dma_rmb(); }
void wrap_dma_mb(void) { dma_mb(); }
void __iomem *wrap_ioremap(phys_addr_t address, size_t size) { return ioremap(address, size); }
void __iomem *wrap_ioremap_wc(phys_addr_t address, size_t size) { return ioremap_wc(address, size); }
void wrap_iounmap(void __iomem *address) { iounmap(address); }
u32 wrap_raw_readl(const void __iomem *address) { return __raw_readl(address); }
void wrap_raw_writel(u32 value, void __iomem *address) { __raw_writel(value, address); }
void wrap_raw_writeq(u64 value, void __iomem *address) { __raw_writeq(value, address); }

/* PCI, DMA and interrupts */

int wrap_pci_register_driver(struct pci_driver *driver) { return pci_register_driver(driver); }
bool wrap_pci_is_pcie(struct pci_dev *pci) { return pci_is_pcie(pci); }
int wrap_pci_num_vf(struct pci_dev *pci) { return pci_num_vf(pci); }
void *wrap_pci_get_drvdata(struct pci_dev *pci) { return pci_get_drvdata(pci); }
void wrap_pci_set_drvdata(struct pci_dev *pci, void *data) { pci_set_drvdata(pci, data); }
phys_addr_t wrap_pci_resource_start(struct pci_dev *pci, int bar) { return pci_resource_start(pci, bar); }
u64 wrap_pci_resource_len(struct pci_dev *pci, int bar) { return pci_resource_len(pci, bar); }
int wrap_pci_alloc_irq_vectors(struct pci_dev *pci, unsigned int least, unsigned int most, unsigned int kinds)
{ return pci_alloc_irq_vectors(pci, least, most, kinds); }
void wrap_pci_free_irq_vectors(struct pci_dev *pci) { pci_free_irq_vectors(pci); }
int wrap_pci_irq_vector(struct pci_dev *pci, unsigned int vector) { return pci_irq_vector(pci, vector); }
int wrap_request_irq(unsigned int irq, irq_handler_t handler, unsigned long flags, const char *name, void *cookie)
{ return request_irq(irq, handler, flags, name, cookie); }
unsigned int wrap_cpu_near(struct device *device, unsigned int index)
{ return cpumask_local_spread(index, dev_to_node(device)); }
void wrap_irq_set_cpu(unsigned int irq, unsigned int cpu) { irq_set_affinity(irq, cpumask_of(cpu)); }
void *wrap_dev_get_drvdata(const struct device *device) { return dev_get_drvdata(device); }
const char *wrap_dev_name(const struct device *device) { return dev_name(device); }
int wrap_dma_set_mask_and_coherent(struct device *device, u64 mask)
{ return dma_set_mask_and_coherent(device, mask); }
void wrap_dma_set_max_seg_size(struct device *device, unsigned int size) { dma_set_max_seg_size(device, size); }
int wrap_dma_get_cache_alignment(void) { return dma_get_cache_alignment(); }
void *wrap_dma_alloc_coherent(struct device *device, size_t size, dma_addr_t *address, gfp_t flags)
{ return dma_alloc_coherent(device, size, address, flags); }
void wrap_dma_free_coherent(struct device *device, size_t size, void *memory, dma_addr_t address)
{ dma_free_coherent(device, size, memory, address); }
struct dma_pool *wrap_dma_pool_create(const char *name, struct device *device, size_t size, size_t alignment)
{ return dma_pool_create(name, device, size, alignment, 0); }
void *wrap_dma_pool_zalloc(struct dma_pool *pool, gfp_t flags, dma_addr_t *address)
{ return dma_pool_zalloc(pool, flags, address); }
