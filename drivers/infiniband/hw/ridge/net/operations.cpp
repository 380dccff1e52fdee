// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The table through which the network stack calls the driver. An entry only translates a call.
#include "net/ethtool.hpp"
#include "net/offloads.hpp"
#include "runtime/net_compat.hpp"

namespace ridge::net {
namespace {

constexpr netdev_features_t tag_stripping = NETIF_F_HW_VLAN_CTAG_RX | NETIF_F_HW_VLAN_STAG_RX;
// The link's partner may hold a queue up for long, by pausing it.
constexpr Milliseconds send_timeout = seconds(15);

netdev_tx send(sk_buff *skb, net_device *netdev)
{
	const Queues *queues = Interface::of(netdev).queues();
	if (SendQueue *sender = queues ? queues->sender(skb->queue_mapping) : nullptr) [[likely]]
		return sender->send(*skb, netdev_xmit_more());
	dev_kfree_skb_any(skb);
	return NETDEV_TX_OK;
}

[[gnu::noinline]] netdev_features_t check_tunnel(const sk_buff &skb, net_device *netdev,
						 netdev_features_t features)
{
	return features_for_tunnel(skb, features, Interface::of(netdev).vxlan().udp_port());
}

// It needs no program on this interface, since XDP shares the stack's send queues.
int send_redirected(net_device *netdev, int count, xdp_frame **frames, u32 flags)
{
	const Queues *queues = Interface::of(netdev).queues();
	if (flags & ~XDP_XMIT_FLAGS_MASK)
		return -EINVAL;
	if (!queues || !netif_carrier_ok(netdev))
		return -ENETDOWN;
	return queues->sender_near(current_cpu()).send({frames, static_cast<std::size_t>(count)});
}

Status change_mtu(Interface &interface, u32 mtu)
{
	QueueSettings wanted = interface.settings();
	wanted.mtu = mtu;
	if (mtu > BufferLayout::max_mtu(wanted.runs_xdp)) {
		netdev_warn(&interface.netdev(), "with an XDP program the MTU is at most %u\n",
			    BufferLayout::max_mtu(true));
		return Error{EINVAL};
	}
	TRY(interface.change(wanted));
	__atomic_store_n(&interface.netdev().mtu, mtu, __ATOMIC_RELAXED);
	return {};
}

Status change_mac(Interface &interface, const u8 *address)
{
	TRY(require(is_valid_station(mac_at(address)), EADDRNOTAVAIL));
	TRY(interface.change_mac(mac_at(address)));
	eth_hw_addr_set(&interface.netdev(), address);
	return {};
}

Status change_program(Interface &interface, const netdev_bpf &request)
{
	TRY(require(request.command == XDP_SETUP_PROG));
	if (request.prog && interface.settings().mtu > BufferLayout::max_mtu(true))
		return refuse(request.extack, "XDP needs an MTU whose frames fit in one page");
	return interface.change_program(request.prog);
}

// The card strips both kinds of tag or neither.
netdev_features_t fix_features(const Interface &interface, netdev_features_t features)
{
	const bool strips = (features & NETIF_F_HW_VLAN_CTAG_RX) && !interface.settings().stamps_receives;
	return (features & ~tag_stripping) | (strips ? interface.netdev().hw_features & tag_stripping : 0);
}

// The card stamps all frames that it receives, or none.
Status change_timestamps(Interface &interface, const hwtstamp_config &config)
{
	TRY(require(config.tx_type == HWTSTAMP_TX_OFF || config.tx_type == HWTSTAMP_TX_ON, ERANGE));
	QueueSettings wanted = interface.settings();
	wanted.stamps_sends = config.tx_type == HWTSTAMP_TX_ON;
	wanted.stamps_receives = config.rx_filter != HWTSTAMP_FILTER_NONE;
	wanted.strips_tags =
		!wanted.stamps_receives && (interface.netdev().wanted_features & NETIF_F_HW_VLAN_CTAG_RX);
	TRY(interface.change(wanted));
	netdev_update_features(&interface.netdev());
	return {};
}

int exchange_timestamps(net_device *netdev, hwtstamp_config *config, bool changes)
{
	Interface &interface = Interface::of(netdev);
	if (!interface.clock().exists())
		return -EOPNOTSUPP;
	const Status changed = changes ? change_timestamps(interface, *config) : Status{};
	config->tx_type = interface.settings().stamps_sends ? HWTSTAMP_TX_ON : HWTSTAMP_TX_OFF;
	config->rx_filter = interface.settings().stamps_receives ? HWTSTAMP_FILTER_ALL : HWTSTAMP_FILTER_NONE;
	return to_errno(changed);
}

template <bool IsUsed> int set_vlan(net_device *netdev, __be16 type, u16 vlan)
{
	Interface::of(netdev).set_vlan(Be16::from_stored(raw(type)).value() == ETH_P_8021AD, vlan, IsUsed);
	return 0;
}

int identify_port(net_device *netdev, netdev_phys_item_id *id)
{
	const Be64 identity{Interface::of(netdev).can().port_identity};
	__builtin_memcpy(id->id, &identity, sizeof(identity));
	id->id_len = sizeof(identity);
	return identity.value() != 0 ? 0 : -EOPNOTSUPP;
}

constinit const net_device_ops operations = [] {
	net_device_ops ops{};
	ops.ndo_open = [](net_device *netdev) { return to_errno(Interface::of(netdev).open()); };
	ops.ndo_stop = [](net_device *netdev) {
		Interface::of(netdev).close();
		return 0;
	};
	ops.ndo_start_xmit = send;
	ops.ndo_features_check = [](sk_buff *skb, net_device *netdev, netdev_features_t features) {
		return skb->encapsulation ? check_tunnel(*skb, netdev, features)
					  : features_for(*skb, features);
	};
	ops.ndo_tx_timeout = [](net_device *netdev, unsigned) { Interface::of(netdev).on_send_timeout(); };
	ops.ndo_get_stats64 = [](net_device *netdev, rtnl_link_stats64 *summary) {
		Interface::of(netdev).statistics().summarise(*summary);
	};

	ops.ndo_change_mtu = [](net_device *netdev, int mtu) {
		return to_errno(change_mtu(Interface::of(netdev), mtu));
	};
	ops.ndo_validate_addr = eth_validate_addr;
	ops.ndo_set_mac_address = [](net_device *netdev, void *address) {
		return to_errno(change_mac(Interface::of(netdev),
					   static_cast<u8 *>(address) + offsetof(sockaddr, sa_data)));
	};
	ops.ndo_set_rx_mode = [](net_device *netdev) { Interface::of(netdev).refilter(); };
	ops.ndo_vlan_rx_add_vid = set_vlan<true>;
	ops.ndo_vlan_rx_kill_vid = set_vlan<false>;
	ops.ndo_get_phys_port_id = identify_port;

	ops.ndo_fix_features = [](net_device *netdev, netdev_features_t features) {
		return fix_features(Interface::of(netdev), features);
	};
	ops.ndo_set_features = [](net_device *netdev, netdev_features_t features) {
		Interface &interface = Interface::of(netdev);
		return to_errno(interface.change(with_features(interface.settings(), features)));
	};
	ops.ndo_bpf = [](net_device *netdev, netdev_bpf *request) {
		return to_errno(change_program(Interface::of(netdev), *request));
	};
	ops.ndo_xdp_xmit = send_redirected;
	offer_timestamps<exchange_timestamps>(ops);
	offer_rfs(ops, [](net_device *netdev, const sk_buff *skb, u16 queue, u32 flow_id) {
		auto slot = Interface::of(netdev).steer_flow(*skb, queue, flow_id);
		return slot ? *slot : -slot.error().number;
	});
	return ops;
}();

void offer_features(net_device &netdev, const PortFacts &can)
{
	const auto only = [](bool is_there, netdev_features_t features) { return is_there ? features : 0; };
	netdev.vlan_features = NETIF_F_SG | NETIF_F_IP_CSUM | NETIF_F_IPV6_CSUM |
			       only(can.segments, NETIF_F_TSO | NETIF_F_TSO6);
	const netdev_features_t usual = netdev.vlan_features | NETIF_F_RXCSUM | NETIF_F_RXHASH |
					NETIF_F_HW_VLAN_CTAG_TX | NETIF_F_HW_VLAN_CTAG_RX |
					only(can.strips_service_tags, NETIF_F_HW_VLAN_STAG_RX);
	netdev.features = usual | NETIF_F_HIGHDMA | NETIF_F_HW_VLAN_CTAG_FILTER |
			  only(can.strips_service_tags, NETIF_F_HW_VLAN_STAG_FILTER);
	netdev.hw_features = usual | NETIF_F_LOOPBACK | only(can.keeps_fcs, NETIF_F_RXFCS) |
			     only(can.ignores_fcs, NETIF_F_RXALL) |
			     only(can.inserts_service_tags, NETIF_F_HW_VLAN_STAG_TX) |
			     only(can.has_rules, NETIF_F_NTUPLE);
	if (!can.offloads_vxlan)
		return;

	// The card leaves the outer UDP checksum alone, so the stack makes one that suits every segment.
	const netdev_features_t tunnels = only(
		can.segments, NETIF_F_GSO_UDP_TUNNEL | NETIF_F_GSO_UDP_TUNNEL_CSUM | NETIF_F_GSO_PARTIAL);
	netdev.gso_partial_features = tunnels & NETIF_F_GSO_UDP_TUNNEL_CSUM;
	netdev.hw_enc_features = netdev.vlan_features | NETIF_F_RXCSUM | tunnels;
	netdev.hw_features |= tunnels;
	netdev.features |= tunnels;
}

} // namespace

void set_operations(Interface &interface)
{
	net_device &netdev = interface.netdev();
	netdev.netdev_ops = &operations;
	netdev.ethtool_ops = &ethtool_operations;
	netdev.watchdog_timeo = static_cast<int>(msecs_to_jiffies(raw(send_timeout)));
	offer_features(netdev, interface.can());
	if (interface.can().offloads_vxlan)
		interface.vxlan().offer(netdev);
	offer_dcb(interface);
	offer_queue_statistics(netdev);
	netdev_filters_unicast(&netdev);
	netdev_offer_xdp(&netdev);
}

QueueSettings with_features(QueueSettings settings, netdev_features_t features)
{
	settings.strips_tags = features & NETIF_F_HW_VLAN_CTAG_RX;
	settings.keeps_fcs = features & NETIF_F_RXFCS;
	settings.inserts_service_tags = features & NETIF_F_HW_VLAN_STAG_TX;
	settings.takes_bad_fcs = features & NETIF_F_RXALL;
	settings.loops_back = features & NETIF_F_LOOPBACK;
	return settings;
}

} // namespace ridge::net
