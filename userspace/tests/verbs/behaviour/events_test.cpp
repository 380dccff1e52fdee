// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Completion events, asynchronous events, and datagrams.
#include <thread>

#include "loopback.hpp"

namespace ridge::test {
namespace {

class Arming : public Connected {
protected:
	void arm(bool solicited_only)
	{
		check(ibv_req_notify_cq(server.cq.cq.get(), solicited_only), "arm a CQ");
	}

	void deliver(u64 id, unsigned flags = 0)
	{
		ASSERT_EQ(server.post(server.receive(id)), 0);
		ibv_send_wr request = client.request(IBV_WR_SEND, id);
		request.send_flags |= flags;
		ASSERT_EQ(client.post(request), 0);
		ASSERT_TRUE(completes(client.cq, id));
	}
};

TEST_F(Arming, GivesOneEventEachTime)
{
	arm(false);
	deliver(1);
	EXPECT_TRUE(server.cq.take_event());
	deliver(2);
	EXPECT_FALSE(server.cq.take_event(quiet_time));
}

// More rounds than the sequence number has values.
TEST_F(Arming, WaitsForASolicitedMessage)
{
	for (u64 id = 0; id < 12; id += 2) {
		arm(true);
		deliver(id);
		EXPECT_FALSE(server.cq.take_event(quiet_time));
		deliver(id + 1, IBV_SEND_SOLICITED);
		ASSERT_TRUE(server.cq.take_event());
		EXPECT_TRUE(completes(server.cq, id));
		EXPECT_TRUE(completes(server.cq, id + 1));
	}
}

TEST_F(Arming, KeepsItsSequenceOverManyRearms)
{
	for (u64 id = 0; id < 200; id += 2) {
		const bool solicited_only = id % 10 != 0;
		arm(solicited_only);
		deliver(id);
		ASSERT_EQ(server.cq.take_event(solicited_only ? no_time : patience), !solicited_only) << id;
		deliver(id + 1, IBV_SEND_SOLICITED);
		ASSERT_EQ(server.cq.take_event(solicited_only ? patience : no_time), solicited_only) << id;
		ASSERT_TRUE(completes(server.cq, id));
		ASSERT_TRUE(completes(server.cq, id + 1));
	}
}

TEST_F(Arming, TakesAnErrorForSolicited)
{
	ASSERT_EQ(server.post(server.receive(1)), 0);
	arm(true);
	enter_state(server.qp.get(), IBV_QPS_ERR);
	EXPECT_TRUE(server.cq.take_event());
}

class AsyncEvent : public Loopback {
protected:
	ibv_async_event expect_event(ibv_event_type type)
	{
		const ibv_async_event event = port.next_event();
		EXPECT_EQ(event.event_type, type) << ibv_event_type_str(event.event_type);
		return event;
	}
};

TEST_F(AsyncEvent, SrqLimitAndLastWqe)
{
	const auto srq = create_srq(port, 7, 1);
	End client{port, IBV_QPT_RC}, server{port, IBV_QPT_RC, srq.get()};
	join(client, server);
	for (u64 id = 0; id < 4; ++id)
		ASSERT_EQ(server.post(server.receive(id)), 0);
	ibv_srq_attr attributes{.srq_limit = 3};
	ASSERT_EQ(ibv_modify_srq(srq.get(), &attributes, IBV_SRQ_LIMIT), 0);

	for (u64 id = 0; id < 2; ++id) {
		EXPECT_FALSE(wait_readable(port.context->async_fd, quiet_time));
		ASSERT_EQ(client.post(client.request(IBV_WR_SEND, id)), 0);
		ASSERT_TRUE(completes(server.cq, id));
	}
	EXPECT_EQ(expect_event(IBV_EVENT_SRQ_LIMIT_REACHED).element.srq, srq.get());

	enter_state(server.qp.get(), IBV_QPS_ERR);
	EXPECT_EQ(expect_event(IBV_EVENT_QP_LAST_WQE_REACHED).element.qp, server.qp.get());
	EXPECT_TRUE(stays_empty(server.cq));
}

TEST_F(AsyncEvent, CommunicationEstablished)
{
	End client{port, IBV_QPT_RC}, server{port, IBV_QPT_RC};
	connect(client.qp.get(), to(server));
	enter_init(server.qp.get(), port.number);
	enter_ready_to_receive(server.qp.get(), to(client));
	ASSERT_EQ(client.post(client.request(IBV_WR_RDMA_WRITE, 1, server.memory)), 0);
	EXPECT_EQ(expect_event(IBV_EVENT_COMM_EST).element.qp, server.qp.get());
}

TEST_F(AsyncEvent, CqOverrun)
{
	const Cq small{port, 1};
	End client{port, IBV_QPT_RC, nullptr, small.cq.get()}, server{port, IBV_QPT_RC};
	join(client, server);
	for (int id = 0; id < small.cq->cqe + 2; ++id)
		ASSERT_EQ(client.post(client.request(IBV_WR_RDMA_WRITE, id, server.memory)), 0);
	EXPECT_EQ(expect_event(IBV_EVENT_CQ_ERR).element.cq, small.cq.get());
}

class Datagram : public Loopback {
protected:
	Datagram() { join(sender, receiver); }

	End sender{port, IBV_QPT_UD};
	End receiver{port, IBV_QPT_UD};
	Owned<ibv_ah> ah = create_ah(port.path_to(port.address));
};

TEST_F(Datagram, WithTheWrongQkeyIsDropped)
{
	ASSERT_EQ(receiver.post(receiver.receive(1)), 0);
	ASSERT_EQ(sender.post(datagram(sender, ah.get(), receiver.qp->qp_num, 2, 8, test_qkey + 1)), 0);
	EXPECT_TRUE(completes(sender.cq, 2));
	EXPECT_TRUE(stays_empty(receiver.cq));
}

TEST_F(Datagram, CanUseItsQpsOwnQkey)
{
	ASSERT_EQ(receiver.post(receiver.receive(1)), 0);
	ASSERT_EQ(sender.post(datagram(sender, ah.get(), receiver.qp->qp_num, 2, 8, 0x80000000)), 0);
	EXPECT_TRUE(completes(receiver.cq, 1));
}

TEST_F(Datagram, CanComeFromAQpWithNoGatherEntries)
{
	End bare{port, IBV_QPT_UD, nullptr, nullptr, {4, 1, 0, 1, 0}};
	connect(bare.qp.get(), to(receiver));
	for (u64 id = 0; id < 3; ++id) {
		ibv_send_wr empty = datagram(bare, ah.get(), receiver.qp->qp_num, id);
		empty.num_sge = 0;
		ASSERT_EQ(receiver.post(receiver.receive(id)), 0);
		ASSERT_EQ(bare.post(empty), 0);
		ASSERT_TRUE(completes(bare.cq, id));
		ASSERT_TRUE(completes(receiver.cq, id));
	}
}

TEST_F(Datagram, CanBeAnsweredFromItsCompletion)
{
	const auto global = create_ah(port.path_to(port.address, true));
	ASSERT_EQ(receiver.post(receiver.receive(1)), 0);
	ASSERT_EQ(sender.post(sender.receive(2)), 0);
	ASSERT_EQ(sender.post(datagram(sender, global.get(), receiver.qp->qp_num, 3)), 0);
	ibv_wc arrival = receiver.cq.wait();
	ASSERT_TRUE(completes(sender.cq, 3));

	auto *header = reinterpret_cast<ibv_grh *>(receiver.memory.bytes.data());
	const auto back =
		own(ibv_create_ah_from_wc(port.pd.get(), &arrival, header, port.number), "find the way back");
	ASSERT_EQ(receiver.post(datagram(receiver, back.get(), arrival.src_qp, 4)), 0);
	EXPECT_TRUE(completes(sender.cq, 2));
}

TEST_F(Datagram, ReachesEachMemberOfItsGroup)
{
	constexpr u32 multicast_qp = 0xffffff;
	const PortAddress group =
		port.group({.raw = {0xff, 0x12, 0x60, 0x1b, 0xff, 0xff, 0, 0, 0, 0, 0, 0, 0, 0, 0x12, 0x34}});
	const auto to_group = create_ah(port.path_to(group, true));
	End leaver{port, IBV_QPT_UD};
	connect(leaver.qp.get(), to(sender));
	for (End *member : {&receiver, &leaver}) {
		ASSERT_EQ(ibv_attach_mcast(member->qp.get(), &group.gid, group.lid), 0);
		ASSERT_EQ(member->post(member->receive(1)), 0);
		ASSERT_EQ(member->post(member->receive(2)), 0);
	}

	ASSERT_EQ(sender.post(datagram(sender, to_group.get(), multicast_qp, 1)), 0);
	EXPECT_TRUE(completes(receiver.cq, 1));
	EXPECT_TRUE(completes(leaver.cq, 1));
	EXPECT_EQ(ibv_destroy_qp(leaver.qp.get()), EBUSY);

	ASSERT_EQ(ibv_detach_mcast(leaver.qp.get(), &group.gid, group.lid), 0);
	ASSERT_EQ(sender.post(datagram(sender, to_group.get(), multicast_qp, 2)), 0);
	EXPECT_TRUE(completes(receiver.cq, 2));
	EXPECT_TRUE(stays_empty(leaver.cq));
	EXPECT_EQ(ibv_detach_mcast(receiver.qp.get(), &group.gid, group.lid), 0);
}

} // namespace
} // namespace ridge::test
