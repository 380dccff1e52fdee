// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Protection, error completions and flushing.
#include <algorithm>
#include <thread>

#include "loopback.hpp"

namespace ridge::test {
namespace {

class Protection : public Connected {
protected:
	Protection() { std::ranges::fill(client.memory.bytes, 0x5a); }

	void expect_remote_refusal(const ibv_send_wr &request, const Memory &target)
	{
		ASSERT_EQ(client.post(request), 0);
		EXPECT_TRUE(completes(client.cq, request.wr_id, IBV_WC_REM_ACCESS_ERR));
		const ibv_async_event event = port.next_event();
		EXPECT_EQ(event.event_type, IBV_EVENT_QP_ACCESS_ERR);
		EXPECT_EQ(event.element.qp, server.qp.get());
		EXPECT_TRUE(is_zero(target.bytes));
		EXPECT_EQ(client.state(), IBV_QPS_ERR);
	}

	void expect_local_refusal(const ibv_send_wr &request)
	{
		ASSERT_EQ(client.post(request), 0);
		EXPECT_TRUE(completes(client.cq, request.wr_id, IBV_WC_LOC_PROT_ERR));
		EXPECT_TRUE(is_zero(server.memory.bytes));
	}

	Owned<ibv_pd> other_pd = own(ibv_alloc_pd(port.context.get()), "allocate a PD");
};

TEST_F(Protection, WrongRemoteKey)
{
	ibv_send_wr request = client.request(IBV_WR_RDMA_WRITE, 1, server.memory);
	request.wr.rdma.rkey ^= 0x80;
	expect_remote_refusal(request, server.memory);
}

TEST_F(Protection, RemoteKeyOfAFreedRegion)
{
	const ibv_send_wr request = client.request(IBV_WR_RDMA_WRITE, 1, server.memory);
	server.memory.region.reset();
	expect_remote_refusal(request, server.memory);
}

TEST_F(Protection, WriteOneBytePastTheEnd)
{
	expect_remote_refusal(client.request(IBV_WR_RDMA_WRITE, 1, server.memory, End::memory_size - 7),
			      server.memory);
}

TEST_F(Protection, RemoteRegionOfAnotherPd)
{
	const Memory foreign{other_pd.get(), page_size};
	expect_remote_refusal(client.request(IBV_WR_RDMA_WRITE, 1, foreign), foreign);
}

TEST_F(Protection, WriteWithoutTheRight)
{
	const Memory target{port.pd.get(), page_size, full_access & ~IBV_ACCESS_REMOTE_WRITE};
	expect_remote_refusal(client.request(IBV_WR_RDMA_WRITE, 1, target), target);
}

TEST_F(Protection, ReadWithoutTheRight)
{
	const Memory target{port.pd.get(), page_size, full_access & ~IBV_ACCESS_REMOTE_READ};
	expect_remote_refusal(client.request(IBV_WR_RDMA_READ, 1, target), target);
	EXPECT_EQ(client.memory.bytes[0], 0x5a);
}

TEST_F(Protection, AtomicWithoutTheRight)
{
	const Memory target{port.pd.get(), page_size, full_access & ~IBV_ACCESS_REMOTE_ATOMIC};
	expect_remote_refusal(client.request(IBV_WR_ATOMIC_FETCH_AND_ADD, 1, target), target);
}

TEST_F(Protection, WrongLocalKey)
{
	const ibv_send_wr request = client.request(IBV_WR_RDMA_WRITE, 1, server.memory);
	client.entry.lkey ^= 0x80;
	expect_local_refusal(request);
}

TEST_F(Protection, LocalRegionOfAnotherPd)
{
	const Memory foreign{other_pd.get(), page_size};
	const ibv_send_wr request = client.request(IBV_WR_RDMA_WRITE, 1, server.memory);
	client.entry = foreign.entry(0, 8);
	expect_local_refusal(request);
}

TEST_F(Protection, ReceiveIntoReadOnlyMemory)
{
	const Memory read_only{port.pd.get(), page_size, 0};
	const ibv_recv_wr receive = server.receive(1);
	server.entry = read_only.entry(0, page_size);
	ASSERT_EQ(server.post(receive), 0);
	ASSERT_EQ(client.post(client.request(IBV_WR_SEND, 2)), 0);
	EXPECT_TRUE(completes(server.cq, 1, IBV_WC_LOC_PROT_ERR));
	EXPECT_TRUE(completes(client.cq, 2, IBV_WC_REM_OP_ERR));
	EXPECT_TRUE(is_zero(read_only.bytes));
}

using Failure = Connected;

TEST_F(Failure, MessageLongerThanItsReceive)
{
	std::ranges::fill(client.memory.bytes, 0x5a);
	ASSERT_EQ(server.post(server.receive(1, 100)), 0);
	ASSERT_EQ(client.post(client.request(IBV_WR_SEND, 2, 101)), 0);
	EXPECT_TRUE(completes(server.cq, 1, IBV_WC_LOC_LEN_ERR));
	EXPECT_TRUE(completes(client.cq, 2, IBV_WC_REM_INV_REQ_ERR));
	EXPECT_TRUE(is_zero(server.memory.bytes.subspan(100)));
}

TEST_F(Failure, MisalignedAtomic)
{
	ASSERT_EQ(client.post(client.request(IBV_WR_ATOMIC_FETCH_AND_ADD, 1, server.memory, 4)), 0);
	EXPECT_TRUE(completes(client.cq, 1, IBV_WC_REM_INV_REQ_ERR));
	EXPECT_TRUE(is_zero(server.memory.bytes));
}

TEST_F(Failure, FlushesWhatFollowsInOrderSignaledOrNot)
{
	ASSERT_EQ(client.post(client.receive(10)), 0);
	std::array<ibv_send_wr, 4> list{};
	for (u32 i = 0; i < list.size(); ++i) {
		list[i] = client.request(IBV_WR_RDMA_WRITE, i, server.memory);
		list[i].next = i + 1 < list.size() ? &list[i + 1] : nullptr;
	}
	list[1].wr.rdma.rkey ^= 0x80;
	list[2].send_flags = 0;
	ASSERT_EQ(client.post(list[0]), 0);

	std::vector<std::pair<u64, ibv_wc_status>> sends;
	for (u32 i = 0; i < list.size() + 1; ++i) {
		const ibv_wc completion = client.cq.wait();
		if (completion.wr_id == 10)
			EXPECT_EQ(completion.status, IBV_WC_WR_FLUSH_ERR);
		else
			sends.emplace_back(completion.wr_id, completion.status);
	}
	const decltype(sends) expected{{0, IBV_WC_SUCCESS},
				       {1, IBV_WC_REM_ACCESS_ERR},
				       {2, IBV_WC_WR_FLUSH_ERR},
				       {3, IBV_WC_WR_FLUSH_ERR}};
	EXPECT_EQ(sends, expected);
}

TEST_F(Failure, EnteringTheErrorStateFlushesEveryReceive)
{
	for (u64 id = 0; id < 8; ++id)
		ASSERT_EQ(server.post(server.receive(id)), 0);
	enter_state(server.qp.get(), IBV_QPS_ERR);
	for (u64 id = 0; id < 8; ++id)
		EXPECT_TRUE(completes(server.cq, id, IBV_WC_WR_FLUSH_ERR));
	EXPECT_TRUE(stays_empty(server.cq));
}

TEST_F(Failure, APostInTheErrorStateIsFlushed)
{
	enter_state(client.qp.get(), IBV_QPS_ERR);
	for (u64 id = 0; id < 20; id += 2) {
		ASSERT_EQ(client.post(client.request(IBV_WR_SEND, id)), 0);
		EXPECT_TRUE(completes(client.cq, id, IBV_WC_WR_FLUSH_ERR));
		ASSERT_EQ(client.post(client.receive(id + 1)), 0);
		EXPECT_TRUE(completes(client.cq, id + 1, IBV_WC_WR_FLUSH_ERR));
	}
}

TEST_F(Failure, ASendWaitsForALateReceive)
{
	ASSERT_EQ(client.post(client.request(IBV_WR_SEND, 1)), 0);
	EXPECT_TRUE(stays_empty(client.cq));
	ASSERT_EQ(server.post(server.receive(2)), 0);
	EXPECT_TRUE(completes(client.cq, 1));
	EXPECT_TRUE(completes(server.cq, 2));
}

using Retry = Loopback;

TEST_F(Retry, GivesUpOnAReceiverThatIsNeverReady)
{
	End client{port, IBV_QPT_RC}, server{port, IBV_QPT_RC};
	Connection impatient = to(server);
	impatient.rnr_retries = 2;
	connect(client.qp.get(), impatient);
	connect(server.qp.get(), to(client));
	ASSERT_EQ(client.post(client.request(IBV_WR_SEND, 1)), 0);
	EXPECT_TRUE(completes(client.cq, 1, IBV_WC_RNR_RETRY_EXC_ERR));
}

TEST_F(Retry, GivesUpOnASilentPeer)
{
	End client{port, IBV_QPT_RC}, silent{port, IBV_QPT_RC};
	Connection impatient = to(silent);
	impatient.timeout = 10;
	impatient.retries = 2;
	connect(client.qp.get(), impatient);
	ASSERT_EQ(client.post(client.request(IBV_WR_SEND, 1)), 0);
	EXPECT_TRUE(completes(client.cq, 1, IBV_WC_RETRY_EXC_ERR));
}

using Reset = Loopback;

TEST_F(Reset, PurgesThatQpsCompletionsAndNoOthers)
{
	const Cq shared{port, 16};
	End kept{port, IBV_QPT_RC, nullptr, shared.cq.get()},
		reset{port, IBV_QPT_RC, nullptr, shared.cq.get()};
	join(kept, reset);
	// A message's receive completion comes before its send completion, so the two QPs' entries alternate.
	for (u64 id = 0; id < 3; ++id) {
		ASSERT_EQ(reset.post(reset.receive(100 + id)), 0);
		check(ibv_req_notify_cq(shared.cq.get(), 0), "arm a CQ");
		ASSERT_EQ(kept.post(kept.request(IBV_WR_SEND, id)), 0);
		ASSERT_TRUE(shared.take_event());
		std::this_thread::sleep_for(quiet_time);
	}
	enter_state(reset.qp.get(), IBV_QPS_RESET);
	for (u64 id = 0; id < 3; ++id)
		EXPECT_TRUE(completes(shared, id));
	EXPECT_TRUE(stays_empty(shared));
}

TEST_F(Reset, LeavesAQpAsGoodAsNew)
{
	End client{port, IBV_QPT_RC}, server{port, IBV_QPT_RC};
	for (u64 life = 0; life < 3; ++life) {
		join(client, server);
		for (u64 id = 0; id < 5; ++id) {
			client.memory.bytes[0] = life + id;
			ASSERT_EQ(server.post(server.receive(id)), 0);
			ASSERT_EQ(client.post(client.request(IBV_WR_SEND, id)), 0);
			ASSERT_TRUE(completes(client.cq, id));
			ASSERT_TRUE(completes(server.cq, id));
			EXPECT_EQ(server.memory.bytes[0], life + id);
		}
		ASSERT_EQ(server.post(server.receive(99)), 0);
		enter_state(server.qp.get(), IBV_QPS_ERR);
		enter_state(client.qp.get(), IBV_QPS_RESET);
		enter_state(server.qp.get(), IBV_QPS_RESET);
	}
}

TEST_F(Reset, ReturnsPurgedEntriesToTheSrq)
{
	const auto srq = create_srq(port, 3, 1);
	for (u32 life = 0; life < 3; ++life) {
		End client{port, IBV_QPT_RC}, server{port, IBV_QPT_RC, srq.get()};
		join(client, server);
		for (u64 id = 0; id < 3; ++id) {
			ASSERT_EQ(server.post(server.receive(id)), 0);
			ASSERT_EQ(client.post(client.request(IBV_WR_SEND, id)), 0);
			ASSERT_TRUE(completes(client.cq, id));
		}
	}
}

} // namespace
} // namespace ridge::test
