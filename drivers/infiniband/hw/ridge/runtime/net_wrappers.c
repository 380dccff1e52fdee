// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* As wrappers.c, for the network side. */
#include <linux/bpf_trace.h>
#include <linux/etherdevice.h>
#include <linux/filter.h>
#include <linux/if_vlan.h>
#include <linux/ptp_clock_kernel.h>
#include <linux/rtnetlink.h>
#include <linux/version.h>
#include <net/bonding.h>
#include <net/devlink.h>
#include <net/udp_tunnel.h>
#include <net/xdp.h>

#if __has_include(<net/page_pool/helpers.h>)
#include <net/page_pool/helpers.h>
#else
#include <net/page_pool.h>
#endif

/* clang-format off */

struct devlink *wrap_devlink_alloc(const struct devlink_ops *operations, size_t size, struct device *device)
{ return devlink_alloc(operations, size, device); }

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

/* Interfaces */

struct net_device *wrap_alloc_etherdev(unsigned int queues) { return alloc_etherdev_mq(sizeof(void *), queues); }
void **wrap_netdev_owner(const struct net_device *netdev) { return netdev_priv(netdev); }
bool wrap_netif_running(const struct net_device *netdev) { return netif_running(netdev); }
bool wrap_netif_carrier_ok(const struct net_device *netdev) { return netif_carrier_ok(netdev); }
bool wrap_netif_is_rxfh_configured(const struct net_device *netdev) { return netif_is_rxfh_configured(netdev); }
void wrap_netdev_filters_unicast(struct net_device *netdev)
{ netdev->priv_flags |= IFF_UNICAST_FLT | IFF_LIVE_ADDR_CHANGE; }
void wrap_eth_hw_addr_random(struct net_device *netdev) { eth_hw_addr_random(netdev); }
void wrap_eth_hw_addr_set(struct net_device *netdev, const u8 *address) { eth_hw_addr_set(netdev, address); }
void wrap_set_extack(struct netlink_ext_ack *extack, const char *message) { if (extack) extack->_msg = message; }
void wrap_netif_set_xps_cpu(struct net_device *netdev, unsigned int cpu, u16 queue)
{ netif_set_xps_queue(netdev, cpumask_of(cpu), queue); }
int wrap_netif_set_real_num_rx_queues(struct net_device *netdev, unsigned int count)
{ return netif_set_real_num_rx_queues(netdev, count); }

/* Returns how many the list has, which may be more than `room`. */
size_t wrap_netdev_copy_addresses(struct net_device *netdev, bool multicast, u64 *macs, size_t room)
{
	struct netdev_hw_addr *entry;
	size_t count = 0;

	netif_addr_lock_bh(netdev);
	netdev_hw_addr_list_for_each(entry, multicast ? &netdev->mc : &netdev->uc)
		if (count++ < room)
			macs[count - 1] = ether_addr_to_u64(entry->addr);
	netif_addr_unlock_bh(netdev);
	return count;
}

struct ptp_clock *wrap_ptp_clock_register(struct ptp_clock_info *info, struct device *parent)
{ return ptp_clock_register(info, parent); }
void wrap_ptp_clock_unregister(struct ptp_clock *clock) { ptp_clock_unregister(clock); }
int wrap_ptp_clock_index(struct ptp_clock *clock) { return ptp_clock_index(clock); }
void wrap_ptp_read_system_prets(struct ptp_system_timestamp *system) { ptp_read_system_prets(system); }
void wrap_ptp_read_system_postts(struct ptp_system_timestamp *system) { ptp_read_system_postts(system); }
u64 wrap_ktime_get_real_ns(void) { return ktime_get_real_ns(); }
u64 wrap_ktime_get_boottime_ns(void) { return ktime_get_boottime_ns(); }

/* Bonds. With `for_bond`, the interface stands for the one that its bond prefers. */
struct net_device *wrap_hold_netdev(struct net_device *netdev, bool for_bond)
{
	struct net_device *master;

	rcu_read_lock();
	master = for_bond ? netdev_master_upper_dev_get_rcu(netdev) : NULL;
	if (master && netif_is_bond_master(master))
		netdev = bond_option_active_slave_get_rcu(netdev_priv(master)) ?: netdev;
	dev_hold(netdev);
	rcu_read_unlock();
	return netdev;
}
/* Its only two interfaces, in a mode that keeps a connection on one cable and one MAC on both. */
bool wrap_netdevs_are_a_bond(struct net_device *first, struct net_device *second)
{
	struct net_device *master = netdev_master_upper_dev_get(first);
	struct bonding *bond;

	if (!master || master != netdev_master_upper_dev_get(second) || !netif_is_bond_master(master))
		return false;
	bond = netdev_priv(master);
	return bond->slave_cnt == 2 && (BOND_MODE(bond) == BOND_MODE_ACTIVEBACKUP ||
					BOND_MODE(bond) == BOND_MODE_XOR || BOND_MODE(bond) == BOND_MODE_8023AD);
}
bool wrap_bond_sends_by(const struct net_device *netdev) { return bond_slave_can_tx(bond_slave_get_rtnl(netdev)); }

/* Flows */
struct flow_ends { u32 source, destination; u16 source_port, destination_port; u32 protocol; };
/* False unless it is plain TCP or UDP over IPv4. */
bool wrap_skb_ipv4_flow(const struct sk_buff *skb, struct flow_ends *ends)
{
	struct flow_keys keys;

	if (!skb_flow_dissect_flow_keys(skb, &keys, 0) || keys.basic.n_proto != htons(ETH_P_IP) || keys.control.flags ||
	    skb->encapsulation)
		return false;
	*ends = (struct flow_ends){ ntohl(keys.addrs.v4addrs.src), ntohl(keys.addrs.v4addrs.dst),
				    ntohs(keys.ports.src), ntohs(keys.ports.dst), keys.basic.ip_proto };
	return ends->protocol == IPPROTO_TCP || ends->protocol == IPPROTO_UDP;
}
u16 wrap_udp_tunnel_first_port(struct net_device *netdev)
{
	struct udp_tunnel_info tunnel;

	udp_tunnel_nic_get_port(netdev, 0, 0, &tunnel);
	return ntohs(tunnel.port);
}

/* NAPI */

void wrap_netif_napi_add(struct net_device *netdev, struct napi_struct *napi, int (*poll)(struct napi_struct *, int))
{ netif_napi_add(netdev, napi, poll); }
void wrap_netif_napi_del(struct napi_struct *napi) { netif_napi_del(napi); }
void wrap_napi_schedule(struct napi_struct *napi) { napi_schedule(napi); }
void wrap_init_work(struct work_struct *work, work_func_t body) { INIT_WORK(work, body); }

/* Sending */

struct netdev_queue *wrap_netdev_get_tx_queue(struct net_device *netdev, unsigned int index)
{ return netdev_get_tx_queue(netdev, index); }
bool wrap_netdev_xmit_more(void) { return netdev_xmit_more(); }
void wrap_netif_tx_stop_queue(struct netdev_queue *queue) { netif_tx_stop_queue(queue); }
void wrap_netif_tx_start_queue(struct netdev_queue *queue) { netif_tx_start_queue(queue); }
bool wrap_netif_tx_queue_stopped(struct netdev_queue *queue) { return netif_tx_queue_stopped(queue); }
void wrap_netif_tx_wake_all_queues(struct net_device *netdev) { netif_tx_wake_all_queues(netdev); }
void wrap_netif_tx_disable(struct net_device *netdev) { netif_tx_disable(netdev); }
void wrap_netif_tx_lock_queue(struct netdev_queue *queue) __acquires(&queue->_xmit_lock)
{ __netif_tx_lock(queue, smp_processor_id()); }
void wrap_netif_tx_unlock_queue(struct netdev_queue *queue) __releases(&queue->_xmit_lock)
{ __netif_tx_unlock(queue); }
void wrap_txq_trans_cond_update(struct netdev_queue *queue) { txq_trans_cond_update(queue); }
void wrap_netdev_tx_reset_queue(struct netdev_queue *queue) { netdev_tx_reset_queue(queue); }
void wrap_netdev_tx_completed_queue(struct netdev_queue *queue, unsigned int packets, unsigned int bytes)
{ netdev_tx_completed_queue(queue, packets, bytes); }
/* Returns whether the card must be told now. */
bool wrap_netdev_tx_sent(struct netdev_queue *queue, struct sk_buff *skb, unsigned int bytes, bool more)
{ skb_tx_timestamp(skb); return __netdev_tx_sent_queue(queue, bytes, more); }

void wrap_dev_kfree_skb_any(struct sk_buff *skb) { dev_kfree_skb_any(skb); }
void wrap_skb_report_sent_at(struct sk_buff *skb, u64 nanoseconds)
{ skb_tstamp_tx(skb, &(struct skb_shared_hwtstamps){ .hwtstamp = ns_to_ktime(nanoseconds) }); }

struct sk_buff *wrap_skb_with_data(struct net_device *netdev, const void *data, unsigned int size)
{
	struct sk_buff *skb = __netdev_alloc_skb(netdev, size, GFP_KERNEL);

	if (skb)
		skb_put_data(skb, data, size);
	return skb;
}

static dma_addr_t checked(struct device *device, dma_addr_t address)
{ return dma_mapping_error(device, address) ? DMA_MAPPING_ERROR : address; }
dma_addr_t wrap_dma_map_to_device(struct device *device, void *data, size_t size)
{ return checked(device, dma_map_page(device, virt_to_page(data), offset_in_page(data), size, DMA_TO_DEVICE)); }
struct mapping { dma_addr_t address; size_t size; };
/* A fragment of no bytes is not mapped. */
struct mapping wrap_skb_map_fragment(struct device *device, const struct skb_shared_info *shared, unsigned int index)
{
	const skb_frag_t *fragment = &shared->frags[index];
	const size_t size = skb_frag_size(fragment);

	return (struct mapping){ size ? checked(device, skb_frag_dma_map(device, fragment, 0, size, DMA_TO_DEVICE)) : 0, size };
}
void wrap_dma_unmap_to_device(struct device *device, dma_addr_t address, size_t size)
{ dma_unmap_page(device, address, size, DMA_TO_DEVICE); }

/* Receiving. A buffer is a page of a pool, or a part of one, and is known by its address. */

struct pool_buffer { void *cpu; dma_addr_t bus; };
/* A page that is given back in so many parts. */
struct pool_buffer wrap_page_pool_take(struct page_pool *pool, unsigned int parts, gfp_t gfp)
{
	struct page *page = page_pool_alloc_pages(pool, gfp);

	if (unlikely(!page))
		return (struct pool_buffer){};
	page_pool_fragment_page(page, parts);
	return (struct pool_buffer){ page_address(page), page_pool_get_dma_addr(page) };
}

void wrap_page_pool_give(struct page_pool *pool, void *buffer)
{ page_pool_put_full_page(pool, virt_to_page(buffer), false); }
void wrap_dma_sync_for_cpu(struct device *device, dma_addr_t address, size_t size, enum dma_data_direction way)
{ dma_sync_single_for_cpu(device, address, size, way); }
void wrap_dma_sync_for_device(struct device *device, dma_addr_t address, size_t size, enum dma_data_direction way)
{ dma_sync_single_for_device(device, address, size, way); }

struct sk_buff *wrap_skb_around(void *buffer, unsigned int size, unsigned int headroom, unsigned int length)
{
	struct sk_buff *skb = napi_build_skb(buffer, size);

	if (likely(skb)) {
		skb_mark_for_recycle(skb);
		skb_reserve(skb, headroom);
		__skb_put(skb, length);
	}
	return skb;
}

void wrap_skb_append(struct sk_buff *skb, void *buffer, unsigned int size, unsigned int length)
{ skb_add_rx_frag(skb, skb_shinfo(skb)->nr_frags, virt_to_page(buffer), offset_in_page(buffer), length, size); }
void wrap_skb_set_hash(struct sk_buff *skb, u32 hash, bool has_ports)
{ skb_set_hash(skb, hash, has_ports ? PKT_HASH_TYPE_L4 : PKT_HASH_TYPE_L3); }
void wrap_skb_set_tag(struct sk_buff *skb, u16 type, u16 tag) { __vlan_hwaccel_put_tag(skb, htons(type), tag); }
void wrap_skb_set_received_at(struct sk_buff *skb, u64 nanoseconds)
{ skb_hwtstamps(skb)->hwtstamp = ns_to_ktime(nanoseconds); }
void wrap_skb_metadata_set(struct sk_buff *skb, u8 size) { skb_metadata_set(skb, size); }

void wrap_napi_deliver(struct napi_struct *napi, struct sk_buff *skb, u16 queue)
{
	skb_record_rx_queue(skb, queue);
	skb->protocol = eth_type_trans(skb, napi->dev);
	napi_gro_receive(napi, skb);
}

/* XDP */

int wrap_xdp_rxq_info_reg(struct xdp_rxq_info *info, struct napi_struct *napi, u32 queue)
{ return xdp_rxq_info_reg(info, napi->dev, queue, napi->napi_id); }
void wrap_bpf_prog_put(struct bpf_prog *program) { bpf_prog_put(program); }

u32 wrap_run_xdp(struct bpf_prog *program, struct xdp_rxq_info *info, struct xdp_buff *xdp, void *buffer,
		 unsigned int length)
{
	xdp_init_buff(xdp, PAGE_SIZE, info);
	xdp_prepare_buff(xdp, buffer, XDP_PACKET_HEADROOM, length, true);
	return bpf_prog_run_xdp(program, xdp);
}

void wrap_report_xdp_failure(struct net_device *netdev, struct bpf_prog *program, u32 action)
{
	if (action > XDP_REDIRECT)
		bpf_warn_invalid_xdp_action(netdev, program, action);
	trace_xdp_exception(netdev, program, action);
}
