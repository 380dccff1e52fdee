// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What a test holds while it takes the card away.
#pragma once

#include "behaviour/loopback.hpp"

namespace ridge::test {

// A process's QP that has carried a message, with receives outstanding and its CQ armed.
struct Holder {
	static constexpr u64 receives = 8;

	explicit Holder(const std::string &device) : port(device), end(port, IBV_QPT_RC)
	{
		connect(end.qp.get(), {.path = port.path_to(port.address), .peer_qp = end.qp->qp_num});
		EXPECT_EQ(end.post(end.receive(0)), 0);
		EXPECT_EQ(end.post(end.request(IBV_WR_SEND, 0)), 0);
		EXPECT_TRUE(completes(end.cq, 0));
		EXPECT_TRUE(completes(end.cq, 0));
		for (u64 id = 0; id < receives; ++id)
			EXPECT_EQ(end.post(end.receive(id)), 0);
		EXPECT_EQ(ibv_req_notify_cq(end.cq.cq.get(), 0), 0);
		while (end.cq.take_event(quiet_time))
			EXPECT_EQ(ibv_req_notify_cq(end.cq.cq.get(), 0), 0);
	}

	void expect_flushed(u64 id) const
	{
		const auto completion = end.cq.poll();
		ASSERT_TRUE(completion) << "request " << id;
		EXPECT_EQ(completion->wr_id, id);
		EXPECT_EQ(completion->status, IBV_WC_WR_FLUSH_ERR);
	}

	// The send rings the doorbell.
	void expect_everything_flushed()
	{
		for (u64 id = 0; id < receives; ++id)
			expect_flushed(id);
		EXPECT_EQ(end.post(end.request(IBV_WR_SEND, receives)), 0);
		expect_flushed(receives);
		EXPECT_FALSE(end.cq.poll());
	}

	Port port;
	End end;
};

} // namespace ridge::test
