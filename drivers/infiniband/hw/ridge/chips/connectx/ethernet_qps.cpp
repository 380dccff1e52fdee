// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What a QP's context has in addition on an Ethernet port, for RoCE or for raw frames.
#include "chips/connectx/facets.hpp"
#include "ridge/hw/connectx/ethernet/roce.hpp"

namespace ridge::chips::connectx {

namespace {

namespace eth = cx::eth;
using Context = eth::RoceContext;
using hw::roce::Version;

// Both ends of a connection come to the same port.
u16 udp_source_port_of(QpNumber own, QpNumber peer)
{
	const auto fold = [](QpNumber qp) { return static_cast<u16>(raw(qp) ^ raw(qp) >> 16); };
	return hw::roce::first_source_port | (own == peer ? fold(own) : fold(own) ^ fold(peer));
}

eth::RssContext encode(const Spread &spread)
{
	using Rss = eth::RssContext;
	return Rss{}
		.set(Rss::log_qps, spread.log_count)
		.set(Rss::first_qp, spread.first)
		.set(Rss::default_qp, spread.first)
		.set(Rss::first_udp_qp, spread.by_udp_ports ? spread.first : QpNumber{})
		.set(Rss::ipv4, spread.by_ipv4)
		.set(Rss::ipv6, spread.by_ipv6)
		.set(Rss::tcp_ipv4, spread.by_tcp_ports && spread.by_ipv4)
		.set(Rss::tcp_ipv6, spread.by_tcp_ports && spread.by_ipv6)
		.set(Rss::udp_ipv4, spread.by_udp_ports && spread.by_ipv4)
		.set(Rss::udp_ipv6, spread.by_udp_ports && spread.by_ipv6)
		.set(Rss::tunnel_headers, spread.looks_into_tunnels ? Rss::inner_ip_headers : 0)
		.set(Rss::toeplitz, true)
		.set(Rss::key, spread.key);
}

void complete_raw(const QpChange &change, const Capabilities &can, hw::QpContext &context)
{
	const QpSpec &spec = change.spec;
	const bool starts = change.is(QpState::reset, QpState::init);
	context.set(Context::link_type, eth::LinkType::ethernet)
		.set(Context::mtu, Context::raw_mtu)
		.set(Context::log_max_message, Context::raw_log_max_message)
		.set(Context::keep_tag, starts)
		.set(Context::keep_fcs, spec.keeps_fcs);
	if (!spec.spread) {
		context.set(Context::receives,
			    can.ethernet.offloads_vxlan ? Context::with_and_without_tunnels : 0);
		return;
	}

	context.set(Context::receive_shape, 0).set(Context::log_ack_request_interval, 0);
	if (starts)
		context.set(Context::is_rss, true).set(Context::rss, encode(*spec.spread));
}

// By indices into the port's tables (rule 43).
void name_source(const EthernetHoldings &taken, QpImage &image)
{
	auto path = image.context.get(Context::primary_path);
	image.context.set(Context::primary_path, path.set(hw::QpPath::has_grh, true));
	image.mailbox.set(hw::QpMailbox::primary_path, true);
	image.context.set(Context::link_type, eth::LinkType::ethernet)
		.set(Context::mac_index, taken.mac->index);
	if (taken.vlan)
		image.context.set(Context::is_tagged, true)
			.set(Context::forces_vlan, true)
			.set(Context::vlan_index, taken.vlan->index);
}

void set_counters(const QpChange &change, hw::QpContext &context)
{
	const TrafficCounters::Set &own = change.taken.own_counters;
	if (!change.shared_counters)
		return;
	auto path = context.get(Context::primary_path);
	context.set(Context::primary_path,
		    path.set(cx::QpPath::counter_index, own ? *own : *change.shared_counters));
	if (own)
		context.set(Context::check_multicast_source, true).set(Context::source_is_counter, true);
}

} // namespace

void complete_for_ethernet(const QpChange &change, const Capabilities &can, QpImage &image)
{
	const QpSpec &spec = change.spec;
	hw::QpContext &context = image.context;
	const bool gets_ready = change.is(QpState::init, QpState::ready_to_receive);

	if (change.taken.mac)
		name_source(change.taken, image);
	if (const auto route = change.given.path ? change.given.path->ethernet : std::nullopt)
		context.set(Context::forces_priority, true)
			.set(Context::destination_mac, route->destination)
			.set(Context::version, gets_ready ? route->version : Version::v1);
	if (gets_ready)
		set_counters(change, context);
	if (gets_ready && spec.kind == QpKind::gsi)
		context.set(Context::frames_name_source, true)
			.set(Context::version, spec.is_for_roce_v2 ? Version::v2 : Version::v1);
	if (change.is(QpState::ready_to_receive, QpState::ready_to_send) && can.ethernet.has_roce_v2)
		context.set(Context::udp_source_port, udp_source_port_of(change.number, change.peer));
	if (spec.kind == QpKind::raw)
		complete_raw(change, can, context);
}

} // namespace ridge::chips::connectx
