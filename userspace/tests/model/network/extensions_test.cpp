// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// XRC, changes to keys, masked atomics, path migration, counts of errors, traps and the capture.
#include "tests/model/network/bench.hpp"

namespace ridge::model::bench {
namespace {

using enum Syndrome;
using ib::Mad;
using ib::Notice;
using ib::PortInfo;
using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;

class Extensions : public Bench {
protected:
	void SetUp() override
	{
		activate();
		connect();
	}

	// With a tap, every packet goes through its bytes on the wire.
	void connect(Service service = Service::rc)
	{
		fabric.set_tap([this](const Port &from, Bytes &) { return from.number() != dead_port; });
		from_a.service = from_b.service = service;
		a.create_qp(qp, from_a);
		b.create_qp(qp, from_b);
	}

	Syndrome outcome(const SendRequest &request)
	{
		a.host.sent.clear();
		a.post(request);
		run(1s);
		return a.host.sent.at(0).syndrome;
	}

	static SendRequest invalidating(u32 key, u32 length = 8)
	{
		SendRequest send = request(Operation::send_invalidate, 0, length);
		send.immediate = key;
		return send;
	}

	static SendRequest local_invalidate(u32 key)
	{
		return {.operation = Operation::local_invalidate,
			.signaled = true,
			.key_change = Invalidation{key}};
	}

	QpAttributes from_a = attributes_to(b);
	QpAttributes from_b = attributes_to(a);
	u8 dead_port = 0;
};

TEST_F(Extensions, AKeyChangesInOrderAndOnceDespiteRetries)
{
	a.post(request(Operation::send, 0, 8));
	a.post(local_invalidate(good_key));
	a.post(request(Operation::write, 0, 8));
	run(10ms);
	EXPECT_THAT(a.host.key_changes, IsEmpty());

	b.post_receive(0, 8);
	a.post(local_invalidate(bad_key));
	a.post(request(Operation::write, 0, 8));
	run(10ms);
	EXPECT_THAT(syndromes(a.host.sent), ElementsAre(none, none, none, window_bind, flushed));
	EXPECT_EQ(a.host.key_changes.size(), 2U);
	EXPECT_EQ(a.monitor.counter("local_invalidations"), 1U);
}

TEST_F(Extensions, ASendInvalidatesThePeersKey)
{
	for (const u32 length : {0, 3000}) {
		b.post_receive(0, length);
		EXPECT_EQ(outcome(invalidating(good_key, length)), none);
		EXPECT_EQ(b.host.received.back().operation, Operation::send_invalidate);
		EXPECT_EQ(b.host.received.back().immediate, good_key);
	}
	ASSERT_EQ(b.host.key_changes.size(), 2U);
	EXPECT_TRUE(std::get<Invalidation>(b.host.key_changes[0]).by_peer);

	b.post_receive(0, 8);
	a.post(invalidating(bad_key));
	run(1s);
	EXPECT_EQ(a.host.sent.back().syndrome, retry_exceeded) << "no NAK answers it";
	EXPECT_EQ(b.host.received.back().syndrome, remote_access);
	EXPECT_EQ(b.state(), QpState::error);
}

TEST_F(Extensions, NeedAReliableQpAndAPeerThatHasThem)
{
	from_b.extended_operations = false;
	for (const SendRequest &send : {invalidating(good_key), request(Operation::masked_fetch_add, 0, 8)}) {
		connect();
		b.post_receive(0, 8);
		EXPECT_EQ(outcome(send), remote_invalid_request);
		connect(Service::uc);
		EXPECT_EQ(outcome(send), local_qp_operation);
	}
	EXPECT_THAT(b.host.key_changes, IsEmpty());
}

class Xrc : public Extensions {
protected:
	static constexpr SrqNumber first{1}, second{2}, foreign{3}, plain{4}, other_pd{5}, missing{6};

	void SetUp() override
	{
		activate();
		from_b.pd = PdNumber{99};
		connect(Service::xrc);
		for (const SrqNumber srq : {first, second, foreign, plain, other_pd}) {
			auto receives = std::make_unique<ScriptedReceives>();
			receives->requests.push_back({.segments = {{raw(srq) * 0x1000, 0x1000, good_key}}});
			b.adapter.create_srq(srq, srq == other_pd ? from_b.pd : pd, std::move(receives));
			if (srq != plain)
				b.adapter.offer_to_xrc(srq, {srq == foreign, CqNumber{10 + raw(srq)}});
		}
	}

	static SendRequest to(SrqNumber srq, Operation operation = Operation::send, u32 length = 3000)
	{
		SendRequest send = request(operation, 0, length, 0x8000);
		send.remote_srq = srq;
		return send;
	}
};

TEST_F(Xrc, EachSendChoosesItsSrqAndThatSrqsCq)
{
	a.host.put(0, pattern(3000));
	b.adapter.arm_srq(first, 1);
	EXPECT_EQ(outcome(to(second)), none);
	EXPECT_EQ(outcome(to(first)), none);

	EXPECT_THAT(b.host.cqs, ElementsAre(CqNumber{12}, CqNumber{11}));
	EXPECT_EQ(b.host.received.at(0).xrc_srq, second);
	EXPECT_EQ(b.host.get(0x2000, 3000), pattern(3000));
	EXPECT_THAT(b.host.srq_events, ElementsAre(SrqEvent::limit_reached));
	EXPECT_EQ(b.monitor.counter("xrc_messages"), 2U);
}

TEST_F(Xrc, RdmaUsesTheSrqsPd)
{
	for (const Operation operation : {Operation::write, Operation::read, Operation::fetch_add}) {
		connect(Service::xrc);
		EXPECT_EQ(outcome(to(first, operation, 8)), none);
		EXPECT_EQ(outcome(to(other_pd, operation, 8)), remote_access);
	}
}

TEST_F(Xrc, TheSrqMustBeInTheTargetsDomain)
{
	for (const SrqNumber srq : {foreign, plain, missing}) {
		connect(Service::xrc);
		EXPECT_EQ(outcome(to(srq)), remote_invalid_request);
	}
	EXPECT_THAT(b.host.received, IsEmpty());
}

TEST_F(Xrc, AnSrqMayGoInTheMiddleOfAMessage)
{
	unsigned packets = 0;
	fabric.set_tap([&](const Port &, Bytes &) { return ++packets != 3; });
	a.post(to(first));
	run();
	b.adapter.destroy_srq(first);
	run(1s);
	EXPECT_THAT(syndromes(a.host.sent), ElementsAre(remote_invalid_request));
	EXPECT_THAT(b.host.received, IsEmpty());
}

// The alternate path joins the second ports.
class Migration : public Extensions {
protected:
	void SetUp() override
	{
		for (Side *side : {&a, &b})
			side->adapter.open_port(2);
		for (const auto state : {ib::PortState::armed, ib::PortState::active})
			for (Side *side : {&a, &b})
				side->ask(set_request(ib::Attribute::port_info, 2,
						      PortInfo{}
							      .set(PortInfo::lid, side->lid + 1)
							      .set(PortInfo::state, state)));
		from_a.alternate = {{.port = 2, .dlid = static_cast<u16>(b.lid + 1)}, 0, 8};
		from_b.alternate = {{.port = 2, .dlid = static_cast<u16>(a.lid + 1)}, 0, 8};
		from_a.migration = from_b.migration = MigrationState::rearm;
		Extensions::SetUp();
	}

	Syndrome write() { return outcome(request(Operation::write, 0, 3000)); }
	static MigrationState state_of(const Side &side) { return side.adapter.query_qp(qp)->migration; }

	void expect_migrated()
	{
		for (const Side *side : {&a, &b}) {
			EXPECT_EQ(state_of(*side), MigrationState::migrated);
			EXPECT_THAT(side->host.qp_events, ElementsAre(QpEvent::path_migrated));
		}
	}
};

TEST_F(Migration, FollowsTheFailureOfThePrimaryPath)
{
	ASSERT_EQ(write(), none);
	EXPECT_THAT((std::array{state_of(a), state_of(b)}), Each(MigrationState::armed));
	dead_port = 1;
	EXPECT_EQ(write(), none);
	expect_migrated();
	dead_port = 2;
	EXPECT_EQ(write(), retry_exceeded);
}

TEST_F(Migration, FollowsSoftwaresRequest)
{
	ASSERT_EQ(write(), none);
	from_a.migration = MigrationState::migrated;
	a.adapter.modify_qp(qp, QpState::rts, from_a);
	EXPECT_EQ(write(), none);
	EXPECT_EQ(a.monitor.counter("retransmissions"), 0U);
	expect_migrated();
}

TEST_F(Migration, NeedsBothEndsRearmed)
{
	from_b.migration = MigrationState::migrated;
	connect();
	ASSERT_EQ(write(), none);
	EXPECT_EQ(state_of(a), MigrationState::rearm);
	dead_port = 1;
	EXPECT_EQ(write(), retry_exceeded);
}

TEST_F(Migration, ARequestByAnotherPathIsRefused)
{
	from_b.alternate.path.dlid = 0x77;
	connect();
	ASSERT_EQ(write(), none);
	dead_port = 1;
	EXPECT_EQ(write(), retry_exceeded);
	EXPECT_THAT(b.host.qp_events,
		    testing::AllOf(testing::Not(IsEmpty()), Each(QpEvent::path_migration_failed)));
	EXPECT_EQ(state_of(b), MigrationState::armed);
}

TEST_F(Extensions, EachEndCountsItsErrorsAndItsTraffic)
{
	from_a.rnr_retry = 1;
	from_a.counter_set = 3;
	connect();
	EXPECT_EQ(outcome(request(Operation::send, 0, 8)), rnr_retry_exceeded);
	EXPECT_EQ(a.adapter.counter_set(3).sent.bytes, 2U * (8 + 12 + 8 + 4));
	EXPECT_EQ(a.adapter.counter_set(3).received.packets, 2U);
	connect();
	EXPECT_EQ(outcome(request(Operation::write, 0, 8, memory_size)), remote_access);
	connect();
	dead_port = 1;
	EXPECT_EQ(outcome(request(Operation::write, 0, 8)), retry_exceeded);

	TransportErrors &sender = a.adapter.errors(1), &receiver = b.adapter.errors(1);
	EXPECT_EQ(sender.rnr_naks_received, 2U);
	EXPECT_EQ(receiver.rnr_naks_sent, 2U);
	EXPECT_EQ(sender.sending[remote_access], 1U);
	EXPECT_EQ(receiver.receiving[remote_access], 1U);
	EXPECT_EQ(sender.ack_timeouts, 8U);
}

class Traps : public Extensions {
protected:
	static constexpr QpNumber smi{8};

	void SetUp() override
	{
		Extensions::SetUp();
		b.adapter.set_special_qps(SpecialQp::smi, smi);
		b.create_qp(smi, {.service = Service::mlx, .pd = pd});
		b.adapter.configure_port(1, {.capability_mask = ib::port_capability::traps});
		b.set_port_info(b.port_info().set(PortInfo::sm_lid, a.lid));
		for (unsigned i = 0; i < 3; ++i)
			b.post_receive(0, 512, smi);
	}

	// Expects that exactly one has come since the last call.
	Notice trap()
	{
		run();
		const auto received = std::exchange(b.host.received, {});
		EXPECT_THAT(received, ElementsAre(testing::Field(&Completion::source_lid, 0)));
		const Mad mad = *record_from<Mad>(b.host.get(sizeof(ib::Grh), sizeof(Mad)));
		EXPECT_EQ(mad.get(Mad::method), ib::Method::trap);
		return mad.get(Mad::data<Notice>);
	}
};

TEST_F(Traps, TellOfANewCapabilityMaskOrDescription)
{
	constexpr u32 mask = ib::port_capability::traps | ib::port_capability::is_sm;
	b.adapter.configure_port(1, {.capability_mask = mask});
	b.adapter.configure_port(1, {.capability_mask = mask});
	const Notice notice = trap();
	EXPECT_EQ(notice.get(Notice::trap), ib::TrapNumber::local_change);
	EXPECT_EQ(notice.get(Notice::issuer_lid), b.lid);
	EXPECT_EQ(notice.get(Notice::capability_mask), mask);

	b.adapter.set_description("new");
	EXPECT_TRUE(trap().get(Notice::description_changed));
}

TEST_F(Traps, TellOfBadKeysOnceASecond)
{
	from_a.pkey_index = 1;
	connect();
	EXPECT_EQ(outcome(request(Operation::write, 0, 8)), retry_exceeded);
	EXPECT_EQ(trap().get(Notice::trap), ib::TrapNumber::bad_pkey);

	from_a.pkey_index = 0;
	connect(Service::ud);
	SendRequest datagram = request(Operation::send, 0, 8);
	datagram.path.dlid = b.lid;
	datagram.path_pd = pd;
	datagram.remote_qp = qp;
	datagram.qkey = qkey + 1;
	EXPECT_EQ(outcome(datagram), none);
	const Notice notice = trap();
	EXPECT_EQ(notice.get(Notice::trap), ib::TrapNumber::bad_qkey);
	EXPECT_EQ(notice.get(Notice::key), qkey + 1);
	EXPECT_EQ(notice.get(Notice::slid), a.lid);
}

TEST_F(Extensions, ACaptureHoldsEachPacketOnce)
{
	constexpr std::size_t file_header = 24, frame_header = 16, size_in_header = 8, erf_header = 16;
	Bytes file(4096);
	std::FILE *stream = fmemopen(file.data(), file.size(), "w");
	fabric.capture_to(stream);
	EXPECT_EQ(outcome(request(Operation::write, 0, 8)), none);
	const long written = std::ftell(stream);
	std::fclose(stream);
	file.resize(written);

	std::vector<ib::PacketKind> kinds;
	for (auto rest = std::span{file}.subspan(file_header); !rest.empty();) {
		const u32 size = *record_from<u32>(rest.subspan(size_in_header, sizeof(u32)));
		kinds.push_back(decode(rest.subspan(frame_header, size).subspan(erf_header))
					.value()
					.bth.get(ib::Bth::kind));
		rest = rest.subspan(frame_header + size);
	}
	EXPECT_THAT(kinds, ElementsAre(ib::PacketKind::write_only, ib::PacketKind::acknowledge));
}

} // namespace
} // namespace ridge::model::bench
