// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What shows only with many objects or pages, or once something is used again.
#include <algorithm>

#include <sys/mman.h>

#include "loopback.hpp"

namespace ridge::test {
namespace {

// A driver maps at most 256 KiB of context memory at once, and the first chunk of each table from the start.
class Thousands : public Loopback {
protected:
	static constexpr u32 chunk = 256 << 10, smallest_context = 64, mtt_size = 8;

	// Enough that the next object is beyond the first chunk of all its tables, if there are so many.
	static auto crowd(int limit, auto create)
	{
		std::vector<decltype(create())> objects(std::min<u32>(chunk / smallest_context, limit / 2));
		std::ranges::generate(objects, create);
		return objects;
	}

	void expect_traffic(ibv_srq *srq = nullptr)
	{
		End client{port, IBV_QPT_RC}, server{port, IBV_QPT_RC, srq};
		join(client, server);
		fill(server.memory.bytes, 1);
		ASSERT_EQ(client.post(client.request(IBV_WR_RDMA_READ, 1, server.memory)), 0);
		ASSERT_TRUE(completes(client.cq, 1));
		EXPECT_TRUE(is_same(client.memory.bytes.first(8), server.memory.bytes.first(8)));
		ASSERT_EQ(server.post(server.receive(2)), 0);
		ASSERT_EQ(client.post(client.request(IBV_WR_SEND, 3)), 0);
		EXPECT_TRUE(completes(server.cq, 2));
	}
};
// They take too long to join the other slow tests.
MARK_SUITE(Thousands, own_boot);

TEST_F(Thousands, OfQps)
{
	const Cq cq{port, 1};
	const auto others = crowd(port.limits.max_qp, [&] {
		ibv_qp_init_attr wanted{.send_cq = cq.cq.get(),
					.recv_cq = cq.cq.get(),
					.cap = {1, 1, 1, 1, 0},
					.qp_type = IBV_QPT_RC};
		return own(ibv_create_qp(port.pd.get(), &wanted), "create a QP");
	});
	expect_traffic();
}

TEST_F(Thousands, OfCqs)
{
	const auto others = crowd(port.limits.max_cq, [&] {
		return own(ibv_create_cq(port.context.get(), 1, nullptr, nullptr, 0), "create a CQ");
	});
	expect_traffic();
}

TEST_F(Thousands, OfSrqs)
{
	const auto others = crowd(port.limits.max_srq, [&] { return create_srq(port, 1, 1); });
	expect_traffic(create_srq(port, 1, 1).get());
}

// Its translations take many writes, and cross from one chunk to the next.
TEST_F(Thousands, OfPagesInARegion)
{
	constexpr u32 pages = chunk / mtt_size + 1, size = pages * page_size, stride = 127;
	const auto unmap = [](void *start) { munmap(start, size); };
	void *start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ASSERT_NE(start, MAP_FAILED);
	const std::unique_ptr<void, decltype(unmap)> mapping{start};
	madvise(start, size, MADV_NOHUGEPAGE);
	const auto region = own(ibv_reg_mr(port.pd.get(), start, size, full_access), "register memory");

	End client{port, IBV_QPT_RC}, server{port, IBV_QPT_RC};
	join(client, server);
	for (u32 skipped = 0; skipped < pages; skipped += stride) {
		const u8 *page = static_cast<u8 *>(start) + std::size_t{pages - 1 - skipped} * page_size;
		fill(client.memory.bytes.first(8), skipped);
		ibv_send_wr request = client.request(IBV_WR_RDMA_WRITE, skipped);
		request.wr.rdma = {reinterpret_cast<u64>(page), region->rkey};
		ASSERT_EQ(client.post(request), 0);
		ASSERT_TRUE(completes(client.cq, skipped));
		ASSERT_TRUE(is_same({page, 8}, client.memory.bytes.first(8))) << skipped;
	}
}

class Reuse : public Loopback {
protected:
	// A send completes after its receive has, so that is in its CQ on return.
	static void deliver(End &client, End &server, u64 id)
	{
		ASSERT_EQ(server.post(server.receive(id)), 0);
		ASSERT_EQ(client.post(client.request(IBV_WR_SEND, id)), 0);
		ASSERT_TRUE(completes(client.cq, id));
	}
};

MARKED_TEST_F(Reuse, AnExtendedPollFreesItsEntries, ridge_provider)
{
	ibv_cq_init_attr_ex wanted{.cqe = 3};
	ibv_cq_ex *extended = ibv_create_cq_ex(port.context.get(), &wanted);
	const auto cq = own(ibv_cq_ex_to_cq(extended), "create a CQ");
	End client{port, IBV_QPT_RC}, server{port, IBV_QPT_RC, nullptr, cq.get()};
	join(client, server);
	for (int id = 0; id < 3 * (cq->cqe + 1); ++id) {
		ASSERT_NO_FATAL_FAILURE(deliver(client, server, id));
		ibv_poll_cq_attr polling{};
		ASSERT_EQ(ibv_start_poll(extended, &polling), 0) << id;
		EXPECT_EQ(extended->wr_id, id);
		ibv_end_poll(extended);
	}
}

// They get the same doorbell records.
MARKED_TEST_F(Reuse, ANewCqAndSrqOweNothingToEarlierOnes, ridge_provider)
{
	End client{port, IBV_QPT_RC};
	for (u32 life = 0; life < 2; ++life) {
		const Cq cq{port, 3};
		const auto srq = create_srq(port, 3, 1);
		End server{port, IBV_QPT_RC, srq.get(), cq.cq.get()};
		enter_state(client.qp.get(), IBV_QPS_RESET);
		join(client, server);
		for (u64 id = 0; id < 10; ++id) {
			ASSERT_NO_FATAL_FAILURE(deliver(client, server, id));
			const auto arrival = cq.poll();
			ASSERT_TRUE(arrival && arrival->wr_id == id) << life;
		}
	}
}

// Only the key tells the two bindings apart.
MARKED_TEST_F(Reuse, AWindowsOldKeyOpensNothing, connectx3)
{
	End client{port, IBV_QPT_RC}, server{port, IBV_QPT_RC};
	join(client, server);
	const Memory memory{port.pd.get(), page_size, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND};
	const auto window = own(ibv_alloc_mw(port.pd.get(), IBV_MW_TYPE_1), "allocate a window");
	std::array<u32, 2> keys{};
	for (u32 &key : keys) {
		ibv_mw_bind binding{1,
				    IBV_SEND_SIGNALED,
				    {memory.region.get(), memory.address(), 8, IBV_ACCESS_REMOTE_WRITE}};
		ASSERT_EQ(ibv_bind_mw(server.qp.get(), window.get(), &binding), 0);
		ASSERT_TRUE(completes(server.cq, 1));
		key = window->rkey;
	}
	for (const auto &[key, status] :
	     {std::pair{keys[1], IBV_WC_SUCCESS}, {keys[0], IBV_WC_REM_ACCESS_ERR}}) {
		ibv_send_wr request = client.request(IBV_WR_RDMA_WRITE, 2);
		request.wr.rdma = {memory.address(), key};
		ASSERT_EQ(client.post(request), 0);
		EXPECT_TRUE(completes(client.cq, 2, status));
	}
}

} // namespace
} // namespace ridge::test
