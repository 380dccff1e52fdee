// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/transport/responder.hpp"

#include <algorithm>
#include <utility>

namespace ridge::model {
namespace {

using Family = PacketTraits::Family;
using ib::AckKind;
using ib::Aeth;
using ib::Bth;
using ib::NakCode;
using ib::Reth;

// Beyond this many waiting answers, a requester that ignores its window loses packets.
constexpr std::size_t max_answers = 1024;

// Half of all sequence numbers lie behind any one.
bool precedes(u32 psn, u32 other)
{
	return ((psn - other) & ib::psn_mask) > ib::psn_mask / 2;
}

} // namespace

void Responder::receive(const Packet &request)
{
	if (!reliable()) {
		receive_unreliable(request);
		return;
	}
	if (halted_ || answers_.size() >= max_answers)
		return;

	const bool was_idle = answers_.empty();
	receive_reliable(request);
	if (was_idle && !answers_.empty())
		send_next();
	if (!answers_.empty())
		qp_.wake();
}

void Responder::receive_reliable(const Packet &request)
{
	const u32 psn = request.psn();
	if (precedes(psn, expected_)) {
		if (!std::exchange(in_step_, true))
			qp_.monitor().explain(qp_.number(),
					      "its rq_psn is %u, and the peer began at PSN %u, so the peer's "
					      "requests are taken for repeats and dropped",
					      expected_, psn);
		receive_duplicate(request);
		return;
	}
	if (psn != expected_) {
		if (!std::exchange(gap_reported_, true)) {
			++qp_.errors().sequence_naks_sent;
			queue(acknowledge(expected_, AckKind::nak, raw(NakCode::sequence)));
		}
		return;
	}

	in_step_ = true;
	const Outcome outcome = execute(request);
	gap_reported_ = outcome != Outcome::done;
	const Family family = request.traits().family;
	if (outcome == Outcome::not_ready) {
		++qp_.station().counters.rnr_naks;
		++qp_.errors().rnr_naks_sent;
		queue(acknowledge(psn, AckKind::receiver_not_ready, qp_.attributes().min_rnr_timer));
	} else if (outcome == Outcome::bad_invalidation) {
		answers_.emplace_back(Acknowledge{.psn = psn, .aeth = {}, .fatal = true, .silent = true});
	} else if (outcome != Outcome::done) {
		halted_ = true;
		queue(refusal(psn, outcome));
	} else if (request.bth.get(Bth::ack_request) && (family == Family::send || family == Family::write)) {
		queue(acknowledge(psn, AckKind::ack, Aeth::no_credit_count));
	}
}

// A message that has lost a packet is dropped without a word, and its receive request is used again.
void Responder::receive_unreliable(const Packet &request)
{
	const PacketTraits traits = request.traits();
	if (traits.first || request.psn() != expected_)
		message_.reset();
	expected_ = request.psn();

	const Outcome outcome = execute(request);
	if (outcome != Outcome::done)
		message_.reset();
	if (halted_)
		qp_.enter_error();
}

void Responder::receive_duplicate(const Packet &request)
{
	const u32 psn = request.psn();
	++qp_.errors().duplicate_requests;
	// The requester has gone back, and will ask again for all that follows.
	std::erase_if(answers_, [&](const Answer &answer) {
		return !precedes(std::visit([](const auto &each) { return each.psn; }, answer), psn);
	});

	const Family family = request.traits().family;
	if (family == Family::read) {
		const auto message = message_of(request);
		if (message && qp_.attributes().remote_read &&
		    request.reth.get(Reth::length) <= qp_.attributes().max_message)
			queue(ReadAnswer{psn, request.reth, message->pd});
	} else if (family == Family::atomic) {
		const auto saved = std::ranges::find(recent_atomics_, psn, &Acknowledge::psn);
		if (saved != recent_atomics_.end())
			queue(*saved);
	} else if (request.bth.get(Bth::ack_request)) {
		queue(acknowledge(psn, AckKind::ack, Aeth::no_credit_count));
	}
}

Responder::Acknowledge Responder::acknowledge(u32 psn, AckKind kind, u8 value) const
{
	return {psn, Aeth{}.set(Aeth::kind, kind)
			     .set(Aeth::value, value)
			     .set(Aeth::message_number, messages_done_ & Aeth::message_number.max)};
}

Responder::Acknowledge Responder::refusal(u32 psn, Outcome outcome) const
{
	const NakCode code = outcome == Outcome::invalid  ? NakCode::invalid_request
			     : outcome == Outcome::denied ? NakCode::remote_access
							  : NakCode::remote_operation;
	Acknowledge answer = acknowledge(psn, AckKind::nak, raw(code));
	answer.fatal = true;
	return answer;
}

// Answers leave in the order of their requests. A later acknowledge stands for a plain one before it.
void Responder::queue(const Answer &answer)
{
	const auto *last = answers_.empty() ? nullptr : std::get_if<Acknowledge>(&answers_.back());
	if (last && !last->original && last->aeth.get(Aeth::kind) == AckKind::ack)
		answers_.pop_back();
	answers_.push_back(answer);
}

bool Responder::work()
{
	for (unsigned i = 0; i < turn_budget && !answers_.empty(); ++i)
		send_next();
	return !answers_.empty();
}

void Responder::send_next()
{
	std::visit([this](auto &answer) { send(answer); }, answers_.front());
}

void Responder::send(const Acknowledge &answer)
{
	const auto kind = answer.original ? ib::PacketKind::atomic_acknowledge : ib::PacketKind::acknowledge;
	Packet packet = qp_.new_packet(qp_.attributes().path, qp_.attributes().remote_qp, kind, answer.psn);
	packet.aeth = answer.aeth;
	packet.atomic_ack.set(ib::AtomicAckEth::original, answer.original.value_or(0));
	if (!answer.silent)
		qp_.transmit(std::move(packet));

	const bool fatal = answer.fatal;
	const bool denied = NakCode{answer.aeth.get(Aeth::value)} == NakCode::remote_access;
	answers_.pop_front();
	if (!fatal)
		return;
	// An error that no completion has reported becomes an event.
	if (!receive_failed_) {
		++qp_.errors().receiving[denied ? Syndrome::remote_access : Syndrome::remote_invalid_request];
		qp_.raise(denied ? QpEvent::access_error : QpEvent::invalid_request);
	}
	qp_.enter_error();
}

void Responder::send(ReadAnswer &answer)
{
	const u32 length = answer.source.get(Reth::length);
	const u32 size = std::min(qp_.attributes().mtu, length - answer.sent);
	const bool last = answer.sent + size == length;
	Packet packet =
		qp_.new_packet(qp_.attributes().path, qp_.attributes().remote_qp,
			       kind_of({Family::read_response, answer.sent == 0, last, false}), answer.psn);
	packet.aeth = acknowledge(answer.psn, AckKind::ack, Aeth::no_credit_count).aeth;
	packet.payload.resize(size);

	const MemoryAccess access =
		access_to(answer.pd, answer.source.get(Reth::rkey),
			  answer.source.get(Reth::address) + answer.sent, Right::remote_read);
	if (size > 0 && !qp_.station().host.read(access, packet.payload)) {
		send(refusal(answer.psn, Outcome::denied));
		return;
	}
	qp_.transmit(std::move(packet));
	answer.psn = (answer.psn + 1) & ib::psn_mask;
	answer.sent += size;
	if (last)
		answers_.pop_front();
}

void Responder::flush()
{
	if (receive_)
		qp_.complete_receive(*receive_, {.syndrome = Syndrome::flushed});
	receive_.reset();
	answers_.clear();
}

u32 Responder::packets_for(u32 length) const
{
	return length == 0 ? 1 : (length - 1) / qp_.attributes().mtu + 1;
}

u32 Responder::reads_waiting() const
{
	return std::ranges::count_if(
		answers_, [](const Answer &answer) { return std::holds_alternative<ReadAnswer>(answer); });
}

} // namespace ridge::model
