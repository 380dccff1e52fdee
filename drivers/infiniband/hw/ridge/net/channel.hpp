// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A send queue, a receive queue or one of each, with the NAPI poll that serves them.
#pragma once

#include "net/receive_queue.hpp"

namespace ridge::net {

class Channel : Pinned {
public:
	Channel(const QueueParts &parts, u32 index);

	Status add_sender(QpNumber number, const SendRegisters &registers);
	Status add_receiver(QpNumber number, SendQueue &reflector);
	SendQueue *sender() const { return sender_.get(); }
	ReceiveQueue *receiver() const { return receiver_.get(); }

	Status moderate(const Coalescing &coalescing);
	// Tells the stack which poll serves the queues of this index, or that none does.
	void claim_queues(bool claims);

	// The first poll follows at once.
	void enable();
	// After an RCU grace period the poll has ended, and the channel may be destroyed.
	void disable() { enabled_ = {}; }
	~Channel() { cancel_work_sync(&tuner_.state.work); }

private:
	struct Poller {
		napi_struct napi;
		Channel *channel;
	};

	// The kernel's dynamic interrupt moderation.
	struct Tuner {
		dim state;
		Channel *channel;
	};

	int poll(int budget);
	ReceiveQueue *due_receiver();
	void wake();
	void tune();

	const QueueParts &parts_;
	const u32 index_;
	Poller poller_{.channel = this};
	Handle<napi_struct, netif_napi_del> added_;
	Box<SendQueue> sender_;
	Box<ReceiveQueue> receiver_;
	u32 send_interrupts_ = 0; // As the last poll found them.

	Relaxed<bool> adapts_;
	Tuner tuner_{.channel = this};
	Work<"ridge.net.refill", Channel> retry_{*this, &Channel::wake};
	Handle<napi_struct, napi_disable> enabled_;
};

} // namespace ridge::net
