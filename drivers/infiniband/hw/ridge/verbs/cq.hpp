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

	CqNumber number() const { return *number_; }
	// Null if a process does the polling.
	queue::CompletionQueue<Kernel> *data_path() { return is_kernel_ ? &data_path_ : nullptr; }

	int poll(int wanted, ib_wc *completions)
	{
		return is_kernel_ ? data_path_.poll(wanted, completions) : -EINVAL;
	}
	int arm(ib_cq_notify_flags flags);

	void on_event(const hw::Eqe &event) override;

private:
	Status allocate_memory(const queue::CqGeometry &geometry);
	Status adopt_memory(const queue::CqGeometry &geometry, Context &context, const abi::UserCq &user);

	Device &device_;
	bool is_kernel_ = false;
	queue::CompletionQueue<Kernel> data_path_;

	ObjectTable<CqNumber>::Entry number_;
	Context::PdClaim user_pd_;
	Ring ring_;
	Record index_record_;
	Record arm_record_;
	EventRouter::Quarantine quarantine_;
	Undo live_;
	EventRouter::Subscription subscription_;
};

} // namespace ridge::verbs
