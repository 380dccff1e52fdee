// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What becomes of the values past their bounds that Ridge takes, as the stock drivers do. ridge-tolerance
// shows that it takes them all.
#include "loopback.hpp"

namespace ridge::test {
namespace {

using Tolerance = Loopback;

MARKED_TEST_F(Tolerance, ClampsCountsAndTrimsNumbersWithoutTouchingTheirNeighbours, ridge_module)
{
	End client{port, IBV_QPT_RC}, server{port, IBV_QPT_RC};
	connect(server.qp.get(), to(client));
	Connection wild = to(server);
	wild.path = port.path_to(port.address, true);
	wild.path.sl = 0xf1;
	wild.path.src_path_bits = 0x80;
	wild.path.grh.flow_label = 0xfff00005;
	wild.peer_qp |= 0xff000000;
	wild.retries = 13;
	wild.rnr_retries = 20;
	wild.timeout = 40;
	connect(client.qp.get(), wild);
	ASSERT_EQ(client.modify({.min_rnr_timer = 32}, IBV_QP_MIN_RNR_TIMER), 0);

	const ibv_qp_attr found = client.query();
	EXPECT_EQ((std::vector<u32>{found.retry_cnt, found.rnr_retry, found.timeout, found.min_rnr_timer,
				    found.max_rd_atomic}),
		  (std::vector<u32>{7, 7, 31, 31, 4}));
	const ibv_ah_attr &path = found.ah_attr;
	EXPECT_EQ((std::vector<u32>{found.dest_qp_num, path.port_num, path.sl, path.src_path_bits,
				    path.grh.flow_label, path.grh.traffic_class}),
		  (std::vector<u32>{server.qp->qp_num, port.number, 1, 0, 5, 0}));
	ASSERT_EQ(client.post(client.request(IBV_WR_RDMA_WRITE, 1, server.memory)), 0);
	EXPECT_TRUE(completes(client.cq, 1));
}

using ToleranceWhenConnected = Connected;

TEST_F(ToleranceWhenConnected, ARegionOfNoBytesGivesAccessToNone)
{
	const auto empty =
		own(ibv_reg_mr(port.pd.get(), &server.memory.bytes[8], 0, full_access), "register nothing");
	fill(client.memory.bytes, 1);
	ibv_send_wr write = client.request(IBV_WR_RDMA_WRITE, 1, server.memory, 8, 1);
	write.wr.rdma.rkey = empty->rkey;
	ASSERT_EQ(client.post(write), 0);
	EXPECT_TRUE(completes(client.cq, 1, IBV_WC_REM_ACCESS_ERR));
	EXPECT_TRUE(is_zero(server.memory.bytes));
}

MARKED_TEST_F(Tolerance, ASendCarries928BytesInline, connectx)
{
	constexpr u32 length = 928;
	End client{port, IBV_QPT_RC, nullptr, nullptr, {1, 1, 1, 1, length}}, server{port, IBV_QPT_RC};
	join(client, server);
	fill(client.memory.bytes, 1);
	ASSERT_EQ(server.post(server.receive(1)), 0);
	ibv_send_wr send = client.request(IBV_WR_SEND, 2, length);
	send.send_flags |= IBV_SEND_INLINE;
	ASSERT_EQ(client.post(send), 0);
	ASSERT_TRUE(completes(server.cq, 1));
	EXPECT_TRUE(is_same(server.memory.bytes.first(length), client.memory.bytes.first(length)));
}

// More than one of Tavor's doorbells covers. The second round follows a reset.
MARKED_TEST_F(Tolerance, KeepsTheReceivesThatArePostedInReset, ridge_provider)
{
	constexpr u32 depth = 512;
	End client{port, IBV_QPT_RC, nullptr, nullptr, {depth, 1, 1, 1, 0}};
	End server{port, IBV_QPT_RC, nullptr, nullptr, {1, depth, 1, 1, 0}};
	for (const u32 count : {depth, 3U}) {
		for (u32 id = 0; id < count; ++id)
			ASSERT_EQ(server.post(server.receive(id)), 0);
		join(client, server);
		for (u32 id = 0; id < count; ++id) {
			ibv_send_wr send = client.request(IBV_WR_SEND, id);
			send.send_flags = 0;
			ASSERT_EQ(client.post(send), 0);
		}
		for (u32 id = 0; id < count; ++id)
			ASSERT_TRUE(completes(server.cq, id));
		enter_state(client.qp.get(), IBV_QPS_RESET);
		enter_state(server.qp.get(), IBV_QPS_RESET);
	}
}

MARKED_TEST_F(Tolerance, KeepsAnAddressesValuesInTheirFields, ridge_provider, infiniband)
{
	End end{port, IBV_QPT_UD};
	connect(end.qp.get(), to(end));
	ibv_ah_attr path = port.path_to(port.address);
	path.sl = 0xf1;
	path.src_path_bits = 0x80;
	path.static_rate = 200;
	const auto ah = create_ah(path);
	ASSERT_EQ(end.post(end.receive(1)), 0);
	ibv_send_wr send = datagram(end, ah.get(), end.qp->qp_num, 2);
	send.send_flags = 0;
	ASSERT_EQ(end.post(send), 0);
	const ibv_wc arrival = end.cq.wait();
	EXPECT_EQ((std::vector<u32>{arrival.status, arrival.sl, arrival.wc_flags & IBV_WC_GRH}),
		  (std::vector<u32>{IBV_WC_SUCCESS, 1, 0}));
}

} // namespace
} // namespace ridge::test
