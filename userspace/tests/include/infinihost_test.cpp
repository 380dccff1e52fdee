// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Tavor and Arbel queues, against the bytes that the cards expect.
#include "bench.hpp"

namespace ridge::test {
namespace {

// With these demands the receive ring has four WQEs of 64 bytes, and the send ring follows at 0x100.

struct Tavor : testing::Test {
	TestCq<UserEnv> cq{Format::tavor};
};

struct Arbel : testing::Test {
	TestCq<UserEnv> cq{Format::arbel};
};

std::vector<std::string> doorbells()
{
	std::vector<std::string> steps = Recorder::take();
	std::erase_if(steps, [](const std::string &step) { return step.find('=') == std::string::npos; });
	return steps;
}

TEST_F(Tavor, ChainsSendsAndDescribesTheFirst)
{
	TestQp qp{cq, demand_of(Transport::rc)};
	qp.post(send_request(IBV_WR_RDMA_WRITE_WITH_IMM, {&first_entry, 1},
			     IBV_SEND_SIGNALED | IBV_SEND_FENCE),
		2);
	EXPECT_THAT(qp.send_wqe(3, 2), ElementsAre(0x109, 0xc3));
	EXPECT_THAT(qp.send_wqe(0, 12),
		    ElementsAre(0x149, 0x43, 0x09, 0x1234abcd, 0x55555555, 0x66666668, 0xbbbb0001, 0, 0x100,
				0xaaaa0001, 0x11111111, 0x22222222));
	EXPECT_THAT(qp.send_wqe(1, 2), ElementsAre(0, 0));
	EXPECT_THAT(Recorder::take(),
		    ElementsAre("write-write", "write-write", "write-doorbell", "10=00000129abcdef03"));
}

TEST_F(Tavor, GivesALinkItsSizeLast)
{
	TestQp qp{cq, demand_of(Transport::rc)};
	Dwords link, wqe;
	Recorder::observer = [&](const std::string &step) {
		if (step == "write-write")
			std::tie(link, wqe) = std::pair{qp.send_wqe(3, 2), qp.send_wqe(0, 8)};
	};
	qp.post(send_request(IBV_WR_SEND));
	EXPECT_THAT(link, ElementsAre(0x10a, 0));
	EXPECT_EQ(wqe, qp.send_wqe(0, 8));
}

TEST_F(Tavor, EmptiesALinkOfAnEarlierLap)
{
	TestQp qp{cq, demand_of(Transport::rc)};
	qp.post(send_request(IBV_WR_SEND), 4);
	cq.produce({0xabcdef, 0, 0, 0, 0, 0, 0x1c2, 0x0a800000});
	ASSERT_THAT(cq.poll_ids(), ElementsAre(3));
	ASSERT_EQ(qp.post(send_request(IBV_WR_SEND)), Error::none);
	EXPECT_THAT(qp.send_wqe(0, 2), ElementsAre(0, 0));
}

TEST_F(Tavor, NamesAnAddressVectorByKeyAndAddress)
{
	TestQp qp{cq, demand_of(Transport::ud)};
	AddressHandle handle{{}, 0xcccc0001, 0x7777777788888880};
	qp.post(datagram_request(handle));
	EXPECT_THAT(qp.send_wqe(0, 17), ElementsAre(0, 0, 0x09, 0, 0, 0xcccc0001, 0x77777777, 0x88888880, 0,
						    0, 0, 0, 0x777, 0x11223344, 0, 0, 0x100));
}

TEST_F(Tavor, LinksReceives)
{
	TestQp qp{cq, demand_of(Transport::rc)};
	qp.post(receive_request(), 2);
	EXPECT_THAT(qp.receive_wqe(3, 2), ElementsAre(0x01, 0x82));
	EXPECT_THAT(qp.receive_wqe(0, 8),
		    ElementsAre(0x41, 0x82, 0x08, 0, 0x100, 0xaaaa0001, 0x11111111, 0x22222222));
	EXPECT_THAT(qp.receive_wqe(1, 2), ElementsAre(0x81, 0x80));
	EXPECT_THAT(doorbells(), ElementsAre("18=00000002abcdef02"));
}

TEST_F(Tavor, CompletesAReceivesLinkLast)
{
	TestQp qp{cq, demand_of(Transport::rc)};
	Dwords link, wqe;
	Recorder::observer = [&](const std::string &step) {
		if (step == "write-write")
			std::tie(link, wqe) = std::pair{qp.receive_wqe(3, 2), qp.receive_wqe(0, 8)};
	};
	qp.post(receive_request());
	EXPECT_THAT(link, ElementsAre(0x01, 0));
	EXPECT_EQ(wqe, qp.receive_wqe(0, 8));
}

TEST_F(Tavor, RingsForEvery256Receives)
{
	TestQp qp{cq, demand_of(Transport::rc, 600)};
	qp.post(receive_request(), 256);
	EXPECT_THAT(doorbells(), ElementsAre("18=00000002abcdef00"));
	qp.post(receive_request(), 257);
	EXPECT_THAT(doorbells(), ElementsAre("18=00004002abcdef00", "18=00008002abcdef01"));

	TestSrq<UserEnv> srq{Format::tavor, 300, 1};
	srq.post(receive_request(), 258);
	EXPECT_THAT(doorbells(), ElementsAre("18=0000000000055100", "18=0000400000055102"));
	EXPECT_THAT(srq.wqe(256, 2), ElementsAre(0x4041, 0x80));
	EXPECT_THAT(srq.wqe(257, 2), ElementsAre(0x4081, 0));
}

TEST_F(Tavor, ExpandsOneErrorEntryAlongTheChain)
{
	TestQp qp{cq, demand_of(Transport::rc, 8)};
	for (const u64 first : {0, 2, 4})
		qp.post(send_request(IBV_WR_SEND, {&first_entry, 1}, 0, first), 2);
	Recorder::take();

	// The card has seen one more doorbell, but not the last.
	cq.produce({0xabcdef, 0, 0, 0, 0x13ab0001, 0, 0x202, 0xff000000});
	const auto failed = cq.poll(1);
	EXPECT_EQ(failed.at(0).status, IBV_WC_REM_ACCESS_ERR);
	EXPECT_THAT(doorbells(), IsEmpty());

	std::vector<u64> flushed;
	for (const ibv_wc &completion : cq.poll()) {
		EXPECT_EQ(completion.status, IBV_WC_WR_FLUSH_ERR);
		flushed.push_back(completion.wr_id);
	}
	EXPECT_THAT(flushed, ElementsAre(1, 2, 3));
	EXPECT_THAT(doorbells(), ElementsAre("20=01000cc100000000"));
}

TEST_F(Tavor, Arms)
{
	Recorder::take();
	cq.cq.arm(false);
	cq.cq.arm(true);
	EXPECT_THAT(doorbells(), ElementsAre("20=02000cc1ffffffff", "20=03000cc1ffffffff"));
}

TEST_F(Arbel, WritesWqeThenRecordThenDoorbell)
{
	TestQp qp{cq, demand_of(Transport::rc)};
	std::vector<u32> counters;
	Recorder::observer = [&](const std::string &) {
		counters.push_back(dwords_at(&qp.send_record, 1)[0]);
	};
	qp.post(send_request(IBV_WR_SEND));
	EXPECT_THAT(Recorder::take(),
		    ElementsAre("write-write", "write-write", "write-doorbell", "10=0100000aabcdef02"));
	EXPECT_THAT(counters, ElementsAre(0, 0, 1, 1));
	EXPECT_THAT(qp.send_wqe(3, 2), ElementsAre(0x10a, 0x82));
	EXPECT_THAT(qp.send_wqe(0, 5), ElementsAre(0x140, 0, 0x09, 0, 0x100));
}

TEST_F(Arbel, RingsForEvery255Sends)
{
	TestQp qp{cq, demand_of(Transport::rc, 512)};
	qp.post(send_request(IBV_WR_SEND), 257);
	EXPECT_THAT(doorbells(), ElementsAre("10=ff00000aabcdef02", "10=0200ff0aabcdef02"));

	// The list is cut short just where a doorbell falls due.
	EXPECT_EQ(qp.post(send_request(IBV_WR_SEND), 256), Error::full);
	EXPECT_THAT(doorbells(), ElementsAre("10=ff01010aabcdef02"));
	EXPECT_THAT(dwords_at(&qp.send_record, 1), ElementsAre(512));
}

TEST_F(Arbel, InlineDataIsOneSegment)
{
	TestQp qp{cq, demand_of(Transport::rc, 4, 1, 80)};
	std::vector<u8> data(80, 0x5a);
	ibv_sge entry{reinterpret_cast<u64>(data.data()), 80, 0};
	qp.post(send_request(IBV_WR_SEND, {&entry, 1}, IBV_SEND_INLINE));
	Dwords expected(25, 0x5a5a5a5a);
	std::ranges::copy(Dwords{0x180, 0, 1, 0, 0x80000050}, expected.begin());
	EXPECT_EQ(qp.send_wqe(0, 25), expected);
	EXPECT_THAT(doorbells(), ElementsAre("10=0100000aabcdef07"));
}

TEST_F(Arbel, AnAddressVectorWithoutGrhEndsInTwo)
{
	const auto local = encode_address_vector(Format::arbel, sample_path(false));
	EXPECT_THAT(dwords_at(&local, 8),
		    ElementsAre(0x02000042, 0x00031234, 0x3000, 0x50000000, 0, 0, 0, 2));
	const auto global = encode_address_vector(Format::arbel, sample_path(true));
	EXPECT_THAT(dwords_at(&global, 4), ElementsAre(0x02000042, 0x00831234, 0x00213040, 0x59abcdef));
}

TEST_F(Arbel, ReceivesArePrelinkedAndEndWithTheSentinel)
{
	TestQp qp{cq, demand_of(Transport::rc)};
	qp.post(receive_request());
	EXPECT_THAT(qp.receive_wqe(0, 12),
		    ElementsAre(0x40, 4, 0, 0, 0x100, 0xaaaa0001, 0x11111111, 0x22222222, 0, 0x100, 0, 0));
	EXPECT_THAT(qp.receive_wqe(3, 2), ElementsAre(0, 4));
	EXPECT_THAT(Recorder::take(), ElementsAre("write-write"));
}

TEST_F(Arbel, RecordsNameTheirQueues)
{
	TestQp qp{cq, demand_of(Transport::rc)};
	TestSrq<UserEnv> srq{Format::arbel, 3, 1};
	qp.post(receive_request(), 2);
	srq.post(receive_request(), 3);
	cq.cq.note_event();
	cq.cq.arm(true);
	EXPECT_THAT(dwords_at(&cq.index_record, 2), ElementsAre(0, 0x0cc120));
	EXPECT_THAT(dwords_at(&cq.arm_record, 2), ElementsAre(0, 0x0cc151));
	EXPECT_THAT(dwords_at(&qp.send_record, 2), ElementsAre(0, 0xabcdef60));
	EXPECT_THAT(dwords_at(&qp.receive_record, 2), ElementsAre(2, 0xabcdef80));
	EXPECT_THAT(dwords_at(&srq.record, 2), ElementsAre(3, 0x0551a0));
	EXPECT_THAT(doorbells(), ElementsAre("20=21000cc100000000"));
}

TEST_F(Arbel, HandsAnEntryBackBeforeItsIndexMoves)
{
	TestQp qp{cq, demand_of(Transport::rc)};
	qp.post(receive_request(7));
	cq.produce({0xabcdef, 0, 0x777, 0x50831234, 0x1234abcd, 99, 0x02, 0x0b000000});
	Recorder::take();
	std::vector<std::pair<u32, u32>> views;
	Recorder::observer = [&](const std::string &) {
		views.emplace_back(cq.entry(0)[31], dwords_at(&cq.index_record, 1)[0]);
	};

	const ibv_wc completion = cq.poll(1).at(0);
	EXPECT_THAT(Recorder::take(), ElementsAre("read-read", "read-write", "write-write"));
	EXPECT_THAT(views, ElementsAre(std::pair{0U, 0U}, std::pair{0U, 0U}, std::pair{0x80U, 0U}));
	EXPECT_EQ(completion.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
	EXPECT_THAT((Dwords{completion.byte_len, completion.src_qp, completion.slid, completion.sl,
			    completion.dlid_path_bits, completion.wc_flags,
			    Be32::from_stored(completion.imm_data).value()}),
		    ElementsAre(99, 0x777, 0x1234, 5, 3, IBV_WC_GRH | IBV_WC_WITH_IMM, 0x1234abcd));
}

TEST_F(Arbel, TakesTheAddressBelowTheRingForItsLastWqe)
{
	TestQp qp{cq, demand_of(Transport::rc)};
	qp.post(receive_request(10), 4);
	cq.produce({0xabcdef, 0, 0, 0, 0x05000000, 0, 0xffffffff, 0xfe000000});
	EXPECT_THAT(cq.poll_ids(), ElementsAre(13));
}

} // namespace
} // namespace ridge::test
