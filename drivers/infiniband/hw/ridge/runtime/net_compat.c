// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The differences between the supported kernels' network sides that C++ cannot absorb. Kbuild sets HAVE_*. */
#include <linux/cpu_rmap.h>
#include <linux/dim.h>
#include <linux/ethtool.h>
#include <linux/irq.h>
#include <linux/net_tstamp.h>
#include <linux/netdevice.h>
#include <net/dcbnl.h>
#include <net/devlink.h>
#include <net/udp_tunnel.h>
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

/* Older kernels must be told that the driver's call sleeps. */
void wrap_offer_one_vxlan_port(struct net_device *netdev, struct udp_tunnel_nic_info *info,
			       struct udp_tunnel_nic_shared *shared)
{
	info->flags = UDP_TUNNEL_NIC_INFO_IPV4_ONLY;
#ifdef HAVE_UDP_TUNNEL_NIC_INFO_MAY_SLEEP
	info->flags |= UDP_TUNNEL_NIC_INFO_MAY_SLEEP;
#endif
	info->shared = shared;
	info->tables[0].n_entries = 1;
	info->tables[0].tunnel_types = UDP_TUNNEL_TYPE_VXLAN;
	netdev->udp_tunnel_nic_info = info;
}

void wrap_netdev_set_dcb(struct net_device *netdev, const struct dcbnl_rtnl_ops *operations)
{
#ifdef CONFIG_DCB
	netdev->dcbnl_ops = operations;
#endif
}

/* clang-format off */
#ifdef CONFIG_RFS_ACCEL
struct cpu_rmap *wrap_netdev_add_cpu_map(struct net_device *netdev)
{ return netdev->rx_cpu_rmap = alloc_cpu_rmap(netdev->num_rx_queues, GFP_KERNEL); }
void wrap_cpu_rmap_put(struct cpu_rmap *map) { cpu_rmap_put(map); }
void wrap_cpu_rmap_follow_irq(struct cpu_rmap *map, u16 queue, unsigned int irq)
{ cpu_rmap_update(map, queue, irq_get_effective_affinity_mask(irq)); }
bool wrap_rps_may_expire_flow(struct net_device *netdev, u16 queue, u32 flow, u16 filter)
{ return rps_may_expire_flow(netdev, queue, flow, filter); }
#else
struct cpu_rmap *wrap_netdev_add_cpu_map(struct net_device *netdev) { return NULL; }
void wrap_cpu_rmap_put(struct cpu_rmap *map) {}
void wrap_cpu_rmap_follow_irq(struct cpu_rmap *map, u16 queue, unsigned int irq) {}
bool wrap_rps_may_expire_flow(struct net_device *netdev, u16 queue, u32 flow, u16 filter) { return true; }
#endif
/* clang-format on */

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
