// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The optional verbs and Ethernet features that a ConnectX's firmware offers.
#include "chips/connectx/connectx.hpp"
#include "ridge/hw/connectx/contexts.hpp"
#include "ridge/hw/connectx/cqe.hpp"
#include "ridge/hw/connectx/ethernet/port.hpp"

namespace ridge::chips::connectx {
namespace {

using Limits = cx::DeviceLimits;

constexpr u8 first_silicon_revision = 0xa0;

XrcCapabilities xrc_of(const hw::DeviceLimits &limits, const queue::Limits &qp_limits)
{
	// A target sends nothing, but has always been given a page of the smallest WQEs.
	constexpr u32 log_stride = 5, depth = hw::icm_page_size >> log_stride;
	constexpr queue::QpDemand nothing{.transport = queue::Transport::rc, .uses_srq = true};
	const u32 reserved = limits.get(Limits::reserved_xrcds);
	return {.domains = {.first = reserved + 1, .end = cx::SrqContext::xrcd.max + 1},
		.no_domain = XrcdNumber{reserved},
		.target_qp_bit = cx::xrc_qp_bit,
		.target_geometry = queue::sizing::lay_out_connectx(qp_limits, nothing, depth, log_stride)};
}

} // namespace

void ConnectX::read_features()
{
	constexpr u64 largest_page = 1U << 31;
	Capabilities &can = chip_.capabilities;
	const hw::DeviceLimits &limits = chip_.limits;
	can.has.masked_atomics = can.has.atomics;
	can.has.memory_management = limits.get(Limits::fast_registration) &&
				    limits.get(Limits::local_invalidate) &&
				    limits.get(Limits::remote_invalidate);
	can.has.ipoib_checksums = limits.get(Limits::ipoib_checksum);
	can.has.xrc = limits.get(Limits::xrc);
	can.has.type_1_windows = limits.get(Limits::memory_windows);
	can.has.type_2a_windows = limits.get(Limits::type_2_windows) && !limits.get(Limits::type_2b_windows);
	can.has.type_2b_windows = limits.get(Limits::type_2_windows) && limits.get(Limits::type_2b_windows);

	can.page_sizes = 2 * largest_page - page_size;
	can.rewrites_regions = true;
	can.relays_requests = true;
	can.max_cq_moderation = cx::CqContext::moderation_count.max;
	if (can.has.memory_management)
		can.max_fast_pages = cx::FastRegisterSegment::max_pages;
	if (can.has.xrc)
		can.xrc = xrc_of(limits, can.qp_limits);
	if (limits.get(Limits::big_lso_headers) && chip_.pci.raw_device().revision != first_silicon_revision)
		can.log_max_lso_size = limits.get(Limits::log_max_lso_size);
}

bool ConnectX::can_insert_service_tags()
{
	using Ethernet = cx::eth::DeviceLimits;
	hw::InitHca modes;
	return chip_.limits.get(Ethernet::inserts_service_tag) &&
	       !chip_.limits.get(Ethernet::skips_service_tag) && chip_.firmware.read(QueryHca{}, modes) &&
	       !modes.get(cx::eth::FirmwareModes::drops_stacked_tags);
}

void ConnectX::read_ethernet_features()
{
	using Ethernet = cx::eth::DeviceLimits;
	const hw::DeviceLimits &limits = chip_.limits;
	const bool has_rules = chip_.capabilities.rules.are_in_use;
	const u32 log_max_spread = limits.get(Limits::log_max_rss_table);
	chip_.capabilities.ethernet = {
		.mixes_layers = limits.get(Limits::mixed_port_types),
		.steers_each_address = has_rules || (limits.get(Limits::unicast_steering) &&
						     limits.get(Limits::multicast_steering)),
		.has_roce = limits.get(Limits::roce),
		.has_roce_v2 = limits.get(Limits::roce_v2),
		.offloads_vxlan = has_rules && limits.get(Limits::vxlan),
		.schedules_classes = limits.get(Ethernet::schedules_classes),
		.segments = limits.get(Limits::big_lso_headers),
		.max_spread = log_max_spread > 0 ? 1U << log_max_spread : 0,
		.hashes_by_toeplitz = limits.get(Limits::rss_toeplitz),
		.hashes_by_xor = limits.get(Limits::rss_xor),
		.hashes_udp = limits.get(Limits::udp_rss),
		.strips_service_tags = !limits.get(Ethernet::skips_service_tag),
		.inserts_service_tags = can_insert_service_tags(),
		.keeps_fcs = limits.get(Ethernet::keeps_fcs),
		.ignores_fcs = limits.get(Ethernet::keeps_fcs) && limits.get(Ethernet::ignores_fcs),
		.loops_back = limits.get(Limits::unicast_loopback),
		.checks_loopback_source = limits.get(Ethernet::loopback_source_check),
		.remaps_ports = limits.get(Ethernet::port_remapping),
		.reassigns_macs = limits.get(Ethernet::reassigns_macs),
		.takes_user_mac = limits.get(Ethernet::user_mac),
		.counts_by_qp = limits.get(Limits::counters),
		.counter_sets = limits.get(Limits::max_counters),
		.counts_pauses = limits.get(Ethernet::pause_statistics),
		.has_link_modes = limits.get(Ethernet::link_modes),
		.blinks = limits.get(Ethernet::beacon),
	};
}

} // namespace ridge::chips::connectx
