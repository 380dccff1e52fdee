// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The differences between kernels' network sides that C++ absorbs. net_compat.c has the rest.
#pragma once

#include "runtime/net.hpp"

namespace ridge {

// The operation has moved from the device's table to the port's.
template <class Operations> constexpr void offer_port_types(Operations &operations, [[maybe_unused]] auto set)
{
	if constexpr (requires { operations.port_type_set; })
		operations.port_type_set = set;
}

// `Exchange` changes the settings if told to, and reports them.
template <int Exchange(net_device *, hwtstamp_config *, bool), class Operations>
constexpr void offer_timestamps(Operations &operations)
{
	if constexpr (requires { operations.ndo_hwtstamp_set; }) {
		// Only a change comes with an extack.
		constexpr auto call = [](net_device *netdev, auto *given, auto... extack) {
			hwtstamp_config config{.tx_type = given->tx_type, .rx_filter = given->rx_filter};
			const int error = Exchange(netdev, &config, sizeof...(extack) > 0);
			given->tx_type = config.tx_type;
			given->rx_filter = config.rx_filter;
			return error;
		};
		operations.ndo_hwtstamp_get = call;
		operations.ndo_hwtstamp_set = call;
	} else {
		operations.ndo_eth_ioctl = [](net_device *netdev, ifreq *request, int command) {
			return timestamp_ioctl(netdev, request, command, Exchange);
		};
	}
}

// The arguments of get_rxfh and set_rxfh, which have been gathered in a structure. Each may be null.
struct RssQuery {
	u32 *table;
	u8 *key;
	u8 *function;

	static RssQuery of(auto *asked) { return {asked->indir, asked->key, &asked->hfunc}; }
	static RssQuery of(u32 *table, u8 *key, u8 *function) { return {table, key, function}; }
};

struct RssChange {
	const u32 *table;
	const u8 *key;
	u8 function;
	netlink_ext_ack *extack;

	static RssChange of(auto *asked, netlink_ext_ack *extack)
	{
		return {asked->indir, asked->key, asked->hfunc, extack};
	}
	static RssChange of(const u32 *table, const u8 *key, u8 function) { return {table, key, function}; }
};

// It used to be a bit of its own.
bool has_tag(const auto &skb)
{
	if constexpr (requires { skb.vlan_all; })
		return skb.vlan_all != 0;
	else
		return skb.vlan_present;
}

// It depends on the kernel's configuration.
template <class Operations> constexpr void offer_rfs(Operations &operations, [[maybe_unused]] auto steer)
{
	if constexpr (requires { operations.ndo_rx_flow_steer; })
		operations.ndo_rx_flow_steer = steer;
}

// The first two questions used to go through get_rxnfc.
template <u32 Rings(net_device *), u32 HashedFields(net_device *, u32),
	  int Rest(net_device *, ethtool_rxnfc *, u32 *), class Operations>
constexpr void offer_receive_queries(Operations &operations)
{
	operations.get_rxnfc = [](net_device *netdev, ethtool_rxnfc *query, u32 *locations) {
		if (query->cmd != ETHTOOL_GRXRINGS && query->cmd != ETHTOOL_GRXFH)
			return Rest(netdev, query, locations);
		query->data =
			query->cmd == ETHTOOL_GRXFH ? HashedFields(netdev, query->flow_type) : Rings(netdev);
		return 0;
	};
	if constexpr (requires { operations.get_rx_ring_count; })
		operations.get_rx_ring_count = Rings;
	if constexpr (requires { operations.get_rxfh_fields; })
		operations.get_rxfh_fields = [](net_device *netdev, auto *query) {
			query->data = HashedFields(netdev, query->flow_type);
			return 0;
		};
}

} // namespace ridge
