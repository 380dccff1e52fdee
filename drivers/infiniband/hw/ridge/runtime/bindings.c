// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * What all C++ may see of the kernel: these types, functions and constants, and the wrappers.
 * Each list of bindings is compiled only for its DWARF, and is never linked.
 */
#include "wrappers.c"

#include "bind.h"
#include "parameters.h"

#ifndef PCI_IRQ_INTX
#define PCI_IRQ_INTX PCI_IRQ_LEGACY
#endif

TYPE(struct ridge_parameters);

CONSTANT(EADDRNOTAVAIL);
CONSTANT(EAGAIN);
CONSTANT(EBADMSG);
CONSTANT(EBUSY);
CONSTANT(EFAULT);
CONSTANT(EINVAL);
CONSTANT(EIO);
CONSTANT(EMSGSIZE);
CONSTANT(ENETDOWN);
CONSTANT(ENFILE);
CONSTANT(ENODEV);
CONSTANT(ENOENT);
CONSTANT(ENOMEM);
CONSTANT(ENOSPC);
CONSTANT(ENXIO);
CONSTANT(EOPNOTSUPP);
CONSTANT(EPROTONOSUPPORT);
CONSTANT(EPERM);
CONSTANT(ERANGE);
CONSTANT(ETIMEDOUT);
CONSTANT(ETOOMANYREFS);
CONSTANT(MAX_ERRNO);

/* Memory and containers */
TYPE(struct xarray);
FUNCTION(kmem_cache_destroy);
FUNCTION(kmem_cache_free);
FUNCTION(kvfree);
FUNCTION(snprintf);
FUNCTION(xa_destroy);
FUNCTION(xa_erase);
FUNCTION(xa_find);
FUNCTION(xa_load);
CONSTANT(GFP_ATOMIC);
CONSTANT(GFP_KERNEL);
CONSTANT(PAGE_SHIFT);
CONSTANT(PAGE_SIZE);
CONSTANT(XA_PRESENT);
CONSTANT(__GFP_ACCOUNT);
CONSTANT(__GFP_NORETRY);
CONSTANT(__GFP_NOWARN);
CONSTANT(__GFP_RETRY_MAYFAIL);

/* Locks and time */
enum { HAS_LOCKDEP = IS_ENABLED(CONFIG_LOCKDEP) };
CONSTANT(HAS_LOCKDEP);
TYPE(spinlock_t);
TYPE(struct completion);
TYPE(struct delayed_work);
TYPE(struct lock_class_key);
TYPE(struct mutex);
TYPE(struct ratelimit_state);
TYPE(struct semaphore);
FUNCTION(cancel_delayed_work_sync);
FUNCTION(complete);
FUNCTION(down);
FUNCTION(down_timeout);
FUNCTION(flush_delayed_work);
FUNCTION(msleep);
FUNCTION(mutex_unlock);
FUNCTION(up);
FUNCTION(wait_for_completion_timeout);

/* PCI, DMA and interrupts */
TYPE(enum irqreturn);
TYPE(struct device_attribute);
TYPE(struct attribute_group);
TYPE(struct pci_bus);
TYPE(struct pci_dev);
TYPE(struct pci_device_id);
TYPE(struct pci_driver);
FUNCTION(device_create_file);
FUNCTION(device_remove_file);
FUNCTION(dma_pool_destroy);
FUNCTION(dma_pool_free);
FUNCTION(free_irq);
FUNCTION(pci_clear_master);
FUNCTION(pci_disable_device);
FUNCTION(pci_enable_device);
FUNCTION(pci_find_capability);
FUNCTION(pci_read_config_dword);
FUNCTION(pci_release_selected_regions);
FUNCTION(pci_request_selected_regions);
FUNCTION(pci_set_master);
FUNCTION(pci_unregister_driver);
FUNCTION(pci_write_config_dword);
FUNCTION(pci_write_config_word);
FUNCTION(pcie_print_link_status);
FUNCTION(sysfs_emit);
FUNCTION(sysfs_streq);
CONSTANT(IRQF_SHARED);
CONSTANT(PCI_ANY_ID);
CONSTANT(PCI_CAP_ID_EXP);
CONSTANT(PCI_CAP_ID_PCIX);
CONSTANT(PCI_COMMAND);
CONSTANT(PCI_COMMAND_MEMORY);
CONSTANT(PCI_DEVICE_ID);
CONSTANT(PCI_EXP_DEVCTL);
CONSTANT(PCI_EXP_LNKCTL);
CONSTANT(PCI_IRQ_INTX);
CONSTANT(PCI_IRQ_MSIX);
CONSTANT(PCI_STD_HEADER_SIZEOF);
CONSTANT(PCI_VENDOR_ID);
CONSTANT(PCI_VENDOR_ID_MELLANOX);
CONSTANT(PCI_VENDOR_ID_TOPSPIN);

/* PCI errors and power */
TYPE(enum pci_ers_result);
TYPE(struct dev_pm_ops);
TYPE(struct pci_error_handlers);
CONSTANT(pci_channel_io_normal);
CONSTANT(pci_channel_io_perm_failure);
