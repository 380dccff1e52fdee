// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Completion queues.
#pragma once

#include "rdma/context.hpp"
#include "ridge/queue/completion_queue.hpp"

namespace ridge::rdma {

class Cq final : public Embedded<Cq, ib_cq>, CqListener {
public:
	explicit Cq(ib_cq &cq) : Embedded(cq), device_(Device::of(cq.device)) {}
	Status start(const ib_cq_init_attr &attributes, ib_udata *udata);

	Status resize(u32 completions, ib_udata *udata);
	Status moderate(u16 count, u16 microseconds) { return cq_.moderate(count, microseconds); }

	CqNumber number() const { return cq_.number(); }
	Client &client() const { return *client_; }
	// Null if a process does the polling.
	queue::CompletionQueue<Kernel> *data_path()
	{
		return client_->has_own_queues() ? nullptr : &data_path_;
	}

	int poll(int wanted, ib_wc *completions)
	{
		if (is_privileged_) [[likely]]
			return data_path_.poll(wanted, completions);
		return client_->poll(*this, wanted, completions);
	}
	int arm(ib_cq_notify_flags flags);

private:
	Result<queue::CqGeometry> plan(u32 completions) const;
	void start_data_path(const queue::CqGeometry &geometry);
	Status move_under_polls(const Ring &ring, const queue::CqGeometry &geometry);

	void on_completions() override;
	void on_failure() override;
	void on_card_dead() override;

	Device &device_;
	Client *client_ = nullptr;
	bool is_privileged_ = false;
	bool has_woken_process_ = false;
	Relaxed<bool> is_armed_;
	Mutex<"ridge.cq.ring"> lock_; // Serialises resizing.
	queue::CompletionQueue<Kernel> data_path_;

	Context::PdClaim user_pd_;
	AnyHandle charge_;
	core::Cq cq_{device_.adapter(), *this};
};

} // namespace ridge::rdma
