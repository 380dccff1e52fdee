// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The sending side of a connected QP: it cuts requests into packets, and repeats them until acknowledged.
#pragma once

#include <deque>

#include "model/transport/queue_pair.hpp"

namespace ridge::model {

class Requester {
public:
	explicit Requester(QueuePair &qp);

	void start(u32 psn);
	// Sends a turn's worth of packets, and says whether more may be ready.
	bool work();
	void receive(const Packet &response);
	void flush();

	bool busy() const { return !messages_.empty(); }
	u32 next_psn() const { return assigned_ & ib::psn_mask; }

private:
	// Sequence numbers here never wrap; packets carry their low bits.
	using Psn = u64;

	struct Message {
		SendRequest request;
		u32 length;
		Psn first;
		Psn end;

		// Reads and atomics are acknowledged only by the data that comes back.
		bool fetches() const;
	};

	bool send_next();
	bool admit();
	Syndrome validate(const SendRequest &request) const;
	bool must_wait(const Message &message) const;
	bool send_data(Message &message);
	void send_fetch(const Message &message);
	Packet new_packet(ib::PacketKind kind, const SendRequest &request) const;

	void receive_acknowledge(Psn psn, const ib::Aeth &aeth);
	void receive_data(Psn psn, const Packet &response);
	bool acknowledge_before(Psn psn);
	void advance(Psn psn);
	void complete_finished();
	Syndrome finish(const Message &message) const;
	void fail(Syndrome syndrome);

	void notice_loss();
	void time_out();
	void retry();
	void wait_for_receiver(u8 timer_code);
	void rewind();
	void watch_for_timeout();

	QueuePair &qp_;
	std::deque<Message> messages_; // taken and not completed, oldest first
	std::size_t sending_ = 0;      // the message that the cursor is in
	Psn acknowledged_ = 0;	       // the oldest that is not
	Psn cursor_ = 0;	       // the next to send
	Psn sent_ = 0;		       // the furthest that the cursor has been
	Psn assigned_ = 0;	       // the next message's first
	unsigned retries_ = 0;	       // both since the last progress
	unsigned rnr_retries_ = 0;
	std::optional<Time> waiting_since_; // for the peer to post a receive
	bool has_explained_wait_ = false;
	Timer timeout_;
	Timer rnr_pause_;
};

} // namespace ridge::model
