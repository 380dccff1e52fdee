// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What the firmware adds to completions, paths, counters and links.
#include "ridge/hw/connectx/cqe.hpp"
#include "ridge/hw/connectx/firmware.hpp"
#include "ridge/hw/connectx/port.hpp"
#include "ridge/hw/connectx/registers.hpp"
#include "ridge/hw/ib/mad.hpp"
#include "ridge/hw/ib/subnet.hpp"
#include "ridge/hw/infinihost/cqe.hpp"
#include "ridge/hw/port.hpp"
#include "tests/model/card/fixture.hpp"

namespace ridge::model::card_test {
namespace {

namespace ib = hw::ib;
using hw::QpContext;
using hw::QpMailbox;
using hw::QpPath;

class FeatureTest : public BootedTest {
protected:
	void complete(const Cq &cq, u32 count = 1)
	{
		for (u32 i = 0; i < count; ++i)
			host().complete(cq.number, {.qp = qp, .operation = Operation::send});
	}

	template <class Cqe> Cqe entry_for(Cq &cq, const Completion &completion)
	{
		host().complete(cq.number, completion);
		return std::bit_cast<Cqe>(drain(cq).at(0));
	}

	bool event_within(Duration span)
	{
		environment.scheduler.advance(span);
		return poll(events).has_value();
	}

	void set_paths(QpContext &context, QpPath primary, QpPath alternate) const
	{
		if (family == Family::connectx)
			context.set(cx::QpContext::primary_path, primary)
				.set(cx::QpContext::alternate_path, alternate);
		else
			context.set(ih::QpContext::primary_path, primary.set(ih::QpPath::port, 1))
				.set(ih::QpContext::alternate_path, alternate.set(ih::QpPath::port, 1));
	}

	QpPath primary_path()
	{
		return family == Family::connectx ? query_qp().get(cx::QpContext::primary_path)
						  : query_qp().get(ih::QpContext::primary_path);
	}

	cx::Diagnostics diagnostics(u32 port)
	{
		must(run({Opcode::diag_rprt, 0, port, cx::Diagnostics::transport_errors, raw(mailbox)}));
		return at<cx::Diagnostics>(mailbox);
	}
};

SUITE(Features, FeatureTest, EACH_FAMILY);
SUITE(ConnectXFeatures, FeatureTest, "connectx3");
SUITE(MemFreeFeatures, FeatureTest, "connectx3", "sinai");
SUITE(InfiniHostFeatures, FeatureTest, "sinai,checksums");

TEST_P(ConnectXFeatures, AModeratedEventWaitsForTheCountOrThePeriod)
{
	using Context = cx::CqContext;
	Cq cq = create_cq();
	const auto moderate = [&](u32 count, u32 microseconds) {
		must(give(Opcode::modify_cq,
			  Context{}
				  .set(Context::moderation_count, count)
				  .set(Context::moderation_microseconds, microseconds),
			  raw(cq.number), Context::moderate));
	};
	const auto start_round = [&](u32 entries) {
		acknowledge(cq);
		drain(cq);
		arm(cq);
		complete(cq, entries);
	};

	moderate(3, 500);
	start_round(2);
	EXPECT_FALSE(event_within(499us));
	EXPECT_TRUE(event_within(1us));
	start_round(3);
	EXPECT_TRUE(event_within({}));
	EXPECT_FALSE(event_within(1s));
	start_round(1);
	moderate(3, 0);
	EXPECT_TRUE(event_within({}));
}

TEST_P(ConnectXFeatures, ATimestampIsTheClocksValue)
{
	const u32 clock = fetch<hw::FirmwareInfo>(Opcode::query_fw).get(cx::FirmwareInfo::clock);
	const u64 megahertz = fetch<hw::InitHca>(Opcode::query_hca).get(cx::InitHca::clock_megahertz);
	const auto read_clock = [&] { return u64{read_register(clock)} << 32 | read_register(clock + 4); };
	Cq cq = describe_cq(4);
	must(give(Opcode::sw2hw_cq, cq.context.set(cx::CqContext::timestamps, true), raw(cq.number)));

	const u64 before = read_clock();
	environment.scheduler.advance(60s);
	const auto cqe = entry_for<cx::Cqe>(cq, {.qp = qp, .operation = Operation::send});
	EXPECT_EQ(read_clock() - before, 60'000'000 * megahertz);
	EXPECT_EQ(u64{cqe.get(cx::Cqe::timestamp_high)} << 16 | cqe.get(cx::Cqe::timestamp_low),
		  read_clock());
}

TEST_P(ConnectXFeatures, ACqeNamesTheXrcSrqTheInvalidatedKeyAndTheVendorSyndrome)
{
	using cx::Cqe;
	Cq cq = create_cq();
	Completion completion{.qp = qp,
			      .operation = Operation::send_invalidate,
			      .immediate = 0x1234,
			      .xrc_srq = SrqNumber{100}};
	const auto good = entry_for<Cqe>(cq, completion);
	EXPECT_EQ(good.get(Cqe::opcode), raw(cx::ReceiveOpcode::send_invalidate));
	EXPECT_EQ(good.get(Cqe::immediate), 0x1234U);
	EXPECT_EQ(good.get(Cqe::xrc_srq), SrqNumber{100});

	completion.syndrome = Syndrome::local_length;
	const auto bad = entry_for<Cqe>(cq, completion);
	EXPECT_EQ(bad.get(Cqe::xrc_srq), SrqNumber{100});
	EXPECT_EQ(bad.get(Cqe::vendor_syndrome), 0x81U);
}

TEST_P(ConnectXFeatures, AnXrcTargetNeedsNoReceiveQueue)
{
	QpContext context = describe_qp(create_cq(), hw::QpService::xrc);
	context.set(cx::QpContext::receive_shape, cx::QpContext::shape_with_srq)
		.set(cx::QpContext::record, {});
	EXPECT_EQ(modify_qp(Opcode::rst2init_qp, context, 0, QpNumber{raw(qp) | cx::xrc_qp_bit}), Status::ok);
}

TEST_P(InfiniHostFeatures, ReportChecksumsAndLackXrc)
{
	using ih::Cqe;
	Cq cq = create_cq();
	EXPECT_TRUE(fetch<hw::DeviceLimits>(Opcode::query_dev_cap).get(hw::DeviceLimits::ipoib_checksum));
	const auto cqe =
		entry_for<Cqe>(cq, {.qp = qp, .operation = Operation::send, .checksums = {.valid = true}});
	EXPECT_TRUE(cqe.get(Cqe::ip_ok));
	EXPECT_EQ(cqe.get(Cqe::checksum_high) & cqe.get(Cqe::checksum_low), 0xffU);
	EXPECT_EQ(entry_for<Cqe>(cq, {.qp = qp, .syndrome = Syndrome::flushed}).get(Cqe::vendor_syndrome),
		  0x85U);
	EXPECT_EQ(modify_qp(Opcode::rst2init_qp, describe_qp(cq, hw::QpService::xrc)), Status::bad_parameter);
}

TEST_P(MemFreeFeatures, ACqsIndicesCrossTwoToThe24)
{
	constexpr u32 lap = 1 << 24;
	Cq cq = describe_cq(2);
	cq.ring.consumer = lap - 5;
	cq.context.set(hw::CqContext::consumer_index, lap - 5).set(hw::CqContext::producer_index, lap - 5);
	publish(cq, 0);
	must(give(Opcode::sw2hw_cq, cq.context, raw(cq.number)));

	for (unsigned round = 0; round < 4; ++round) {
		arm(cq);
		EXPECT_TRUE(take_events().empty());
		complete(cq, 3);
		EXPECT_EQ(take_events().size(), 1U);
		acknowledge(cq);
		EXPECT_EQ(drain(cq).size(), 3U);
		if (family == Family::connectx)
			cq.ring.consumer %= lap;
		publish(cq, 0);
	}
	EXPECT_EQ(counter("cq_overruns"), 0U);
	complete(cq, 4);
	EXPECT_EQ(counter("cq_overruns"), 1U);
}

TEST_P(Features, AMigrationShowsInTheContextAndSurvivesLaterTransitions)
{
	using enum hw::MigrationState;
	QpContext context = describe_qp(create_cq()).set(QpContext::migration, migrated);
	set_paths(context, QpPath{}.set(QpPath::dlid, 5), {});
	for (const Opcode opcode : {Opcode::rst2init_qp, Opcode::init2rtr_qp, Opcode::rtr2rts_qp})
		must(modify_qp(opcode, context));
	const auto change = [&](hw::MigrationState state, u32 optional) {
		must(modify_qp(Opcode::rts2rts_qp, context.set(QpContext::migration, state), optional));
	};

	set_paths(context, {},
		  QpPath{}.set(QpPath::dlid, 6).set(QpPath::pkey_index, 2).set(QpPath::ack_timeout, 9));
	change(armed, QpMailbox::migration.mask | QpMailbox::alternate_path.mask);
	EXPECT_EQ(primary_path().get(QpPath::dlid), 5U);
	change(migrated, QpMailbox::migration.mask);
	EXPECT_EQ(take_events().at(0).get(hw::Eqe::type), hw::EventType::path_migrated);

	set_paths(context, {}, QpPath{}.set(QpPath::dlid, 7));
	change(rearm, QpMailbox::migration.mask | QpMailbox::alternate_path.mask);
	EXPECT_EQ(primary_path().get(QpPath::dlid), 6U);
	EXPECT_EQ(primary_path().get(QpPath::pkey_index), 2U);
	EXPECT_EQ(primary_path().get(QpPath::ack_timeout), 9U);
	EXPECT_EQ(query_qp().get(QpContext::migration), rearm);
}

TEST_P(ConnectXFeatures, DiagnosticsCountByPortAndForTheCard)
{
	using cx::Diagnostics;
	const Cq cq = create_cq(1);
	must(modify_qp(Opcode::rst2init_qp, describe_qp(cq).set(QpContext::log_receive_stride, 0)));
	at<Be32>(receive_record) = Be32{3};
	must(run({Opcode::to_error_qp, 0, raw(qp)}));
	take_events();

	EXPECT_EQ(diagnostics(0).get(Diagnostics::receives_flushed), 3U);
	EXPECT_EQ(diagnostics(1).get(Diagnostics::receives_flushed), 3U);
	EXPECT_EQ(diagnostics(2).get(Diagnostics::receives_flushed), 0U);
	EXPECT_EQ(diagnostics(0).get(Diagnostics::cq_overruns), 1U);
	EXPECT_EQ(run({Opcode::diag_rprt, 0, 3, Diagnostics::transport_errors, raw(mailbox)}),
		  Status::bad_parameter);
}

TEST_P(MemFreeFeatures, TheTraceHoldsARecordOnceForEachChange)
{
	Cq cq = create_cq();
	std::array<char, 4096> text{};
	environment.trace = fmemopen(text.data(), text.size(), "w");
	complete(cq, 2);
	drain(cq);
	complete(cq);
	std::fclose(std::exchange(environment.trace, nullptr));

	const std::string_view trace = text.data(), record = R"("kind": "record", "queue": "cq)";
	const std::size_t second = trace.find(record, trace.find(record) + 1);
	EXPECT_EQ(second, trace.rfind(record));
	EXPECT_NE(trace.find(R"("number": 128, "data": "00000002)", second), trace.npos);
}

// The width, the speed, the extended speed and whether it is FDR10.
std::array<u32, 4> link_of(const std::string &name)
{
	using hw::InitPort;
	using ib::PortInfo;
	Driver driver{name};
	driver.boot();
	Driver::must(
		driver.give(Opcode::init_port, InitPort{}.set(InitPort::mtu, 4).set(InitPort::vls, 1), 1));
	const auto ask = [&](ib::Attribute attribute) {
		driver.at<ib::Mad>(driver.mailbox) = ib::query(ib::ManagementClass::subnet, attribute);
		Driver::must(driver.run({Opcode::mad_ifc, raw(driver.mailbox), 1, 0, raw(driver.mailbox)}));
		return driver.at<ib::Mad>(driver.mailbox);
	};
	const auto info = ask(ib::Attribute::port_info).get(ib::Mad::data<PortInfo>);
	const auto own = ask(ib::Attribute::mellanox_port_info).get(ib::Mad::data<ib::MellanoxPortInfo>);
	return {info.get(PortInfo::width_active), info.get(PortInfo::speed_active),
		info.get(PortInfo::extended_speed_active), own.get(ib::MellanoxPortInfo::fdr10_active)};
}

TEST(LinkVariants, TrainAtTheirSpeedAndWidth)
{
	using namespace ib::link_speed;
	using namespace ib::link_width;
	using Link = std::array<u32, 4>;
	EXPECT_EQ(link_of("connectx3"), (Link{x4, qdr, ib::extended_speed::fdr, 0}));
	EXPECT_EQ(link_of("connectx3,fdr10"), (Link{x4, qdr, 0, 1}));
	EXPECT_EQ(link_of("connectx3,qdr"), (Link{x4, qdr, 0, 0}));
	EXPECT_EQ(link_of("connectx2,ddr"), (Link{x4, ddr, 0, 0}));
	EXPECT_EQ(link_of("sinai,sdr,1x"), (Link{x1, sdr, 0, 0}));
	EXPECT_THROW(link_of("sinai,qdr"), std::invalid_argument);
}

} // namespace
} // namespace ridge::model::card_test
