// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The commands that read ConnectX's counters.
#include "model/connectx/connectx.hpp"
#include "ridge/hw/connectx/port.hpp"

namespace ridge::model::connectx {

namespace {

using cx::Diagnostics;
using Limits = cx::DeviceLimits;

void add_errors(Diagnostics &report, TransportErrors &errors)
{
	using enum Syndrome;
	const auto add = [&](auto field, u32 count) { report.set(field, report.get(field) + count); };
	add(Diagnostics::send_length_errors, errors.sending[local_length]);
	add(Diagnostics::send_qp_operation_errors, errors.sending[local_qp_operation]);
	add(Diagnostics::send_protection_errors, errors.sending[local_protection]);
	add(Diagnostics::sends_flushed, errors.sending[flushed]);
	add(Diagnostics::window_bind_errors, errors.sending[window_bind]);
	add(Diagnostics::bad_responses, errors.sending[bad_response]);
	add(Diagnostics::send_invalid_requests, errors.sending[remote_invalid_request]);
	add(Diagnostics::send_access_errors, errors.sending[remote_access]);
	add(Diagnostics::remote_operation_errors, errors.sending[remote_operation]);
	add(Diagnostics::retries_exceeded, errors.sending[retry_exceeded]);
	add(Diagnostics::rnr_retries_exceeded, errors.sending[rnr_retry_exceeded]);

	add(Diagnostics::receive_length_errors, errors.receiving[local_length]);
	add(Diagnostics::receive_qp_operation_errors, errors.receiving[local_qp_operation]);
	add(Diagnostics::receive_protection_errors, errors.receiving[local_protection]);
	add(Diagnostics::receives_flushed, errors.receiving[flushed]);
	add(Diagnostics::receive_invalid_requests, errors.receiving[remote_invalid_request]);
	add(Diagnostics::receive_access_errors, errors.receiving[remote_access]);

	add(Diagnostics::rnr_naks_sent, errors.rnr_naks_sent);
	add(Diagnostics::rnr_naks_received, errors.rnr_naks_received);
	add(Diagnostics::requests_out_of_sequence, errors.sequence_naks_sent);
	add(Diagnostics::sequence_naks_received, errors.sequence_naks_received);
	add(Diagnostics::duplicate_requests, errors.duplicate_requests);
	add(Diagnostics::ack_timeouts, errors.ack_timeouts);
	add(Diagnostics::datagrams_dropped, errors.datagrams_dropped);
}

} // namespace

void ConnectX::add_counter_commands()
{
	commands().add(Opcode::diag_rprt, while_open,
		       [this](Command &command) { report_diagnostics(command); });
	if (spec().limits.get(Limits::counters))
		commands().add(Opcode::query_if_stat, while_open,
			       [this](Command &command) { query_counter_set(command); });
}

void ConnectX::report_diagnostics(Command &command)
{
	if (command.opcode_modifier() != Diagnostics::transport_errors)
		refuse(Status::bad_parameter, "modifier %u is not modelled", command.opcode_modifier());

	Diagnostics report{};
	if (command.modifier() == 0) {
		for (u8 port = 1; port <= spec().node.ports; ++port)
			add_errors(report, adapter().errors(port));
		report.set(Diagnostics::cq_overruns, monitor().counter("cq_overruns") - earlier_cq_overruns_);
	} else if (spec().limits.get(Limits::port_diagnostics)) {
		add_errors(report, adapter().errors(port_in(command)));
	} else {
		refuse(Status::bad_parameter, "this card counts only for all its ports together");
	}
	command.reply(report);
}

void ConnectX::query_counter_set(Command &command)
{
	using Reply = cx::CounterSet;
	CounterSet &counts = adapter().counter_set(command.modifier(cx::CounterModifier::index));
	command.reply(Reply{}.set(Reply::received_packets, counts.received.packets)
			      .set(Reply::received_bytes, counts.received.bytes)
			      .set(Reply::sent_packets, counts.sent.packets)
			      .set(Reply::sent_bytes, counts.sent.bytes));
	if (command.modifier(cx::CounterModifier::clear))
		counts = {};
}

} // namespace ridge::model::connectx
