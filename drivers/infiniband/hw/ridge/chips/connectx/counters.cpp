// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A ConnectX's counters of transport errors.
#include "chips/connectx/facets.hpp"

namespace ridge::chips::connectx {
namespace {

using cx::Diagnostics;

using DiagRprt = Command<hw::Opcode::diag_rprt, PortNumber, Nothing, Diagnostics>;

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

constexpr auto all_names = [] {
	std::array<const char *, std::extent_v<decltype(all_counters)>> names{};
	for (std::size_t index = 0; index < names.size(); ++index)
		names[index] = all_counters[index].name;
	return names;
}();

} // namespace

std::span<const char *const> CounterFacet::names(PortNumber port) const
{
	const std::span<const char *const> all{all_names};
	if (chip_.limits.get(cx::DeviceLimits::port_diagnostics))
		return port == whole_card ? all : all.subspan(card_only_counters);
	return all.first(port == whole_card ? all.size() - newer_counters : 0);
}

Status CounterFacet::read(PortNumber port, u64 *values)
{
	Diagnostics report;
	TRY(chip_.firmware.read(DiagRprt{port, Diagnostics::transport_errors}, report));
	for (const char *const &name : names(port))
		*values++ =
			report.dwords[all_counters[&name - all_names.data()].offset / sizeof(Be32)].value();
	return {};
}

} // namespace ridge::chips::connectx
