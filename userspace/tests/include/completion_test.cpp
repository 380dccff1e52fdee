// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Posting, polling and purging, which every format must do alike; then ConnectX's receive side.
#include <numeric>
#include <random>
#include <set>

#include "bench.hpp"

namespace ridge::test {
namespace {

class AnyFormat : public testing::TestWithParam<Format> {
protected:
	// Completes the WQE that was posted as number `counter`, or in an SRQ has that index.
	void complete(u32 qp, const RingGeometry &ring, u32 counter, bool is_send)
	{
		complete(cq, qp, ring, counter, is_send);
	}
	static void complete(TestCq<UserEnv> &cq, u32 qp, const RingGeometry &ring, u32 counter, bool is_send)
	{
		const u32 address = ring.offset + (counter % ring.depth << ring.log_stride);
		if (GetParam() == Format::connectx)
			cq.produce({qp, 0, 0, 0, 0, 0, counter << 16, is_send ? 0x4aU : 0x01U});
		else
			cq.produce({qp, 0, 0, 0, 0, 0, address, is_send ? 0x0a800000U : 0x04000000U});
	}
	void complete_send(TestQp<UserEnv> &qp, u32 counter)
	{
		complete(number_of(qp), qp.geometry.send, counter, true);
	}
	void complete_receive(TestQp<UserEnv> &qp, u32 counter)
	{
		complete(number_of(qp), qp.geometry.receive, counter, false);
	}

	static u32 number_of(TestQp<UserEnv> &qp) { return qp.qp.queues().send.number; }
	static ibv_send_wr send(u64 id)
	{
		return send_request(IBV_WR_SEND, {&first_entry, 1}, IBV_SEND_SIGNALED, id);
	}

	TestCq<UserEnv> cq{GetParam(), 7, GetParam() == Format::connectx ? 64U : 32U};
};

INSTANTIATE_TEST_SUITE_P(, AnyFormat, testing::Values(Format::tavor, Format::arbel, Format::connectx));

TEST_P(AnyFormat, RefusesSendsOnlyInReset)
{
	TestQp qp{cq, demand_of(Transport::rc)};
	qp.qp.enter(QpState::reset);
	Recorder::take();
	EXPECT_EQ(qp.post(send(0)), Error::invalid);
	EXPECT_THAT(Recorder::take(), IsEmpty());

	qp.qp.enter(QpState::error);
	EXPECT_EQ(qp.post(send(0)), Error::none);
	EXPECT_EQ(qp.post(receive_request()), Error::none);
}

std::vector<std::string> doorbells()
{
	std::vector<std::string> steps = Recorder::take();
	std::erase_if(steps, [](const std::string &step) { return step.find('=') == std::string::npos; });
	return steps;
}

// A full ring, which on Tavor needs more than one doorbell.
TEST_P(AnyFormat, HoldsReceivesUntilTheQpLeavesReset)
{
	constexpr u32 depth = 512;
	TestQp held{cq, demand_of(Transport::rc, depth)};
	ASSERT_EQ(held.post(receive_request(), depth), Error::none);
	const auto usual_doorbells = doorbells();
	const u64 usual_record = held.receive_record;

	held.qp.enter(QpState::reset);
	ASSERT_EQ(held.post(receive_request(999)), Error::none);
	held.qp.enter(QpState::reset);
	EXPECT_EQ(held.post(receive_request(0)), Error::none);
	EXPECT_EQ(held.post(receive_request(1), depth), Error::full);
	EXPECT_EQ(held.accepted, depth - 1);
	EXPECT_THAT(doorbells(), IsEmpty());
	EXPECT_THAT(dwords_at(&held.receive_record, 1), ElementsAre(0));

	held.qp.enter(QpState::init);
	held.qp.enter(QpState::ready_to_receive);
	EXPECT_EQ(doorbells(), usual_doorbells);
	EXPECT_EQ(held.receive_record, usual_record);
	for (u32 counter = 0; counter < depth; ++counter) {
		complete_receive(held, counter);
		ASSERT_THAT(cq.poll_ids(), ElementsAre(counter));
	}
}

// The test's lock fails when it is taken twice.
TEST_P(AnyFormat, OnlyResetNeedsTheCqsLock)
{
	TestQp qp{cq, demand_of(Transport::rc)};
	qp.qp.enter(QpState::reset);
	const auto polling = UserEnv::hold(cq.cq.ring().lock);
	for (const QpState state : {QpState::init, QpState::ready_to_send, QpState::error}) {
		qp.qp.enter(state);
		EXPECT_EQ(qp.post(send(0)), Error::none);
		EXPECT_TRUE(cq.cq.ring().lock);
	}
}

TEST_P(AnyFormat, ADeadCardsIdleQueuesLeaveTheRosterUntilTheirNextPost)
{
	TestQp idle{cq, demand_of(Transport::rc), {.number = 1}},
		unlocked{cq, demand_of(Transport::rc), {.number = 2}};
	unlocked.qp.send.is_beyond_polls = true;
	cq.is_alive = 0;
	for (u64 id = 0; id < 20; id += 2) {
		EXPECT_THAT(cq.poll_ids(), IsEmpty());
		EXPECT_EQ(cq.cq.ring().roster.size(), 1U);
		ASSERT_EQ(id % 4 ? idle.post(send(id)) : idle.post(receive_request(id)), Error::none);
		ASSERT_EQ(unlocked.post(send(id + 1)), Error::none);
		EXPECT_THAT(cq.poll_ids(), testing::UnorderedElementsAre(id, id + 1));
	}
}

TEST_P(AnyFormat, AcceptsAListUpToTheCapacity)
{
	TestQp qp{cq, demand_of(Transport::rc, 5)};
	EXPECT_EQ(qp.post(send(0), 100), Error::full);
	EXPECT_EQ(qp.accepted, qp.geometry.send.capacity);
	EXPECT_THAT(Recorder::take(), testing::Contains("write-doorbell").Times(1));
	EXPECT_EQ(qp.post(receive_request(), 100), Error::full);
	EXPECT_EQ(qp.accepted, qp.geometry.receive.capacity);

	// One completion frees the unsignaled requests before it too.
	complete_send(qp, 2);
	EXPECT_THAT(cq.poll_ids(), ElementsAre(2));
	EXPECT_EQ(qp.post(send(0), 100), Error::full);
	EXPECT_EQ(qp.accepted, 3U);
}

TEST_P(AnyFormat, RefusesListsThatDoNotFit)
{
	TestQp qp{cq, demand_of(Transport::rc)};
	std::vector<ibv_sge> entries(4, first_entry);
	EXPECT_EQ(qp.post(send_request(IBV_WR_SEND, entries)), Error::invalid);
	EXPECT_EQ(qp.post(receive_request(0, entries)), Error::invalid);
	EXPECT_EQ(qp.post(send_request(IBV_WR_ATOMIC_FETCH_AND_ADD, {entries.data(), 2})), Error::invalid);

	entries[0].length = 0x80000001;
	EXPECT_EQ(qp.post(send_request(IBV_WR_SEND, {entries.data(), 1})), Error::invalid);
	EXPECT_EQ(qp.post(receive_request(0, {entries.data(), 1})), Error::invalid);
	EXPECT_THAT(Recorder::take(), IsEmpty());
}

// The fence flag keeps a request from every shape, and changes one bit of its WQE or of the link to it.
TEST_P(AnyFormat, EachShapeWritesWhatTheGeneralCodeDoes)
{
	std::array<u8, 64> data{};
	std::iota(data.begin(), data.end(), 1);
	AddressHandle handle{encode_address_vector(GetParam(), sample_path(true)), 1, 2};
	for (const Transport transport : {Transport::rc, Transport::ud}) {
		const QpDemand demand = demand_of(transport, 4, 1, data.size());
		TestQp shaped{cq, demand}, general{cq, demand};
		for (u32 variant = 0; variant < 5 * 65; ++variant) {
			const auto opcode = static_cast<ibv_wr_opcode>(variant % 5);
			ibv_sge entry{reinterpret_cast<u64>(data.data()), variant / 5, 0xaaaa0001};
			ibv_send_wr request = transport == Transport::ud ? datagram_request(handle, opcode)
									 : send_request(opcode);
			if (entry.length != 0) {
				request.sg_list = &entry;
				request.send_flags = IBV_SEND_INLINE | IBV_SEND_SOLICITED;
			}
			const Error error = shaped.post(request);
			request.send_flags |= IBV_SEND_FENCE;
			ASSERT_EQ(general.post(request), error);

			u32 different_bits = 0;
			for (const u32 index : {0U, shaped.geometry.send.depth - 1}) {
				const Dwords one = shaped.send_wqe(index, 32),
					     other = general.send_wqe(index, 32);
				for (u32 i = 0; i < one.size(); ++i)
					different_bits += i == 1 ? std::popcount((one[i] ^ other[i]) & ~0x40U)
								 : one[i] != other[i];
			}
			ASSERT_EQ(different_bits, 0U) << variant;
			for (TestQp<UserEnv> *qp : {&shaped, &general}) {
				qp->qp.enter(QpState::reset);
				qp->qp.enter(QpState::ready_to_send);
			}
		}
	}
}

TEST_P(AnyFormat, CountersWrap)
{
	for (const u32 boundary : {1U << 16, 1U << 24, 1U << 31, 0U}) {
		// A whole number of laps short of the boundary, where the rings look as they do when new.
		const u32 start = boundary - 256;
		TestQp qp{cq, demand_of(Transport::rc)};
		auto &queues = qp.qp.queues();
		queues.send.head = queues.send.tail = queues.receive.head = queues.receive.tail = start;
		cq.cq.ring().seek(cq.cq.ring().announced = cq.produced = start);

		for (u32 counter = start; counter != boundary + 256; counter += 2) {
			ASSERT_EQ(qp.post(send(counter), 2), Error::none);
			ASSERT_EQ(qp.post(receive_request(counter), 2), Error::none);
			complete_send(qp, counter + 1);
			complete_receive(qp, counter);
			complete_receive(qp, counter + 1);
			ASSERT_THAT(cq.poll_ids(), ElementsAre(counter + 1, counter, counter + 1));
		}
		if (GetParam() != Format::tavor) {
			EXPECT_THAT(dwords_at(&qp.receive_record, 1), ElementsAre(256));
			EXPECT_EQ(dwords_at(&cq.index_record, 1)[0],
				  cq.produced & (GetParam() == Format::arbel ? ~0U : 0xffffff));
		}
		qp.qp.enter(QpState::reset);
	}
}

TEST_P(AnyFormat, ResetPurgesOneQpAcrossTheEndOfTheRing)
{
	TestQp kept{cq, demand_of(Transport::rc, 16), {.number = 1}},
		reset{cq, demand_of(Transport::rc), {.number = 2}};
	kept.post(send(0), 16);
	reset.post(send(100), 2);
	reset.post(receive_request(200));
	for (u32 counter = 0; counter < 5; ++counter)
		complete_send(kept, counter);
	ASSERT_EQ(cq.poll().size(), 5U);

	complete_send(kept, 5);
	complete_send(reset, 0);
	complete_send(kept, 6);
	complete_receive(reset, 0);
	complete_send(reset, 1);
	complete_send(kept, 7);
	reset.qp.enter(QpState::reset);
	complete_send(kept, 8);
	EXPECT_THAT(cq.poll_ids(), ElementsAre(5, 6, 7, 8));
	EXPECT_THAT(dwords_at(&reset.receive_record, 1), ElementsAre(0));

	reset.qp.enter(QpState::ready_to_send);
	reset.post(send(300));
	complete_send(reset, 0);
	EXPECT_THAT(cq.poll_ids(), ElementsAre(300));
}

TEST_P(AnyFormat, AnSrqReusesWqesInTheOrderFreedAndKeepsATail)
{
	TestSrq<UserEnv> srq{GetParam(), 3, 1};
	QpDemand demand = demand_of(Transport::rc);
	demand.uses_srq = true;
	TestQp qp{cq, demand, {}, &srq};
	EXPECT_EQ(qp.post(receive_request()), Error::invalid);
	EXPECT_EQ(srq.post(receive_request(10), 4), Error::full);
	EXPECT_EQ(srq.accepted, 3U);

	complete(number_of(qp), srq.geometry, 1, false);
	EXPECT_THAT(cq.poll_ids(), ElementsAre(11));
	complete(number_of(qp), srq.geometry, 0, false);
	qp.qp.enter(QpState::reset);
	const bool by_index = GetParam() == Format::connectx;
	EXPECT_THAT(srq.wqe(3, 1), ElementsAre(by_index ? 1 : 0x41));
	EXPECT_THAT(srq.wqe(1, 1), ElementsAre(by_index ? 0 : 0x01));

	EXPECT_EQ(srq.post(receive_request(20), 3), Error::full);
	for (const u32 index : {2, 3, 1})
		complete(number_of(qp), srq.geometry, index, false);
	EXPECT_THAT(cq.poll_ids(), ElementsAre(12, 20, 21));
}

TEST_P(AnyFormat, DropsEntriesThatNameNothing)
{
	TestSrq<UserEnv> srq{GetParam(), 3, 1};
	TestQp qp{cq, demand_of(Transport::rc), {}, &srq};
	qp.post(send(5));
	complete(0x123456, qp.geometry.send, 0, true);
	complete(number_of(qp), {.depth = 64, .log_stride = 6, .offset = 0, .capacity = 0, .max_entries = 0},
		 4, false);
	complete_send(qp, 0);
	EXPECT_THAT(cq.poll_ids(), ElementsAre(5));
}

TEST_P(AnyFormat, NothingCompletesTwiceOrUnasked)
{
	TestSrq<UserEnv> srq{GetParam(), 3, 1};
	TestQp qp{cq, demand_of(Transport::rc), {}, &srq};
	qp.post(send(5));
	srq.post(receive_request(6));
	for (const u32 index : {1, 0, 0}) {
		complete_send(qp, index);
		complete(number_of(qp), srq.geometry, index, false);
	}
	EXPECT_THAT(cq.poll_ids(), ElementsAre(5, 6));
}

TEST_P(AnyFormat, SurvivesRandomEntries)
{
	TestSrq<UserEnv> srq{GetParam(), 3, 1};
	TestQp sharing{cq, demand_of(Transport::rc), {.number = 1}, &srq},
		plain{cq, demand_of(Transport::rc), {.number = 2}};
	std::mt19937 random{1};
	std::set<u64> outstanding;
	u32 completions = 0;
	for (u64 id = 0; id < 9000; id += 3) {
		for (const auto &[error, posted] : {std::pair{plain.post(send(id)), id},
						    {plain.post(receive_request(id + 1)), id + 1},
						    {srq.post(receive_request(id + 2)), id + 2}})
			if (error == Error::none)
				outstanding.insert(posted);
		Dwords cqe(8);
		std::ranges::generate(cqe, std::ref(random));
		cqe[0] %= 4;
		cqe[6] &= id % 2 ? 0x000301ff : ~0U;
		cqe[7] &= ~0x80U;
		cq.produce(cqe);
		for (const u64 done : cq.poll_ids()) {
			ASSERT_EQ(outstanding.erase(done), 1U);
			++completions;
		}
		Recorder::take();
	}
	EXPECT_GT(completions, 300U);
}

TEST_P(AnyFormat, ADeadCardsRequestsAreFlushedOnceAfterItsOwnEntries)
{
	TestQp qp{cq, demand_of(Transport::rc), {.number = 1}},
		reset{cq, demand_of(Transport::rc), {.number = 2}};
	qp.post(send(0), 3);
	reset.post(send(100));
	complete_send(qp, 0);
	cq.is_alive = 0;
	reset.qp.enter(QpState::reset);

	std::vector<std::array<u64, 3>> seen;
	const auto poll = [&](int wanted) {
		for (const ibv_wc &completion : cq.poll(wanted))
			seen.push_back({completion.wr_id, completion.status, completion.qp_num});
	};
	poll(2);
	EXPECT_TRUE(cq.cq.has_completions());
	poll(1);
	EXPECT_FALSE(cq.cq.has_completions());
	EXPECT_EQ(qp.post(receive_request(10)), Error::none);
	poll(8);
	poll(8);
	constexpr u64 flushed = IBV_WC_WR_FLUSH_ERR;
	EXPECT_EQ(seen, (decltype(seen){{0, 0, 1}, {1, flushed, 1}, {2, flushed, 1}, {10, flushed, 1}}));
}

// Every place in the ring, growing and shrinking, with a poll or a purge before or after the command returns.
TEST_P(AnyFormat, ResizeKeepsEntriesInOrder)
{
	for (u32 variant = 0; variant < 16 * 2 * 3; ++variant) {
		const u32 start = variant % 16, capacity = variant / 16 % 2 ? 31 : 3,
			  meanwhile = variant / 32;
		TestCq<UserEnv> fresh{GetParam(), 7, cq.geometry.entry_size};
		TestQp qp{fresh, demand_of(Transport::rc, 32), {.number = 1}},
			reset{fresh, demand_of(Transport::rc), {.number = 2}};
		u32 counter = 0;
		const auto finish_one = [&] { complete(fresh, 1, qp.geometry.send, counter++, true); };
		qp.post(send(0), 24);
		reset.post(send(100));
		while (counter < start) {
			finish_one();
			fresh.poll();
		}
		finish_one();
		finish_one();

		const CqGeometry geometry = *plan_cq(100, capacity, cq.geometry.entry_size);
		Pages pages{geometry.bytes()};
		ASSERT_EQ(fresh.cq.begin_resize(*plan_cq(100, 1, geometry.entry_size), {&pages}),
			  Error::invalid);
		ASSERT_EQ(fresh.cq.begin_resize(geometry, {&pages}), Error::none);
		fresh.move_to(geometry, pages);
		if (meanwhile == 1) {
			complete(fresh, 2, reset.geometry.send, 0, true);
			reset.qp.enter(QpState::reset);
		}
		finish_one();
		if (meanwhile != 2)
			fresh.cq.finish_resize();
		ASSERT_THAT(fresh.poll_ids(), ElementsAre(start, start + 1, start + 2)) << variant;
		fresh.cq.finish_resize();
		for (u32 more = 0; more < 5; ++more) {
			finish_one();
			ASSERT_THAT(fresh.poll_ids(), ElementsAre(counter - 1)) << variant;
		}
	}
}

struct ConnectxCompletion : testing::Test {
	TestCq<UserEnv> cq{Format::connectx};
	TestQp<UserEnv> qp{cq, demand_of(Transport::rc)};
};

TEST_F(ConnectxCompletion, AShortScatterListEndsWithTheSentinel)
{
	std::array entries{ibv_sge{}, second_entry};
	Recorder::observer = [&](const std::string &) { EXPECT_EQ(qp.receive_record, 0U); };
	qp.post(receive_request(0, entries));
	EXPECT_THAT(qp.receive_wqe(0, 8),
		    ElementsAre(0x200, 0xaaaa0002, 0x33333333, 0x44444444, 0, 0x100, 0, 0));
	EXPECT_THAT(dwords_at(&qp.receive_record, 1), ElementsAre(1));
	EXPECT_THAT(Recorder::take(), ElementsAre("write-write"));
}

// A single entry and a list take different paths.
TEST_F(ConnectxCompletion, TheRecordCountsOnlyWholeReceives)
{
	std::array entries{first_entry, second_entry};
	for (const u32 index : {0, 1}) {
		std::vector<std::pair<u32, Dwords>> views;
		Recorder::observer = [&](const std::string &) {
			views.emplace_back(dwords_at(&qp.receive_record, 1)[0], qp.receive_wqe(index, 8));
		};
		qp.post(receive_request(0, {entries.data(), index + 1}));
		EXPECT_THAT(views, ElementsAre(std::pair{index, qp.receive_wqe(index, 8)}));
		EXPECT_THAT(dwords_at(&qp.receive_record, 1), ElementsAre(index + 1));
	}
}

TEST_F(ConnectxCompletion, ReadsTheBodyAfterTheOwnerBit)
{
	qp.post(receive_request(7));
	Recorder::take();
	EXPECT_THAT(cq.poll(), IsEmpty());
	EXPECT_THAT(Recorder::take(), IsEmpty());

	// An unknown QP would send the poll to the general code, which has a barrier of its own.
	cq.produce({0xabcdef, 0, 0, 0, 0, 0, 0, 0x01});
	Recorder::observer = [&](const std::string &step) {
		const Dwords body{0xabcdef, 0x12, 0x83000777, 0x50001234, 0, 99};
		for (u32 i = 0; step == "read-read" && i < body.size(); ++i)
			put(cq.entry(0) + 4 * i, Be32{body[i]});
	};
	const ibv_wc completion = cq.poll().at(0);
	EXPECT_THAT(Recorder::take(), ElementsAre("read-read", "read-write"));
	EXPECT_THAT((Dwords{completion.opcode, completion.qp_num, completion.byte_len, completion.src_qp,
			    completion.slid, completion.sl, completion.dlid_path_bits, completion.wc_flags,
			    completion.pkey_index}),
		    ElementsAre(IBV_WC_RECV, 0xabcdef, 99, 0x777, 0x1234, 5, 3, IBV_WC_GRH, 0x12));
}

TEST_F(ConnectxCompletion, ReadsASendsCounterAfterTheOwnerBit)
{
	qp.post(send_request(IBV_WR_SEND), 2);
	cq.produce({0xabcdef, 0, 0, 0, 0, 0, 0, 0x4a});
	Recorder::observer = [&](const std::string &step) {
		if (step == "read-read")
			put(cq.entry(0) + 24, Be32{1 << 16});
	};
	EXPECT_THAT(cq.poll_ids(), ElementsAre(1));
}

TEST_F(ConnectxCompletion, ReadsAnErrorAfterTheOwnerBit)
{
	qp.post(receive_request());
	cq.produce({0xabcdef, 0, 0, 0, 0, 0, 0x05, 0x1e});
	Recorder::observer = [&](const std::string &step) {
		if (step == "read-read")
			put(cq.entry(0) + 24, Be32{0x04});
	};
	EXPECT_EQ(cq.poll().at(0).status, IBV_WC_LOC_PROT_ERR);
}

TEST_F(ConnectxCompletion, APurgeReadsEachEntryAfterItsOwnerBit)
{
	qp.post(receive_request(), 2);
	for (u32 index = 0; index < 2; ++index)
		cq.produce({0, 0, 0, 0, 0, 0, 0, 0x01});
	u32 arrived = 0;
	Recorder::observer = [&](const std::string &step) {
		if (step == "read-read")
			put(cq.entry(arrived++), Be32{0xabcdef});
	};
	qp.qp.enter(QpState::reset);
	EXPECT_THAT(dwords_at(&cq.index_record, 1), ElementsAre(2));
}

TEST_F(ConnectxCompletion, APurgeMovesEntriesBeforeItFreesTheirPlaces)
{
	qp.post(receive_request());
	for (const u32 number : {1, 0xabcdef})
		cq.produce({number, 0, 0, 0, 0, 0, 0, 0x01});
	std::vector<Dwords> views;
	Recorder::observer = [&](const std::string &step) {
		if (step == "write-write")
			views.push_back({dwords_at(cq.entry(1), 1)[0], dwords_at(&cq.index_record, 1)[0]});
	};
	qp.qp.enter(QpState::reset);
	EXPECT_THAT(views, testing::Contains(Dwords{1, 0}));
	EXPECT_THAT(dwords_at(&cq.index_record, 1), ElementsAre(1));
}

TEST_F(ConnectxCompletion, ReportsAnInvalidatedKeyInHostOrder)
{
	qp.post(receive_request());
	cq.produce({0xabcdef, 0xeeee0001, 0, 0, 0, 0, 0, 0x03});
	const ibv_wc completion = cq.poll().at(0);
	EXPECT_THAT((Dwords{completion.wc_flags, completion.invalidated_rkey}),
		    ElementsAre(IBV_WC_WITH_INV, 0xeeee0001));
}

TEST_F(ConnectxCompletion, OnlyAnXrcTargetsEntryNamesAnSrq)
{
	TestSrq<UserEnv> xrc{Format::connectx, 3, 1};
	TestQp plain{cq, demand_of(Transport::rc), {.number = 1}};
	cq.xrc_queues[SrqNumber{xrc.number}] = &xrc.srq.queue();
	xrc.post(receive_request(10), 3);
	plain.post(receive_request(20));
	cq.produce({1, 0, xrc.number, 0, 0, 0, 0, 0x01});
	cq.produce({0x800002, 0, xrc.number, 0, 0, 0, 1 << 16, 0x01});
	const auto done = cq.poll();
	EXPECT_THAT((std::vector<u64>{done.at(0).wr_id, done.at(1).wr_id, done.at(1).qp_num}),
		    ElementsAre(20, 11, 0x800002));

	cq.produce({0x800002, 0, xrc.number, 0, 0, 0, 0, 0x01});
	cq.xrc_queues.clear();
	cq.cq.purge_unknown_srqs();
	EXPECT_FALSE(cq.cq.has_completions());
}

// A reset closes the QP first, and may then have to wait for a poll to end.
TEST_F(ConnectxCompletion, TheKernelCompletesAClosedQpsReceivesUntilTheyArePurged)
{
	TestCq<KernelEnv> kernel_cq{Format::connectx};
	TestSrq<KernelEnv> srq{Format::connectx, 3, 1};
	QpDemand demand = demand_of(Transport::rc);
	demand.uses_srq = true;
	TestQp closing{kernel_cq, demand, {}, &srq};
	const ibv_recv_wr request = receive_request(7), *refused = nullptr;
	ASSERT_EQ(srq.srq.post(&request, &refused), Error::none);
	kernel_cq.produce({0xabcdef, 0, 0, 0, 0, 0, 0, 0x01});

	closing.qp.send.shut(Gate::closed);
	EXPECT_THAT(kernel_cq.poll_ids(), ElementsAre(7));
	EXPECT_EQ(kernel_cq.cq.ring().recent, nullptr);
}

TEST_F(ConnectxCompletion, TranslatesEachSyndrome)
{
	const std::map<u32, ibv_wc_status> statuses{
		{0x01, IBV_WC_LOC_LEN_ERR},    {0x02, IBV_WC_LOC_QP_OP_ERR},
		{0x04, IBV_WC_LOC_PROT_ERR},   {0x05, IBV_WC_WR_FLUSH_ERR},
		{0x06, IBV_WC_MW_BIND_ERR},    {0x10, IBV_WC_BAD_RESP_ERR},
		{0x11, IBV_WC_LOC_ACCESS_ERR}, {0x12, IBV_WC_REM_INV_REQ_ERR},
		{0x13, IBV_WC_REM_ACCESS_ERR}, {0x14, IBV_WC_REM_OP_ERR},
		{0x15, IBV_WC_RETRY_EXC_ERR},  {0x16, IBV_WC_RNR_RETRY_EXC_ERR},
		{0x22, IBV_WC_REM_ABORT_ERR},  {0x7f, IBV_WC_GENERAL_ERR},
		{0x00, IBV_WC_GENERAL_ERR}};
	for (const auto &[syndrome, status] : statuses) {
		qp.post(receive_request());
		cq.produce({0xabcdef, 0, 0, 0, 0, 0, 0xab00 | syndrome, 0x1e});
		const ibv_wc completion = cq.poll().at(0);
		EXPECT_EQ(completion.status, status);
		EXPECT_EQ(completion.vendor_err, 0xabU);
	}
}

TEST_F(ConnectxCompletion, ArmsWithARecordAndASequenceNumber)
{
	cq.cq.ring().consumed = 0x7f000005;
	Dwords at_barrier;
	Recorder::observer = [&](const std::string &step) {
		if (step == "write-doorbell")
			at_barrier = dwords_at(&cq.index_record, 2);
	};
	cq.cq.arm(false);
	EXPECT_THAT(at_barrier, ElementsAre(0, 0x12000005));
	for (u32 events = 0; events < 3; ++events)
		cq.cq.note_event();
	cq.cq.arm(true);
	EXPECT_THAT(Recorder::take(), ElementsAre("write-doorbell", "20=12000cc100000005", "write-doorbell",
						  "20=01000cc100000005"));
}

} // namespace
} // namespace ridge::test
