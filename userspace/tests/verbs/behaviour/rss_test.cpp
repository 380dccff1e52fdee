// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// WQs, and the QPs that spread frames over them.
#include "frames.hpp"

namespace ridge::test {

namespace {

constexpr u64 addresses = IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4;
constexpr u64 udp_ports = IBV_RX_HASH_SRC_PORT_UDP | IBV_RX_HASH_DST_PORT_UDP;

class Rss : public Frames {
protected:
	static constexpr u32 count = 4;

	Rss()
	{
		ibv_wq_init_attr attributes{.wq_type = IBV_WQT_RQ,
					    .max_wr = 2,
					    .max_sge = 1,
					    .pd = port.pd.get(),
					    .cq = cq.cq.get()};
		while (wqs.size() < count)
			wqs.push_back(own(ibv_create_wq(port.context.get(), &attributes), "create a WQ"));
	}

	int enter(u32 index, ibv_wq_state state) const
	{
		ibv_wq_attr attributes{.attr_mask = IBV_WQ_ATTR_STATE, .wq_state = state};
		return ibv_modify_wq(wqs[index].get(), &attributes);
	}

	void post(u32 index) const
	{
		ibv_sge entry = memory.entry(0, page_size);
		ibv_recv_wr request{.wr_id = index, .sg_list = &entry, .num_sge = 1}, *refused = nullptr;
		check(ibv_post_wq_recv(wqs[index].get(), &request, &refused), "post to a WQ");
	}

	Owned<ibv_rwq_ind_table> table_of(std::initializer_list<u32> indices) const
	{
		std::vector<ibv_wq *> members;
		for (const u32 index : indices)
			members.push_back(wqs[index].get());
		ibv_rwq_ind_table_init_attr attributes{
			.log_ind_tbl_size = static_cast<u32>(std::countr_zero(members.size())),
			.ind_tbl = members.data()};
		return Owned<ibv_rwq_ind_table>{ibv_create_rwq_ind_table(port.context.get(), &attributes)};
	}

	Owned<ibv_qp> spreader(ibv_rwq_ind_table *table, u64 fields)
	{
		ibv_qp_init_attr_ex attributes{.qp_type = IBV_QPT_RAW_PACKET,
					       .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE |
							    IBV_QP_INIT_ATTR_RX_HASH,
					       .pd = port.pd.get(),
					       .rwq_ind_tbl = table,
					       .rx_hash_conf = {IBV_RX_HASH_FUNC_TOEPLITZ,
								static_cast<u8>(key.size()), key.data(),
								fields}};
		return Owned<ibv_qp>{ibv_create_qp_ex(port.context.get(), &attributes)};
	}

	// The key of Microsoft's examples for RSS.
	std::array<u8, 40> key{0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2,
			       0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3, 0x8f, 0xb0};
	Cq cq{port, 2 * count};
	Memory memory{port.pd.get(), page_size};
	std::vector<Owned<ibv_wq>> wqs;
};

// The stock module gives WQs consecutive numbers only if mlx4dv asks.
MARK_SUITE(Rss, ethernet, rules, ridge_module);

TEST_F(Rss, SpreadsByToeplitzAndKeepsItsPlaceForTheNextQp)
{
	const auto table = table_of({0, 1, 2, 3});
	ASSERT_TRUE(table);
	for (u32 index = 0; index < count; ++index) {
		post(index);
		ASSERT_EQ(enter(index, IBV_WQS_RDY), 0);
	}

	// Two of those examples, and their hashes without and with the ports.
	const Frame first{.from = 0x420995bb, .to = 0xa18e6450, .from_port = 2794, .to_port = 1766};
	const Frame second{.from = 0x261bcd1e, .to = 0xd18ea306, .from_port = 48228, .to_port = 2217};
	for (const auto &[frame, fields, hash] : {std::tuple{first, addresses, 0x323e8fc2U},
						  {first, addresses | udp_ports, 0x51ccc178},
						  {second, addresses, 0x82989176},
						  {second, addresses | udp_ports, 0xafc7327f}}) {
		const auto qp = own(spreader(table.get(), fields).release(), "create an RSS QP");
		start_raw(qp.get(), 1, IBV_QPS_RTR);
		const auto flow = FlowOf{1}.to(own_mac).on(qp.get());
		send(frame);
		const ibv_wc arrival = cq.wait();
		EXPECT_EQ(arrival.wr_id, hash % count);
		EXPECT_EQ(arrival.qp_num, wqs[hash % count]->wq_num);
		EXPECT_TRUE(is_same(memory.bytes.first(Frame::size), frame.bytes()));
		post(arrival.wr_id);
	}
}

TEST_F(Rss, AWqFlushesInErrorAndStartsAgainFromReset)
{
	const auto table = table_of({1});
	const auto qp = spreader(table.get(), addresses);
	ASSERT_TRUE(qp);
	EXPECT_EQ(enter(1, IBV_WQS_ERR), EINVAL);
	ASSERT_EQ(enter(1, IBV_WQS_RDY), 0);
	start_raw(qp.get(), 1, IBV_QPS_RTR);
	const auto flow = FlowOf{1}.to(own_mac).on(qp.get());

	post(1);
	ASSERT_EQ(enter(1, IBV_WQS_ERR), 0);
	EXPECT_TRUE(completes(cq, 1, IBV_WC_WR_FLUSH_ERR));
	EXPECT_EQ(enter(1, IBV_WQS_RDY), EINVAL);

	ASSERT_EQ(enter(1, IBV_WQS_RESET), 0);
	EXPECT_EQ(ibv_destroy_wq(wqs[1].get()), EBUSY);
	const auto other_port = spreader(table.get(), addresses);
	EXPECT_THROW(start_raw(other_port.get(), 2), std::system_error);
}

TEST_F(Rss, RefusesWhatTheCardCannotSpread)
{
	EXPECT_FALSE(table_of({1, 2}));
	EXPECT_FALSE(table_of({0, 2}));
	const auto table = table_of({2, 3});
	ASSERT_TRUE(table);
	for (const u64 fields : {u64{IBV_RX_HASH_SRC_IPV4}, udp_ports, addresses | IBV_RX_HASH_DST_PORT_UDP,
				 addresses | IBV_RX_HASH_IPSEC_SPI}) {
		EXPECT_FALSE(spreader(table.get(), fields));
		EXPECT_EQ(errno, EOPNOTSUPP);
	}
}

} // namespace

} // namespace ridge::test
