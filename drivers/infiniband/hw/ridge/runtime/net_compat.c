// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The differences between the supported kernels' network sides that C++ cannot absorb. Kbuild sets HAVE_*. */
#include <linux/dim.h>
#include <linux/ethtool.h>
#include <linux/net_tstamp.h>
#include <linux/netdevice.h>
#include <net/devlink.h>
#include <net/xdp.h>

#if __has_include(<net/page_pool/helpers.h>)
#include <net/page_pool/helpers.h>
#else
#include <net/page_pool.h>
#endif
#ifdef HAVE_netdev_stat_ops
#include <net/netdev_queues.h>
#endif

#ifndef HAVE_devlink_port_ops
struct devlink_port_ops {
	int unused;
};
#define devlink_port_register_with_ops(devlink, port, index, ops) devlink_port_register(devlink, port, index)
#endif

int wrap_devlink_port_register(struct devlink *devlink, struct devlink_port *port, unsigned int index,
			       const struct devlink_port_ops *operations)
{
	return devlink_port_register_with_ops(devlink, port, index, operations);
}

int wrap_register_netdev_at(struct net_device *netdev, struct devlink_port *port)
{
#ifdef SET_NETDEV_DEVLINK_PORT
	SET_NETDEV_DEVLINK_PORT(netdev, port);
	return register_netdev(netdev);
#else
	const int error = register_netdev(netdev);

	if (!error)
		devlink_port_type_eth_set(port, netdev);
	return error;
#endif
}

void wrap_unregister_netdev_at(struct net_device *netdev, struct devlink_port *port)
{
#ifndef SET_NETDEV_DEVLINK_PORT
	devlink_port_type_clear(port);
#endif
	unregister_netdev(netdev);
}

void wrap_netdev_offer_xdp(struct net_device *netdev)
{
#ifdef HAVE_xdp_set_features_flag
	netdev->xdp_features = NETDEV_XDP_ACT_BASIC | NETDEV_XDP_ACT_REDIRECT | NETDEV_XDP_ACT_NDO_XMIT;
#endif
}

void wrap_netif_queue_set_napi(struct net_device *netdev, unsigned int index, bool sends,
			       struct napi_struct *napi)
{
#ifdef HAVE_netif_queue_set_napi
	netif_queue_set_napi(netdev, index, sends ? NETDEV_QUEUE_TYPE_TX : NETDEV_QUEUE_TYPE_RX, napi);
#endif
}

struct page_pool *wrap_page_pool_create(struct napi_struct *napi, unsigned int buffers, unsigned int size,
					enum dma_data_direction way)
{
	struct device *device = napi->dev->dev.parent;
	struct page_pool_params parameters = {
		.pool_size = DIV_ROUND_UP(buffers, PAGE_SIZE / size),
		.nid = dev_to_node(device),
		.dev = device,
		.dma_dir = way,
		.max_len = PAGE_SIZE,
	};

	parameters.flags = PP_FLAG_DMA_MAP | PP_FLAG_DMA_SYNC_DEV;
#ifdef PP_FLAG_PAGE_FRAG
	parameters.flags |= size < PAGE_SIZE ? PP_FLAG_PAGE_FRAG : 0;
#endif
#ifdef HAVE_page_pool_params_slow
	parameters.napi = napi;
	parameters.netdev = napi->dev;
#endif
	return page_pool_create(&parameters);
}

/* The sample used to be passed by value. */
void wrap_net_dim(struct dim *dim, u16 events, u64 packets, u64 bytes)
{
	struct dim_sample sample = {};

	dim_update_sample(events, packets, bytes, &sample);
	net_dim(dim, _Generic(&net_dim, void (*)(struct dim *, struct dim_sample): sample, default: &sample));
}

/* For a kernel without ndo_hwtstamp_set. `exchange` changes the settings if told to, and reports them. */
int wrap_timestamp_ioctl(struct net_device *netdev, struct ifreq *request, int command,
			 int (*exchange)(struct net_device *, struct hwtstamp_config *, bool))
{
	struct hwtstamp_config config = {};

	if (command != SIOCSHWTSTAMP && command != SIOCGHWTSTAMP)
		return -EOPNOTSUPP;
	if (command == SIOCSHWTSTAMP && copy_from_user(&config, request->ifr_data, sizeof(config)))
		return -EFAULT;
	return exchange(netdev, &config, command == SIOCSHWTSTAMP)
		       ?: copy_to_user(request->ifr_data, &config, sizeof(config)) ? -EFAULT
										   : 0;
}
