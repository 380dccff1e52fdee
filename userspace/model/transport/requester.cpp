// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/transport/requester.hpp"

#include <algorithm>
#include <utility>

#include "model/transport/silence.hpp"

namespace ridge::model {
namespace {

using Family = PacketTraits::Family;
using ib::Bth;

constexpr std::size_t max_messages = 256;
constexpr u32 window = 1024; // packets
// Within a turn's budget, so that every turn of a long message hears from the responder.
constexpr u32 packets_per_ack = turn_budget / 2;
constexpr u8 retry_for_ever = 7;
constexpr Duration timeout_unit = 4096ns;
constexpr u8 max_timer_code = 31;
// The timer is a minimum, and shorter waits than this would only burn the host's CPU.
constexpr Duration shortest_rnr_pause = 200us;
// Shorter waits for a receive are everyday flow control.
constexpr Duration wait_worth_explaining = 500ms;

// Codes 2 to 31 run 20, 30, 40, 60, 80 ... microseconds, and 0 continues the series.
Duration rnr_pause(u8 code)
{
	const unsigned step = code ? code : max_timer_code + 1;
	return std::max<Duration>((step % 2 ? 15us : 10us) * (1U << step / 2), shortest_rnr_pause);
}

ib::PacketKind fetch_kind(Operation operation)
{
	switch (operation) {
	case Operation::compare_swap:
		return ib::PacketKind::compare_swap;
	case Operation::fetch_add:
		return ib::PacketKind::fetch_add;
	case Operation::masked_compare_swap:
		return ib::PacketKind::masked_compare_swap;
	case Operation::masked_fetch_add:
		return ib::PacketKind::masked_fetch_add;
	default:
		return ib::PacketKind::read_request;
	}
}

Syndrome syndrome_of(ib::NakCode code)
{
	switch (code) {
	case ib::NakCode::invalid_request:
		return Syndrome::remote_invalid_request;
	case ib::NakCode::remote_access:
		return Syndrome::remote_access;
	case ib::NakCode::remote_operation:
		return Syndrome::remote_operation;
	default:
		return Syndrome::bad_response;
	}
}

} // namespace

bool Requester::Message::fetches() const
{
	return request.operation == Operation::read || is_atomic(request.operation);
}

Requester::Requester(QueuePair &qp)
	: qp_(qp), timeout_(qp.station().monitor.scheduler(), [this] { time_out(); }),
	  rnr_pause_(qp.station().monitor.scheduler(), [this] { qp_.wake(); })
{
}

void Requester::start(u32 psn)
{
	acknowledged_ = cursor_ = sent_ = assigned_ = psn;
}

bool Requester::work()
{
	unsigned budget = turn_budget;
	while (budget > 0 && !rnr_pause_.running() && send_next())
		--budget;
	watch_for_timeout();
	return budget == 0;
}

bool Requester::send_next()
{
	if (sending_ == messages_.size() && !admit())
		return false;

	Message &message = messages_[sending_];
	if (message.request.fault != Syndrome::none || changes_key(message.request.operation)) {
		// It takes effect once all that came before has completed, and nothing passes it.
		complete_finished();
		return !busy();
	}
	if (must_wait(message))
		return false;

	if (message.fetches())
		send_fetch(message);
	else if (message.request.operation != Operation::nop && !send_data(message))
		return true;

	if (cursor_ == message.end)
		++sending_;
	sent_ = std::max(sent_, cursor_);
	if (qp_.attributes().service == Service::uc)
		acknowledged_ = cursor_;
	complete_finished();
	return true;
}

bool Requester::admit()
{
	auto request = messages_.size() < max_messages ? qp_.take_send() : std::nullopt;
	if (!request)
		return false;

	request->fault = validate(*request);
	const u32 length = total_length(request->segments);
	const u32 mtu = qp_.attributes().mtu;
	const bool silent = request->fault != Syndrome::none || request->operation == Operation::nop ||
			    changes_key(request->operation);
	const u32 packets = silent ? 0 : std::max((length + mtu - 1) / mtu, 1U);
	messages_.push_back({std::move(*request), length, assigned_, assigned_ + packets});
	assigned_ += packets;
	return true;
}

Syndrome Requester::validate(const SendRequest &request) const
{
	if (request.fault != Syndrome::none)
		return request.fault;

	const bool fetches = request.operation == Operation::read || is_atomic(request.operation);
	if (request.operation == Operation::segmented_send ||
	    ((fetches || request.operation == Operation::send_invalidate) &&
	     !is_reliable(qp_.attributes().service))) {
		qp_.monitor().explain(qp_.number(), "this type of QP does not have that opcode");
		return Syndrome::local_qp_operation;
	}
	// The stock ConnectX provider turns an entry of length 0 into empty inline data.
	if (fetches && std::ranges::any_of(request.segments, &Segment::is_inline)) {
		qp_.monitor().explain(qp_.number(),
				      "a read or an atomic has inline data, or an entry of length 0");
		return Syndrome::local_qp_operation;
	}

	const u64 length = total_length(request.segments);
	const bool atomic = is_atomic(request.operation);
	if (atomic ? length == sizeof(u64) : length <= qp_.attributes().max_message)
		return Syndrome::none;
	qp_.monitor().explain(qp_.number(), "a request has %llu bytes, and %s %u", length,
			      atomic ? "an atomic needs" : "the limit is",
			      atomic ? u32{sizeof(u64)} : qp_.attributes().max_message);
	return Syndrome::local_length;
}

bool Requester::must_wait(const Message &message) const
{
	if (cursor_ - acknowledged_ >= window)
		return true;
	if (!message.fetches() && !message.request.fence)
		return false;

	const u32 fetching = std::count_if(messages_.begin(), messages_.begin() + sending_,
					   [](const Message &earlier) { return earlier.fetches(); });
	return fetching >= (message.request.fence ? 1 : qp_.attributes().max_reads_as_requester);
}

Packet Requester::new_packet(ib::PacketKind kind, const SendRequest &request) const
{
	Packet packet = qp_.new_packet(qp_.attributes().path, qp_.attributes().remote_qp, kind,
				       cursor_ & ib::psn_mask);
	packet.xrc.set(ib::XrcEth::srq, request.remote_srq);
	return packet;
}

bool Requester::send_data(Message &message)
{
	SendRequest &request = message.request;
	const Operation operation = request.operation;
	const bool last = cursor_ + 1 == message.end;
	const bool immediate =
		operation == Operation::send_immediate || operation == Operation::write_immediate;
	const bool writes = operation == Operation::write || operation == Operation::write_immediate;
	const PacketTraits traits{writes ? Family::write : Family::send, cursor_ == message.first, last,
				  immediate && last, operation == Operation::send_invalidate && last};
	Packet packet = new_packet(kind_of(traits), request);

	const u32 offset = (cursor_ - message.first) * qp_.attributes().mtu;
	packet.payload.resize(std::min(qp_.attributes().mtu, message.length - offset));
	request.fault = qp_.buffers_of(request).read(offset, packet.payload);
	if (request.fault != Syndrome::none)
		return false;

	const bool reliable = is_reliable(qp_.attributes().service);
	packet.bth.set(Bth::solicited, request.solicited && last)
		.set(Bth::ack_request, reliable && (last || cursor_ % packets_per_ack == 0));
	packet.reth.set(ib::Reth::address, request.remote_address)
		.set(ib::Reth::rkey, request.rkey)
		.set(ib::Reth::length, message.length);
	packet.immediate.set(ib::ImmediateHeader::value, request.immediate);
	qp_.transmit(std::move(packet), request.force_loopback);
	++cursor_;
	return true;
}

// A read that is repeated asks only for what is still missing.
void Requester::send_fetch(const Message &message)
{
	const SendRequest &request = message.request;
	const u32 offset = (cursor_ - message.first) * qp_.attributes().mtu;
	Packet packet = new_packet(fetch_kind(request.operation), request);
	packet.bth.set(Bth::ack_request, true);
	packet.reth.set(ib::Reth::address, request.remote_address + offset)
		.set(ib::Reth::rkey, request.rkey)
		.set(ib::Reth::length, message.length - offset);
	packet.atomic.set(ib::AtomicEth::address, request.remote_address)
		.set(ib::AtomicEth::rkey, request.rkey)
		.set(ib::AtomicEth::swap_or_add, request.swap_or_add)
		.set(ib::AtomicEth::compare, request.compare);
	packet.masks.set(ib::AtomicMasks::swap_or_add, request.swap_or_add_mask)
		.set(ib::AtomicMasks::compare, request.compare_mask);
	qp_.transmit(std::move(packet), request.force_loopback);
	cursor_ = message.end;
}

void Requester::receive(const Packet &response)
{
	const Psn psn = acknowledged_ + ((response.psn() - acknowledged_) & ib::psn_mask);
	if (psn >= sent_)
		return; // a duplicate

	if (response.traits().family == Family::acknowledge)
		receive_acknowledge(psn, response.aeth);
	else if (acknowledge_before(psn))
		receive_data(psn, response);
	watch_for_timeout();
	qp_.wake();
}

void Requester::receive_acknowledge(Psn psn, const ib::Aeth &aeth)
{
	const ib::AckKind kind = aeth.get(ib::Aeth::kind);
	const u8 value = aeth.get(ib::Aeth::value);
	if (!acknowledge_before(kind == ib::AckKind::ack ? psn + 1 : psn) || kind == ib::AckKind::ack)
		return;

	if (kind == ib::AckKind::receiver_not_ready) {
		++qp_.errors().rnr_naks_received;
		wait_for_receiver(value);
	} else if (ib::NakCode{value} == ib::NakCode::sequence) {
		++qp_.errors().sequence_naks_received;
		notice_loss();
	} else {
		fail(syndrome_of(ib::NakCode{value}));
	}
}

void Requester::receive_data(Psn psn, const Packet &response)
{
	const Message &message = messages_.front();
	const bool atomic = response.traits().family == Family::atomic_acknowledge;
	const u32 offset = (psn - message.first) * qp_.attributes().mtu;
	// The driver has told the card to use the host's byte order for atomics.
	const auto original = std::bit_cast<std::array<u8, sizeof(u64)>>(
		response.atomic_ack.get(ib::AtomicAckEth::original));
	const auto data = atomic ? std::span<const u8>{original} : std::span<const u8>{response.payload};

	if (!message.fetches() || atomic != is_atomic(message.request.operation) ||
	    data.size() != std::min(qp_.attributes().mtu, message.length - offset))
		fail(Syndrome::bad_response);
	else if (const Syndrome syndrome = qp_.buffers_of(message.request).write(offset, data);
		 syndrome != Syndrome::none)
		fail(syndrome);
	else
		advance(psn + 1);
}

// A response acknowledges all that came before it. False if that shows a loss, or the QP has failed.
bool Requester::acknowledge_before(Psn psn)
{
	while (busy() && acknowledged_ < psn) {
		if (messages_.front().fetches()) {
			notice_loss();
			return false;
		}
		advance(std::min(psn, messages_.front().end));
	}
	return busy();
}

void Requester::advance(Psn psn)
{
	acknowledged_ = psn;
	cursor_ = std::max(cursor_, psn);
	retries_ = rnr_retries_ = 0;
	waiting_since_.reset();
	timeout_.stop();
	complete_finished();
}

void Requester::complete_finished()
{
	while (busy()) {
		const Message &oldest = messages_.front();
		if (const Syndrome syndrome = finish(oldest); syndrome != Syndrome::none) {
			fail(syndrome);
			return;
		}
		if (oldest.end > acknowledged_)
			return;
		qp_.complete_send(oldest.request, Syndrome::none);
		messages_.pop_front();
		sending_ -= sending_ > 0;
	}
}

// A change to a key sends no packet, so it completes as soon as it is the oldest request.
Syndrome Requester::finish(const Message &message) const
{
	const SendRequest &request = message.request;
	if (request.fault != Syndrome::none || !changes_key(request.operation))
		return request.fault;
	const bool done =
		qp_.station().host.change_key({qp_.attributes().pd, qp_.number()}, request.key_change);
	return done ? Syndrome::none : Syndrome::window_bind;
}

void Requester::fail(Syndrome syndrome)
{
	qp_.complete_send(messages_.front().request, syndrome);
	messages_.pop_front();
	qp_.stop_sending();
}

void Requester::flush()
{
	for (const Message &message : messages_)
		qp_.complete_send(message.request, Syndrome::flushed);
	messages_.clear();
	sending_ = 0;
	acknowledged_ = cursor_ = assigned_ = sent_;
	timeout_.stop();
	rnr_pause_.stop();
}

// Every packet behind a lost one shows the same loss, so only the first counts.
void Requester::notice_loss()
{
	if (retries_ == 0)
		retry();
}

void Requester::time_out()
{
	++qp_.errors().ack_timeouts;
	retry();
}

void Requester::retry()
{
	if (retries_++ == qp_.attributes().retry_count) {
		if (!qp_.migrate()) {
			explain_silence(qp_, qp_.new_packet(qp_.attributes().path, qp_.attributes().remote_qp,
							    ib::PacketKind::send_only,
							    acknowledged_ & ib::psn_mask));
			fail(Syndrome::retry_exceeded);
			return;
		}
		retries_ = 0;
	}
	++qp_.station().counters.retransmissions;
	rewind();
	qp_.wake();
}

void Requester::wait_for_receiver(u8 timer_code)
{
	const u8 limit = qp_.attributes().rnr_retry;
	const u32 peer = raw(qp_.attributes().remote_qp);
	if (limit != retry_for_ever && rnr_retries_++ == limit) {
		qp_.monitor().explain(qp_.number(),
				      "a send fails after %u retries: no receive is posted on QP %#x", limit,
				      peer);
		fail(Syndrome::rnr_retry_exceeded);
		return;
	}

	const Time now = qp_.monitor().scheduler().now();
	waiting_since_ = waiting_since_.value_or(now);
	if (limit == retry_for_ever && now - *waiting_since_ >= wait_worth_explaining &&
	    !std::exchange(has_explained_wait_, true))
		qp_.monitor().explain(qp_.number(), "a send waits: no receive is posted on QP %#x", peer);
	retries_ = 0;
	rewind();
	rnr_pause_.start(rnr_pause(timer_code));
}

void Requester::rewind()
{
	cursor_ = acknowledged_;
	sending_ = 0;
	timeout_.stop();
}

void Requester::watch_for_timeout()
{
	const u8 code = std::min(qp_.attributes().ack_timeout, max_timer_code);
	const Station &station = qp_.station();
	const Duration least = station.is_ethernet(qp_.port()) ? station.roce->least_timeout() : Duration{};
	if (code != 0 && acknowledged_ < cursor_)
		timeout_.start_if_idle(std::max<Duration>(timeout_unit * (1ULL << code), least));
}

} // namespace ridge::model
