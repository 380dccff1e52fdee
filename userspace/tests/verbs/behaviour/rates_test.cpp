// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Static rates, which each chip encodes in its own way.
#include "loopback.hpp"

namespace ridge::test {
namespace {

class StaticRate : public Loopback {
protected:
	ibv_ah_attr path_at(ibv_rate rate) const
	{
		ibv_ah_attr path = port.path_to(port.address);
		path.static_rate = rate;
		return path;
	}

	// As a QP that has carried a message at that rate reports it.
	ibv_rate granted(ibv_rate rate) const
	{
		End end{port, IBV_QPT_RC};
		connect(end.qp.get(), {.path = path_at(rate), .peer_qp = end.qp->qp_num});
		EXPECT_EQ(end.post(end.request(IBV_WR_RDMA_WRITE, 1, end.memory, page_size)), 0);
		EXPECT_TRUE(completes(end.cq, 1));
		return static_cast<ibv_rate>(end.query().ah_attr.static_rate);
	}
};

TEST_F(StaticRate, OfAQpIsNeverExceeded)
{
	EXPECT_EQ(granted(IBV_RATE_2_5_GBPS), IBV_RATE_2_5_GBPS);
	for (const ibv_rate rate : {IBV_RATE_5_GBPS, IBV_RATE_10_GBPS, IBV_RATE_20_GBPS}) {
		const int mbps = ibv_rate_to_mbps(granted(rate));
		EXPECT_GE(mbps, 2500) << rate;
		EXPECT_LE(mbps, ibv_rate_to_mbps(rate));
	}
}

TEST_F(StaticRate, OfAnAddressLetsDatagramsThrough)
{
	End sender{port, IBV_QPT_UD}, receiver{port, IBV_QPT_UD};
	join(sender, receiver);
	for (const ibv_rate rate : {IBV_RATE_2_5_GBPS, IBV_RATE_5_GBPS, IBV_RATE_10_GBPS, IBV_RATE_40_GBPS}) {
		const auto ah = create_ah(path_at(rate));
		fill(sender.memory.bytes, rate);
		ASSERT_EQ(receiver.post(receiver.receive(rate)), 0);
		ASSERT_EQ(sender.post(datagram(sender, ah.get(), receiver.qp->qp_num, rate, 100)), 0);
		EXPECT_TRUE(completes(sender.cq, rate) && completes(receiver.cq, rate));
		EXPECT_TRUE(is_same(receiver.memory.bytes.subspan(grh_size, 100),
				    sender.memory.bytes.first(100)));
	}
}

} // namespace
} // namespace ridge::test
