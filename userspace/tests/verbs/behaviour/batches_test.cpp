// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The ibv_wr_* API, and thread and parent domains, which the stock providers lack.
#include <cstring>
#include <numeric>
#include <set>
#include <thread>

#include "loopback.hpp"

namespace ridge::test {
namespace {

using ThreadDomain = std::unique_ptr<ibv_td, decltype(&ibv_dealloc_td)>;

// A QP with the ibv_wr_* API and its CQ, in a parent domain.
struct Lane {
	Lane(const Port &port, bool is_threaded, ibv_qp_type type = IBV_QPT_RC,
	     ibv_parent_domain_init_attr domain = {})
		: memory(port.pd.get(), page_size)
	{
		ibv_context *context = port.context.get();
		ibv_td_init_attr plain{};
		thread.reset(is_threaded ? ibv_alloc_td(context, &plain) : nullptr);
		check_errno(thread || !is_threaded, "allocate a thread domain");
		domain.pd = port.pd.get();
		domain.td = thread.get();
		parent = own(ibv_alloc_parent_domain(context, &domain), "allocate a parent domain");

		channel = own(ibv_create_comp_channel(context), "create a channel");
		ibv_cq_init_attr_ex completions{.cqe = 32,
						.channel = channel.get(),
						.comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
						.parent_domain = parent.get()};
		cq = own(ibv_cq_ex_to_cq(ibv_create_cq_ex(context, &completions)), "create a CQ");

		attributes = {.send_cq = cq.get(),
			      .recv_cq = cq.get(),
			      .cap = End::usual_capacities,
			      .qp_type = type,
			      .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
			      .pd = parent.get(),
			      .send_ops_flags = IBV_QP_EX_WITH_SEND};
		qp = own(ibv_create_qp_ex(context, &attributes), "create a QP");
		batch = ibv_qp_to_qp_ex(qp.get());
		std::iota(memory.bytes.begin(), memory.bytes.end(), 1);
	}

	ibv_qp_ex *next(u64 id) const
	{
		batch->wr_id = id;
		batch->wr_flags = IBV_SEND_SIGNALED;
		return batch;
	}

	void write(u64 id, const Memory &to, u32 offset) const
	{
		ibv_wr_rdma_write(next(id), to.region->rkey, to.address(offset));
	}

	void set_entry(u32 offset, u32 length) const
	{
		ibv_wr_set_sge(batch, memory.region->lkey, memory.address(offset), length);
	}

	// The IDs of the next `count` completions, which must be successful.
	std::vector<u64> wait(std::size_t count) const
	{
		auto *extended = reinterpret_cast<ibv_cq_ex *>(cq.get());
		std::vector<u64> ids;
		while (true) {
			check(ibv_req_notify_cq(cq.get(), 0), "arm a CQ");
			if (ibv_poll_cq_attr session{}; ibv_start_poll(extended, &session) == 0) {
				do
					ids.push_back(extended->status == IBV_WC_SUCCESS ? extended->wr_id
											 : ~0ULL);
				while (ibv_next_poll(extended) == 0);
				ibv_end_poll(extended);
			}
			if (ids.size() >= count || !wait_readable(channel->fd))
				return ids;
			ibv_cq *fired = nullptr;
			void *context = nullptr;
			check(ibv_get_cq_event(channel.get(), &fired, &context), "take an event");
			ibv_ack_cq_events(fired, 1);
		}
	}

	Memory memory;
	ThreadDomain thread{nullptr, ibv_dealloc_td};
	Owned<ibv_pd> parent;
	Owned<ibv_comp_channel> channel;
	Owned<ibv_cq> cq;
	ibv_qp_init_attr_ex attributes{};
	Owned<ibv_qp> qp;
	ibv_qp_ex *batch;
};

using Ids = std::vector<u64>;

void link(const Port &port, const Lane &lane, const End &server)
{
	connect(lane.qp.get(), {.path = port.path_to(port.address), .peer_qp = server.qp->qp_num});
	connect(server.qp.get(), {.path = port.path_to(port.address), .peer_qp = lane.qp->qp_num});
}

class Batch : public Loopback {
protected:
	// Runs on a locked lane, then on one in a thread domain.
	template <class Test> void on_both_lanes(Test test, ibv_qp_type type = IBV_QPT_RC)
	{
		for (const bool is_threaded : {false, true}) {
			SCOPED_TRACE(is_threaded ? "in a thread domain" : "with locks");
			const Lane lane{port, is_threaded, type};
			End server{port, type};
			link(port, lane, server);
			test(lane, server);
		}
	}
};
MARK_SUITE(Batch, ridge_provider);

TEST_F(Batch, CarriesEveryOperationAndKindOfData)
{
	on_both_lanes([](const Lane &lane, End &server) {
		const Memory &far = server.memory;
		ibv_qp_ex *batch = lane.batch;
		ASSERT_EQ(server.post(server.receive(9, 8)), 0);
		std::array<u8, 3> text{7, 8, 9};
		std::array pieces{ibv_data_buf{text.data(), 3}, ibv_data_buf{text.data(), 1}};
		std::array entries{lane.memory.entry(4, 2), lane.memory.entry(0, 2)};

		ibv_wr_start(batch);
		ibv_wr_send_imm(lane.next(1), 0x01020304);
		lane.set_entry(0, 4);
		lane.write(2, far, 4);
		ibv_wr_set_sge_list(batch, entries.size(), entries.data());
		lane.write(3, far, 8);
		ibv_wr_set_inline_data_list(batch, pieces.size(), pieces.data());
		// Both have been copied.
		text = {};
		entries = {};
		ibv_wr_atomic_fetch_add(lane.next(4), far.region->rkey, far.address(16), 5);
		lane.set_entry(64, 8);
		ibv_wr_atomic_cmp_swp(lane.next(5), far.region->rkey, far.address(24), 0, 0x0606060606060606);
		lane.set_entry(72, 8);
		ibv_wr_rdma_read(lane.next(6), far.region->rkey, far.address(0));
		lane.set_entry(128, 12);
		ASSERT_EQ(ibv_wr_complete(batch), 0);

		ASSERT_EQ(lane.wait(6), (Ids{1, 2, 3, 4, 5, 6}));
		EXPECT_EQ(server.cq.wait().imm_data, 0x01020304U);
		EXPECT_EQ(std::vector(&lane.memory.bytes[128], &lane.memory.bytes[140]),
			  (std::vector<u8>{1, 2, 3, 4, 5, 6, 1, 2, 7, 8, 9, 7}));
		EXPECT_EQ(std::accumulate(&far.bytes[16], &far.bytes[32], 0), 5 + 8 * 6);
	});
}

TEST_F(Batch, SendsDatagrams)
{
	on_both_lanes(
		[this](const Lane &lane, End &server) {
			ibv_ah_attr path = port.path_to(port.address);
			const auto ah = own(ibv_create_ah(lane.parent.get(), &path), "create an AH");
			ASSERT_EQ(server.post(server.receive(9)), 0);
			ibv_wr_start(lane.batch);
			ibv_wr_send(lane.next(1));
			ibv_wr_set_ud_addr(lane.batch, ah.get(), server.qp->qp_num, test_qkey);
			lane.set_entry(0, 100);
			ASSERT_EQ(ibv_wr_complete(lane.batch), 0);
			EXPECT_EQ(lane.wait(1), Ids{1});
			EXPECT_EQ(server.cq.wait().byte_len, grh_size + 100);
			EXPECT_EQ(std::memcmp(&server.memory.bytes[grh_size], lane.memory.bytes.data(), 100),
				  0);
		},
		IBV_QPT_UD);
}

TEST_F(Batch, PostsAllOrNothing)
{
	on_both_lanes([](const Lane &lane, End &server) {
		const ibv_qp_cap &most = lane.attributes.cap;
		const auto begin = [&](u32 writes) {
			ibv_wr_start(lane.batch);
			for (u32 id = 0; id < writes; ++id) {
				lane.write(id, server.memory, 0);
				lane.set_entry(0, 8);
			}
		};
		begin(2);
		ibv_wr_abort(lane.batch);
		begin(most.max_send_wr + 2);
		EXPECT_EQ(ibv_wr_complete(lane.batch), ENOMEM);

		const std::vector<ibv_sge> entries(4096, lane.memory.entry(0, 1));
		for (const u32 writes : {1, 3}) {
			for (const std::size_t count : {std::size_t{most.max_send_sge} + 1, entries.size()}) {
				begin(writes);
				ibv_wr_set_sge_list(lane.batch, count, entries.data());
				EXPECT_EQ(ibv_wr_complete(lane.batch), EINVAL);
			}
			for (const u32 length : {most.max_inline_data + 1, page_size}) {
				begin(writes);
				ibv_wr_set_inline_data(lane.batch, lane.memory.bytes.data(), length);
				EXPECT_EQ(ibv_wr_complete(lane.batch), EINVAL);
			}
		}
		begin(0);
		EXPECT_EQ(ibv_wr_complete(lane.batch), 0);

		// The two APIs mix.
		ibv_send_wr empty{.wr_id = 77, .opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED},
			*refused = nullptr;
		empty.wr.rdma = {server.memory.address(), server.memory.region->rkey};
		ASSERT_EQ(ibv_post_send(lane.qp.get(), &empty, &refused), 0);
		EXPECT_EQ(lane.wait(1), Ids{77});
		EXPECT_TRUE(is_zero(server.memory.bytes));

		begin(most.max_send_wr);
		ASSERT_EQ(ibv_wr_complete(lane.batch), 0);
		EXPECT_EQ(lane.wait(most.max_send_wr).size(), most.max_send_wr);
		enter_state(lane.qp.get(), IBV_QPS_RESET);
		begin(1);
		EXPECT_EQ(ibv_wr_complete(lane.batch), EINVAL);
	});
}

TEST_F(Batch, IsRefusedAnOperationThatItsTransportLacks)
{
	Lane lane{port, false, IBV_QPT_UD};
	lane.attributes.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE;
	EXPECT_FALSE(ibv_create_qp_ex(port.context.get(), &lane.attributes));
	EXPECT_EQ(errno, EOPNOTSUPP);
}

using Domain = Loopback;
MARK_SUITE(Domain, ridge_provider);

// More thread domains than ConnectX has BlueFlame registers.
TEST_F(Domain, EachThreadWritesOnItsOwn)
{
	std::vector<std::jthread> threads;
	for (u32 number = 0; number < 9; ++number) {
		auto lane = std::make_shared<Lane>(port, true);
		auto server = std::make_shared<End>(port, IBV_QPT_RC);
		link(port, *lane, *server);
		threads.emplace_back([lane, server] {
			for (u32 offset = 0; offset < 64; offset += 8) {
				ibv_wr_start(lane->batch);
				lane->write(offset, server->memory, offset);
				ibv_wr_set_inline_data(lane->batch, &lane->memory.bytes[offset], 8);
				ASSERT_EQ(ibv_wr_complete(lane->batch), 0);
				ASSERT_EQ(lane->wait(1), Ids{offset});
			}
			EXPECT_EQ(std::memcmp(server->memory.bytes.data(), lane->memory.bytes.data(), 64), 0);
		});
	}
}

TEST_F(Domain, OutlivesWhatIsMadeInIt)
{
	Lane lane{port, true};
	EXPECT_EQ(ibv_dealloc_td(lane.thread.get()), EBUSY);
	lane.qp.reset();
	EXPECT_EQ(ibv_dealloc_pd(lane.parent.get()), EBUSY);
	lane.cq.reset();
	EXPECT_EQ(ibv_dealloc_pd(lane.parent.release()), 0);
	EXPECT_EQ(ibv_dealloc_td(lane.thread.release()), 0);
}

TEST_F(Domain, TakesQueueMemoryFromItsAllocator)
{
	std::set<void *> lent;
	{
		const Lane lane{
			port,
			false,
			IBV_QPT_RC,
			{.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
				      IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
			 .alloc =
				 [](ibv_pd *, void *all, std::size_t size, std::size_t alignment, uint64_t) {
					 void *dirty =
						 std::memset(std::aligned_alloc(alignment, size), 0x5a, size);
					 return *static_cast<std::set<void *> *>(all)->insert(dirty).first;
				 },
			 .free =
				 [](ibv_pd *, void *all, void *memory, uint64_t) {
					 static_cast<std::set<void *> *>(all)->erase(memory);
					 std::free(memory);
				 },
			 .pd_context = &lent}};
		End server{port, IBV_QPT_RC};
		link(port, lane, server);
		EXPECT_EQ(lent.size(), 2U);
		ibv_wr_start(lane.batch);
		lane.write(1, server.memory, 0);
		ASSERT_EQ(ibv_wr_complete(lane.batch), 0);
		EXPECT_EQ(lane.wait(1), Ids{1});
	}
	EXPECT_TRUE(lent.empty());
}

} // namespace
} // namespace ridge::test
