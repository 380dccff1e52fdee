// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The receiving side of a connected QP: it executes requests in order and, if it is reliable, answers them.
#pragma once

#include <deque>
#include <variant>

#include "model/transport/queue_pair.hpp"

namespace ridge::model {

class Responder {
public:
	explicit Responder(QueuePair &qp) : qp_(qp) {}

	void start(u32 psn) { expected_ = psn; }
	void receive(const Packet &request);
	// Sends a turn's worth of answers, and says whether more are waiting.
	bool work();
	void flush();

	u32 expected_psn() const { return expected_; }

private:
	enum class Outcome { done, not_ready, invalid, denied, bad_buffer, bad_invalidation };

	// The send or write that has begun.
	struct Message {
		PacketTraits::Family family;
		ib::Reth target;
		std::optional<SrqNumber> srq;
		PdNumber pd; // of the keys that the peer may use
		u32 received = 0;
	};

	struct Acknowledge {
		u32 psn;
		ib::Aeth aeth;
		std::optional<u64> original{}; // for an atomic
		bool fatal = false;
		bool silent = false; // The QP fails at this point, and tells the peer nothing.
	};

	struct ReadAnswer {
		u32 psn;
		ib::Reth source;
		PdNumber pd;
		u32 sent = 0;
	};

	using Answer = std::variant<Acknowledge, ReadAnswer>;

	void receive_reliable(const Packet &request);
	void receive_unreliable(const Packet &request);
	void receive_duplicate(const Packet &request);

	// responder_requests.cpp
	std::optional<Message> message_of(const Packet &request) const;
	Outcome execute(const Packet &request);
	Outcome execute_send(const Packet &request);
	Outcome execute_write(const Packet &request);
	Outcome execute_read(const Packet &request);
	Outcome execute_atomic(const Packet &request);
	Outcome check_access(u32 rkey, u64 address, u32 length, Right right) const;
	bool is_enabled(Right right) const;
	MemoryAccess access_to(PdNumber pd, u32 rkey, u64 address, Right right) const;
	bool invalidate(const Packet &request) const;
	Outcome deny_write(const Packet &request);
	bool hold_receive();
	void finish_receive(const Packet &request, Operation operation, Syndrome syndrome);

	Acknowledge acknowledge(u32 psn, ib::AckKind kind, u8 value) const;
	Acknowledge refusal(u32 psn, Outcome outcome) const;
	void queue(const Answer &answer);
	void send_next();
	void send(const Acknowledge &answer);
	void send(ReadAnswer &answer);
	u32 packets_for(u32 length) const;
	u32 reads_waiting() const;
	bool reliable() const { return is_reliable(qp_.attributes().service); }

	QueuePair &qp_;
	u32 expected_ = 0;
	u32 messages_done_ = 0;
	bool in_step_ = false; // A request has come with the expected PSN, or the peer's first was reported.
	bool gap_reported_ = false;
	bool halted_ = false; // The QP is about to fail, once the answers before that have left.
	bool receive_failed_ = false;
	std::optional<Message> message_;
	std::optional<ReceiveRequest> receive_;
	std::deque<Answer> answers_;
	std::deque<Acknowledge> recent_atomics_; // A duplicate must not execute again.
};

} // namespace ridge::model
