// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Shared receive queues.
#pragma once

#include "ridge/queue/shared_receive_queue.hpp"
#include "verbs/pd.hpp"

namespace ridge::verbs {

class Srq final : public Embedded<Srq, ib_srq>, public EventListener {
public:
	explicit Srq(ib_srq &srq) : Embedded(srq), device_(Device::of(srq.device)) {}
	Status start(ib_srq_init_attr &init, ib_udata *udata);

	Status modify(const ib_srq_attr &attributes, int mask);
	Status query(ib_srq_attr &attributes);

	SrqNumber number() const { return *number_; }
	Client client() const { return client_; }
	// Null if a process does the posting.
	queue::SharedReceiveQueue<Kernel> *data_path()
	{
		return client_ != Client::direct ? &data_path_ : nullptr;
	}

	int post(const ib_recv_wr *requests, const ib_recv_wr **refused);

	void on_event(const hw::Eqe &event) override;

private:
	int relay(const ib_recv_wr *requests, const ib_recv_wr **refused); // relay.cpp
	Status allocate_memory(PdNumber pd);
	Status adopt_memory(Context &context, const abi::UserSrq &user);

	Device &device_;
	Client client_ = Client::kernel;
	queue::RingGeometry geometry_{};
	queue::SharedReceiveQueue<Kernel> data_path_;

	ObjectTable<SrqNumber>::Entry number_;
	MemoryCharge charge_;
	Ring ring_;
	Record record_;
	Array<u64> request_ids_;
	EventRouter::Quarantine quarantine_;
	Undo live_;
	EventRouter::Subscription subscription_;
};

} // namespace ridge::verbs
