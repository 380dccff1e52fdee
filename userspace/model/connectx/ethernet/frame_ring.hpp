// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The send queue of a raw QP.
//
// A WQE takes as many strides as it needs, so the next one may start where data lay a lap earlier. Only
// software's stamps keep the card from taking that data for a WQE. The card does not read the ring before the
// first doorbell: Linux leaves it all zeroes, which look posted, until after the QP is ready.
#pragma once

#include <deque>

#include "model/connectx/queues/doorbell_queue.hpp"
#include "model/transport/adapter.hpp"

namespace ridge::model::connectx {

class FrameRing final : public DoorbellQueue {
public:
	FrameRing(Monitor &monitor, Adapter &adapter, QpNumber qp, RingMemory memory, UarIndex uar,
		  bool prefetch);

	void ring_doorbell() override;
	void receive_blueflame(const SendWqe &copy) override;
	std::optional<SendRequest> take() override;

private:
	struct Posted {
		u64 counter;
		SendWqe wqe;
	};
	using StrideStart = std::array<u8, hw::wqe_unit>;

	// Gives how many WQEs it has found.
	u64 scan();
	bool next_is_leftover();
	std::optional<SendWqe> fetch_next();
	void check_headroom();
	void poll_eagerly();
	SendRequest decode(const SendWqe &wqe) const;

	Monitor &monitor_;
	Adapter &adapter_;
	QpNumber qp_;
	RingMemory memory_;
	bool checks_headroom_;

	u64 next_ = 0; // in strides. It never wraps; the ring and the CQEs use its low bits.
	std::deque<Posted> posted_;
	std::map<u64, StrideStart> leftovers_; // by offset: how each later stride of a WQE began
	unsigned eager_polls_left_ = 0;
	Timer eager_poll_;
	u64 &doorbell_sends_ = monitor_.counter("doorbell_sends");
	u64 &blueflame_sends_ = monitor_.counter("blueflame_sends");
	u64 &largest_wqe_ = monitor_.counter("largest_frame_wqe");
	u64 &service_tags_ = monitor_.counter("service_tags_inserted");
};

} // namespace ridge::model::connectx
