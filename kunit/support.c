// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What the suites need of the kernel beyond the driver's own wrappers, and the test module's metadata. */
#include <kunit/test.h>
#include <linux/dma-mapping.h>
#include <linux/io.h>
#include <linux/kthread.h>
#include <linux/module.h>

void wrap_kunit_fail(struct kunit *test, const char *file, int line, const char *text, u64 left, u64 right)
{
	KUNIT_FAIL(test, "%s:%d: %s (%#llx against %#llx)", file, line, text, left, right);
}

struct device *wrap_register_dma_device(const char *name)
{
	struct device *device = root_device_register(name);

	if (!IS_ERR(device))
		dma_coerce_mask_and_coherent(device, DMA_BIT_MASK(64));
	return device;
}

/* Such a device is behind no IOMMU. */
void *wrap_phys_to_virt(phys_addr_t address)
{
	return phys_to_virt(address);
}

/* A negative `cpu` is any. */
struct task_struct *wrap_start_thread(int (*body)(void *), void *argument, int cpu)
{
	struct task_struct *task = kthread_create(body, argument, "ridge-kunit");

	if (IS_ERR(task))
		return task;
	if (cpu >= 0 && cpu_online(cpu))
		kthread_bind(task, cpu);
	wake_up_process(get_task_struct(task));
	return task;
}

void wrap_join_thread(struct task_struct *task)
{
	kthread_stop(task);
	put_task_struct(task);
}

MODULE_DESCRIPTION("KUnit suites for ib_ridge");
MODULE_LICENSE("Dual BSD/GPL");
