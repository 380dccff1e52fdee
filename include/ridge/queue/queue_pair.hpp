// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The data path of a QP.
#pragma once

#include "ridge/queue/completion_queue.hpp"
#include "ridge/queue/management.hpp"
#include "ridge/queue/shared_receive_queue.hpp"

namespace ridge::queue {

template <class Env> struct QpSetup {
	Format format;
	QpGeometry geometry;
	QpNumber number; // the card's, also for QP0 and QP1
	typename Env::QpHandle owner;
	bool signal_all;
	typename Env::Buffer buffer; // zeroed
	u32 buffer_key;		     // InfiniHost's QP0 and QP1: the L_Key of the buffer, at address 0
	typename Env::Uar uar;
	u64 *ids;	      // geometry.id_count() of them
	void *send_record;    // Arbel only
	void *receive_record; // none on Tavor, nor on ConnectX with an SRQ
	CompletionQueue<Env> *send_cq;
	CompletionQueue<Env> *receive_cq;
	SharedReceiveQueue<Env> *srq;
	connectx::BlueFlame<Env> *blueflame;
};

// It owns nothing: its memory, its CQs and its SRQ must outlive it.
template <class Env> class QueuePair {
	using SendRequest = typename Env::SendRequest;
	using ReceiveRequest = typename Env::ReceiveRequest;

public:
	// Leaves the QP in the reset state.
	void init(const QpSetup<Env> &setup)
	{
		format_ = setup.format;
		send_cq_ = setup.send_cq;
		receive_cq_ = setup.receive_cq;
		queues_.shared = setup.srq ? &setup.srq->queue() : nullptr;

		const QpGeometry &geometry = setup.geometry;
		place(queues_.send, setup, geometry.send, setup.ids, setup.send_record);
		place(queues_.receive, setup, geometry.receive, setup.ids + geometry.send.id_count(),
		      setup.receive_record);
		with_hardware<Env>(format_, [&]<class Hardware>(Hardware) {
			configure_sends<Hardware>(setup);
			post_receive_ = post<Env, typename Hardware::Receiver>;
			Hardware::rewind(queues_);
		});
	}

	// After the card has made a transition; one at a time. Entering the reset state discards the QP's
	// requests and completions. It must also precede destruction, while Env::find() still knows the QP.
	void enter(QpState state)
	{
		{
			[[maybe_unused]] const auto guard = Env::hold(queues_.send.lock);
			queues_.send.set_open(state != QpState::reset);
			queues_.send.is_flushing = state == QpState::error;
		}
		{
			[[maybe_unused]] const auto guard = Env::hold(queues_.receive.lock);
			queues_.receive.set_open(state != QpState::reset && !queues_.shared);
		}
		if (state == QpState::reset)
			discard_work();
	}

	// QP0 and QP1 number their own packets.
	void set_next_psn(u32 psn)
	{
		[[maybe_unused]] const auto guard = Env::hold(queues_.send.lock);
		queues_.send.next_psn = psn;
	}

	Error post_send(SendRequest *requests, SendRequest **refused)
	{
		return post_send_(queues_.send, requests, refused);
	}

	Error post_receive(ReceiveRequest *requests, ReceiveRequest **refused)
	{
		return post_receive_(queues_.receive, requests, refused);
	}

	WorkQueues<Env> &queues() { return queues_; }

private:
	template <class Queue>
	static void place(Queue &queue, const QpSetup<Env> &setup, const RingGeometry &ring, u64 *ids,
			  void *record)
	{
		queue.place(setup.buffer, ring, ids);
		queue.mask = ring.id_count() - 1;
		queue.record = static_cast<u8 *>(record);
		queue.uar = setup.uar;
		queue.number = raw(setup.number);
	}

	template <class Hardware> void configure_sends(const QpSetup<Env> &setup)
	{
		const Transport transport = setup.geometry.transport;
		SendQueue<Env> &send = queues_.send;
		send.allowed_operations = allowed_operations(transport);
		send.max_size = setup.geometry.max_send_size;
		send.max_inline = setup.geometry.max_inline;
		send.blueflame = setup.blueflame;
		send.owner = setup.owner;
		send.headers_offset = setup.geometry.headers_offset;
		send.buffer_key = setup.buffer_key;
		for (u32 index = 0; index < send.flag_words.size(); ++index) {
			const u32 flags = index * send_flag::signaled;
			send.flag_words[index] = Hardware::Sender::flag_word(
				flags & send_flag::signaled, flags & send_flag::solicited, setup.signal_all);
		}

		if (transport == Transport::ud)
			post_send_ = post<Env, SendWriter<Env, Hardware, DatagramBody<Env, Hardware>>>;
		else if (transport != Transport::management)
			post_send_ = post<Env, SendWriter<Env, Hardware, ConnectedBody<Env, Hardware>>>;
		else if constexpr (!Env::is_user_space)
			post_send_ = post<Env, SendWriter<Env, Hardware, ManagementBody<Env, Hardware>>>;
	}

	// Both queues are closed, so no post can touch a WQE.
	void discard_work()
	{
		receive_cq_->purge(queues_);
		if (send_cq_ != receive_cq_)
			send_cq_->purge(queues_);
		empty(queues_.send);
		empty(queues_.receive);
		with_hardware<Env>(format_, [this]<class Hardware>(Hardware) { Hardware::rewind(queues_); });
	}

	template <class Queue> static void empty(Queue &queue)
	{
		[[maybe_unused]] const auto guard = Env::hold(queue.lock);
		queue.head = queue.tail = 0;
	}

	Error (*post_send_)(SendQueue<Env> &, SendRequest *, SendRequest **) = nullptr;
	Error (*post_receive_)(ReceiveQueue<Env> &, ReceiveRequest *, ReceiveRequest **) = nullptr;
	WorkQueues<Env> queues_;
	CompletionQueue<Env> *send_cq_ = nullptr;
	CompletionQueue<Env> *receive_cq_ = nullptr;
	Format format_{};
};

} // namespace ridge::queue
