// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What Ridge's provider promises beyond the stock ones.
#include <cstring>
#include <numeric>

#include <unistd.h>

#include "loopback.hpp"
#include "support/memory_use.hpp"

namespace ridge::test {
namespace {

// The errno of a create verb that must fail.
template <class Object> int refusal(Object *object)
{
	const int error = errno;
	return Owned<Object>{object} ? 0 : error;
}

using Post = Connected;
MARK_SUITE(Post, ridge_provider);

TEST_F(Post, OfASendIsRefusedInReset)
{
	End fresh{port, IBV_QPT_RC};
	enter_state(client.qp.get(), IBV_QPS_RESET);
	for (End *end : {&fresh, &client})
		EXPECT_EQ(end->post(end->request(IBV_WR_SEND, 1)), EINVAL);
}

TEST_F(Post, FillsAQueueExactly)
{
	for (u32 i = 0; i < client.capacities.max_recv_wr; ++i)
		ASSERT_EQ(client.post(client.receive(i)), 0);
	EXPECT_EQ(client.post(client.receive(0)), ENOMEM);
	for (u32 i = 0; i < client.capacities.max_send_wr; ++i)
		ASSERT_EQ(client.post(client.request(IBV_WR_RDMA_WRITE, i, server.memory)), 0);
	EXPECT_EQ(client.post(client.request(IBV_WR_RDMA_WRITE, 0, server.memory)), ENOMEM);
	ASSERT_TRUE(completes(client.cq, 0));
	EXPECT_EQ(client.post(client.request(IBV_WR_RDMA_WRITE, 0, server.memory)), 0);
}

TEST_F(Post, FillsAnSrqExactly)
{
	ibv_srq_init_attr attributes{.attr = {.max_wr = 5, .max_sge = 1}};
	const auto srq = own(ibv_create_srq(port.pd.get(), &attributes), "create an SRQ");
	End end{port, IBV_QPT_RC, srq.get()};
	for (u32 i = 0; i < attributes.attr.max_wr; ++i)
		ASSERT_EQ(end.post(end.receive(i)), 0);
	EXPECT_EQ(end.post(end.receive(0)), ENOMEM);

	enter_init(end.qp.get(), port.number);
	ibv_recv_wr receive = end.receive(0), *refused = nullptr;
	EXPECT_EQ(ibv_post_recv(end.qp.get(), &receive, &refused), EINVAL);
}

TEST_F(Post, RefusesAMalformedRequestAndCarriesOn)
{
	std::vector<ibv_sge> many(64, client.memory.entry(0, 1));
	ibv_sge too_long = client.memory.entry(0, client.capacities.max_inline_data + 1);
	std::vector<ibv_send_wr> bad(6, client.request(IBV_WR_RDMA_WRITE, 1, server.memory));
	bad[0].sg_list = many.data();
	bad[0].num_sge = static_cast<int>(client.capacities.max_send_sge + 1);
	bad[1].num_sge = -1;
	bad[2].sg_list = &too_long;
	bad[2].send_flags |= IBV_SEND_INLINE;
	bad[3].opcode = IBV_WR_RDMA_READ;
	bad[3].send_flags |= IBV_SEND_INLINE;
	bad[4].opcode = IBV_WR_TSO;
	bad[5].opcode = IBV_WR_ATOMIC_WRITE;

	for (ibv_send_wr &request : bad) {
		ibv_send_wr good = client.request(IBV_WR_RDMA_WRITE, 2, server.memory), *refused = nullptr;
		good.next = &request;
		EXPECT_EQ(ibv_post_send(client.qp.get(), &good, &refused), EINVAL);
		EXPECT_EQ(refused, &request);
		EXPECT_TRUE(completes(client.cq, 2));
	}
	EXPECT_TRUE(stays_empty(client.cq));
}

TEST_F(Post, RefusesAnOpcodeOfAnotherTransport)
{
	End unreliable{port, IBV_QPT_UC}, datagrams{port, IBV_QPT_UD};
	join(unreliable, datagrams);
	EXPECT_EQ(unreliable.post(unreliable.request(IBV_WR_RDMA_READ, 1, server.memory)), EINVAL);
	EXPECT_EQ(unreliable.post(unreliable.request(IBV_WR_ATOMIC_FETCH_AND_ADD, 1, server.memory)), EINVAL);
	EXPECT_EQ(datagrams.post(datagrams.request(IBV_WR_RDMA_WRITE, 1, server.memory)), EINVAL);
}

TEST_F(Post, SkipsEmptyEntries)
{
	std::iota(client.memory.bytes.begin(), client.memory.bytes.end(), 1);
	std::array gather{ibv_sge{}, client.memory.entry(0, 3), ibv_sge{}, client.memory.entry(3, 3)};
	std::array scatter{ibv_sge{}, server.memory.entry(0, 2), server.memory.entry(2, 0),
			   server.memory.entry(4, 4)};
	ASSERT_EQ(server.post(ibv_recv_wr{.wr_id = 1, .sg_list = scatter.data(), .num_sge = 4}), 0);
	ASSERT_EQ(client.post(ibv_send_wr{.sg_list = gather.data(), .num_sge = 4, .opcode = IBV_WR_SEND}), 0);
	ASSERT_TRUE(completes(server.cq, 1));
	EXPECT_EQ(std::vector(&server.memory.bytes[0], &server.memory.bytes[9]),
		  (std::vector<u8>{1, 2, 0, 0, 3, 4, 5, 6, 0}));
}

TEST_F(Post, CarriesAsMuchInlineDataAsItReports)
{
	const u32 length = client.capacities.max_inline_data;
	std::iota(client.memory.bytes.begin(), client.memory.bytes.end(), 1);
	ibv_send_wr request = client.request(IBV_WR_RDMA_WRITE, 1, server.memory, 0, length);
	request.send_flags |= IBV_SEND_INLINE;
	ASSERT_EQ(client.post(request), 0);
	ASSERT_TRUE(completes(client.cq, 1));
	EXPECT_EQ(std::memcmp(server.memory.bytes.data(), client.memory.bytes.data(), length), 0);
	EXPECT_TRUE(is_zero(server.memory.bytes.subspan(length)));
}

TEST_F(Post, LeavesRequestsUnchangedAndPrintsNothing)
{
	struct Requests {
		std::array<ibv_sge, 2> entries;
		std::array<ibv_send_wr, 3> sends;
		ibv_recv_wr receive;
	} requests{};
	requests.entries = {ibv_sge{}, client.memory.entry(0, 8)};
	requests.receive = {.sg_list = requests.entries.data(), .num_sge = 2};
	for (ibv_send_wr &send : requests.sends)
		send = {.next = &send + 1,
			.sg_list = requests.entries.data(),
			.num_sge = 2,
			.opcode = IBV_WR_SEND};
	requests.sends[1].send_flags = IBV_SEND_INLINE;
	requests.sends[2].next = nullptr;
	std::array<u8, sizeof(requests)> before{};
	std::memcpy(before.data(), &requests, sizeof(requests));

	testing::internal::CaptureStdout();
	ibv_send_wr *refused_send = nullptr;
	ibv_recv_wr *refused_receive = nullptr;
	EXPECT_EQ(ibv_post_recv(client.qp.get(), &requests.receive, &refused_receive), 0);
	EXPECT_EQ(ibv_post_send(client.qp.get(), requests.sends.data(), &refused_send), 0);
	enter_state(client.qp.get(), IBV_QPS_ERR);
	for (u32 i = 0; i < 4; ++i)
		EXPECT_TRUE(completes(client.cq, 0, IBV_WC_WR_FLUSH_ERR));
	EXPECT_EQ(testing::internal::GetCapturedStdout(), "");
	EXPECT_EQ(std::memcmp(before.data(), static_cast<void *>(&requests), sizeof(requests)), 0);
}

using Creation = Loopback;
MARK_SUITE(Creation, ridge_provider);

// Small queues share mappings. One that stays must not keep its neighbours' memory.
TEST_F(Creation, OfManyQueuesLeavesNothingBehind)
{
	constexpr u64 count = 128, least_size = 16 << 10, one_in = 8;
	const Cq cq{port, 1};
	std::vector<Owned<ibv_qp>> qps(count);
	for (auto &qp : qps) {
		ibv_qp_init_attr wanted{.send_cq = cq.cq.get(),
					.recv_cq = cq.cq.get(),
					.cap = {1, 512, 1, 2},
					.qp_type = IBV_QPT_RC};
		qp = own(ibv_create_qp(port.pd.get(), &wanted), "create a QP");
	}
	const u64 memory = private_memory(), addresses = address_space();
	for (u64 index = 0; index < count; ++index)
		if (index % one_in != 0)
			qps[index].reset();
	EXPECT_LE(private_memory(), memory - count * least_size * 3 / 4);
	qps.clear();
	EXPECT_LE(address_space(), addresses - count * least_size * 3 / 4);
}

// Each has a table with a place for every QP of the card.
TEST_F(Creation, OfAContextTakesLittleMemory)
{
	constexpr u64 count = 8;
	struct Opened {
		Owned<ibv_context> context;
		Owned<ibv_pd> pd;
		Owned<ibv_cq> cq;
		Owned<ibv_qp> qp;
	};
	const u64 before = private_memory();
	std::array<Opened, count> all;
	for (auto &[context, pd, cq, qp] : all) {
		context = own(ibv_open_device(port.context->device), "open the device");
		pd = own(ibv_alloc_pd(context.get()), "allocate a PD");
		cq = own(ibv_create_cq(context.get(), 1, nullptr, nullptr, 0), "create a CQ");
		ibv_qp_init_attr wanted{
			.send_cq = cq.get(), .recv_cq = cq.get(), .cap = {1, 1, 1, 1}, .qp_type = IBV_QPT_RC};
		qp = own(ibv_create_qp(pd.get(), &wanted), "create a QP");
	}
	EXPECT_LE(private_memory(), before + count * 16 * getpagesize());
}

TEST_F(Creation, ExplainsARefusedCq)
{
	ibv_context *context = port.context.get();
	for (const int size : {0, -1, port.limits.max_cqe + 1})
		EXPECT_EQ(refusal(ibv_create_cq(context, size, nullptr, nullptr, 0)), EINVAL) << size;
	EXPECT_EQ(refusal(ibv_create_cq(context, 1, nullptr, nullptr, context->num_comp_vectors)), EINVAL);

	ibv_cq_init_attr_ex attributes{.cqe = 1, .wc_flags = IBV_WC_EX_WITH_FLOW_TAG};
	EXPECT_EQ(refusal(ibv_cq_ex_to_cq(ibv_create_cq_ex(context, &attributes))), EOPNOTSUPP);
}

TEST_F(Creation, ExplainsARefusedQpAndLeavesItsAttributes)
{
	const Cq cq{port, 1};
	const auto attempt = [&](ibv_qp_type type, ibv_qp_cap wanted, ibv_cq *receive_cq) {
		ibv_qp_init_attr attributes{
			.send_cq = cq.cq.get(), .recv_cq = receive_cq, .cap = wanted, .qp_type = type};
		const int error = refusal(ibv_create_qp(port.pd.get(), &attributes));
		EXPECT_EQ(std::memcmp(&attributes.cap, &wanted, sizeof(wanted)), 0);
		return error;
	};
	EXPECT_EQ(attempt(port.is_ethernet() ? IBV_QPT_DRIVER : IBV_QPT_RAW_PACKET, {1, 1, 1, 1, 0},
			  cq.cq.get()),
		  EOPNOTSUPP);
	EXPECT_EQ(attempt(IBV_QPT_RC, {1, 1, 1, 1, 0}, nullptr), EINVAL);
	for (const ibv_qp_cap wanted :
	     {ibv_qp_cap{~0U, 1, 1, 1, 0}, ibv_qp_cap{1, ~0U, 1, 1, 0}, ibv_qp_cap{1, 1, ~0U, 1, 0},
	      ibv_qp_cap{1, 1, 1, ~0U, 0}, ibv_qp_cap{1, 1, 1, 1, ~0U}, ibv_qp_cap{1, 1, 1, 1, 1000}})
		EXPECT_EQ(attempt(IBV_QPT_RC, wanted, cq.cq.get()), EINVAL);
}

TEST_F(Creation, ExplainsARefusedSrq)
{
	const u32 requests = port.limits.max_srq_wr, entries = port.limits.max_srq_sge;
	for (const ibv_srq_attr wanted :
	     {ibv_srq_attr{requests + 1, 1}, {~0U, 1}, {1, entries + 1}, {1, ~0U}}) {
		ibv_srq_init_attr attributes{.attr = wanted};
		EXPECT_EQ(refusal(ibv_create_srq(port.pd.get(), &attributes)), EINVAL);
	}
}

TEST_F(Creation, ExplainsARefusedAddress)
{
	std::vector<ibv_ah_attr> bad(3, port.path_to(port.address, true));
	bad[0].port_num = 0;
	bad[1].port_num = port.limits.phys_port_cnt + 1;
	bad[2].grh.sgid_index = port.attributes.gid_tbl_len;

	for (ibv_ah_attr &path : bad)
		EXPECT_EQ(refusal(ibv_create_ah(port.pd.get(), &path)), EINVAL) << &path - bad.data();
}

TEST_F(Creation, AnExtendedCq)
{
	ibv_cq_init_attr_ex attributes{.cqe = 4, .wc_flags = IBV_WC_STANDARD_FLAGS};
	ibv_cq_ex *cq = ibv_create_cq_ex(port.context.get(), &attributes);
	const auto owner = own(ibv_cq_ex_to_cq(cq), "create an extended CQ");
	End client{port, IBV_QPT_RC}, server{port, IBV_QPT_RC, nullptr, owner.get()};
	join(client, server);
	ibv_poll_cq_attr batch{};
	EXPECT_EQ(ibv_start_poll(cq, &batch), ENOENT);

	for (u32 id = 1; id <= 2; ++id) {
		ASSERT_EQ(server.post(server.receive(id)), 0);
		ibv_send_wr request = client.request(IBV_WR_SEND_WITH_IMM, id, 10 * id);
		request.imm_data = 0x01020300 + id;
		ASSERT_EQ(client.post(request), 0);
		ASSERT_TRUE(completes(client.cq, id));
	}
	EXPECT_TRUE(stays_empty(client.cq));

	ASSERT_EQ(ibv_start_poll(cq, &batch), 0);
	for (u32 id = 1; id <= 2; ++id) {
		EXPECT_EQ(cq->wr_id, id);
		EXPECT_EQ(cq->status, IBV_WC_SUCCESS);
		EXPECT_EQ(ibv_wc_read_opcode(cq), IBV_WC_RECV);
		EXPECT_EQ(ibv_wc_read_byte_len(cq), 10 * id);
		EXPECT_EQ(ibv_wc_read_wc_flags(cq), IBV_WC_WITH_IMM);
		EXPECT_EQ(ibv_wc_read_imm_data(cq), 0x01020300 + id);
		EXPECT_EQ(ibv_wc_read_qp_num(cq), server.qp->qp_num);
		EXPECT_EQ(ibv_next_poll(cq), id == 2 ? ENOENT : 0);
	}
	ibv_end_poll(cq);
}

} // namespace
} // namespace ridge::test
