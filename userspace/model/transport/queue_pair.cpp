// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/transport/queue_pair.hpp"

#include <algorithm>
#include <utility>

namespace ridge::model {
namespace {

using ib::Bth;
using ib::Grh;
using ib::Lrh;

constexpr u32 min_mtu = 256, max_mtu = 4096, max_reads = 128;
constexpr Duration first_poll = 1ms, slowest_poll = 50ms;

void count(CounterSet::Flow &flow, u64 bytes)
{
	++flow.packets;
	flow.bytes += bytes;
}

void count(TrafficCounters &counters, Operation operation)
{
	switch (operation) {
	case Operation::send:
	case Operation::send_immediate:
	case Operation::send_invalidate:
		++counters.sends;
		break;
	case Operation::write:
	case Operation::write_immediate:
		++counters.rdma_writes;
		break;
	case Operation::read:
		++counters.rdma_reads;
		break;
	case Operation::masked_compare_swap:
	case Operation::masked_fetch_add:
		++counters.masked_atomics;
		[[fallthrough]];
	case Operation::compare_swap:
	case Operation::fetch_add:
		++counters.atomics;
		break;
	case Operation::segmented_send:
		++counters.segmented_sends;
		break;
	case Operation::bind_window:
		++counters.window_binds;
		break;
	case Operation::fast_register:
		++counters.fast_registrations;
		break;
	case Operation::local_invalidate:
		++counters.local_invalidations;
		break;
	case Operation::nop:
		break;
	}
}

} // namespace

QueuePair::QueuePair(QpParts parts)
	: station_(parts.station), number_(parts.number), sends_(std::move(parts.sends)),
	  receives_(std::move(parts.receives)), turn_(station_.monitor.scheduler(), [this] { take_turn(); }),
	  poll_(station_.monitor.scheduler(), [this] { poll_for_receives(); })
{
	set_attributes(parts.attributes);
}

// The values come from the guest, and the transport divides and loops by them.
void QueuePair::set_attributes(const QpAttributes &attributes)
{
	attributes_ = attributes;
	for (Path *path : {&attributes_.path, &attributes_.alternate.path})
		path->port = std::clamp<u8>(path->port, 1, station_.node.identity().ports);
	attributes_.mtu = std::clamp(attributes.mtu, min_mtu, max_mtu);
	attributes_.max_message = std::min(attributes.max_message, QpAttributes{}.max_message);
	attributes_.max_reads_as_requester = std::clamp(attributes.max_reads_as_requester, 1U, max_reads);
	attributes_.max_reads_as_responder = std::clamp(attributes.max_reads_as_responder, 1U, max_reads);
}

void QueuePair::modify(QpState state, const QpAttributes &attributes)
{
	if (state == QpState::error) {
		enter_error();
		return;
	}

	const bool was_armed = attributes_.migration == MigrationState::armed;
	set_attributes(attributes);
	if (was_armed && attributes.migration == MigrationState::migrated)
		take_alternate_path();
	if (state_ == QpState::init && state == QpState::rtr)
		start_receiving(attributes.receive_psn & ib::psn_mask);
	if (state_ == QpState::rtr && state == QpState::rts)
		start_sending(attributes.send_psn & ib::psn_mask);
	state_ = state == QpState::drained && state_ != QpState::drained ? QpState::draining : state;
	wake();
}

bool QueuePair::migrate()
{
	if (attributes_.migration != MigrationState::armed)
		return false;
	take_alternate_path();
	return attributes_.migration == MigrationState::migrated;
}

// LID 0 is reserved, so it marks a path that was never loaded.
void QueuePair::take_alternate_path()
{
	const AlternatePath &alternate = attributes_.alternate;
	if (alternate.path.dlid == 0)
		return;
	attributes_.path = alternate.path;
	attributes_.pkey_index = alternate.pkey_index;
	attributes_.ack_timeout = alternate.ack_timeout;
	attributes_.migration = MigrationState::migrated;
	++migrations_;
	++station_.counters.path_migrations;
	raise(QpEvent::path_migrated);
}

// A card ignores a doorbell before RTS, so those sends wait for the next one.
void QueuePair::hear_doorbell()
{
	if (state_ == QpState::init || state_ == QpState::rtr)
		return station_.monitor.explain(
			number_, "a send was posted in %s, and a QP sends only in RTS", name_of(state_));
	has_heard_doorbell_ = true;
	turn_.start_if_idle(station_.send_delay);
}

void QueuePair::fail_soon()
{
	failing_ = true;
	wake();
}

void QueuePair::take_turn()
{
	if (std::exchange(failing_, false) && state_ != QpState::error) {
		raise(QpEvent::catastrophic_error);
		enter_error();
	}

	const bool flushing = state_ == QpState::error || state_ == QpState::send_error;
	if (flushing ? flush_queues() : work())
		wake();
	// Replies arrive within the turn, so a stalled process cannot make a healthy link time out.
	station_.fabric.deliver();

	if (state_ == QpState::draining && !sends_in_progress()) {
		state_ = QpState::drained;
		if (attributes_.report_drained)
			raise(QpEvent::send_queue_drained);
	}
}

bool QueuePair::flush_queues()
{
	for (unsigned i = 0; i < turn_budget; ++i) {
		const auto send = sends_->take();
		if (send)
			complete_send(*send, Syndrome::flushed);
		const auto receive = state_ == QpState::error && receives_ ? receives_->take() : std::nullopt;
		if (receive) {
			complete_receive(*receive, {.syndrome = Syndrome::flushed});
			poll_interval_ = first_poll;
		}
		if (!send && !receive)
			return false;
	}
	return true;
}

// Posting a receive may only update a record in memory, yet in the error state it must be flushed.
void QueuePair::poll_for_receives()
{
	if (receives_->available())
		wake();
	poll_interval_ = std::min(2 * poll_interval_, slowest_poll);
	poll_.start(poll_interval_);
}

void QueuePair::stop_sending()
{
	if (is_reliable(attributes_.service)) {
		enter_error();
		return;
	}
	state_ = QpState::send_error;
	flush_taken_sends();
	wake();
}

void QueuePair::enter_error()
{
	if (std::exchange(state_, QpState::error) == QpState::error)
		return;
	flush_taken_sends();
	flush_taken_receives();
	if (attributes_.srq)
		raise(QpEvent::last_wqe_reached);
	if (receives_)
		poll_.start(poll_interval_ = first_poll);
	wake();
}

bool QueuePair::can_receive() const
{
	return state_ != QpState::init && state_ != QpState::error;
}

ib::Transport QueuePair::transport() const
{
	switch (attributes_.service) {
	case Service::rc:
		return ib::Transport::rc;
	case Service::uc:
		return ib::Transport::uc;
	case Service::xrc:
		return ib::Transport::xrc;
	default:
		return ib::Transport::ud;
	}
}

Packet QueuePair::new_packet(const Path &path, QpNumber destination, ib::PacketKind kind, u32 psn) const
{
	const Port &exit = port();
	const bool is_ethernet = station_.is_ethernet(exit), is_global = path.global || is_ethernet;
	Packet packet;
	packet.lrh.set(Lrh::virtual_lane, exit.sl_to_vl.lane_of(path.service_level))
		.set(Lrh::service_level, path.service_level)
		.set(Lrh::next_header, is_global ? ib::NextHeader::global : ib::NextHeader::local)
		.set(Lrh::dlid, path.dlid)
		.set(Lrh::slid, exit.lid(path.source_path_bits));
	if (is_global)
		packet.grh.set(Grh::version, Grh::current_version)
			.set(Grh::traffic_class, path.traffic_class)
			.set(Grh::flow_label, path.flow_label)
			.set(Grh::next_header, Grh::bth_follows)
			.set(Grh::hop_limit, path.hop_limit)
			.set(Grh::sgid, exit.gid(path.gid_index))
			.set(Grh::dgid, path.dgid);
	packet.bth.set(Bth::transport, transport())
		.set(Bth::kind, kind)
		.set(Bth::migrated, attributes_.migration == MigrationState::migrated)
		.set(Bth::pkey, exit.pkey(attributes_.pkey_index))
		.set(Bth::destination_qp, destination)
		.set(Bth::psn, psn);
	if (is_ethernet)
		station_.roce->address(packet, path, attributes_);
	return packet;
}

void QueuePair::transmit(Packet &&packet, bool force_loopback) const
{
	packet.seal();
	count_sent(packet.dwords() * sizeof(u32));
	station_.transmit(port(), std::move(packet), force_loopback);
}

void QueuePair::count_sent(u64 bytes) const
{
	count(station_.counter_sets[attributes_.counter_set].sent, bytes);
}

void QueuePair::count_received(const Packet &packet) const
{
	count(station_.counter_sets[attributes_.counter_set].received, packet.dwords() * sizeof(u32));
}

std::optional<SendRequest> QueuePair::take_send()
{
	return state_ == QpState::rts && has_heard_doorbell_ ? sends_->take() : std::nullopt;
}

std::optional<ReceiveRequest> QueuePair::take_receive(std::optional<SrqNumber> srq)
{
	SharedQueue *shared = station_.find(srq);
	if (!shared)
		return receives_ ? receives_->take() : std::nullopt;

	auto request = shared->receives->take();
	if (!request)
		return std::nullopt;
	request->srq = srq;
	if (shared->limit && shared->receives->available() < shared->limit) {
		shared->limit = 0;
		station_.host.raise(SrqEvent::limit_reached, *srq);
	}
	return request;
}

ScatterList QueuePair::buffers_of(const SendRequest &request) const
{
	return {station_.host,	  number_,
		attributes_.pd,	  attributes_.may_use_reserved_lkey,
		request.segments, request.inline_data};
}

ScatterList QueuePair::buffers_of(const ReceiveRequest &request) const
{
	const SharedQueue *shared = station_.find(request.srq);
	return {station_.host, number_, shared ? shared->pd : attributes_.pd,
		attributes_.may_use_reserved_lkey, request.segments};
}

void QueuePair::complete_send(const SendRequest &request, Syndrome syndrome)
{
	if (syndrome == Syndrome::none)
		count(station_.counters, request.operation);
	complete(sends_.get(), attributes_.send_cq,
		 {
			 .wqe = request.wqe,
			 .is_send = true,
			 .syndrome = syndrome,
			 .operation = request.operation,
			 .byte_count = static_cast<u32>(total_length(request.segments)),
		 },
		 request.signaled || attributes_.signal_all_sends);
}

void QueuePair::complete_receive(const ReceiveRequest &request, Completion completion)
{
	completion.wqe = request.wqe;
	if (attributes_.service != Service::xrc)
		return complete(receives_.get(), attributes_.receive_cq, completion, true);

	// The SRQ may have gone in the middle of a message, and its requests with it.
	completion.xrc_srq = request.srq;
	if (const SharedQueue *shared = station_.find(request.srq); shared && shared->xrc)
		complete(nullptr, shared->xrc->cq, completion, true);
}

void QueuePair::complete(WorkQueue *queue, CqNumber cq, Completion completion, bool signaled)
{
	completion.qp = number_;
	const bool failed = completion.syndrome != Syndrome::none;
	if (failed)
		++(completion.is_send ? errors().sending : errors().receiving)[completion.syndrome];
	if (failed && completion.syndrome != Syndrome::flushed) {
		++station_.counters.error_completions;
		station_.monitor.log("QP %#x: %s WQE %#x fails with syndrome %#x", raw(number_),
				     completion.is_send ? "send" : "receive", completion.wqe,
				     raw(completion.syndrome));
	}
	if ((!queue || queue->retire(completion)) && (signaled || failed))
		station_.host.complete(cq, completion);
}

} // namespace ridge::model
