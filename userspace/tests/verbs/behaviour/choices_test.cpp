// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The provider's less usual choices: its data path, and the options of its extended verbs.
#include "loopback.hpp"

namespace ridge::test {
namespace {

class DataPath : public testing::Test {
protected:
	~DataPath() override { unsetenv("RIDGE_DATAPATH"); }
	static void choose(const char *path) { setenv("RIDGE_DATAPATH", path, 1); }

	// The errno value with which the device does not open, and what the provider prints.
	static std::pair<int, std::string> refusal()
	{
		int error = 0;
		testing::internal::CaptureStderr();
		try {
			open_device(device_under_test());
		} catch (const std::system_error &failure) {
			error = failure.code().value();
		}
		return {error, testing::internal::GetCapturedStderr()};
	}
};
MARK_SUITE(DataPath, ridge_provider);

TEST_F(DataPath, ThatIsUnknownIsRefusedInWords)
{
	choose("sideways");
	const auto [error, words] = refusal();
	EXPECT_EQ(error, EINVAL);
	EXPECT_PRED_FORMAT2(testing::IsSubstring, R"(must be "direct" or "kernel", not "sideways")", words);
	choose("direct");
	EXPECT_EQ(refusal(), std::pair(0, std::string{}));
}

MARKED_TEST_F(DataPath, ThroughTheKernelIsRefusedInWords, infinihost)
{
	choose("kernel");
	const auto [error, words] = refusal();
	EXPECT_EQ(error, EOPNOTSUPP);
	EXPECT_PRED_FORMAT2(testing::IsSubstring, "needs a ConnectX card", words);
}

MARKED_TEST_F(DataPath, ThroughTheKernelFillsAnSrqExactly, connectx, ridge_module, kernel_path)
{
	// The provider hands a list over in parts of 32.
	constexpr u32 room = 63, first_id = 1000;
	choose("kernel");
	const Port port{device_under_test()};
	const auto srq = create_srq(port, room, 1);
	End end{port, IBV_QPT_RC, srq.get(), nullptr, {8, 0, 1, 0, 0}};
	connect(end.qp.get(), {.path = port.path_to(port.address), .peer_qp = end.qp->qp_num});

	ibv_sge place = end.memory.entry(page_size, 8);
	std::array<ibv_recv_wr, room + 2> list{};
	for (u32 id = 0; id < list.size(); ++id)
		list[id] = {first_id + id, id + 1 < list.size() ? &list[id + 1] : nullptr, &place, 1};
	ibv_recv_wr *refused = nullptr;
	list[1].num_sge = -1;
	EXPECT_EQ(ibv_post_srq_recv(srq.get(), &list[0], &refused), EINVAL);
	EXPECT_EQ(refused, &list[1]);
	list[1].num_sge = 1;
	EXPECT_EQ(ibv_post_srq_recv(srq.get(), &list[1], &refused), ENOMEM);
	EXPECT_EQ(refused, &list[room]);

	for (u32 id = first_id; id < first_id + room; ++id) {
		fill(end.memory.bytes.first(8), id);
		ASSERT_EQ(end.post(end.request(IBV_WR_SEND, id)), 0);
		ASSERT_TRUE(completes(end.cq, id) && completes(end.cq, id));
		ASSERT_TRUE(is_same(end.memory.bytes.subspan(page_size, 8), end.memory.bytes.first(8)));
	}
}

using ExtendedVerb = Loopback;
MARK_SUITE(ExtendedVerb, ridge_provider);

TEST_F(ExtendedVerb, APollWithAnUnknownOptionIsRefusedAndHoldsNoLock)
{
	ibv_cq_init_attr_ex wanted{.cqe = 1};
	ibv_cq_ex *cq = ibv_create_cq_ex(port.context.get(), &wanted);
	const auto owner = own(ibv_cq_ex_to_cq(cq), "create a CQ");
	ibv_poll_cq_attr unknown{.comp_mask = 1}, plain{};
	EXPECT_EQ(ibv_start_poll(cq, &unknown), EINVAL);
	EXPECT_EQ(ibv_start_poll(cq, &plain), ENOENT);
}

MARKED_TEST_F(ExtendedVerb, AQueryOfValuesGivesOnlyThoseAskedFor, connectx)
{
	ibv_values_ex nothing{.raw_clock = {1, 2}}, unknown{.comp_mask = IBV_VALUES_MASK_RESERVED};
	EXPECT_EQ(ibv_query_rt_values_ex(port.context.get(), &nothing), 0);
	EXPECT_EQ(std::tuple(nothing.comp_mask, nothing.raw_clock.tv_nsec), std::tuple(0, 2));
	EXPECT_EQ(ibv_query_rt_values_ex(port.context.get(), &unknown), EINVAL);
}

MARKED_TEST_F(ExtendedVerb, ABatchBindsAWindowForItsPeer, connectx3)
{
	End peer{port, IBV_QPT_RC};
	const Memory target{port.pd.get(), page_size, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND};
	const Cq cq{port, 4};
	const auto window = own(ibv_alloc_mw(port.pd.get(), IBV_MW_TYPE_2), "allocate a window");
	ibv_qp_init_attr_ex wanted{.send_cq = cq.cq.get(),
				   .recv_cq = cq.cq.get(),
				   .cap = End::usual_capacities,
				   .qp_type = IBV_QPT_RC,
				   .sq_sig_all = 1,
				   .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
				   .pd = port.pd.get(),
				   .send_ops_flags = IBV_QP_EX_WITH_BIND_MW};
	const auto qp = own(ibv_create_qp_ex(port.context.get(), &wanted), "create a QP");
	connect(qp.get(), {.path = port.path_to(port.address), .peer_qp = peer.qp->qp_num});
	connect(peer.qp.get(), {.path = port.path_to(port.address), .peer_qp = qp->qp_num});
	fill(peer.memory.bytes, 1);

	const u32 key = ibv_inc_rkey(window->rkey);
	const ibv_mw_bind_info range{target.region.get(), target.address(100), 50, IBV_ACCESS_REMOTE_WRITE};
	ibv_qp_ex *batch = ibv_qp_to_qp_ex(qp.get());
	ibv_wr_start(batch);
	batch->wr_id = 1;
	ibv_wr_bind_mw(batch, window.get(), key, &range);
	ASSERT_EQ(ibv_wr_complete(batch), 0);
	ASSERT_TRUE(completes(cq, 1));

	for (const u32 length : {50, 51}) {
		ibv_send_wr write = peer.request(IBV_WR_RDMA_WRITE, length, length);
		write.wr.rdma = {range.addr, key};
		ASSERT_EQ(peer.post(write), 0);
	}
	EXPECT_TRUE(completes(peer.cq, 50));
	EXPECT_TRUE(completes(peer.cq, 51, IBV_WC_REM_ACCESS_ERR));
	EXPECT_TRUE(is_same(target.bytes.subspan(100, 50), peer.memory.bytes.first(50)));
	EXPECT_TRUE(is_zero(target.bytes.subspan(150)));
}

} // namespace
} // namespace ridge::test
