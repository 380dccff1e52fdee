// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The data path of an SRQ.
#pragma once

#include "ridge/queue/dispatch.hpp"
#include "ridge/queue/post.hpp"

namespace ridge::queue {

template <class Env> struct SrqSetup {
	Format format;
	RingGeometry geometry;
	typename Env::Buffer buffer; // zeroed
	typename Env::Uar uar;
	u64 *ids;     // geometry.id_count() of them
	void *record; // zeroed; none on Tavor
};

// It owns nothing: its memory must outlive it.
template <class Env> class SharedReceiveQueue {
	using Request = typename Env::ReceiveRequest;

public:
	// Before the card is given the SRQ.
	void init(const SrqSetup<Env> &setup)
	{
		format_ = setup.format;
		queue_.place(setup.buffer, setup.geometry);
		queue_.notes = setup.ids;
		queue_.uar = setup.uar;
		queue_.record = static_cast<u8 *>(setup.record);
		queue_.last_wqe = queue_.wqe(setup.geometry.depth - 1);

		for (u32 index = 0; index < setup.geometry.depth; ++index)
			terminate_all_entries(queue_.wqe(index), setup.geometry.log_stride);
		with_hardware<Env>(format_, [this]<class Hardware>(Hardware) {
			for (u32 index = 1; index < queue_.geometry.depth; ++index)
				queue_.template append_free<Hardware>(index);
			if constexpr (!Env::is_user_space)
				post_ = Poster<Env, typename Hardware::SharedReceiver>::post;
		});
	}

	// After init() and before any use. A provider learns the number only once the card has the SRQ.
	void set_number(SrqNumber number)
	{
		queue_.number = raw(number);
		with_hardware<Env>(format_,
				   [this]<class Hardware>(Hardware) { Hardware::label_records(queue_); });
	}

	// For the kernel. A process has one format for each context, and calls the Poster itself.
	Error post(Request *requests, Request **refused) { return post_(queue_, requests, refused); }

	SharedQueue<Env> &queue() { return queue_; }

private:
	SharedQueue<Env> queue_;
	Error (*post_)(SharedQueue<Env> &, Request *, Request **) = nullptr;
	Format format_{};
};

} // namespace ridge::queue
