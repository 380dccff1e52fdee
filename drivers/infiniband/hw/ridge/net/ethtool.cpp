// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/ethtool.hpp"

#include "runtime/net_compat.hpp"

namespace ridge::net {
namespace {

constexpr std::array flag_names{"blueflame", "phv-bit"};
constexpr u32 blueflame_flag = 1, stacked_tags_flag = 2;

void describe_driver(net_device *netdev, ethtool_drvinfo *driver)
{
	const Identity &identity = Interface::of(netdev).can().identity;
	snprintf(driver->driver, sizeof(driver->driver), "ib_ridge");
	snprintf(driver->bus_info, sizeof(driver->bus_info), "%s", dev_name(netdev->dev.parent));
	snprintf(driver->fw_version, sizeof(driver->fw_version), "%u.%u.%u", identity.firmware_major,
		 identity.firmware_minor, identity.firmware_subminor);
}

// Returns how many names the set has, and writes them unless `names` is null.
int list_names(net_device *netdev, u32 set, u8 *names)
{
	const auto list = [&](std::span<const char *const> all) {
		for (std::size_t index = 0; names && index < all.size(); ++index)
			snprintf(reinterpret_cast<char *>(names) + index * ETH_GSTRING_LEN, ETH_GSTRING_LEN,
				 "%s", all[index]);
		return static_cast<int>(all.size());
	};
	if (set == ETH_SS_STATS)
		return static_cast<int>(list_statistics(Interface::of(netdev), names, nullptr));
	return set == ETH_SS_TEST	  ? list(test_names)
	       : set == ETH_SS_PRIV_FLAGS ? list(flag_names)
					  : -EOPNOTSUPP;
}

// The core has checked the upper limits, here and for the channels.
Status change_rings(Interface &interface, const ethtool_ringparam &rings)
{
	QueueSettings wanted = interface.settings();
	wanted.receive_depth = std::bit_ceil(max(rings.rx_pending, ReceiveQueue::least_depth));
	wanted.send_depth = std::bit_ceil(max(rings.tx_pending, SendQueue::least_depth));
	return interface.change(wanted);
}

Status change_channels(Interface &interface, const ethtool_channels &channels)
{
	TRY(require(channels.rx_count > 0 && channels.tx_count > 0));
	QueueSettings wanted = interface.settings();
	wanted.receive_queues = channels.rx_count;
	wanted.send_queues = channels.tx_count;
	if (wanted.spread > wanted.receive_queues || !netif_is_rxfh_configured(&interface.netdev()))
		wanted.spread = 0;
	return interface.change(wanted);
}

Status change_coalescing(Interface &interface, const ethtool_coalesce &given, netlink_ext_ack *extack)
{
	if ((given.rx_max_coalesced_frames | given.rx_coalesce_usecs | given.tx_max_coalesced_frames |
	     given.tx_coalesce_usecs) > cx::CqContext::moderation_count.max)
		return refuse(extack, "the card counts at most 65535 frames or microseconds");
	const auto moderation = [](u16 frames, u16 microseconds) { return Moderation{frames, microseconds}; };
	return interface.change(
		Coalescing{.receive = moderation(given.rx_max_coalesced_frames, given.rx_coalesce_usecs),
			   .send = moderation(given.tx_max_coalesced_frames, given.tx_coalesce_usecs),
			   .adapts = given.use_adaptive_rx_coalesce != 0});
}

// The card has no table. The hash's low bits choose among the first queues, and the table only shows that.
u32 table_size_of(const QueueSettings &settings)
{
	return std::bit_floor(settings.receive_queues);
}

void read_rss(const QueueSettings &settings, const RssQuery &query)
{
	for (u32 index = 0; query.table && index < table_size_of(settings); ++index)
		query.table[index] = index % settings.hashed_queues();
	if (query.key)
		__builtin_memcpy(query.key, settings.hash_key.data(), settings.hash_key.size());
	if (query.function)
		*query.function = settings.hashes_by_xor ? ETH_RSS_HASH_XOR : ETH_RSS_HASH_TOP;
}

Status change_rss(Interface &interface, const RssChange &change)
{
	QueueSettings wanted = interface.settings();
	if (change.table) {
		const std::span table{change.table, table_size_of(wanted)};
		wanted.spread = table.back() + 1;
		const bool is_power_of_two = std::bit_floor(wanted.spread) == wanted.spread;
		for (u32 index = 0; index < table.size(); ++index)
			if (!is_power_of_two || table[index] != index % wanted.spread)
				return refuse(change.extack,
					      "the card spreads evenly over the first 2^n queues");
	}
	if (change.key)
		__builtin_memcpy(wanted.hash_key.data(), change.key, wanted.hash_key.size());
	if (change.function != ETH_RSS_HASH_NO_CHANGE) {
		wanted.hashes_by_xor = change.function == ETH_RSS_HASH_XOR;
		if (wanted.hashes_by_xor
			    ? !interface.can().hashes_by_xor
			    : change.function != ETH_RSS_HASH_TOP || !interface.can().hashes_by_toeplitz)
			return refuse(change.extack, "the card lacks that hash function");
	}
	return interface.change(wanted);
}

u32 count_rings(net_device *netdev)
{
	return Interface::of(netdev).settings().receive_queues;
}

u32 hashed_fields(net_device *netdev, u32 flow)
{
	const bool is_udp = flow == UDP_V4_FLOW || flow == UDP_V6_FLOW;
	const bool has_ports = flow == TCP_V4_FLOW || flow == TCP_V6_FLOW ||
			       (is_udp && Interface::of(netdev).can().hashes_udp);
	if (has_ports)
		return RXH_IP_SRC | RXH_IP_DST | RXH_L4_B_0_1 | RXH_L4_B_2_3;
	return is_udp || flow == IPV4_FLOW || flow == IPV6_FLOW ? RXH_IP_SRC | RXH_IP_DST : 0;
}

int query_ntuples(net_device *netdev, ethtool_rxnfc *query, u32 *locations)
{
	return to_errno(Interface::of(netdev).query_ntuples(*query, locations));
}

Status change_flags(Interface &interface, u32 flags)
{
	QueueSettings wanted = interface.settings();
	wanted.uses_blueflame = flags & blueflame_flag;
	TRY(require(!wanted.uses_blueflame || interface.can().has_blueflame, EOPNOTSUPP));
	wanted.stacks_tags = flags & stacked_tags_flag;
	TRY(require(!wanted.stacks_tags || interface.can().inserts_service_tags, EOPNOTSUPP));
	return interface.change(wanted);
}

Status read_waking(const Interface &interface, ethtool_wolinfo &waking)
{
	TRY(require(interface.can().can_wake));
	waking.supported = WAKE_MAGIC;
	waking.wolopts = TRY(TRY(interface.port())->wakes()) ? WAKE_MAGIC : 0;
	return {};
}

Status change_waking(const Interface &interface, const ethtool_wolinfo &waking)
{
	TRY(require(interface.can().can_wake, EOPNOTSUPP));
	TRY(require((waking.wolopts & ~WAKE_MAGIC) == 0));
	return TRY(interface.port())->set_waking(waking.wolopts != 0);
}

Status blink(const Interface &interface, ethtool_phys_id_state state)
{
	TRY(require(interface.can().blinks && (state == ETHTOOL_ID_ACTIVE || state == ETHTOOL_ID_INACTIVE),
		    EOPNOTSUPP));
	return TRY(interface.port())->blink(state == ETHTOOL_ID_ACTIVE);
}

constexpr void add_link_operations(ethtool_ops &ops)
{
	ops.get_link = ethtool_op_get_link;
	ops.get_link_ksettings = [](net_device *netdev, ethtool_link_ksettings *link) {
		return to_errno(read_link_modes(Interface::of(netdev), *link));
	};
	ops.set_link_ksettings = [](net_device *netdev, const ethtool_link_ksettings *link) {
		return to_errno(change_link_modes(Interface::of(netdev), *link));
	};
	ops.get_pauseparam = [](net_device *netdev, ethtool_pauseparam *pause) {
		pause->tx_pause = Interface::of(netdev).pause().sends;
		pause->rx_pause = Interface::of(netdev).pause().obeys;
	};
	ops.set_pauseparam = [](net_device *netdev, ethtool_pauseparam *pause) {
		Pause wanted{.sends = pause->tx_pause != 0, .obeys = pause->rx_pause != 0};
		wanted.priorities =
			wanted.sends || wanted.obeys ? 0 : Interface::of(netdev).pause().priorities;
		return pause->autoneg ? -EINVAL : to_errno(Interface::of(netdev).change(wanted));
	};
	ops.get_module_info = [](net_device *netdev, ethtool_modinfo *module) {
		return to_errno(describe_module(Interface::of(netdev), *module));
	};
	ops.get_module_eeprom = [](net_device *netdev, ethtool_eeprom *range, u8 *bytes) {
		return to_errno(read_module(Interface::of(netdev), range->offset, {bytes, range->len}));
	};
	ops.get_wol = [](net_device *netdev, ethtool_wolinfo *waking) {
		(void)read_waking(Interface::of(netdev), *waking);
	};
	ops.set_wol = [](net_device *netdev, ethtool_wolinfo *waking) {
		return to_errno(change_waking(Interface::of(netdev), *waking));
	};
	ops.set_phys_id = [](net_device *netdev, ethtool_phys_id_state state) {
		return to_errno(blink(Interface::of(netdev), state));
	};
}

constexpr void add_queue_operations(ethtool_ops &ops)
{
	ops.get_ringparam = [](net_device *netdev, ethtool_ringparam *rings, auto...) {
		const Interface &interface = Interface::of(netdev);
		rings->rx_max_pending = rings->tx_max_pending = interface.can().max_depth;
		rings->rx_pending = interface.settings().receive_depth;
		rings->tx_pending = interface.settings().send_depth;
	};
	ops.set_ringparam = [](net_device *netdev, ethtool_ringparam *rings, auto...) {
		return to_errno(change_rings(Interface::of(netdev), *rings));
	};
	ops.get_channels = [](net_device *netdev, ethtool_channels *channels) {
		const Interface &interface = Interface::of(netdev);
		channels->max_rx = channels->max_tx = interface.can().max_queues;
		channels->rx_count = interface.settings().receive_queues;
		channels->tx_count = interface.settings().send_queues;
	};
	ops.set_channels = [](net_device *netdev, ethtool_channels *channels) {
		return to_errno(change_channels(Interface::of(netdev), *channels));
	};

	ops.supported_coalesce_params =
		ETHTOOL_COALESCE_USECS | ETHTOOL_COALESCE_MAX_FRAMES | ETHTOOL_COALESCE_USE_ADAPTIVE_RX;
	ops.get_coalesce = [](net_device *netdev, ethtool_coalesce *shown, auto...) {
		const Coalescing &coalescing = Interface::of(netdev).coalescing();
		shown->rx_max_coalesced_frames = coalescing.receive.frames;
		shown->rx_coalesce_usecs = coalescing.receive.microseconds;
		shown->tx_max_coalesced_frames = coalescing.send.frames;
		shown->tx_coalesce_usecs = coalescing.send.microseconds;
		shown->use_adaptive_rx_coalesce = coalescing.adapts;
		return 0;
	};
	ops.set_coalesce = [](net_device *netdev, ethtool_coalesce *given, auto *, netlink_ext_ack *extack) {
		return to_errno(change_coalescing(Interface::of(netdev), *given, extack));
	};
	ops.get_priv_flags = [](net_device *netdev) {
		const QueueSettings &settings = Interface::of(netdev).settings();
		return settings.uses_blueflame * blueflame_flag | settings.stacks_tags * stacked_tags_flag;
	};
	ops.set_priv_flags = [](net_device *netdev, u32 flags) {
		return to_errno(change_flags(Interface::of(netdev), flags));
	};
}

constexpr void add_rss_operations(ethtool_ops &ops)
{
	ops.get_rxfh_key_size = [](net_device *) { return eth::RssContext::key_size; };
	ops.get_rxfh_indir_size = [](net_device *netdev) {
		return table_size_of(Interface::of(netdev).settings());
	};
	ops.get_rxfh = [](net_device *netdev, auto... query) {
		read_rss(Interface::of(netdev).settings(), RssQuery::of(query...));
		return 0;
	};
	ops.set_rxfh = [](net_device *netdev, auto... change) {
		return to_errno(change_rss(Interface::of(netdev), RssChange::of(change...)));
	};
	offer_receive_queries<count_rings, hashed_fields, query_ntuples>(ops);
	ops.set_rxnfc = [](net_device *netdev, ethtool_rxnfc *request) {
		return to_errno(Interface::of(netdev).change_ntuples(*request));
	};
}

constexpr void add_statistics_operations(ethtool_ops &ops)
{
	ops.get_ethtool_stats = [](net_device *netdev, ethtool_stats *, u64 *values) {
		Interface::of(netdev).fresh_statistics();
		list_statistics(Interface::of(netdev), nullptr, values);
	};
	ops.get_eth_mac_stats = [](net_device *netdev, ethtool_eth_mac_stats *counts) {
		report(Interface::of(netdev).fresh_statistics().frames(), *counts);
	};
	ops.get_rmon_stats = [](net_device *netdev, ethtool_rmon_stats *counts,
				const ethtool_rmon_hist_range **ranges) {
		report(Interface::of(netdev).fresh_statistics().frames(), *counts, ranges);
	};
	ops.get_eth_phy_stats = [](net_device *netdev, ethtool_eth_phy_stats *counts) {
		counts->SymbolErrorDuringCarrier =
			Interface::of(netdev).fresh_statistics().frames().symbol_errors;
	};
	ops.get_eth_ctrl_stats = [](net_device *netdev, ethtool_eth_ctrl_stats *counts) {
		counts->MACControlFramesReceived =
			Interface::of(netdev).fresh_statistics().frames().control_frames;
	};
	ops.get_pause_stats = [](net_device *netdev, ethtool_pause_stats *counts) {
		if (Interface &interface = Interface::of(netdev); interface.can().counts_pauses) {
			const PauseTotals &pauses = interface.fresh_statistics().pauses();
			counts->rx_pause_frames = pauses.received.frames;
			counts->tx_pause_frames = pauses.sent.frames;
		}
	};
}

} // namespace

constinit const ethtool_ops ethtool_operations = [] {
	ethtool_ops ops{};
	ops.get_drvinfo = describe_driver;
	ops.get_sset_count = [](net_device *netdev, int set) { return list_names(netdev, set, nullptr); };
	ops.get_strings = [](net_device *netdev, u32 set, u8 *names) { list_names(netdev, set, names); };
	ops.self_test = [](net_device *netdev, ethtool_test *test, u64 *results) {
		run_self_test(Interface::of(netdev), *test, results);
	};
	ops.get_ts_info = [](net_device *netdev, auto *timing) {
		const Clock &clock = Interface::of(netdev).clock();
		timing->phc_index = clock.index();
		timing->so_timestamping = SOF_TIMESTAMPING_TX_SOFTWARE | SOF_TIMESTAMPING_RX_SOFTWARE |
					  SOF_TIMESTAMPING_SOFTWARE;
		if (!clock.exists())
			return 0;
		timing->so_timestamping |= SOF_TIMESTAMPING_TX_HARDWARE | SOF_TIMESTAMPING_RX_HARDWARE |
					   SOF_TIMESTAMPING_RAW_HARDWARE;
		timing->tx_types =
			static_cast<decltype(timing->tx_types)>(1 << HWTSTAMP_TX_OFF | 1 << HWTSTAMP_TX_ON);
		timing->rx_filters = static_cast<decltype(timing->rx_filters)>(1 << HWTSTAMP_FILTER_NONE |
									       1 << HWTSTAMP_FILTER_ALL);
		return 0;
	};
	add_link_operations(ops);
	add_queue_operations(ops);
	add_rss_operations(ops);
	add_statistics_operations(ops);
	return ops;
}();

} // namespace ridge::net
