// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* As wrappers.c, for the network side. */
#include <linux/netdevice.h>
#include <linux/version.h>
#include <net/devlink.h>

/* clang-format off */

struct devlink *wrap_devlink_alloc(const struct devlink_ops *operations, size_t size, struct device *device)
{ return devlink_alloc(operations, size, device); }
int wrap_devlink_port_register(struct devlink *devlink, struct devlink_port *port, unsigned int index)
{ return devlink_port_register(devlink, port, index); }

/* With no grace period between recoveries. */
struct devlink_health_reporter *
wrap_devlink_health_reporter_create(struct devlink *devlink, const struct devlink_health_reporter_ops *ops,
				    void *data)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 18, 0)
	return devlink_health_reporter_create(devlink, ops, data);
#else
	return devlink_health_reporter_create(devlink, ops, 0, data);
#endif
}

struct net_device *wrap_hold_netdev_of(const struct device *parent, unsigned int port_index)
{
	struct net_device *netdev, *found = NULL;

	rcu_read_lock();
	for_each_netdev_rcu(&init_net, netdev)
		if (!found && netdev->dev.parent == parent && netdev->dev_port == port_index)
			found = netdev;
	dev_hold(found);
	rcu_read_unlock();
	return found;
}
