// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The optional verbs that a ConnectX's firmware offers, and its counters of transport errors.
#include "chips/connectx/connectx.hpp"
#include "ridge/hw/connectx/contexts.hpp"
#include "ridge/hw/connectx/cqe.hpp"

namespace ridge::chips::connectx {
namespace {

using cx::Diagnostics;
using Limits = cx::DeviceLimits;

using DiagRprt = Command<hw::Opcode::diag_rprt, PortNumber, Nothing, Diagnostics>;

constexpr u8 first_silicon_revision = 0xa0;

struct Counter {
	const char *name; // The stock driver's, which monitoring tools know.
	std::size_t offset;
};

// First those that only the whole card has, and last those that come with port_diagnostics.
constexpr std::size_t card_only_counters = 2, newer_counters = 2;
constexpr Counter all_counters[] = {
	{"num_cqovf", Diagnostics::cq_overruns.offset},
	{"rq_num_udsdprd", Diagnostics::datagrams_dropped.offset},
	{"rq_num_lle", Diagnostics::receive_length_errors.offset},
	{"rq_num_lpe", Diagnostics::receive_protection_errors.offset},
	{"rq_num_lqpoe", Diagnostics::receive_qp_operation_errors.offset},
	{"rq_num_oos", Diagnostics::requests_out_of_sequence.offset},
	{"rq_num_rae", Diagnostics::receive_access_errors.offset},
	{"rq_num_rire", Diagnostics::receive_invalid_requests.offset},
	{"rq_num_rnr", Diagnostics::rnr_naks_sent.offset},
	{"rq_num_wrfe", Diagnostics::receives_flushed.offset},
	{"sq_num_bre", Diagnostics::bad_responses.offset},
	{"sq_num_lle", Diagnostics::send_length_errors.offset},
	{"sq_num_lpe", Diagnostics::send_protection_errors.offset},
	{"sq_num_lqpoe", Diagnostics::send_qp_operation_errors.offset},
	{"sq_num_mwbe", Diagnostics::window_bind_errors.offset},
	{"sq_num_oos", Diagnostics::sequence_naks_received.offset},
	{"sq_num_rae", Diagnostics::send_access_errors.offset},
	{"sq_num_rire", Diagnostics::send_invalid_requests.offset},
	{"sq_num_rnr", Diagnostics::rnr_naks_received.offset},
	{"sq_num_roe", Diagnostics::remote_operation_errors.offset},
	{"sq_num_rree", Diagnostics::rnr_retries_exceeded.offset},
	{"sq_num_tree", Diagnostics::retries_exceeded.offset},
	{"sq_num_wrfe", Diagnostics::sends_flushed.offset},
	{"rq_num_dup", Diagnostics::duplicate_requests.offset},
	{"sq_num_to", Diagnostics::ack_timeouts.offset},
};

constexpr auto descriptions = [] {
	std::array<rdma_stat_desc, std::extent_v<decltype(all_counters)>> described{};
	for (std::size_t index = 0; index < described.size(); ++index)
		described[index].name = all_counters[index].name;
	return described;
}();

u64 optional_flags(const hw::DeviceLimits &limits)
{
	const auto flag_if = [](bool condition, ib_device_cap_flags flag) {
		return condition ? u64{flag} : 0;
	};
	const bool manages_memory = limits.get(Limits::fast_registration) &&
				    limits.get(Limits::local_invalidate) &&
				    limits.get(Limits::remote_invalidate);
	return flag_if(manages_memory, IB_DEVICE_MEM_MGT_EXTENSIONS) |
	       flag_if(limits.get(Limits::ipoib_checksum), IB_DEVICE_UD_IP_CSUM) |
	       flag_if(limits.get(Limits::xrc), IB_DEVICE_XRC) |
	       flag_if(limits.get(Limits::memory_windows), IB_DEVICE_MEM_WINDOW) |
	       flag_if(limits.get(Limits::type_2_windows), limits.get(Limits::type_2b_windows)
								   ? IB_DEVICE_MEM_WINDOW_TYPE_2B
								   : IB_DEVICE_MEM_WINDOW_TYPE_2A);
}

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
	Capabilities &can = capabilities_;
	can.device_flags |= optional_flags(limits_);
	can.page_sizes = 2 * largest_page - page_size;
	can.has_masked_atomics = can.has_atomics;
	can.rewrites_regions = true;
	can.relays_requests = true;
	can.max_cq_moderation = cx::CqContext::moderation_count.max;
	if (can.has(IB_DEVICE_MEM_MGT_EXTENSIONS))
		can.max_fast_pages = cx::FastRegisterSegment::max_pages;
	if (can.has(IB_DEVICE_XRC))
		can.xrc = xrc_of(limits_, can.qp_limits);
	if (limits_.get(Limits::big_lso_headers) && pci_.raw_device().revision != first_silicon_revision)
		can.log_max_lso_size = limits_.get(Limits::log_max_lso_size);
}

std::span<const rdma_stat_desc> ConnectX::counters(PortNumber port) const
{
	const std::span<const rdma_stat_desc> all{descriptions};
	if (limits_.get(Limits::port_diagnostics))
		return port == whole_card ? all : all.subspan(card_only_counters);
	return all.first(port == whole_card ? all.size() - newer_counters : 0);
}

Status ConnectX::read_counters(PortNumber port, u64 *values)
{
	Diagnostics report;
	TRY(firmware_.read(DiagRprt{port, Diagnostics::transport_errors}, report));
	for (const rdma_stat_desc &described : counters(port))
		*values++ =
			report.dwords[all_counters[&described - descriptions.data()].offset / sizeof(Be32)]
				.value();
	return {};
}

} // namespace ridge::chips::connectx
