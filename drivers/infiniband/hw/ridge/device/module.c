// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The module's metadata and parameters. It has no PCI alias, so it never races the stock driver at boot. */
#include <linux/module.h>

#include "runtime/parameters.h"

static struct ridge_parameters parameters = {
	.command_timeout_ms = 60000, .health_poll_ms = 5000, .log_group_entry_size = 10, .msi_x = true};

static int set_duration(const char *text, const struct kernel_param *parameter)
{
	return param_set_uint_minmax(text, parameter, 100, 3600 * MSEC_PER_SEC);
}

static const struct kernel_param_ops duration = {.set = set_duration, .get = param_get_uint};

static int set_port_type(const char *text, const struct kernel_param *parameter)
{
	return param_set_uint_minmax(text, parameter, 0, 2);
}

static const struct kernel_param_ops param_ops_port_type = {.set = set_port_type, .get = param_get_uint};
#define param_check_port_type param_check_uint

/* The stock driver's values. Those below -1 ask it for restricted forms of steering, which Ridge does
 * without. */
static int set_steering(const char *text, const struct kernel_param *parameter)
{
	int value;

	if (kstrtoint(text, 0, &value) || value < -7 || value > 12 || (value > 0 && value < 7))
		return -EINVAL;
	return param_set_int(text, parameter);
}

static const struct kernel_param_ops steering = {.set = set_steering, .get = param_get_int};

module_param_cb(command_timeout_ms, &duration, &parameters.command_timeout_ms, 0444);
MODULE_PARM_DESC(command_timeout_ms, "How long a firmware command may take (default: 60000; from 100)");
module_param_cb(health_poll_ms, &duration, &parameters.health_poll_ms, 0444);
MODULE_PARM_DESC(health_poll_ms, "How often the card's error buffer is read (default: 5000; from 100)");
module_param_named(force_ib, parameters.force_ib, bool, 0444);
MODULE_PARM_DESC(force_ib, "Sense nothing, and run a port as InfiniBand unless its type is named");
module_param_array_named(port_type_array, parameters.port_types, port_type, NULL, 0444);
MODULE_PARM_DESC(port_type_array,
		 "Each port's type: 1 for InfiniBand, 2 for Ethernet (default: 0, the card's)");
module_param_cb(log_num_mgm_entry_size, &steering, &parameters.log_group_entry_size, 0444);
MODULE_PARM_DESC(
	log_num_mgm_entry_size,
	"-1 for device-managed steering, or 7 to 12 for the size of a multicast group (default: 10)");
module_param_named(msi_x, parameters.msi_x, bool, 0444);
MODULE_PARM_DESC(msi_x, "Try MSI-X before INTx (default: on)");
module_param_named(only_chosen, parameters.only_chosen, bool, 0644);
MODULE_PARM_DESC(only_chosen, "Take only the cards whose driver_override names this driver");
module_param_named(poll_commands, parameters.poll_commands, bool, 0444);
MODULE_PARM_DESC(poll_commands, "Poll for firmware commands, one at a time, instead of using events");

#define TABLE_SIZE(name, member, what)                                 \
	module_param_named(name, parameters.sizes.member, uint, 0444); \
	MODULE_PARM_DESC(name, what " (default: 0, which suits the card)")

TABLE_SIZE(num_qp, qps, "Size of the QP table");
TABLE_SIZE(num_cq, cqs, "Size of the CQ table");
TABLE_SIZE(num_srq, srqs, "Size of the SRQ table");
TABLE_SIZE(num_mpt, mpts, "Size of the table of memory regions and windows");
TABLE_SIZE(num_mtt, mtt_segments, "Size of the memory translation table, in segments of 8 pages");
TABLE_SIZE(num_mcg, groups, "Size of the multicast group table");
TABLE_SIZE(rdb_per_qp, responder_reads, "Incoming reads and atomics per QP");
TABLE_SIZE(num_udav, address_vectors, "Address vectors in a Tavor's DDR");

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

MODULE_DESCRIPTION("RDMA and Ethernet driver for Mellanox ConnectX and InfiniHost cards");
MODULE_LICENSE("Dual BSD/GPL");
