// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Each limit that the device reports works at exactly that value, and one more is refused.
#include <cstdio>
#include <deque>
#include <map>

#include "huge_pages.hpp"
#include "loopback.hpp"

namespace ridge::test {
namespace {

constexpr u32 multicast_qp = 0xffffff;

PortAddress group(u32 number)
{
	PortAddress made{0xc0f0};
	fill(made.gid.raw, number);
	made.gid.raw[0] = 0xff;
	return made;
}

using LongLimit = Loopback;
MARK_SUITE(LongLimit, slow);

TEST_F(LongLimit, CqEntries)
{
	const Cq largest{port, port.limits.max_cqe};
	End client{port, IBV_QPT_RC, nullptr, largest.cq.get()}, server{port, IBV_QPT_RC};
	join(client, server);
	ASSERT_EQ(client.post(client.request(IBV_WR_RDMA_WRITE, 1, server.memory)), 0);
	EXPECT_TRUE(completes(largest, 1));
	EXPECT_ANY_THROW(Cq(port, port.limits.max_cqe + 1));
}

TEST_F(LongLimit, CompletionVectors)
{
	const auto create = [this](int vector) {
		return Owned<ibv_cq>{ibv_create_cq(port.context.get(), 1, nullptr, nullptr, vector)} !=
		       nullptr;
	};
	EXPECT_TRUE(create(port.context->num_comp_vectors - 1));
	EXPECT_FALSE(create(port.context->num_comp_vectors));
}

// A drained QP holds its sends, so both queues are full before anything moves.
TEST_F(LongLimit, RequestsOfAQp)
{
	const u32 most = port.limits.max_qp_wr;
	const Cq cq{port, 1};
	End client{port, IBV_QPT_RC, nullptr, cq.cq.get(), {most, 1, 1, 1, 0}};
	End server{port, IBV_QPT_RC, nullptr, nullptr, {1, most, 1, 1, 0}};
	join(client, server);
	const u32 receives = server.capacities.max_recv_wr, sends = client.capacities.max_send_wr;
	ASSERT_GE(std::min(receives, sends), most);
	for (u32 id = 0; id < receives; ++id)
		ASSERT_EQ(server.post(server.receive(id)), 0) << id;
	EXPECT_NE(server.post(server.receive(0)), 0);

	enter_state(client.qp.get(), IBV_QPS_SQD);
	for (u32 id = 0; id < sends; ++id) {
		ibv_send_wr request = client.request(IBV_WR_SEND, id);
		request.send_flags = id + 1 == sends ? IBV_SEND_SIGNALED : 0;
		ASSERT_EQ(client.post(request), 0) << id;
	}
	EXPECT_NE(client.post(client.request(IBV_WR_SEND, 0)), 0);
	enter_state(client.qp.get(), IBV_QPS_RTS);
	ASSERT_TRUE(completes(cq, sends - 1));
	for (u32 id = 0; id < sends; ++id)
		ASSERT_TRUE(completes(server.cq, id));
}

MARKED_TEST_F(LongLimit, RequestsOfAnSrq, longest_srq)
{
	const u32 most = port.limits.max_srq_wr;
	const auto srq = create_srq(port, most, 1);
	End client{port, IBV_QPT_RC}, server{port, IBV_QPT_RC, srq.get()};
	join(client, server);
	for (u32 id = 0; id < most; ++id)
		ASSERT_EQ(server.post(server.receive(id)), 0) << id;
	ASSERT_EQ(client.post(client.request(IBV_WR_SEND, 0)), 0);
	EXPECT_TRUE(completes(server.cq, 0));
	EXPECT_ANY_THROW(create_srq(port, most + 1, 1));
}

TEST_F(LongLimit, ScatterEntries)
{
	constexpr u32 piece = 16;
	const auto split = [](const End &end, u32 count) {
		std::vector<ibv_sge> entries(count);
		for (u32 i = 0; i < count; ++i)
			entries[i] = end.memory.entry(i * piece, piece);
		return entries;
	};
	const u32 most = port.limits.max_sge, shared = port.limits.max_srq_sge, read = port.limits.max_sge_rd;
	const auto srq = create_srq(port, 1, shared);
	EXPECT_ANY_THROW(create_srq(port, 1, shared + 1));

	for (ibv_srq *source : {static_cast<ibv_srq *>(nullptr), srq.get()}) {
		End client{port, IBV_QPT_RC, nullptr, nullptr, {2, 1, most, 1, 0}};
		End server{port, IBV_QPT_RC, source, nullptr, {1, 1, 1, most, 0}};
		join(client, server);
		fill(client.memory.bytes, 1);
		const int count = source ? std::min(shared, most) : most;
		auto gather = split(client, count), scatter = split(server, source ? shared : most);
		ASSERT_EQ(server.post(
				  ibv_recv_wr{1, nullptr, scatter.data(), static_cast<int>(scatter.size())}),
			  0);
		ASSERT_EQ(client.post(ibv_send_wr{2, nullptr, gather.data(), count, IBV_WR_SEND}), 0);
		ASSERT_TRUE(completes(server.cq, 1));
		EXPECT_TRUE(is_same(server.memory.bytes.first(count * piece),
				    client.memory.bytes.first(count * piece)));

		fill(server.memory.bytes, 2);
		scatter = split(client, read);
		ibv_send_wr fetch = client.request(IBV_WR_RDMA_READ, 3, server.memory);
		fetch.sg_list = scatter.data();
		fetch.num_sge = static_cast<int>(read);
		ASSERT_EQ(client.post(fetch), 0);
		ASSERT_TRUE(completes(client.cq, 3));
		EXPECT_TRUE(is_same(server.memory.bytes.first(read * piece),
				    client.memory.bytes.first(read * piece)));
	}
}

TEST_F(LongLimit, AttributesOfAQp)
{
	const End end{port, IBV_QPT_RC};
	connect(end.qp.get(), to(end));
	enter_state(end.qp.get(), IBV_QPS_SQD);
	const auto expect_limit = [&](int mask, int most, auto set) {
		for (const int value : {most + 1, most}) {
			ibv_qp_attr wanted{.qp_state = IBV_QPS_SQD, .ah_attr = port.path_to(port.address)};
			set(wanted, value);
			EXPECT_EQ(end.modify(wanted, IBV_QP_STATE | mask), value == most ? 0 : EINVAL)
				<< "mask " << mask << ", value " << value;
		}
	};
	expect_limit(IBV_QP_MAX_QP_RD_ATOMIC, port.limits.max_qp_init_rd_atom,
		     [](ibv_qp_attr &wanted, int value) { wanted.max_rd_atomic = value; });
	expect_limit(IBV_QP_MAX_DEST_RD_ATOMIC, port.limits.max_qp_rd_atom,
		     [](ibv_qp_attr &wanted, int value) { wanted.max_dest_rd_atomic = value; });
	expect_limit(IBV_QP_PKEY_INDEX, port.attributes.pkey_tbl_len - 1,
		     [](ibv_qp_attr &wanted, int value) { wanted.pkey_index = value; });
	expect_limit(IBV_QP_PORT | IBV_QP_AV, port.limits.phys_port_cnt, [](ibv_qp_attr &wanted, int value) {
		wanted.port_num = wanted.ah_attr.port_num = value;
	});
	const ibv_qp_attr found = end.query();
	EXPECT_EQ(found.max_rd_atomic, port.limits.max_qp_init_rd_atom);
	EXPECT_EQ(found.max_dest_rd_atomic, port.limits.max_qp_rd_atom);
}

// Every entry of both lists names the same memory.
TEST_F(LongLimit, MessageSize)
{
	constexpr int entries = 16;
	const u32 piece = port.attributes.max_msg_sz / entries;
	const HugePages pages{piece / HugePages::size};
	const auto region =
		own(ibv_reg_mr(port.pd.get(), pages.bytes.data(), piece, full_access), "register memory");
	std::vector<ibv_sge> list(entries + 1, {reinterpret_cast<u64>(region->addr), piece, region->lkey});
	list.back().length = 1;

	constexpr ibv_qp_cap wide{1, 1, entries + 1, entries + 1, 0};
	const End end{port, IBV_QPT_RC, nullptr, nullptr, wide};
	connect(end.qp.get(), {port.path_to(port.address), end.qp->qp_num, port.attributes.active_mtu});
	ASSERT_EQ(end.post(ibv_recv_wr{1, nullptr, list.data(), entries}), 0);
	ASSERT_EQ(end.post(ibv_send_wr{2, nullptr, list.data(), entries, IBV_WR_SEND, IBV_SEND_SIGNALED}), 0);
	const ibv_wc arrival = end.cq.wait();
	ASSERT_EQ(arrival.status, IBV_WC_SUCCESS);
	EXPECT_EQ(arrival.byte_len, port.attributes.max_msg_sz);
	ASSERT_TRUE(completes(end.cq, 2));

	ASSERT_EQ(end.post(ibv_send_wr{3, nullptr, list.data(), entries + 1, IBV_WR_SEND}), 0);
	EXPECT_TRUE(completes(end.cq, 3, IBV_WC_LOC_LEN_ERR));
}

TEST_F(LongLimit, MembersOfAGroup)
{
	const PortAddress address = group(1);
	const int most = port.limits.max_mcast_qp_attach;
	const Cq cq{port, most};
	End sender{port, IBV_QPT_UD};
	connect(sender.qp.get(), to(sender));
	std::vector<Owned<ibv_qp>> members;
	for (int i = 0; i < most; ++i) {
		ibv_qp_init_attr wanted{.send_cq = cq.cq.get(),
					.recv_cq = cq.cq.get(),
					.cap = {1, 1, 1, 1, 0},
					.qp_type = IBV_QPT_UD};
		ibv_qp *qp =
			members.emplace_back(own(ibv_create_qp(port.pd.get(), &wanted), "create a QP")).get();
		connect(qp, to(sender));
		ibv_recv_wr receive = sender.receive(1), *refused = nullptr;
		ASSERT_EQ(ibv_post_recv(qp, &receive, &refused), 0);
		ASSERT_EQ(ibv_attach_mcast(qp, &address.gid, address.lid), 0) << i;
	}
	EXPECT_EQ(ibv_attach_mcast(sender.qp.get(), &address.gid, address.lid), ENOMEM);

	const auto ah = create_ah(port.path_to(address, true));
	ASSERT_EQ(sender.post(datagram(sender, ah.get(), multicast_qp, 2)), 0);
	for (int i = 0; i < most; ++i)
		ASSERT_TRUE(completes(cq, 1));
	for (const auto &member : members)
		EXPECT_EQ(ibv_detach_mcast(member.get(), &address.gid, address.lid), 0);
}

// A table serves the kernel's consumers too, and its limit counts theirs.
class SmallTables : public Loopback {
protected:
	// What the RDMA core has on its books for this device, by kind.
	std::map<std::string, int> in_use() const
	{
		const std::string command = "rdma resource show " + std::string{port.context->device->name};
		const std::unique_ptr<FILE, int (*)(FILE *)> listing{popen(command.c_str(), "r"), pclose};
		std::map<std::string, int> counts;
		std::array<char, 16> kind{}, count{};
		require(listing && std::fscanf(listing.get(), "%*s %*s") == 0, "cannot run " + command);
		while (std::fscanf(listing.get(), "%15s %15s", kind.data(), count.data()) == 2)
			counts[kind.data()] = std::stoi(count.data());
		return counts;
	}

	// Twice, since a refusal must leave the table whole.
	void expect_room(int room, auto create)
	{
		for (int round = 0; round < 2; ++round) {
			std::deque<Owned<std::remove_pointer_t<decltype(create())>>> objects;
			while (auto *object = create())
				objects.emplace_back(object);
			EXPECT_EQ(errno, ENOMEM);
			EXPECT_EQ(objects.size(), room);
		}
	}

	ibv_pd *allocate_pd() const { return ibv_alloc_pd(port.context.get()); }
	ibv_mr *register_byte() { return ibv_reg_mr(port.pd.get(), &byte, 1, 0); }

	u8 byte = 0;
};
MARK_SUITE(SmallTables, ridge_module, small_tables);

TEST_F(SmallTables, Cqs)
{
	expect_room(port.limits.max_cq - in_use().at("cq"),
		    [this] { return ibv_create_cq(port.context.get(), 1, nullptr, nullptr, 0); });
}

TEST_F(SmallTables, Srqs)
{
	expect_room(port.limits.max_srq - in_use().at("srq"), [this] {
		ibv_srq_init_attr wanted{.attr = {.max_wr = 1, .max_sge = 1}};
		return ibv_create_srq(port.pd.get(), &wanted);
	});
}

TEST_F(SmallTables, Qps)
{
	const Cq cq{port, 1};
	expect_room(port.limits.max_qp - in_use().at("qp"), [&] {
		ibv_qp_init_attr wanted{.send_cq = cq.cq.get(),
					.recv_cq = cq.cq.get(),
					.cap = {1, 1, 1, 1, 0},
					.qp_type = IBV_QPT_RC};
		return ibv_create_qp(port.pd.get(), &wanted);
	});
}

// Half of the entries are hash buckets, so the last few groups have to be looked for.
TEST_F(SmallTables, Groups)
{
	const End member{port, IBV_QPT_UD};
	const int most = port.limits.max_mcast_grp;
	std::vector<PortAddress> joined;
	for (int number = 0; number < 20 * most; ++number) {
		const PortAddress address = group(number);
		if (const int error = ibv_attach_mcast(member.qp.get(), &address.gid, address.lid))
			ASSERT_EQ(error, ENOMEM);
		else
			joined.push_back(address);
	}
	EXPECT_EQ(joined.size(), most);
	for (const PortAddress &address : joined)
		EXPECT_EQ(ibv_detach_mcast(member.qp.get(), &address.gid, address.lid), 0);
}

MARKED_TEST_F(SmallTables, PdsOnConnectX, connectx)
{
	expect_room(port.limits.max_pd - in_use().at("pd"), [this] { return allocate_pd(); });
}

// The driver keeps its event queues' regions in a PD that the core does not see.
MARKED_TEST_F(SmallTables, PdsOnInfiniHost, infinihost)
{
	expect_room(port.limits.max_pd - in_use().at("pd") - 1, [this] { return allocate_pd(); });
}

MARKED_TEST_F(SmallTables, RegionsOnConnectX, connectx)
{
	expect_room(port.limits.max_mr - in_use().at("mr"), [this] { return register_byte(); });
}

// Each of the kernel's queues is a region too, and each of its PDs has one for all of memory.
MARKED_TEST_F(SmallTables, RegionsOnInfiniHost, infinihost)
{
	constexpr int event_queues = 3, own_pds = 2;
	const auto used = in_use();
	const int kernel_regions = event_queues + used.at("cq") + used.at("qp") + used.at("pd") - own_pds;
	expect_room(port.limits.max_mr - used.at("mr") - kernel_regions, [this] { return register_byte(); });
}

// In small pages, these would need several times the translation table.
MARKED_TEST_F(SmallTables, LargePagesSaveTranslations, connectx)
{
	const HugePages pages{8};
	std::array<Owned<ibv_mr>, 64> regions;
	for (auto &region : regions) {
		region.reset(ibv_reg_mr(port.pd.get(), pages.bytes.data(), pages.bytes.size(), full_access));
		ASSERT_TRUE(region);
	}
}

} // namespace
} // namespace ridge::test
