// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Changing a queue while it is in use, and what the card tells about it.
#include <fstream>
#include <thread>

#include "loopback.hpp"

namespace ridge::test {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

class Resize : public Loopback {
protected:
	Resize() { join(client, server); }

	// A send completes after its receive has, so these are in the CQ on return.
	void complete(u32 count)
	{
		for (; count != 0; --count) {
			check(client.post(client.receive(posted++)), "post a receive");
			check(server.post(server.request(IBV_WR_SEND, 0)), "post a send");
			ASSERT_TRUE(completes(server.cq, 0));
		}
	}
	void take_all()
	{
		while (taken < posted)
			ASSERT_TRUE(completes(cq, taken++));
		EXPECT_FALSE(cq.poll());
	}

	Cq cq{port, 7};
	End client{port, IBV_QPT_RC, nullptr, cq.cq.get(), {64, 32, 1, 1, 0}};
	End server{port, IBV_QPT_RC};
	u64 posted = 0, taken = 0;
};

// The unread entries wrap round the old ring, or the new, or neither.
TEST_F(Resize, KeepsUnreadCompletionsInOrder)
{
	for (const int size : {15, 7, 200, 7, 31, 15, 7}) {
		complete(6);
		ASSERT_EQ(ibv_resize_cq(cq.cq.get(), size), 0);
		ASSERT_GE(cq.cq->cqe, size);
		complete(std::min(size, 20) - 6);
		ASSERT_NO_FATAL_FAILURE(take_all()) << size;
	}
}

TEST_F(Resize, BelowWhatIsUnreadIsRefusedAndLosesNothing)
{
	complete(5);
	EXPECT_NE(ibv_resize_cq(cq.cq.get(), 3), 0);
	EXPECT_NE(ibv_resize_cq(cq.cq.get(), port.limits.max_cqe + 1), 0);
	EXPECT_EQ(cq.cq->cqe, 7);
	complete(2);
	take_all();
}

TEST_F(Resize, WhileCompletionsArrive)
{
	ASSERT_EQ(ibv_resize_cq(cq.cq.get(), 63), 0);
	for (const int size : {127, 63, 255, 63}) {
		for (u32 i = 0; i < 40; ++i)
			ASSERT_EQ(client.post(client.request(IBV_WR_RDMA_WRITE, posted++, server.memory, 0,
							     End::memory_size)),
				  0);
		ASSERT_EQ(ibv_resize_cq(cq.cq.get(), size), 0);
		ASSERT_NO_FATAL_FAILURE(take_all()) << size;
	}
}

using Moderation = Connected;
MARK_SUITE(Moderation, connectx);

TEST_F(Moderation, HoldsTheEventOfALoneCompletion)
{
	constexpr std::chrono::microseconds period = 60ms;
	ibv_modify_cq_attr moderation{IBV_CQ_ATTR_MODERATE, {4, period.count()}};
	ASSERT_EQ(ibv_modify_cq(client.cq.cq.get(), &moderation), 0);
	ASSERT_EQ(ibv_req_notify_cq(client.cq.cq.get(), 0), 0);
	const auto start = steady_clock::now();
	ASSERT_EQ(client.post(client.request(IBV_WR_RDMA_WRITE, 1, server.memory)), 0);
	ASSERT_TRUE(client.cq.take_event());
	EXPECT_GE(steady_clock::now() - start, period * 9 / 10);
	EXPECT_TRUE(completes(client.cq, 1));
}

using Timestamp = Loopback;
MARK_SUITE(Timestamp, connectx3);

TEST_F(Timestamp, LiesBetweenTwoReadingsOfTheClock)
{
	ibv_device_attr_ex device{};
	ASSERT_EQ(ibv_query_device_ex(port.context.get(), nullptr, &device), 0);
	ASSERT_NE(device.hca_core_clock, 0);
	const auto now = [&] {
		ibv_values_ex values{.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};
		check(ibv_query_rt_values_ex(port.context.get(), &values), "read the card's clock");
		return values.raw_clock.tv_nsec & device.completion_timestamp_mask;
	};
	ibv_cq_init_attr_ex wanted{.cqe = 7, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP};
	ibv_cq_ex *stamped = ibv_create_cq_ex(port.context.get(), &wanted);
	const auto cq = own(ibv_cq_ex_to_cq(stamped), "create a CQ with timestamps");
	End client{port, IBV_QPT_RC}, server{port, IBV_QPT_RC, nullptr, cq.get()};
	join(client, server);

	ASSERT_EQ(server.post(server.receive(1)), 0);
	const u64 before = now();
	std::this_thread::sleep_for(20ms);
	ASSERT_EQ(client.post(client.request(IBV_WR_SEND, 2)), 0);
	ASSERT_TRUE(completes(client.cq, 2));
	ibv_poll_cq_attr polling{};
	ASSERT_EQ(ibv_start_poll(stamped, &polling), 0);
	const u64 stamp = ibv_wc_read_completion_ts(stamped);
	ibv_end_poll(stamped);
	// The frequency is in kHz.
	EXPECT_GE(stamp, before + 18 * device.hca_core_clock);
	EXPECT_LE(stamp, now());
}

class QpChange : public Connected {
protected:
	static constexpr u8 alternate_level = 3;

	void write()
	{
		ASSERT_EQ(client.post(client.request(IBV_WR_RDMA_WRITE, 1, server.memory)), 0);
		ASSERT_TRUE(completes(client.cq, 1));
	}

	void await(ibv_event_type type, const End &end) const
	{
		for (;;) {
			const ibv_async_event event = port.next_event();
			ASSERT_EQ(event.event_type, type) << ibv_event_type_str(event.event_type);
			if (event.element.qp == end.qp.get())
				return;
		}
	}

	void drain()
	{
		check(client.modify({.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1},
				    IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY),
		      "move a QP to SQD");
		await(IBV_EVENT_SQ_DRAINED, client);
	}

	// The ends arm each other with their next packets.
	void load_alternate_path()
	{
		ibv_qp_attr wanted{.qp_state = IBV_QPS_RTS,
				   .path_mig_state = IBV_MIG_REARM,
				   .alt_ah_attr = port.path_to(port.address),
				   .alt_port_num = port.number,
				   .alt_timeout = 18};
		wanted.alt_ah_attr.sl = alternate_level;
		for (const End *end : {&client, &server})
			check(end->modify(wanted, IBV_QP_STATE | IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE),
			      "load an alternate path");
		write();
		for (const End *end : {&client, &server}) {
			const ibv_qp_attr found = end->query();
			ASSERT_EQ(found.path_mig_state, IBV_MIG_ARMED);
			EXPECT_EQ(found.alt_ah_attr.sl, alternate_level);
			EXPECT_EQ(found.alt_ah_attr.dlid, port.address.lid);
			EXPECT_EQ(found.alt_port_num, port.number);
			EXPECT_EQ(found.alt_timeout, wanted.alt_timeout);
		}
	}

	void expect_migrated() const
	{
		for (const End *end : {&client, &server}) {
			const ibv_qp_attr found = end->query();
			EXPECT_EQ(found.path_mig_state, IBV_MIG_MIGRATED);
			EXPECT_EQ(found.ah_attr.sl, alternate_level);
		}
	}
};

TEST_F(QpChange, ADrainedQpHoldsItsSendsAndTakesNewSettings)
{
	write();
	drain();
	ASSERT_EQ(client.post(client.request(IBV_WR_RDMA_WRITE, 2, server.memory)), 0);
	EXPECT_TRUE(stays_empty(client.cq));
	ASSERT_EQ(client.modify({.qp_state = IBV_QPS_SQD, .timeout = 20, .retry_cnt = 5},
				IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT),
		  0);
	const ibv_qp_attr found = client.query();
	EXPECT_EQ(found.qp_state, IBV_QPS_SQD);
	EXPECT_FALSE(found.sq_draining);
	EXPECT_EQ(found.timeout, 20);
	EXPECT_EQ(found.retry_cnt, 5);

	enter_state(client.qp.get(), IBV_QPS_RTS);
	EXPECT_TRUE(completes(client.cq, 2));
}

MARKED_TEST_F(QpChange, MigratesOnRequest, infiniband)
{
	ASSERT_NO_FATAL_FAILURE(load_alternate_path());
	ASSERT_EQ(client.modify({.qp_state = IBV_QPS_RTS, .path_mig_state = IBV_MIG_MIGRATED},
				IBV_QP_STATE | IBV_QP_PATH_MIG_STATE),
		  0);
	ASSERT_NO_FATAL_FAILURE(write());
	await(IBV_EVENT_PATH_MIG, server);
	expect_migrated();
}

MARKED_TEST_F(QpChange, MigratesWhenThePrimaryPathFails, infiniband)
{
	constexpr u16 unused_lid = 0x7777;
	ASSERT_NO_FATAL_FAILURE(load_alternate_path());
	drain();
	ASSERT_EQ(
		client.modify({.qp_state = IBV_QPS_SQD, .ah_attr = port.path_to({unused_lid}), .timeout = 8},
			      IBV_QP_STATE | IBV_QP_AV | IBV_QP_TIMEOUT),
		0);
	enter_state(client.qp.get(), IBV_QPS_RTS);
	ASSERT_NO_FATAL_FAILURE(write());
	await(IBV_EVENT_PATH_MIG, client);
	expect_migrated();
}

using Query = Connected;

TEST_F(Query, GivesAGlobalPathAndADatagramQpsKey)
{
	const End global{port, IBV_QPT_RC}, datagrams{port, IBV_QPT_UD};
	Connection set = to(server);
	set.path = port.path_to(port.address, true);
	set.path.grh = {.dgid = port.address.gid,
			.flow_label = 0xabcde,
			.sgid_index = port.gid_index,
			.hop_limit = 9,
			.traffic_class = 0x5a};
	set.path.sl = 5;
	set.access = IBV_ACCESS_REMOTE_READ;
	connect(global.qp.get(), set);
	connect(datagrams.qp.get(), set);

	const ibv_qp_attr found = global.query();
	EXPECT_TRUE(found.ah_attr.is_global);
	EXPECT_TRUE(is_same(found.ah_attr.grh.dgid.raw, set.path.grh.dgid.raw));
	EXPECT_EQ(found.ah_attr.grh.flow_label, set.path.grh.flow_label);
	// On Ethernet the RDMA core takes the hop limit from the route.
	EXPECT_TRUE(port.is_ethernet() || found.ah_attr.grh.hop_limit == set.path.grh.hop_limit);
	EXPECT_EQ(found.ah_attr.grh.traffic_class, set.path.grh.traffic_class);
	EXPECT_EQ(found.ah_attr.sl, set.path.sl);
	EXPECT_EQ(found.qp_access_flags, set.access);
	EXPECT_EQ(datagrams.query().qkey, test_qkey);
}

TEST_F(Query, GivesAnSrqsSize)
{
	ibv_srq_init_attr created{.attr = {.max_wr = 10, .max_sge = 2}};
	const auto srq = own(ibv_create_srq(port.pd.get(), &created), "create an SRQ");
	ibv_srq_attr found{};
	ASSERT_EQ(ibv_query_srq(srq.get(), &found), 0);
	EXPECT_GE(found.max_wr, 10);
	EXPECT_GE(found.max_sge, 2);
	EXPECT_EQ(found.srq_limit, 0);
}

TEST_F(Query, WorksAfterAFailedCreate)
{
	const ibv_device_attr &limits = port.limits;
	EXPECT_ANY_THROW(End(port, IBV_QPT_RC, nullptr, nullptr, {1, 1, 1, limits.max_sge + 1U, 0}));
	EXPECT_ANY_THROW(Cq(port, limits.max_cqe + 1));
	EXPECT_ANY_THROW(create_srq(port, limits.max_srq_wr + 2, 1));
	EXPECT_EQ(ibv_reg_mr(port.pd.get(), reinterpret_cast<void *>(page_size), page_size, full_access),
		  nullptr);

	ibv_device_attr device{};
	ibv_port_attr attributes{};
	ASSERT_EQ(ibv_query_device(port.context.get(), &device), 0);
	ASSERT_EQ(ibv_query_port(port.context.get(), port.number, &attributes), 0);
	EXPECT_EQ(device.node_guid, limits.node_guid);
	EXPECT_EQ(device.max_qp, limits.max_qp);
	EXPECT_EQ(attributes.lid, port.address.lid);
	EXPECT_EQ(client.query().dest_qp_num, server.qp->qp_num);
}

class Counter : public Connected {
protected:
	u64 counter(const char *name) const
	{
		// The RDMA core keeps a reading for 10 ms.
		std::this_thread::sleep_for(20ms);
		u64 value = 0;
		std::ifstream file{port.context->device->ibdev_path + std::string{"/hw_counters/"} + name};
		require(static_cast<bool>(file >> value), std::string{"cannot read "} + name);
		return value;
	}
};
MARK_SUITE(Counter, connectx);

TEST_F(Counter, CountsARemoteAccessErrorAtBothEnds)
{
	const auto read_all = [this] {
		return std::array{counter("sq_num_rae"), counter("rq_num_rae"), counter("sq_num_lpe")};
	};
	const auto [sent, received, unrelated] = read_all();
	ASSERT_EQ(client.post(client.request(IBV_WR_RDMA_WRITE, 1, server.memory, End::memory_size)), 0);
	ASSERT_TRUE(completes(client.cq, 1, IBV_WC_REM_ACCESS_ERR));
	EXPECT_EQ(read_all(), (std::array{sent + 1, received + 1, unrelated}));
}

} // namespace
} // namespace ridge::test
