// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/transport/responder.hpp"

#include <algorithm>
#include <utility>

#include "model/core/bytes.hpp"

namespace ridge::model {
namespace {

using Family = PacketTraits::Family;
using ib::AckKind;
using ib::Aeth;
using ib::AtomicEth;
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
		receive_duplicate(request);
		return;
	}
	if (psn != expected_) {
		if (!std::exchange(gap_reported_, true))
			queue(acknowledge(expected_, AckKind::nak, raw(NakCode::sequence)));
		return;
	}

	const Outcome outcome = execute(request);
	gap_reported_ = outcome != Outcome::done;
	const Family family = request.traits().family;
	if (outcome == Outcome::not_ready) {
		++qp_.station().counters.rnr_naks;
		queue(acknowledge(psn, AckKind::receiver_not_ready, qp_.attributes().min_rnr_timer));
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
	// The requester has gone back, and will ask again for all that follows.
	std::erase_if(answers_, [&](const Answer &answer) {
		return !precedes(std::visit([](const auto &each) { return each.psn; }, answer), psn);
	});

	const Family family = request.traits().family;
	if (family == Family::read) {
		if (qp_.attributes().remote_read &&
		    request.reth.get(Reth::length) <= qp_.attributes().max_message)
			queue(ReadAnswer{psn, request.reth});
	} else if (family == Family::atomic) {
		const auto saved = std::ranges::find(recent_atomics_, psn, &Acknowledge::psn);
		if (saved != recent_atomics_.end())
			queue(*saved);
	} else if (request.bth.get(Bth::ack_request)) {
		queue(acknowledge(psn, AckKind::ack, Aeth::no_credit_count));
	}
}

Responder::Outcome Responder::execute(const Packet &request)
{
	const PacketTraits traits = request.traits();
	const u32 mtu = qp_.attributes().mtu;
	const bool in_order = traits.first ? !message_ : message_ && message_->family == traits.family;
	if (!in_order || request.payload.size() > mtu || (!traits.last && request.payload.size() != mtu))
		return Outcome::invalid;
	if (traits.first)
		message_ = Message{traits.family, request.reth};

	const Outcome outcome = traits.family == Family::send	 ? execute_send(request)
				: traits.family == Family::write ? execute_write(request)
				: traits.family == Family::read	 ? execute_read(request)
								 : execute_atomic(request);
	if (outcome != Outcome::done) {
		if (traits.first)
			message_.reset();
		return outcome;
	}

	const u32 packets = traits.family == Family::read ? packets_for(request.reth.get(Reth::length)) : 1;
	expected_ = (expected_ + packets) & ib::psn_mask;
	message_->received += request.payload.size();
	if (traits.last) {
		message_.reset();
		++messages_done_;
	}
	return outcome;
}

Responder::Outcome Responder::execute_send(const Packet &request)
{
	if (!hold_receive())
		return Outcome::not_ready;

	Syndrome syndrome = receive_->fault;
	if (message_->received + request.payload.size() > qp_.attributes().max_message)
		syndrome = Syndrome::local_length;
	if (syndrome == Syndrome::none)
		syndrome = qp_.buffers_of(*receive_).write(message_->received, request.payload);

	const PacketTraits traits = request.traits();
	if (traits.last || syndrome != Syndrome::none)
		finish_receive(request, traits.immediate ? Operation::send_immediate : Operation::send,
			       syndrome);
	if (syndrome == Syndrome::none)
		return Outcome::done;
	halted_ = receive_failed_ = true;
	return syndrome == Syndrome::local_length ? Outcome::invalid : Outcome::bad_buffer;
}

Responder::Outcome Responder::execute_write(const Packet &request)
{
	const PacketTraits traits = request.traits();
	const u32 rkey = message_->target.get(Reth::rkey);
	const u64 address = message_->target.get(Reth::address);
	const u32 length = message_->target.get(Reth::length);
	const u64 end = u64{message_->received} + request.payload.size();
	if (end > length || (traits.last && end != length))
		return Outcome::invalid;

	if (traits.first) {
		const Outcome access = check_access(rkey, address, length, Right::remote_write,
						    qp_.attributes().remote_write);
		if (access != Outcome::done)
			return access;
	}
	if (traits.immediate && !hold_receive())
		return Outcome::not_ready;

	const MemoryAccess access{rkey, address + message_->received, qp_.attributes().pd,
				  Right::remote_write};
	if (!request.payload.empty() && !qp_.station().host.write(access, request.payload))
		return Outcome::denied;
	if (traits.immediate)
		finish_receive(request, Operation::write_immediate, Syndrome::none);
	return Outcome::done;
}

Responder::Outcome Responder::execute_read(const Packet &request)
{
	const Reth &source = request.reth;
	if (!reliable() || reads_waiting() >= qp_.attributes().max_reads_as_responder)
		return Outcome::invalid;

	const Outcome access =
		check_access(source.get(Reth::rkey), source.get(Reth::address), source.get(Reth::length),
			     Right::remote_read, qp_.attributes().remote_read);
	if (access == Outcome::done)
		queue(ReadAnswer{request.psn(), source});
	return access;
}

// Atomic with respect to the card alone, in the host's byte order.
Responder::Outcome Responder::execute_atomic(const Packet &request)
{
	const AtomicEth &operands = request.atomic;
	const MemoryAccess word{operands.get(AtomicEth::rkey), operands.get(AtomicEth::address),
				qp_.attributes().pd, Right::remote_atomic};
	if (!reliable() || !qp_.attributes().remote_atomic || word.address % sizeof(u64) != 0)
		return Outcome::invalid;

	u64 original = 0;
	if (!qp_.station().host.read(word, writable_bytes_of(original)))
		return Outcome::denied;
	const bool adds = request.bth.get(Bth::kind) == ib::PacketKind::fetch_add;
	const u64 result = operands.get(AtomicEth::swap_or_add) + (adds ? original : 0);
	if ((adds || original == operands.get(AtomicEth::compare)) &&
	    !qp_.station().host.write(word, bytes_of(result)))
		return Outcome::denied;

	Acknowledge answer = acknowledge(request.psn(), AckKind::ack, Aeth::no_credit_count);
	answer.original = original;
	recent_atomics_.push_front(answer);
	if (recent_atomics_.size() > qp_.attributes().max_reads_as_responder)
		recent_atomics_.pop_back();
	queue(answer);
	return Outcome::done;
}

// The key of an empty transfer is not checked.
Responder::Outcome Responder::check_access(u32 rkey, u64 address, u32 length, Right right, bool enabled) const
{
	if (!enabled || length > qp_.attributes().max_message)
		return Outcome::invalid;
	const bool allowed = length == 0 ||
			     qp_.station().host.permits({rkey, address, qp_.attributes().pd, right}, length);
	return allowed ? Outcome::done : Outcome::denied;
}

bool Responder::hold_receive()
{
	if (!receive_)
		receive_ = qp_.take_receive();
	return receive_.has_value();
}

void Responder::finish_receive(const Packet &request, Operation operation, Syndrome syndrome)
{
	const bool immediate = request.traits().immediate;
	qp_.complete_receive(
		*receive_,
		{
			.syndrome = syndrome,
			.operation = operation,
			.byte_count = static_cast<u32>(message_->received + request.payload.size()),
			.solicited = request.bth.get(Bth::solicited),
			.immediate = immediate ? request.immediate.get(ib::ImmediateHeader::value) : 0,
			.pkey_index = qp_.attributes().pkey_index,
			.source_qp = qp_.attributes().remote_qp,
			.source_lid = request.slid(),
			.service_level = request.lrh.get(ib::Lrh::service_level),
			.path_bits = qp_.port().path_bits_of(request.dlid()),
		});
	receive_.reset();
}

Responder::Acknowledge Responder::acknowledge(u32 psn, AckKind kind, u8 value) const
{
	return {psn, Aeth{}.set(Aeth::kind, kind)
			     .set(Aeth::value, value)
			     .set(Aeth::message_number, messages_done_)};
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
	qp_.station().transmit(qp_.port(), std::move(packet));

	const bool fatal = answer.fatal;
	const bool denied = NakCode{answer.aeth.get(Aeth::value)} == NakCode::remote_access;
	answers_.pop_front();
	if (!fatal)
		return;
	// An error that no completion has reported becomes an event.
	if (!receive_failed_)
		qp_.raise(denied ? QpEvent::access_error : QpEvent::invalid_request);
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

	const MemoryAccess access{answer.source.get(Reth::rkey),
				  answer.source.get(Reth::address) + answer.sent, qp_.attributes().pd,
				  Right::remote_read};
	if (size > 0 && !qp_.station().host.read(access, packet.payload)) {
		send(refusal(answer.psn, Outcome::denied));
		return;
	}
	qp_.station().transmit(qp_.port(), std::move(packet));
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
