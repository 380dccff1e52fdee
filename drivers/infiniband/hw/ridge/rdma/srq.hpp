// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Shared receive queues.
#pragma once

#include "rdma/pd.hpp"
#include "ridge/queue/shared_receive_queue.hpp"

namespace ridge::rdma {

class Srq final : public Embedded<Srq, ib_srq>, SrqListener {
public:
	explicit Srq(ib_srq &srq) : Embedded(srq), device_(Device::of(srq.device)) {}
	Status start(ib_srq_init_attr &init, ib_udata *udata);

	Status modify(const ib_srq_attr &attributes, int mask);
	Status query(ib_srq_attr &attributes);

	SrqNumber number() const { return srq_.number(); }
	Client &client() const { return *client_; }
	// Null if a process does the posting.
	queue::SharedReceiveQueue<Kernel> *data_path()
	{
		return client_->has_own_queues() ? nullptr : &data_path_;
	}

	int post(const ib_recv_wr *requests, const ib_recv_wr **refused);

private:
	Status start_data_path();
	void announce(ib_event_type type);
	void on_limit_reached() override { announce(IB_EVENT_SRQ_LIMIT_REACHED); }
	void on_failure() override { announce(IB_EVENT_SRQ_ERR); }

	Device &device_;
	Client *client_ = nullptr;
	bool is_privileged_ = false;
	queue::SharedReceiveQueue<Kernel> data_path_;

	AnyHandle charge_;
	Array<u64> request_ids_;
	core::Srq srq_{device_.adapter(), *this};
};

} // namespace ridge::rdma
