// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The statistics, under the stock driver's names and in the kernel's standard groups.
#include "net/ethtool.hpp"

namespace ridge::net {
namespace {

// One walk gives the count, the names and the values, so they cannot disagree.
struct Listing {
	void add(const char *name, u64 value) { add(name, "", value); }
	void add(const char *prefix, const char *name, u64 value)
	{
		if (names)
			snprintf(names + count * ETH_GSTRING_LEN, ETH_GSTRING_LEN, "%s%s", prefix, name);
		if (values)
			values[count] = value;
		++count;
	}

	char *names;
	u64 *values;
	u32 count = 0;
};

struct Prefix {
	Prefix(const char *way, const char *kind, u32 index)
	{
		snprintf(text, sizeof(text), "%s%s%u_", way, kind, index);
	}

	char text[16];
};

void list_summary(const Statistics &statistics, Listing &listing)
{
	using Summary = rtnl_link_stats64;
	static constexpr std::pair<const char *, u64 Summary::*> counts[] = {
		{"rx_packets", &Summary::rx_packets},
		{"tx_packets", &Summary::tx_packets},
		{"rx_bytes", &Summary::rx_bytes},
		{"tx_bytes", &Summary::tx_bytes},
		{"rx_errors", &Summary::rx_errors},
		{"tx_errors", &Summary::tx_errors},
		{"rx_dropped", &Summary::rx_dropped},
		{"tx_dropped", &Summary::tx_dropped},
		{"multicast", &Summary::multicast},
		{"collisions", &Summary::collisions},
		{"rx_length_errors", &Summary::rx_length_errors},
		{"rx_over_errors", &Summary::rx_over_errors},
		{"rx_crc_errors", &Summary::rx_crc_errors},
		{"rx_frame_errors", &Summary::rx_frame_errors},
		{"rx_fifo_errors", &Summary::rx_fifo_errors},
		{"rx_missed_errors", &Summary::rx_missed_errors},
		{"tx_aborted_errors", &Summary::tx_aborted_errors},
		{"tx_carrier_errors", &Summary::tx_carrier_errors},
		{"tx_fifo_errors", &Summary::tx_fifo_errors},
		{"tx_heartbeat_errors", &Summary::tx_heartbeat_errors},
		{"tx_window_errors", &Summary::tx_window_errors},
	};
	Summary summary{};
	statistics.summarise(summary);
	for (const auto &[name, count] : counts)
		listing.add(name, summary.*count);
}

constexpr std::pair<const char *, Count ReceiveCounts::*> xdp_counts[] = {
	{"xdp_drop", &ReceiveCounts::xdp_dropped},
	{"xdp_redirect", &ReceiveCounts::xdp_redirected},
	{"xdp_redirect_fail", &ReceiveCounts::xdp_not_redirected},
	{"xdp_tx", &ReceiveCounts::xdp_sent},
	{"xdp_tx_full", &ReceiveCounts::xdp_not_sent},
};

void list_software(const Statistics &statistics, Listing &listing)
{
	listing.add("tso_packets", statistics.sum(&SendCounts::segmented));
	listing.add("xmit_more", statistics.sum(&SendCounts::batched));
	listing.add("queue_stopped", statistics.sum(&SendCounts::stops));
	listing.add("wake_queue", statistics.sum(&SendCounts::wakes));
	listing.add("tx_timeout", statistics.timeouts.value());
	listing.add("tx_chksum_offload", statistics.sum(&SendCounts::checksummed));
	listing.add("rx_alloc_pages", statistics.sum(&ReceiveCounts::allocations));
	listing.add("rx_alloc_fail", statistics.sum(&ReceiveCounts::failed_allocations));
	listing.add("rx_csum_good", statistics.sum(&ReceiveCounts::checked));
	listing.add("rx_csum_none", statistics.sum(&ReceiveCounts::unchecked));
	// Ridge passes no sum on to the stack.
	listing.add("rx_csum_complete", 0);
	for (const auto &[name, count] : xdp_counts)
		listing.add("rx_", name, statistics.sum(count));
}

void list_direction(const char *way, const FrameTotals::Direction &card, const PauseTotals::Direction &pauses,
		    Listing &listing)
{
	listing.add(way, "pause", pauses.frames);
	listing.add(way, "pause_duration", pauses.microseconds);
	listing.add(way, "pause_transition", pauses.transitions);
	listing.add(way, "multicast_packets", card.multicast);
	listing.add(way, "broadcast_packets", card.broadcast);
	for (u32 priority = 0; priority < eth::untagged_class; ++priority) {
		const Prefix prefix{way, "prio_", priority};
		listing.add(prefix.text, "packets", card.frames[priority]);
		listing.add(prefix.text, "bytes", card.bytes[priority]);
	}
	listing.add(way, "novlan_packets", card.frames[eth::untagged_class]);
	listing.add(way, "novlan_bytes", card.bytes[eth::untagged_class]);
	listing.add(way, "packets_phy", sum_of(card.frames));
	listing.add(way, "bytes_phy", sum_of(card.bytes));
}

void list_card(const Statistics &statistics, Listing &listing)
{
	const FrameTotals &card = statistics.frames();
	listing.add("pf_rx_packets", statistics.qps().received_packets);
	listing.add("pf_rx_bytes", statistics.qps().received_bytes);
	listing.add("pf_tx_packets", statistics.qps().sent_packets);
	listing.add("pf_tx_bytes", statistics.qps().sent_bytes);
	listing.add("rx_jabbers", card.jabbers);
	listing.add("rx_in_range_length_error", card.in_range_length_errors);
	listing.add("rx_out_range_length_error", card.out_of_range_length_errors);
	list_direction("rx_", card.received, statistics.pauses().received, listing);
	list_direction("tx_", card.sent, statistics.pauses().sent, listing);
}

void list_queues(const Interface &interface, Listing &listing)
{
	const auto channels = interface.statistics().channels();
	for (u32 index = 0; index < interface.settings().send_queues; ++index) {
		const Prefix prefix{"tx", "", index};
		listing.add(prefix.text, "packets", channels[index].sent.packets.value());
		listing.add(prefix.text, "bytes", channels[index].sent.bytes.value());
	}
	for (u32 index = 0; index < interface.settings().receive_queues; ++index) {
		const Prefix prefix{"rx", "", index};
		const ReceiveCounts &received = channels[index].received;
		listing.add(prefix.text, "packets", received.packets.value());
		listing.add(prefix.text, "bytes", received.bytes.value());
		listing.add(prefix.text, "dropped", received.dropped.value());
		for (const auto &[name, count] : xdp_counts)
			listing.add(prefix.text, name, (received.*count).value());
	}
}

// The last, which is zeroes, ends the list.
constexpr auto size_ranges = [] {
	constexpr auto &limits = eth::frame_size_limits;
	std::array<ethtool_rmon_hist_range, limits.size() + 2> ranges{};
	for (std::size_t index = 0; index <= limits.size(); ++index)
		ranges[index] = {static_cast<u16>(index > 0 ? limits[index - 1] + 1 : 0),
				 static_cast<u16>(index < limits.size() ? limits[index] : 10'239)};
	return ranges;
}();

// The base is what the queues counted that are no longer in use.
template <class Operations>
constinit const Operations queue_operations = [] {
	Operations ops{};
	ops.get_queue_stats_rx = [](net_device *netdev, int index, auto *shown) {
		const ReceiveCounts &counts = Interface::of(netdev).statistics().channels()[index].received;
		shown->packets = counts.packets.value();
		shown->bytes = counts.bytes.value();
		shown->alloc_fail = counts.failed_allocations.value();
	};
	ops.get_queue_stats_tx = [](net_device *netdev, int index, auto *shown) {
		const SendCounts &counts = Interface::of(netdev).statistics().channels()[index].sent;
		shown->packets = counts.packets.value();
		shown->bytes = counts.bytes.value();
	};
	ops.get_base_stats = [](net_device *netdev, auto *received, auto *sent) {
		const Statistics &statistics = Interface::of(netdev).statistics();
		const QueueSettings &settings = Interface::of(netdev).settings();
		received->packets = statistics.sum(&ReceiveCounts::packets, settings.receive_queues);
		received->bytes = statistics.sum(&ReceiveCounts::bytes, settings.receive_queues);
		received->alloc_fail =
			statistics.sum(&ReceiveCounts::failed_allocations, settings.receive_queues);
		sent->packets = statistics.sum(&SendCounts::packets, settings.send_queues);
		sent->bytes = statistics.sum(&SendCounts::bytes, settings.send_queues);
	};
	return ops;
}();

void offer_if_known(auto &netdev)
{
	if constexpr (requires { netdev.stat_ops; })
		netdev.stat_ops = &queue_operations<std::remove_cvref_t<decltype(*netdev.stat_ops)>>;
}

} // namespace

u32 list_statistics(const Interface &interface, u8 *names, u64 *values)
{
	Listing listing{reinterpret_cast<char *>(names), values};
	list_summary(interface.statistics(), listing);
	list_software(interface.statistics(), listing);
	list_card(interface.statistics(), listing);
	list_queues(interface, listing);
	return listing.count;
}

void report(const FrameTotals &card, ethtool_eth_mac_stats &counts)
{
	counts.FramesTransmittedOK = card.sent.unicast + card.sent.multicast + card.sent.broadcast;
	counts.FramesReceivedOK = card.received.unicast + card.received.multicast + card.received.broadcast;
	counts.OctetsTransmittedOK = card.sent.good_bytes;
	counts.OctetsReceivedOK = card.received.good_bytes;
	counts.MulticastFramesXmittedOK = card.sent.multicast;
	counts.MulticastFramesReceivedOK = card.received.multicast;
	counts.BroadcastFramesXmittedOK = card.sent.broadcast;
	counts.BroadcastFramesReceivedOK = card.received.broadcast;
	counts.FrameCheckSequenceErrors = card.bad_fcs;
	counts.InRangeLengthErrors = card.in_range_length_errors;
	counts.OutOfRangeLengthField = card.out_of_range_length_errors;
	counts.FrameTooLongErrors = card.received.giants;
}

void report(const FrameTotals &card, ethtool_rmon_stats &counts, const ethtool_rmon_hist_range **ranges)
{
	counts.undersize_pkts = card.short_frames;
	counts.oversize_pkts = card.received.giants;
	counts.fragments = card.runts;
	counts.jabbers = card.jabbers;
	for (std::size_t size = 0; size < card.received.by_size.size(); ++size) {
		counts.hist[size] = card.received.by_size[size];
		counts.hist_tx[size] = card.sent.by_size[size];
	}
	*ranges = size_ranges.data();
}

void offer_queue_statistics(net_device &netdev)
{
	offer_if_known(netdev);
}

} // namespace ridge::net
