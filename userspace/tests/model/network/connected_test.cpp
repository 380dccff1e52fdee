// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// RC and UC: data, errors, and recovery from loss.
#include <random>

#include "tests/model/network/bench.hpp"

namespace ridge::model::bench {
namespace {

using enum Syndrome;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;

class Connected : public Bench {
protected:
	void SetUp() override
	{
		activate();
		connect();
	}

	void connect()
	{
		a.create_qp(qp, from_a);
		b.create_qp(qp, from_b);
	}

	void use_uc()
	{
		from_a.service = from_b.service = Service::uc;
		connect();
	}

	// Loses the packets, counted from 1 in both directions, for which the function is true.
	void lose(const std::function<bool(unsigned)> &lost)
	{
		fabric.set_tap([lost, count = 0U](const Port &, Bytes &) mutable { return !lost(++count); });
	}

	static u64 word(const Side &side, u64 address)
	{
		u64 value = 0;
		std::ranges::copy(side.host.get(address, sizeof(value)), writable_bytes_of(value).begin());
		return value;
	}

	static SendRequest fetch_add(u64 address, u64 remote_address, u64 addend)
	{
		SendRequest add = request(Operation::fetch_add, address, sizeof(u64), remote_address);
		add.swap_or_add = addend;
		return add;
	}

	QpAttributes from_a = attributes_to(b);
	QpAttributes from_b = attributes_to(a);
};

TEST_F(Connected, AReadWithAnEmptyInlineEntryFails)
{
	SendRequest read = request(Operation::read, 0, 0);
	read.segments[0].is_inline = true;
	a.post(read);
	run();
	EXPECT_THAT(syndromes(a.host.sent), ElementsAre(local_qp_operation));
}

TEST_F(Connected, AWriteWithImmediateAndABadKeyFailsTheReceive)
{
	SendRequest write = request(Operation::write_immediate, 0, 8);
	write.rkey = bad_key;
	b.post_receive(0, 0);
	a.post(write);
	run();
	EXPECT_THAT(syndromes(a.host.sent), ElementsAre(remote_access));
	EXPECT_THAT(syndromes(b.host.received), ElementsAre(local_access));
	EXPECT_THAT(b.host.qp_events, IsEmpty());
}

TEST_F(Connected, ASendPostedBeforeRtsWaitsForTheNextDoorbell)
{
	a.adapter.create_qp(qp, from_a, std::make_unique<ScriptedSends>(),
			    std::make_unique<ScriptedReceives>());
	a.post(request(Operation::write, 0, 8));
	a.start_qp(qp, from_a);
	run(1s);
	EXPECT_THAT(a.host.sent, IsEmpty());

	a.post(request(Operation::write, 8, 8));
	run();
	EXPECT_THAT(syndromes(a.host.sent), ElementsAre(none, none));
}

TEST_F(Connected, MovesEveryByteAroundTheMtu)
{
	for (const u32 size : {0, 1, 1023, 1024, 1025, 2048, 100'001}) {
		const Bytes data = pattern(size, size + 1);
		a.host.put(3, data);
		b.post_receive(0x20001, size);
		a.post(request(Operation::send, 3, size));
		a.post(request(Operation::write, 3, size, 0x40002));
		a.post(request(Operation::read, 0x60005, size, 0x40002));
		run();

		EXPECT_EQ(b.host.get(0x20001, size), data);
		EXPECT_EQ(b.host.received.back().byte_count, size);
		EXPECT_EQ(a.host.get(0x60005, size), data);
		EXPECT_EQ(b.host.memory[0x40002 + size], 0);
	}
	EXPECT_THAT(syndromes(a.host.sent), AllOf(testing::SizeIs(21), Each(none)));
	EXPECT_EQ(a.monitor.counter("rdma_reads"), 7U);
	EXPECT_EQ(a.monitor.counter("retransmissions"), 0U);
}

TEST_F(Connected, CarriesImmediateDataAndSolicitation)
{
	SendRequest write = request(Operation::write_immediate, 0, 3000, 0x1000);
	write.immediate = 0xfeedf00d;
	write.solicited = true;
	write.signaled = false;
	b.post_receive(0, 0);
	a.post(write);
	run();

	ASSERT_EQ(b.host.received.size(), 1U);
	const Completion &completion = b.host.received[0];
	EXPECT_EQ(completion.operation, Operation::write_immediate);
	EXPECT_EQ(completion.immediate, 0xfeedf00d);
	EXPECT_EQ(completion.byte_count, 3000U);
	EXPECT_TRUE(completion.solicited);
	EXPECT_THAT(a.host.sent, IsEmpty());
}

TEST_F(Connected, AtomicsReturnTheOriginalValue)
{
	SendRequest swap = request(Operation::compare_swap, 8, 8, 0x100);
	swap.compare = 5;
	swap.swap_or_add = 77;
	a.post(fetch_add(0, 0x100, 5));
	a.post(swap);
	swap.segments[0].address = 16;
	swap.swap_or_add = 99;
	a.post(swap);
	run();

	EXPECT_THAT((std::array{word(a, 0), word(a, 8), word(a, 16), word(b, 0x100)}),
		    ElementsAre(0, 5, 77, 77));
}

TEST_F(Connected, AFenceWaitsForTheReadBeforeIt)
{
	const Bytes data = pattern(100'000);
	b.host.put(0, data);
	SendRequest write = request(Operation::write, 0, data.size(), 0x40000);
	write.fence = true;
	a.post(request(Operation::read, 0, data.size(), 0));
	a.post(write);
	run();
	EXPECT_EQ(b.host.get(0x40000, data.size()), data);
}

TEST_F(Connected, LoopsBackWithoutTouchingTheCable)
{
	lose([](unsigned) { return true; });
	a.create_qp(qp, attributes_to(a));
	a.host.put(0, pattern(5000));
	a.post(request(Operation::write, 0, 5000, 0x8000));
	run();
	EXPECT_EQ(a.host.get(0x8000, 5000), pattern(5000));
}

TEST_F(Connected, AStalledProcessCausesNoRetry)
{
	from_a.ack_timeout = 1;
	from_a.retry_count = 0;
	connect();
	a.post(request(Operation::write, 0, 300'000, 0));
	a.post(request(Operation::read, 0, 300'000, 0));
	Scheduler &scheduler = environment.scheduler;
	while (scheduler.run_one(scheduler.now()))
		scheduler.catch_up(scheduler.now() + 5s);
	EXPECT_THAT(syndromes(a.host.sent), ElementsAre(none, none));
}

TEST_F(Connected, OneTurnDoesBoundedWork)
{
	run();
	a.post(request(Operation::write, 0, memory_size, 0));
	environment.scheduler.run_one(environment.scheduler.now());
	EXPECT_EQ(a.monitor.counter("packets_sent"), 32U);
}

class Lossy : public Connected, public testing::WithParamInterface<u32> {};

TEST_P(Lossy, EachRequestTakesEffectOnceAndInOrder)
{
	constexpr u32 rounds = 12, slot = 0x3000, sends = 0x40000, writes = 0x80000, reads = 0xc0000,
		      sums = 0xf0000;
	std::minstd_rand random{GetParam()};
	fabric.set_tap([&](const Port &, Bytes &frame) {
		if (random() % 30 == 0)
			frame[random() % frame.size()] ^= 1 << random() % 8;
		return random() % 20 != 0;
	});

	const Bytes data = pattern(u64{rounds} * slot, GetParam());
	a.host.put(0, data);
	for (u32 at = 0; at < data.size(); at += slot) {
		b.post_receive(sends + at, slot);
		a.post(request(Operation::send, at, slot));
		a.post(request(Operation::write, at, slot, writes + at));
		a.post(request(Operation::read, reads + at, slot, writes + at));
		a.post(fetch_add(sums + at / slot * sizeof(u64), 0, 1));
	}
	run(10s);

	EXPECT_THAT(syndromes(a.host.sent), AllOf(testing::SizeIs(4 * rounds), Each(none)));
	EXPECT_EQ(b.host.received.size(), rounds);
	EXPECT_EQ(b.host.get(sends, data.size()), data);
	EXPECT_EQ(a.host.get(reads, data.size()), data);
	for (u32 round = 0; round < rounds; ++round)
		EXPECT_EQ(word(a, sums + round * sizeof(u64)), round);
	EXPECT_EQ(word(b, 0), rounds);
	EXPECT_GT(a.monitor.counter("retransmissions"), 0U);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Lossy, testing::Range(1U, 7U));

TEST_F(Connected, ADeadLinkExhaustsTheRetriesAndFlushesTheRest)
{
	lose([](unsigned) { return true; });
	a.post(request(Operation::write, 0, 8));
	a.post(request(Operation::write, 0, 8));
	run(7 * 256 * 4096ns);
	EXPECT_THAT(a.host.sent, IsEmpty());
	run(256 * 4096ns);
	EXPECT_THAT(syndromes(a.host.sent), ElementsAre(retry_exceeded, flushed));
	EXPECT_EQ(a.state(), QpState::error);
}

TEST_F(Connected, WaitsForAReceiverThatIsNotReady)
{
	a.post(request(Operation::send, 0, 3000));
	run(100ms);
	EXPECT_THAT(a.host.sent, IsEmpty());
	EXPECT_NEAR(b.monitor.counter("rnr_naks"), 100ms / 640us, 2);
	b.post_receive(0, 3000);
	run(1ms);
	EXPECT_THAT(syndromes(a.host.sent), ElementsAre(none));
}

TEST_F(Connected, GivesUpAfterTheRnrRetries)
{
	from_a.rnr_retry = 2;
	connect();
	a.post(request(Operation::send, 0, 8));
	run(1s);
	EXPECT_THAT(syndromes(a.host.sent), ElementsAre(rnr_retry_exceeded));
	EXPECT_EQ(b.monitor.counter("rnr_naks"), 3U);
}

TEST_F(Connected, ALocalErrorCompletesAfterWhatCameBefore)
{
	SendRequest bad = request(Operation::write, 0, 8);
	bad.segments[0].key = bad_key;
	bad.signaled = false;
	for (const SendRequest &each :
	     {request(Operation::read, 0, 50'000), bad, request(Operation::write, 0, 8)})
		a.post(each);
	run();
	EXPECT_THAT(syndromes(a.host.sent), ElementsAre(none, local_protection, flushed));
	EXPECT_EQ(b.state(), QpState::rts);
}

TEST_F(Connected, TheResponderRefusesWhatIsNotAllowed)
{
	const auto refused = [&](SendRequest bad, u32 rkey, Syndrome syndrome, QpEvent event) {
		connect();
		bad.rkey = rkey;
		a.post(bad);
		run();
		EXPECT_EQ(a.host.sent.back().syndrome, syndrome);
		EXPECT_THAT(std::exchange(b.host.qp_events, {}), ElementsAre(event));
		EXPECT_EQ(b.state(), QpState::error);
	};
	a.host.put(0, pattern(4096));
	refused(request(Operation::write, 0, 8), read_only_key, remote_access, QpEvent::access_error);
	refused(request(Operation::write, 0, 4096, memory_size - 2048), good_key, remote_access,
		QpEvent::access_error);
	refused(request(Operation::read, 0, 8), bad_key, remote_access, QpEvent::access_error);
	refused(fetch_add(0, 0, 1), read_only_key, remote_access, QpEvent::access_error);
	refused(fetch_add(0, 4, 1), good_key, remote_invalid_request, QpEvent::invalid_request);
	from_b.remote_write = false;
	refused(request(Operation::write, 0, 8), good_key, remote_invalid_request, QpEvent::invalid_request);
	from_b.pd = PdNumber{8};
	refused(request(Operation::read, 0, 8), good_key, remote_access, QpEvent::access_error);
	EXPECT_EQ(b.host.memory, Bytes(memory_size));
}

TEST_F(Connected, ABadReceiveFailsBothEnds)
{
	b.post_receive(0, 1500);
	b.post_receive(0, 1500);
	a.post(request(Operation::send, 0, 1501));
	run();
	connect();
	b.post_receive(0, 8, qp, read_only_key);
	a.post(request(Operation::send, 0, 8));
	run();

	EXPECT_THAT(syndromes(a.host.sent), ElementsAre(remote_invalid_request, remote_operation));
	EXPECT_THAT(syndromes(b.host.received), ElementsAre(local_length, flushed, local_protection));
	EXPECT_THAT(b.host.qp_events, IsEmpty());
}

TEST_F(Connected, AForeignPartitionIsDroppedAndCounted)
{
	a.ask(set_request(ib::Attribute::pkey_table, 0, ib::PkeyBlock{Be16{0x8001}}));
	a.post(request(Operation::write, 0, 8));
	run(1s);
	EXPECT_THAT(syndromes(a.host.sent), ElementsAre(retry_exceeded));
	EXPECT_EQ(b.port_info().get(ib::PortInfo::pkey_violations), 8);
}

TEST_F(Connected, ReceivesPostedInErrorAreFlushedWithoutADoorbell)
{
	b.adapter.modify_qp(qp, QpState::error, from_b);
	run(10s);
	b.post_receive(0, 8);
	run(100ms);
	EXPECT_THAT(syndromes(b.host.received), ElementsAre(flushed));
}

TEST_F(Connected, TheFirstPacketInRtrEstablishesCommunication)
{
	b.adapter.create_qp(qp, from_b, std::make_unique<ScriptedSends>(),
			    std::make_unique<ScriptedReceives>());
	b.adapter.modify_qp(qp, QpState::rtr, from_b);
	a.post(request(Operation::write, 0, 5000));
	run();
	EXPECT_THAT(b.host.qp_events, ElementsAre(QpEvent::communication_established));
}

TEST_F(Connected, DrainingFinishesWhatHasBegunAndStartsNothing)
{
	a.post(request(Operation::send, 0, 8));
	run();
	from_a.report_drained = true;
	a.adapter.modify_qp(qp, QpState::drained, from_a);
	a.post(request(Operation::write, 0, 8));
	run(10ms);
	EXPECT_EQ(a.state(), QpState::draining);

	b.post_receive(0, 8);
	run(10ms);
	EXPECT_THAT(a.host.qp_events, ElementsAre(QpEvent::send_queue_drained));
	EXPECT_EQ(a.host.sent.size(), 1U);
	a.adapter.modify_qp(qp, QpState::rts, from_a);
	run();
	EXPECT_EQ(a.host.sent.size(), 2U);
}

TEST_F(Connected, AnSrqReportsItsLimitOnceAndIsNotFlushed)
{
	auto shared = std::make_unique<ScriptedReceives>();
	shared->requests.resize(5);
	from_b.srq = SrqNumber{3};
	b.adapter.create_srq(*from_b.srq, pd, std::move(shared));
	b.adapter.arm_srq(*from_b.srq, 4);
	connect();
	for (const std::size_t events : {0, 1, 1}) {
		a.post(request(Operation::send, 0, 0));
		run();
		EXPECT_EQ(b.host.srq_events.size(), events);
	}

	b.adapter.fail_qp(qp);
	run(1s);
	EXPECT_THAT(b.host.qp_events, ElementsAre(QpEvent::catastrophic_error, QpEvent::last_wqe_reached));
	EXPECT_EQ(b.adapter.receive_queue(*from_b.srq)->available(), 2U);
}

TEST_F(Connected, UcDropsABrokenMessageAndReusesItsReceive)
{
	use_uc();
	lose([](unsigned count) { return count == 2; });
	a.host.put(0x1000, pattern(2500));
	b.post_receive(0, 3000);
	a.post(request(Operation::send, 0, 3000));
	a.post(request(Operation::send, 0x1000, 2500));
	run(1s);

	EXPECT_THAT(syndromes(a.host.sent), ElementsAre(none, none));
	ASSERT_EQ(b.host.received.size(), 1U);
	EXPECT_EQ(b.host.get(0, b.host.received[0].byte_count), pattern(2500));
	EXPECT_EQ(b.monitor.counter("packets_sent"), 0U);
}

TEST_F(Connected, AUcSendErrorStopsOnlySending)
{
	use_uc();
	a.post(request(Operation::read, 0, 8));
	a.post(request(Operation::write, 0, 8));
	a.post_receive(0, 8);
	b.post(request(Operation::send, 0, 8));
	run();
	EXPECT_EQ(a.state(), QpState::send_error);
	EXPECT_THAT(syndromes(a.host.received), ElementsAre(none));

	a.adapter.modify_qp(qp, QpState::rts, from_a);
	a.post(request(Operation::write, 0, 8));
	run();
	EXPECT_THAT(syndromes(a.host.sent), ElementsAre(local_qp_operation, flushed, none));
}

} // namespace
} // namespace ridge::model::bench
