// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Completion queues.
#pragma once

#include "ridge/queue/completion_queue.hpp"
#include "verbs/context.hpp"

namespace ridge::verbs {

class Cq final : public Embedded<Cq, ib_cq>, public EventListener {
public:
	explicit Cq(ib_cq &cq) : Embedded(cq), device_(Device::of(cq.device)) {}
	Status start(const ib_cq_init_attr &attributes, ib_udata *udata);

	Status resize(u32 completions, ib_udata *udata);
	Status moderate(u16 count, u16 microseconds);

	CqNumber number() const { return *number_; }
	Client client() const { return client_; }
	// Null if a process does the polling.
	queue::CompletionQueue<Kernel> *data_path()
	{
		return client_ != Client::direct ? &data_path_ : nullptr;
	}

	int poll(int wanted, ib_wc *completions)
	{
		if (client_ == Client::kernel) [[likely]]
			return data_path_.poll(wanted, completions);
		return relay_poll(wanted, completions);
	}
	// After a QP's completions were purged: no relayed poll still looks at that QP.
	void wait_for_relayed_polls() { const auto held = lock_.hold(); }
	int arm(ib_cq_notify_flags flags);

	void on_event(const hw::Eqe &event) override;
	void on_card_dead() override;

private:
	Result<queue::CqGeometry> plan(u32 completions) const;
	Status move_kernel_ring(const queue::CqGeometry &geometry);
	Status move_card_to(const Ring &ring, const queue::CqGeometry &geometry);
	int relay_poll(int wanted, ib_wc *completions); // relay.cpp
	Status allocate_memory(const queue::CqGeometry &geometry);
	Status adopt_memory(const queue::CqGeometry &geometry, Context &context, const abi::UserCq &user);

	Device &device_;
	Client client_ = Client::kernel;
	Mutex<"ridge.cq.ring"> lock_; // Serialises resizing, and relayed polls.
	queue::CompletionQueue<Kernel> data_path_;
	Relaxed<bool> is_armed_;
	bool has_woken_process_ = false;

	ObjectTable<CqNumber>::Entry number_;
	Context::PdClaim user_pd_;
	MemoryCharge charge_;
	Ring ring_;
	Record index_record_;
	Record arm_record_;
	EventRouter::Quarantine quarantine_;
	Undo live_;
	EventRouter::Subscription subscription_;
};

} // namespace ridge::verbs
