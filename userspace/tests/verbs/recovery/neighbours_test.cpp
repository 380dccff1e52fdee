// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What one process may not do to the host, or to the card's other users.
#include <deque>
#include <filesystem>
#include <map>

#include <sys/resource.h>

#include "patient.hpp"

namespace ridge::test {
namespace {

constexpr u64 megabyte = 1 << 20;

class Neighbour : public Patient {
protected:
	static Owned<ibv_qp> create_qp(const Port &port, ibv_cq *cq, ibv_srq *srq = nullptr)
	{
		ibv_qp_init_attr init{
			.send_cq = cq, .recv_cq = cq, .srq = srq, .cap = {4, 1, 1, 1}, .qp_type = IBV_QPT_RC};
		return own(ibv_create_qp(port.pd.get(), &init), "create a QP");
	}

	// Runs `body` in a process of its own, in a memory cgroup of its own.
	void in_cgroup(u64 limit, const std::function<void()> &body) const
	{
		run("cd /sys/fs && flock . sh -c 'mountpoint -q cgroup || mount -t cgroup2 none cgroup' && "
		    "echo +memory >cgroup/cgroup.subtree_control && mkdir " +
		    cgroup);
		check(write_file(cgroup + "/memory.max", std::to_string(limit)), "limit a cgroup");
		Child child{[&](const auto &ready) {
			ready();
			check(write_file(cgroup + "/cgroup.procs", "0"), "join a cgroup");
			body();
		}};
		EXPECT_EQ(child.wait(), 0);
		std::filesystem::remove(cgroup);
	}

	// The kernel adds a cgroup's figures up in batches.
	void expect_charged(u64 bytes) const
	{
		constexpr u64 batch = 64 * page_size;
		ASSERT_GT(bytes, 2 * batch);
		EXPECT_GT(number_after("kernel", cgroup + "/memory.stat") + batch, bytes);
	}

	// Each raises two events when it finds its CQ overrun. The interrupt is masked meanwhile, as on a CPU
	// that is busy with something else.
	void fail_together(u32 count)
	{
		const Port port{device};
		const Cq cq{port, 1};
		const auto srq = create_srq(port, 4, 1);
		std::deque<Owned<ibv_qp>> qps;
		while (qps.size() < count + cq.cq->cqe) {
			ibv_qp *qp = qps.emplace_back(create_qp(port, cq.cq.get(), srq.get())).get();
			connect(qp, {.path = port.path_to(port.address), .peer_qp = qp->qp_num});
		}

		const std::string mask = "setpci -s " + address + " CAP_MSIX+2.w=";
		run(mask + "4000:4000");
		ibv_send_wr write{.opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED}, *refused;
		for (const auto &qp : qps)
			EXPECT_EQ(ibv_post_send(qp.get(), &write, &refused), 0);
		run(mask + "0:4000");

		std::map<ibv_event_type, u32> events;
		for (u32 seen = 0; seen <= 2 * count && !events.contains(IBV_EVENT_DEVICE_FATAL); ++seen)
			++events[port.next_event().event_type];
		EXPECT_EQ(events, (decltype(events){{IBV_EVENT_CQ_ERR, 1},
						    {IBV_EVENT_QP_FATAL, count},
						    {IBV_EVENT_QP_LAST_WQE_REACHED, count}}));
		expect_traffic();
		EXPECT_EQ(logged("stopping the card"), 0);
	}

	const std::string cgroup = "/sys/fs/cgroup/neighbour" + std::to_string(index);
};

MARKED_TEST_F(Neighbour, JoinsOneGroupUnderTwoLids, quick)
{
	constexpr u32 multicast_qp = 0xffffff;
	const Port port{device};
	End end{port, IBV_QPT_UD};
	connect(end.qp.get(), {.path = port.path_to(port.address)});
	const ibv_gid group{.raw = {0xff, 0x12, 9, static_cast<u8>(index)}};
	ibv_ah_attr path = port.path_to({0xc0f2, group}, true);
	const auto ah = own(ibv_create_ah(port.pd.get(), &path), "create an address handle");
	const auto arrives = [&] {
		check(end.post(end.receive(2)), "post a receive");
		ibv_send_wr send = end.request(IBV_WR_SEND, 1);
		send.send_flags = 0;
		send.wr.ud = {ah.get(), multicast_qp, test_qkey};
		check(end.post(send), "post a send");
		return completes(end.cq, 2);
	};

	const u64 groups = card.get("groups");
	for (const u16 lid : {0xc0f1, 0xc0f2})
		ASSERT_EQ(ibv_attach_mcast(end.qp.get(), &group, lid), 0);
	EXPECT_EQ(ibv_detach_mcast(end.qp.get(), &group, 0xc0f1), 0);
	EXPECT_TRUE(arrives());
	EXPECT_EQ(ibv_detach_mcast(end.qp.get(), &group, 0xc0f2), 0);
	EXPECT_EQ(card.get("groups"), groups);
	EXPECT_EQ(ibv_destroy_qp(end.qp.release()), 0);
}

MARKED_TEST_F(Neighbour, Fails300QpsTogether, quick)
{
	fail_together(300);
}

TEST_F(Neighbour, Fails1500QpsTogether)
{
	fail_together(1500);
}

TEST_F(Neighbour, SilencesNoOtherLineWithAFloodOfOne)
{
	card.ask("event type=qp_fatal number=60000 count=50");
	card.ask("event type=85");
	wait_until("the other line is logged", [&] { return logged("unhandled event 0x55"); });
	EXPECT_GT(logged("which does not exist"), 0);
	EXPECT_LT(logged("which does not exist"), 50);
}

// A Tavor has its contexts in memory of its own.
TEST_F(Neighbour, PaysForTheContextMemoryOfItsQps)
{
	in_cgroup(256 * megabyte, [&] {
		const Port port{device};
		const Cq cq{port, 1};
		const u64 before = card.get("icm_pages");
		std::deque<Owned<ibv_qp>> qps;
		while (before > 0 && card.get("icm_pages") < before + 3 * 64)
			for (int count = 0; count < 200; ++count)
				qps.push_back(create_qp(port, cq.cq.get()));
		if (before > 0)
			expect_charged((card.get("icm_pages") - before) * page_size);
		else
			EXPECT_EQ(port.limits.vendor_part_id, 23108);
	});
}

MARKED_TEST_F(Neighbour, GetsNoMoreKernelQueuesThanItsCgroupHolds, connectx, quick)
{
	constexpr u64 limit = 32 * megabyte, size_of_each = 4 * megabyte;
	in_cgroup(limit, [&] {
		setenv("RIDGE_DATAPATH", "kernel", 1);
		const auto context = open_device(device);
		u64 held = 0;
		while (held <= limit && ibv_create_cq(context.get(), 60000, nullptr, nullptr, 0))
			held += size_of_each;
		EXPECT_EQ(errno, ENOMEM);
		EXPECT_LT(held, limit);
		expect_charged(held);
	});
}

MARKED_TEST_F(Neighbour, PaysForTheKernelsAddressHandles, connectx, quick)
{
	constexpr rlimit lockable{megabyte, megabyte};
	constexpr u64 least_size_of_each = 300;
	constexpr uid_t nobody = 65534;
	in_cgroup(32 * megabyte, [&] {
		setenv("RIDGE_DATAPATH", "kernel", 1);
		const Port port{device};
		check_errno(setrlimit(RLIMIT_MEMLOCK, &lockable) == 0 && seteuid(nobody) == 0,
			    "give up root");
		ibv_ah_attr path = port.path_to(port.address);
		u64 count = 0;
		while (count * least_size_of_each < megabyte && ibv_create_ah(port.pd.get(), &path))
			++count;
		EXPECT_EQ(errno, ENOMEM);
		EXPECT_GT(count, 500);
		expect_charged(megabyte * 3 / 4);
	});
}

} // namespace
} // namespace ridge::test
