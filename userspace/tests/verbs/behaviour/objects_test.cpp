// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Limits, queries and lifetimes.
#include <deque>
#include <thread>

#include "loopback.hpp"

namespace ridge::test {
namespace {

using Object = Connected;

TEST_F(Object, InUseIsNotDestroyed)
{
	EXPECT_EQ(ibv_destroy_cq(client.cq.cq.get()), EBUSY);
	EXPECT_EQ(ibv_dealloc_pd(port.pd.get()), EBUSY);
	ASSERT_EQ(client.post(client.request(IBV_WR_RDMA_WRITE, 1, server.memory)), 0);
	EXPECT_TRUE(completes(client.cq, 1));
}

TEST_F(Object, QpReportsWhatWasSet)
{
	ibv_qp_attr attributes{};
	ibv_qp_init_attr creation{};
	ASSERT_EQ(
		ibv_query_qp(client.qp.get(), &attributes, IBV_QP_STATE | IBV_QP_AV | IBV_QP_CAP, &creation),
		0);
	const Connection set = to(server);
	EXPECT_EQ(attributes.qp_state, IBV_QPS_RTS);
	EXPECT_EQ(attributes.path_mtu, set.mtu);
	EXPECT_EQ(attributes.dest_qp_num, set.peer_qp);
	EXPECT_EQ(attributes.ah_attr.dlid, set.path.dlid);
	EXPECT_EQ(attributes.port_num, port.number);
	EXPECT_EQ(attributes.timeout, set.timeout);
	EXPECT_EQ(attributes.retry_cnt, set.retries);
	EXPECT_EQ(attributes.rnr_retry, set.rnr_retries);
	EXPECT_EQ(creation.cap.max_send_wr, client.capacities.max_send_wr);
	EXPECT_EQ(creation.cap.max_inline_data, client.capacities.max_inline_data);
}

TEST_F(Object, ARefusedTransitionChangesNothing)
{
	ibv_qp_attr attributes{.qp_state = IBV_QPS_INIT};
	EXPECT_EQ(ibv_modify_qp(client.qp.get(), &attributes, IBV_QP_STATE), EINVAL);
	ASSERT_EQ(client.post(client.request(IBV_WR_RDMA_WRITE, 1, server.memory)), 0);
	EXPECT_TRUE(completes(client.cq, 1));
}

TEST_F(Object, QpTakesPostsFromSeveralThreads)
{
	constexpr u32 threads = 4, each = 100;
	const auto add_up = [this](ibv_send_wr request) {
		for (u32 posted = 0; posted < each;) {
			ibv_send_wr *refused = nullptr;
			if (ibv_post_send(client.qp.get(), &request, &refused) == 0)
				++posted;
			else
				std::this_thread::sleep_for(std::chrono::milliseconds{1});
		}
	};
	const ibv_send_wr increment = client.request(IBV_WR_ATOMIC_FETCH_AND_ADD, 1, server.memory);
	std::vector<std::jthread> posters;
	posters.reserve(threads);
	for (u32 i = 0; i < threads; ++i)
		posters.emplace_back(add_up, increment);
	for (u32 i = 0; i < threads * each; ++i)
		EXPECT_TRUE(completes(client.cq, 1));
	EXPECT_EQ(*reinterpret_cast<const u64 *>(server.memory.bytes.data()), threads * each);
}

// The mthca provider lays out a receive ring even then, and the kernel must allow for it.
TEST_F(Object, QpOnAnSrqSendsWhateverItsReceiveCapacity)
{
	const auto srq = create_srq(port, 4, 1);
	End sender{port, IBV_QPT_RC, srq.get(), nullptr, {4, 16, 1, 1, 0}}, target{port, IBV_QPT_RC};
	join(sender, target);
	sender.memory.bytes[0] = 1;
	ASSERT_EQ(sender.post(sender.request(IBV_WR_RDMA_WRITE, 1, target.memory)), 0);
	EXPECT_TRUE(completes(sender.cq, 1));
	EXPECT_EQ(target.memory.bytes[0], 1);
}

using Limit = Loopback;

// More than one InfiniHost doorbell can announce.
TEST_F(Limit, LongListsOfRequests)
{
	constexpr u32 count = 600;
	constexpr ibv_qp_cap deep{count, count, 1, 1, 0};
	const auto srq = create_srq(port, count, 1);
	for (ibv_srq *source : {static_cast<ibv_srq *>(nullptr), srq.get()}) {
		End client{port, IBV_QPT_RC, nullptr, nullptr, deep},
			server{port, IBV_QPT_RC, source, nullptr, deep};
		join(client, server);
		std::vector<ibv_recv_wr> receives(count);
		std::vector<ibv_send_wr> sends(count);
		for (u32 id = 0; id < count; ++id) {
			receives[id] = server.receive(id);
			sends[id] = client.request(IBV_WR_SEND, id);
			receives[id].next = id + 1 < count ? &receives[id + 1] : nullptr;
			sends[id].next = id + 1 < count ? &sends[id + 1] : nullptr;
		}
		ASSERT_EQ(server.post(receives[0]), 0);
		ASSERT_EQ(client.post(sends[0]), 0);
		for (u32 id = 0; id < count; ++id) {
			ASSERT_TRUE(completes(client.cq, id));
			ASSERT_TRUE(completes(server.cq, id));
		}
	}
}

TEST_F(Limit, TheLargestQpIsCreatedAndOneMoreIsRefused)
{
	const Cq cq{port, 1};
	const auto create = [&](ibv_qp_cap wanted) {
		ibv_qp_init_attr attributes{
			.send_cq = cq.cq.get(), .recv_cq = cq.cq.get(), .cap = wanted, .qp_type = IBV_QPT_RC};
		return Owned<ibv_qp>{ibv_create_qp(port.pd.get(), &attributes)} != nullptr;
	};
	const u32 requests = port.limits.max_qp_wr, entries = port.limits.max_sge;
	EXPECT_TRUE(create({requests, requests, 1, 1, 0}));
	EXPECT_TRUE(create({1, 1, entries, entries, 0}));
	EXPECT_FALSE(create({requests + 1, 1, 1, 1, 0}));
	EXPECT_FALSE(create({1, requests + 1, 1, 1, 0}));
	EXPECT_FALSE(create({1, 1, entries + 1, 1, 0}));
	EXPECT_FALSE(create({1, 1, 1, entries + 1, 0}));
}

// More than fit in a page of doorbell records or address vectors.
TEST_F(Limit, ManyQueuesAndAddresses)
{
	std::deque<Owned<ibv_cq>> cqs;
	std::deque<Owned<ibv_ah>> handles;
	for (u32 i = 0; i < 520; ++i) {
		cqs.push_back(own(ibv_create_cq(port.context.get(), 1, nullptr, nullptr, 0), "create a CQ"));
		handles.push_back(create_ah(port.path_to(port.address)));
	}
	cqs.pop_front();
	End sender{port, IBV_QPT_UD}, receiver{port, IBV_QPT_UD};
	join(sender, receiver);
	ASSERT_EQ(receiver.post(receiver.receive(1)), 0);
	ASSERT_EQ(sender.post(datagram(sender, handles.back().get(), receiver.qp->qp_num, 2)), 0);
	EXPECT_TRUE(completes(receiver.cq, 1));
	EXPECT_TRUE(completes(sender.cq, 2));
}

} // namespace
} // namespace ridge::test
