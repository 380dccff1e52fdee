// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The data path of a QP.
//
// Of a QP's states only RESET matters here. In it the card has no such QP, so sends are refused, and
// receives are held back until the QP leaves it. Entering it discards all requests and their completions.
// That is the only transition that takes a CQ's lock, as in the stock drivers.
#pragma once

#include "ridge/queue/completion_queue.hpp"
#include "ridge/queue/management.hpp"
#include "ridge/queue/send.hpp"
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
	// In a process: whether sends may ask for checksums, and receives report them.
	bool offloads_checksums = false;
};

template <class Env, class Hardware, template <class, class> class Body>
using SendWriterFor = SendWriter<Env, Hardware, Body<Env, Hardware>>;

// It owns nothing: its memory, its CQs and its SRQ must outlive it.
template <class Env> class QueuePair : public WorkQueues<Env> {
	using SendRequest = typename Env::SendRequest;
	using ReceiveRequest = typename Env::ReceiveRequest;

public:
	// Leaves the QP in the reset state.
	void init(const QpSetup<Env> &setup)
	{
		format_ = setup.format;
		send_cq_ = setup.send_cq;
		receive_cq_ = setup.receive_cq;
		this->shared = setup.srq ? &setup.srq->queue() : nullptr;

		const QpGeometry &geometry = setup.geometry;
		place(this->send, setup, geometry.send, setup.ids, setup.send_record, *send_cq_);
		place(this->receive, setup, geometry.receive, setup.ids + geometry.send.id_count(),
		      setup.receive_record, *receive_cq_);
		with_hardware<Env>(format_, [&]<class Hardware>(Hardware) {
			configure_sends<Hardware>(setup);
			if constexpr (!Env::is_user_space)
				choose_posters<Hardware>();
			Hardware::rewind(this->send);
			Hardware::prepare(this->receive);
			restart_receives<Hardware>();
		});
		if (this->shared)
			write_once(receive_cq_->ring().serves_srq, true);
	}

	// After the card has made a transition; one at a time.
	void enter(QpState state)
	{
		with_hardware<Env>(format_, [&]<class Hardware>(Hardware) {
			state == QpState::reset ? reset<Hardware>() : open<Hardware>(state == QpState::error);
		});
	}

	// Must precede destruction, once the card has let go and while Env::find() still knows the QP.
	void discard_requests()
	{
		with_hardware<Env>(format_, [this]<class Hardware>(Hardware) { close<Hardware>(); });
	}

	// Before the QP can send or receive on that port.
	void set_link(bool is_ethernet, bool offloads_checksums)
	{
		[[maybe_unused]] auto guard = Env::hold(this->send.lock);
		this->is_on_ethernet = is_ethernet;
		this->send.offloads_checksums = offloads_checksums;
	}

	// QP0 and QP1 number their own packets.
	void set_next_psn(u32 psn)
	{
		[[maybe_unused]] auto guard = Env::hold(this->send.lock);
		this->send.next_psn = psn;
	}

	// These two are for the kernel. A process has one format for each context, and calls the Posters
	// itself.
	Error post_send(SendRequest *requests, SendRequest **refused)
	{
		return post_send_(this->send, requests, refused);
	}

	Error post_receive(ReceiveRequest *requests, ReceiveRequest **refused)
	{
		return post_receive_(this->receive, requests, refused);
	}

	WorkQueues<Env> &queues() { return *this; }

private:
	template <class Queue>
	static void place(Queue &queue, const QpSetup<Env> &setup, const RingGeometry &ring, u64 *ids,
			  void *record, CompletionQueue<Env> &cq)
	{
		queue.place(setup.buffer, ring);
		queue.ids = ids;
		queue.mask = ring.id_count() - 1;
		queue.record = static_cast<u8 *>(record);
		queue.uar = setup.uar;
		queue.number = raw(setup.number);
		queue.owner = setup.owner;
		queue.cq = &cq.ring();
	}

	template <class Hardware> void open(bool is_flushing)
	{
		{
			[[maybe_unused]] auto guard = Env::hold(this->send.lock);
			this->send.open();
			this->send.is_flushing = is_flushing;
		}
		[[maybe_unused]] auto guard = Env::hold(this->receive.lock);
		if (!this->receive.is_holding())
			return;
		this->receive.open();
		if (this->receive.head != 0)
			Hardware::Receiver::announce_held(this->receive);
	}

	template <class Hardware> void reset()
	{
		close<Hardware>();
		// This may take long, and the closed queue needs no lock.
		Hardware::rewind(this->send);
	}

	// A receive that races with this is either discarded or held, and never refused.
	template <class Hardware> void close()
	{
		{
			[[maybe_unused]] auto guard = Env::hold(this->send.lock);
			this->send.shut(Gate::closed);
			this->send.is_flushing = false;
		}
		const auto forget_receives = [this] {
			[[maybe_unused]] auto guard = Env::hold(this->receive.lock);
			this->receive.forget_requests();
			restart_receives<Hardware>();
		};
		const auto forget_sends = [this] {
			[[maybe_unused]] auto guard = Env::hold(this->send.lock);
			this->send.forget_requests();
		};
		if (send_cq_ == receive_cq_) {
			send_cq_->purge(*this, [&] {
				forget_receives();
				forget_sends();
			});
		} else {
			receive_cq_->purge(*this, forget_receives);
			send_cq_->purge(*this, forget_sends);
		}
	}

	template <class Hardware> void restart_receives()
	{
		const bool has_queue = !this->shared && this->receive.geometry.depth != 0;
		this->receive.shut(has_queue ? Gate::holding : Gate::closed);
		Hardware::rewind(this->receive);
	}

	template <class Hardware> void configure_sends(const QpSetup<Env> &setup)
	{
		const QpGeometry &geometry = setup.geometry;
		const Transport transport = geometry.transport;
		SendQueue<Env> &queue = this->send;
		queue.is_send = true;
		queue.shaped_operations = geometry.send.max_entries == 0 ? 0 : shaped_operations(transport);
		queue.transport = transport;
		queue.offloads_checksums = setup.offloads_checksums;
		queue.allowed_operations =
			allowed_operations<Env>(format_, transport, geometry.is_privileged);
		queue.max_size = geometry.max_send_size;
		queue.max_inline = geometry.max_inline;
		queue.max_short_inline = sizing::least(
			geometry.max_inline, short_inline_room(sizing::send_overhead(format_, transport)));
		if constexpr (Env::is_user_space && !Hardware::traits.links_wqes)
			allow_whole_stride();
		queue.blueflame = setup.blueflame;
		queue.headers_offset = geometry.headers_offset;
		queue.buffer_key = setup.buffer_key;
		queue.doorbell = Hardware::Sender::doorbell_of(setup.number);
		for (u32 flags = 0; flags < queue.flag_words.size(); ++flags)
			queue.flag_words[flags] = Hardware::Sender::flag_word(
				flags & send_flag::signaled, flags & send_flag::solicited, setup.signal_all);
	}

	// The mlx4 provider takes as many entries and as much inline data as the stride holds, also beyond
	// the device's limits. So does this, unless the WQE would be too large for the card.
	void allow_whole_stride()
	{
		SendQueue<Env> &queue = this->send;
		const u32 overhead = sizing::send_overhead(format_, queue.transport);
		queue.geometry.max_entries = (queue.stride - overhead) / entry_size;
		queue.max_inline = sizing::inline_room(format_, overhead, queue.stride);
	}

	template <class Hardware> void choose_posters()
	{
		post_receive_ = Poster<Env, typename Hardware::Receiver>::post;
		if (this->send.transport == Transport::management)
			post_send_ = Poster<Env, SendWriterFor<Env, Hardware, ManagementBody>>::post_any;
		else if (this->send.transport == Transport::ud)
			post_send_ = Poster<Env, SendWriterFor<Env, Hardware, DatagramBody>>::post;
		else
			post_send_ = Poster<Env, SendWriterFor<Env, Hardware, ConnectedBody>>::post;
	}

	Error (*post_send_)(SendQueue<Env> &, SendRequest *, SendRequest **) = nullptr;
	Error (*post_receive_)(ReceiveQueue<Env> &, ReceiveRequest *, ReceiveRequest **) = nullptr;
	CompletionQueue<Env> *send_cq_ = nullptr;
	CompletionQueue<Env> *receive_cq_ = nullptr;
	Format format_{};
};

} // namespace ridge::queue
