// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What a responder does for each kind of request.
#include "model/transport/responder.hpp"

namespace ridge::model {
namespace {

using Family = PacketTraits::Family;
using ib::AckKind;
using ib::Aeth;
using ib::AtomicEth;
using ib::Bth;
using ib::Reth;

// What the word becomes. Nothing, if a comparison fails.
std::optional<u64> atomic_result(const Packet &request, u64 original)
{
	const ib::PacketKind kind = request.bth.get(Bth::kind);
	const bool masked = request.traits().masked;
	const u64 operand = request.atomic.get(AtomicEth::swap_or_add);
	if (kind == ib::PacketKind::fetch_add || kind == ib::PacketKind::masked_fetch_add) {
		// Without its top bit, a field's sum cannot carry into the next.
		const u64 tops = masked ? request.masks.get(ib::AtomicMasks::swap_or_add) : 0;
		return ((original & ~tops) + (operand & ~tops)) ^ ((original ^ operand) & tops);
	}

	const u64 compared = masked ? request.masks.get(ib::AtomicMasks::compare) : ~0ULL;
	const u64 swapped = masked ? request.masks.get(ib::AtomicMasks::swap_or_add) : ~0ULL;
	if ((original ^ request.atomic.get(AtomicEth::compare)) & compared)
		return std::nullopt;
	return (original & ~swapped) | (operand & swapped);
}

Operation operation_of_send(const PacketTraits &traits)
{
	return traits.immediate	   ? Operation::send_immediate
	       : traits.invalidate ? Operation::send_invalidate
				   : Operation::send;
}

} // namespace

// An xrc request names an SRQ of the QP's domain, and works in that SRQ's PD.
std::optional<Responder::Message> Responder::message_of(const Packet &request) const
{
	const QpAttributes &attributes = qp_.attributes();
	const Family family = request.traits().family;
	if (attributes.service != Service::xrc)
		return Message{family, request.reth, attributes.srq, attributes.pd};

	const SrqNumber srq = request.xrc.get(ib::XrcEth::srq);
	const SharedQueue *shared = qp_.station().find(srq);
	if (!shared || !shared->xrc || shared->xrc->domain != attributes.xrc_domain)
		return std::nullopt;
	return Message{family, request.reth, srq, shared->pd};
}

Responder::Outcome Responder::execute(const Packet &request)
{
	const PacketTraits traits = request.traits();
	const u32 mtu = qp_.attributes().mtu;
	const auto named = message_of(request);
	if (!named ||
	    ((traits.masked || traits.invalidate) && !(reliable() && qp_.attributes().extended_operations)))
		return Outcome::invalid;
	const bool in_order =
		traits.first ? !message_
			     : message_ && message_->family == traits.family && message_->srq == named->srq;
	if (!in_order || request.payload.size() > mtu || (!traits.last && request.payload.size() != mtu))
		return Outcome::invalid;
	if (traits.first)
		message_ = named;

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
		qp_.station().counters.xrc_messages += qp_.attributes().service == Service::xrc;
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

	if (syndrome == Syndrome::local_length)
		qp_.monitor().explain(
			qp_.number(), "a message of %s%zu bytes does not fit its receive of %llu",
			request.traits().last ? "" : "more than ",
			message_->received + request.payload.size(), total_length(receive_->segments));

	const PacketTraits traits = request.traits();
	if (syndrome == Syndrome::none && traits.invalidate && !invalidate(request))
		syndrome = Syndrome::remote_access;
	if (traits.last || syndrome != Syndrome::none)
		finish_receive(request, operation_of_send(traits), syndrome);
	if (syndrome == Syndrome::none)
		return Outcome::done;

	halted_ = receive_failed_ = true;
	return syndrome == Syndrome::local_length    ? Outcome::invalid
	       : syndrome == Syndrome::remote_access ? Outcome::bad_invalidation
						     : Outcome::bad_buffer;
}

bool Responder::invalidate(const Packet &request) const
{
	const Invalidation change{.key = request.immediate.get(ib::ImmediateHeader::value), .by_peer = true};
	const bool done = qp_.station().host.change_key({message_->pd, qp_.number()}, change);
	qp_.station().counters.remote_invalidations += done;
	return done;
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
		const Outcome access = check_access(rkey, address, length, Right::remote_write);
		if (access != Outcome::done)
			return access == Outcome::denied ? deny_write(request) : access;
	}
	if (traits.immediate && !hold_receive())
		return Outcome::not_ready;

	const MemoryAccess access =
		access_to(message_->pd, rkey, address + message_->received, Right::remote_write);
	if (!request.payload.empty() && !qp_.station().host.write(access, request.payload))
		return deny_write(request);
	if (traits.immediate)
		finish_receive(request, Operation::write_immediate, Syndrome::none);
	return Outcome::done;
}

// Only a write's last packet shows that it has an immediate, and so a receive in which to report the fault.
Responder::Outcome Responder::deny_write(const Packet &request)
{
	if (reliable() && request.traits().immediate && hold_receive()) {
		finish_receive(request, Operation::write_immediate, Syndrome::local_access);
		receive_failed_ = true;
	}
	return Outcome::denied;
}

Responder::Outcome Responder::execute_read(const Packet &request)
{
	const Reth &source = request.reth;
	if (!reliable() || reads_waiting() >= qp_.attributes().max_reads_as_responder)
		return Outcome::invalid;

	const Outcome access = check_access(source.get(Reth::rkey), source.get(Reth::address),
					    source.get(Reth::length), Right::remote_read);
	if (access == Outcome::done)
		queue(ReadAnswer{request.psn(), source, message_->pd});
	return access;
}

// Atomic with respect to the card alone, in the host's byte order.
Responder::Outcome Responder::execute_atomic(const Packet &request)
{
	const AtomicEth &operands = request.atomic;
	const MemoryAccess word = access_to(message_->pd, operands.get(AtomicEth::rkey),
					    operands.get(AtomicEth::address), Right::remote_atomic);
	if (!reliable() || !is_enabled(Right::remote_atomic))
		return Outcome::invalid;
	if (word.address % sizeof(u64) != 0) {
		qp_.monitor().explain(qp_.number(), "an atomic's address %#llx is no multiple of 8",
				      word.address);
		return Outcome::invalid;
	}

	u64 original = 0;
	if (!qp_.station().host.read(word, writable_bytes_of(original)))
		return Outcome::denied;
	if (const auto result = atomic_result(request, original);
	    result && !qp_.station().host.write(word, bytes_of(*result)))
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
Responder::Outcome Responder::check_access(u32 rkey, u64 address, u32 length, Right right) const
{
	if (!is_enabled(right) || length > qp_.attributes().max_message)
		return Outcome::invalid;
	const bool allowed = length == 0 || qp_.station().host.permits(
						    access_to(message_->pd, rkey, address, right), length);
	return allowed ? Outcome::done : Outcome::denied;
}

bool Responder::is_enabled(Right right) const
{
	const QpAttributes &attributes = qp_.attributes();
	const bool enabled = right == Right::remote_read    ? attributes.remote_read
			     : right == Right::remote_write ? attributes.remote_write
							    : attributes.remote_atomic;
	// Drivers take the rights to read and to do atomics from a QP whose max_dest_rd_atomic is 0.
	if (!enabled)
		qp_.monitor().explain(qp_.number(), "a peer is refused, since its qp_access_flags lack %s%s",
				      name_of(right),
				      right == Right::remote_write ? "" : ", or its max_dest_rd_atomic is 0");
	return enabled;
}

MemoryAccess Responder::access_to(PdNumber pd, u32 rkey, u64 address, Right right) const
{
	return {.key = rkey, .address = address, .pd = pd, .right = right, .qp = qp_.number()};
}

bool Responder::hold_receive()
{
	if (!receive_)
		receive_ = qp_.take_receive(message_->srq);
	return receive_.has_value();
}

void Responder::finish_receive(const Packet &request, Operation operation, Syndrome syndrome)
{
	const bool immediate = request.traits().immediate || request.traits().invalidate;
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
			.envelope = request.envelope,
		});
	receive_.reset();
}

} // namespace ridge::model
