// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The optional verbs that a ConnectX's firmware offers.
#include "chips/connectx/connectx.hpp"
#include "ridge/hw/connectx/contexts.hpp"
#include "ridge/hw/connectx/cqe.hpp"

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

} // namespace ridge::chips::connectx
