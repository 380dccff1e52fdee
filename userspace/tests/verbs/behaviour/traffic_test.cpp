// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Plain traffic of the kinds that a new driver gets wrong, and XRC.
#include <future>

#include "loopback.hpp"

namespace ridge::test {
namespace {

using Traffic = Connected;

u64 &first_word(const Memory &memory)
{
	return *reinterpret_cast<u64 *>(memory.bytes.data());
}

TEST_F(Traffic, CompareAndSwapThenRead)
{
	constexpr u64 before = 0x0102030405060708, after = 0x1112131415161718;
	first_word(server.memory) = before;
	for (const u64 guess : {after, before}) {
		ibv_send_wr swap = client.request(IBV_WR_ATOMIC_CMP_AND_SWP, 1);
		swap.wr.atomic = {server.memory.address(), guess, after, server.memory.region->rkey};
		ASSERT_EQ(client.post(swap), 0);
		ASSERT_EQ(client.cq.wait().opcode, IBV_WC_COMP_SWAP);
		EXPECT_EQ(first_word(client.memory), before);

		ASSERT_EQ(client.post(client.request(IBV_WR_RDMA_READ, 2, server.memory)), 0);
		ASSERT_TRUE(completes(client.cq, 2));
		EXPECT_EQ(first_word(client.memory), guess == before ? after : before);
	}
}

TEST_F(Traffic, UcQpsSendAndWrite)
{
	End sender{port, IBV_QPT_UC}, receiver{port, IBV_QPT_UC};
	join(sender, receiver);
	for (const ibv_wr_opcode opcode : {IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM}) {
		fill(sender.memory.bytes, opcode);
		ASSERT_EQ(receiver.post(receiver.receive(1, End::memory_size)), 0);
		ASSERT_EQ(sender.post(sender.request(opcode, 2, receiver.memory, 0, End::memory_size)), 0);
		ASSERT_TRUE(completes(sender.cq, 2));
		ASSERT_TRUE(completes(receiver.cq, 1));
		EXPECT_TRUE(is_same(receiver.memory.bytes, sender.memory.bytes));
	}
}

TEST_F(Traffic, DatagramsUpToTheFullMtu)
{
	const u32 mtu = 128U << port.attributes.active_mtu;
	for (const bool with_grh : {false, true}) {
		End sender{port, IBV_QPT_UD}, receiver{port, IBV_QPT_UD};
		join(sender, receiver);
		const auto ah = create_ah(port.path_to(port.address, with_grh));
		for (const u32 length :
		     {1U, 256U, 257U, 1025U, mtu - grh_size, mtu - grh_size + 1, mtu - 1, mtu}) {
			fill(sender.memory.bytes.first(length), length);
			ASSERT_EQ(receiver.post(receiver.receive(1, grh_size + length)), 0);
			ASSERT_EQ(sender.post(datagram(sender, ah.get(), receiver.qp->qp_num, 2, length)), 0);
			ASSERT_TRUE(completes(sender.cq, 2)) << length;
			const ibv_wc arrival = receiver.cq.wait();
			EXPECT_EQ(arrival.byte_len, grh_size + length);
			EXPECT_EQ((arrival.wc_flags & IBV_WC_GRH) != 0, with_grh || port.is_ethernet());
			EXPECT_TRUE(is_same(receiver.memory.bytes.subspan(grh_size, length),
					    sender.memory.bytes.first(length)));
		}
		// A UD QP's context has the largest MTU, whatever an interface's is.
		const u32 limit = port.is_ethernet() ? 128U << port.attributes.max_mtu : mtu;
		ASSERT_EQ(sender.post(datagram(sender, ah.get(), receiver.qp->qp_num, 3, limit + 1)), 0);
		EXPECT_TRUE(completes(sender.cq, 3, IBV_WC_LOC_LEN_ERR));
	}
}

class LongTraffic : public Loopback {
protected:
	// Keeps several messages in flight on a pair of QPs of its own, and compares each.
	void stream(u64 seed, u32 messages, u32 entries, u32 entry_size) const
	{
		constexpr u32 in_flight = 4;
		const u32 size = entries * entry_size;
		const End sender{port, IBV_QPT_RC}, receiver{port, IBV_QPT_RC};
		join(sender, receiver);
		const Memory source{port.pd.get(), size + messages}, sink{port.pd.get(), in_flight * size};
		fill(source.bytes, seed);

		const auto post = [&](u32 id) {
			std::vector<ibv_sge> gather, scatter;
			for (u32 offset = 0; offset < size; offset += entry_size) {
				gather.push_back(source.entry(id + offset, entry_size));
				scatter.push_back(sink.entry(id % in_flight * size + offset, entry_size));
			}
			const int count = static_cast<int>(entries);
			check(receiver.post(ibv_recv_wr{id, nullptr, scatter.data(), count}),
			      "post a receive");
			check(sender.post(ibv_send_wr{id, nullptr, gather.data(), count, IBV_WR_SEND,
						      IBV_SEND_SIGNALED}),
			      "post a send");
		};
		for (u32 id = 0, posted = 0; id < messages; ++id) {
			while (posted < std::min(id + in_flight, messages))
				post(posted++);
			ASSERT_TRUE(completes(sender.cq, id));
			ASSERT_TRUE(completes(receiver.cq, id));
			ASSERT_TRUE(is_same(sink.bytes.subspan(id % in_flight * size, size),
					    source.bytes.subspan(id, size)))
				<< id;
		}
	}
};
MARK_SUITE(LongTraffic, slow);

TEST_F(LongTraffic, FiveThreadsOnFiveQpsWithFourEntriesOf32048Bytes)
{
	std::array<std::future<void>, 5> threads;
	for (u64 seed = 0; seed < threads.size(); ++seed)
		threads[seed] = std::async(std::launch::async, [=, this] { stream(seed, 40, 4, 32'048); });
	for (auto &thread : threads)
		thread.get();
}

TEST_F(LongTraffic, ThousandsOfSendsOf40000Bytes)
{
	stream(1, 2000, 1, 40'000);
}

class Xrc : public Loopback {
protected:
	Xrc()
	{
		connect(sender.qp.get(), {.path = port.path_to(port.address), .peer_qp = target->qp_num});
		connect(target.get(), to(sender));
		fill(sender.memory.bytes, 1);
	}

	void post_receive(ibv_srq *srq, u64 id, u32 offset)
	{
		ibv_sge entry = sink.entry(offset, length);
		ibv_recv_wr request{id, nullptr, &entry, 1}, *refused = nullptr;
		check(ibv_post_srq_recv(srq, &request, &refused), "post a receive");
	}

	void post(ibv_send_wr request, ibv_srq *srq)
	{
		request.qp_type.xrc.remote_srqn = number_of(srq);
		check(sender.post(request), "post a send");
	}

	static constexpr u32 length = 2000;

	Owned<ibv_xrcd> domain = open_xrc_domain(port);
	Cq cq{port, 16};
	Memory sink{port.pd.get(), 2 * length};
	Owned<ibv_srq> srq = create_xrc_srq(port, domain.get(), cq.cq.get(), 3);
	Owned<ibv_qp> target = create_xrc_target(port, domain.get());
	End sender{port, IBV_QPT_XRC_SEND};
};
MARK_SUITE(Xrc, connectx, rare_packets);

// More rounds than an SRQ has entries.
TEST_F(Xrc, OneQpReachesEachSrqOfItsDomain)
{
	const Cq other_cq{port, 4};
	const auto other = create_xrc_srq(port, domain.get(), other_cq.cq.get(), 3);
	for (u64 id = 0; id < 20; id += 2) {
		fill(sender.memory.bytes, id);
		post_receive(srq.get(), id, 0);
		post_receive(other.get(), id + 1, length);
		post(sender.request(IBV_WR_SEND, id, length), other.get());
		post(sender.request(IBV_WR_SEND, id + 1, length), srq.get());
		ASSERT_TRUE(completes(other_cq, id + 1));
		ASSERT_TRUE(completes(cq, id));
		ASSERT_TRUE(completes(sender.cq, id));
		ASSERT_TRUE(completes(sender.cq, id + 1));
		for (const u32 offset : {0U, length})
			EXPECT_TRUE(is_same(sink.bytes.subspan(offset, length),
					    sender.memory.bytes.first(length)));
	}
}

TEST_F(Xrc, RdmaUsesThePdOfTheSrq)
{
	const u64 written = first_word(sender.memory);
	post(sender.request(IBV_WR_RDMA_WRITE, 1, sink), srq.get());
	ASSERT_TRUE(completes(sender.cq, 1));
	post(sender.request(IBV_WR_ATOMIC_FETCH_AND_ADD, 2, sink), srq.get());
	ASSERT_TRUE(completes(sender.cq, 2));
	post(sender.request(IBV_WR_RDMA_READ, 3, sink), srq.get());
	ASSERT_TRUE(completes(sender.cq, 3));
	EXPECT_EQ(first_word(sender.memory), written + 1);
}

TEST_F(Xrc, AnSrqOfAnotherDomainIsOutOfReach)
{
	const auto other_domain = open_xrc_domain(port);
	const auto foreign = create_xrc_srq(port, other_domain.get(), cq.cq.get(), 3);
	post_receive(foreign.get(), 1, 0);
	post(sender.request(IBV_WR_SEND, 2), foreign.get());
	EXPECT_TRUE(completes(sender.cq, 2, IBV_WC_REM_INV_REQ_ERR));
	EXPECT_TRUE(is_zero(sink.bytes));
}

TEST_F(Xrc, ATargetLivesWhileSomeoneHasItOpen)
{
	ibv_qp_open_attr wanted{.comp_mask =
					IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
				.qp_num = target->qp_num,
				.xrcd = domain.get(),
				.qp_type = IBV_QPT_XRC_RECV};
	auto opened = own(ibv_open_qp(port.context.get(), &wanted), "open a QP");
	target.reset();
	post_receive(srq.get(), 1, 0);
	post(sender.request(IBV_WR_SEND, 2), srq.get());
	EXPECT_TRUE(completes(cq, 1));
	opened.reset();
	EXPECT_EQ(ibv_open_qp(port.context.get(), &wanted), nullptr);
}

// Both kinds of completion come from an SRQ, share a CQ, and have a number where XRC has its SRQ's.
TEST_F(Xrc, AnSrqCompletionOfAPlainQpIsNotTakenForXrc)
{
	const auto plain_srq = create_srq(port, 3, 1);
	const auto ah = create_ah(port.path_to(port.address));
	for (const ibv_qp_type type : {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD}) {
		End client{port, type}, server{port, type, plain_srq.get(), cq.cq.get()};
		join(client, server);
		post_receive(srq.get(), 1, 0);
		ASSERT_EQ(server.post(server.receive(2)), 0);
		ASSERT_EQ(client.post(datagram(client, ah.get(), server.qp->qp_num, 3)), 0);
		const ibv_wc plain = cq.wait();
		EXPECT_EQ(plain.wr_id, 2);
		EXPECT_EQ(plain.qp_num, server.qp->qp_num);

		post(sender.request(IBV_WR_SEND, 4), srq.get());
		const ibv_wc extended = cq.wait();
		EXPECT_EQ(extended.wr_id, 1);
		EXPECT_EQ(extended.qp_num, target->qp_num);
	}
}

} // namespace
} // namespace ridge::test
