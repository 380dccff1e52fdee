// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The module's metadata and parameters. It has no PCI alias, so it never races the stock driver at boot. */
#include <linux/module.h>

#include "runtime/parameters.h"

static struct ridge_parameters parameters = {.msi_x = true};

module_param_named(force_ib, parameters.force_ib, bool, 0444);
MODULE_PARM_DESC(force_ib, "Run dual-protocol ports as InfiniBand, whatever the firmware suggests");
module_param_named(msi_x, parameters.msi_x, bool, 0444);
MODULE_PARM_DESC(msi_x, "Try MSI-X before INTx (default: on)");
module_param_named(poll_commands, parameters.poll_commands, bool, 0444);
MODULE_PARM_DESC(poll_commands, "Poll for firmware commands, one at a time, instead of using events");

/* In driver.cpp. */
int ridge_register_driver(const struct ridge_parameters *parameters);
void ridge_unregister_driver(void);

static int __init ridge_init(void)
{
	return ridge_register_driver(&parameters);
}
module_init(ridge_init);

static void __exit ridge_exit(void)
{
	ridge_unregister_driver();
}
module_exit(ridge_exit);

MODULE_DESCRIPTION("RDMA driver for Mellanox ConnectX and InfiniHost cards");
MODULE_LICENSE("Dual BSD/GPL");
