// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A send queue: a ring in which the owner bit of each WQE says whether it has been posted.
#pragma once

#include "model/connectx/queues/doorbell_queue.hpp"
#include "model/connectx/queues/prefetcher.hpp"
#include "model/transport/adapter.hpp"

namespace ridge::model::connectx {

class SendRing final : public DoorbellQueue {
public:
	SendRing(Adapter &adapter, const SendContext &context, RingMemory memory, UarIndex uar,
		 bool prefetch);

	void ring_doorbell() override;
	void receive_blueflame(const SendWqe &copy) override;

	std::optional<SendRequest> take() override;
	bool retire(Completion &completion) override;

private:
	bool next_is_posted() const;
	void scan();
	void announce();
	void poll_eagerly();

	Adapter &adapter_;
	SendContext context_;
	RingMemory memory_;
	Prefetcher prefetcher_;
	u64 &doorbell_sends_;
	u64 &blueflame_sends_;

	// Counts of WQEs. They never wrap; the ring and the CQEs use their low bits.
	u64 posted_ = 0;
	u64 taken_ = 0;
	u64 retired_ = 0;
	u64 after_last_copy_ = 0;

	unsigned eager_polls_left_ = 0;
	Timer eager_poll_;
};

} // namespace ridge::model::connectx
