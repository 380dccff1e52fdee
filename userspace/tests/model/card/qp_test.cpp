// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// QP and SRQ contexts.
#include "tests/model/card/fixture.hpp"

namespace ridge::model::card_test {
namespace {

using hw::QpContext;
using hw::QpMailbox;
using State = hw::QpState;

class QpTest : public BootedTest {
protected:
	void SetUp() override
	{
		boot();
		context = describe_qp(create_cq());
	}

	void bring_to_rts()
	{
		for (const Opcode opcode : {Opcode::rst2init_qp, Opcode::init2rtr_qp, Opcode::rtr2rts_qp})
			must(modify_qp(opcode, context));
	}

	State state() { return query_qp().get(QpContext::state); }

	QpContext context{};
};

SUITE(Qps, QpTest, EACH_FAMILY);
SUITE(MemFreeQps, QpTest, "connectx3", "sinai");

TEST_P(Qps, WalkThroughTheirStates)
{
	const std::pair<Opcode, State> steps[] = {
		{Opcode::rst2init_qp, State::init},	 {Opcode::init2init_qp, State::init},
		{Opcode::init2rtr_qp, State::rtr},	 {Opcode::rtr2rts_qp, State::rts},
		{Opcode::rts2rts_qp, State::rts},	 {Opcode::rts2sqd_qp, State::sq_drained},
		{Opcode::sqd2sqd_qp, State::sq_drained}, {Opcode::sqd2rts_qp, State::rts},
		{Opcode::to_error_qp, State::error},	 {Opcode::to_reset_qp, State::reset},
	};
	for (const auto &[opcode, reached] : steps) {
		ASSERT_EQ(modify_qp(opcode, context), Status::ok) << raw(opcode);
		environment.scheduler.advance();
		EXPECT_EQ(state(), reached) << raw(opcode);
	}
}

TEST_P(Qps, Rule40ATransitionStartsInItsOwnState)
{
	must(modify_qp(Opcode::rst2init_qp, context));
	for (const Opcode opcode : {Opcode::rst2init_qp, Opcode::rtr2rts_qp, Opcode::to_reset_qp}) {
		EXPECT_EQ(modify_qp(opcode, context), Status::bad_qp_state);
		EXPECT_TRUE(broke(Rule::qp_transition));
	}
	EXPECT_EQ(state(), State::init);
}

TEST_P(Qps, ADriverIsNotBlamedForAQpThatFailedByItself)
{
	bring_to_rts();
	must(modify_qp(Opcode::to_error_qp, context));
	EXPECT_EQ(modify_qp(Opcode::rts2rts_qp, context), Status::bad_qp_state);
}

TEST_P(Qps, Rule40OptionalFieldsNeedTheirFlagAndTheRightTransition)
{
	context.set(QpContext::qkey, 1).set(QpContext::retry_count, 2).set(QpContext::send_psn, 3);
	bring_to_rts();
	const auto changed = QpContext{}
				     .set(QpContext::qkey, 5)
				     .set(QpContext::retry_count, 6)
				     .set(QpContext::remote_write, true);

	must(modify_qp(Opcode::rts2rts_qp, changed,
		       QpMailbox::remote_write.mask | QpMailbox::retry_count.mask));

	const QpContext found = query_qp();
	EXPECT_TRUE(found.get(QpContext::remote_write));
	EXPECT_EQ(found.get(QpContext::qkey), 1U);
	EXPECT_EQ(found.get(QpContext::retry_count), 2U);
	EXPECT_EQ(found.get(QpContext::send_psn), 3U);
}

TEST_P(Qps, Rule40RequiredFieldsNeedNoFlag)
{
	must(modify_qp(Opcode::rst2init_qp, context));
	must(modify_qp(Opcode::init2rtr_qp,
		       context.set(QpContext::remote_qp, QpNumber{77}).set(QpContext::send_cq, {})));

	EXPECT_EQ(query_qp().get(QpContext::remote_qp), QpNumber{77});
	EXPECT_NE(query_qp().get(QpContext::send_cq), CqNumber{});
}

TEST_P(Qps, ABadContextChangesNothing)
{
	EXPECT_EQ(modify_qp(Opcode::rst2init_qp, QpContext{context}.set(QpContext::send_cq, CqNumber{200})),
		  Status::bad_resource_state);
	EXPECT_EQ(modify_qp(Opcode::rst2init_qp, QpContext{context}.set(QpContext::has_srq, true)),
		  Status::bad_resource_state);
	must(modify_qp(Opcode::rst2init_qp, context));
	EXPECT_EQ(modify_qp(Opcode::init2rtr_qp, context.set(QpContext::mtu, 7)), Status::bad_parameter);
	EXPECT_EQ(state(), State::init);
}

TEST_P(Qps, NumbersMayCarryBitsAboveTheTable)
{
	const QpNumber high{raw(qp) | 0x400000};
	must(modify_qp(Opcode::rst2init_qp, context, 0, high));
	EXPECT_EQ(modify_qp(Opcode::rst2init_qp, context), Status::bad_resource_state);
	EXPECT_EQ(modify_qp(Opcode::init2rtr_qp, context, 0, high), Status::ok);
}

TEST_P(Qps, Rule12ReservedQpsAndSrqsAreTheFirmwares)
{
	EXPECT_EQ(modify_qp(Opcode::rst2init_qp, context, 0, QpNumber{63}), Status::bad_resource);
	EXPECT_TRUE(broke(Rule::reserved_objects));
	EXPECT_EQ(create_srq(SrqNumber{63}), Status::bad_resource);
	EXPECT_TRUE(broke(Rule::reserved_objects));
}

TEST_P(MemFreeQps, Rule28RecordsAreZeroWhenAQpStarts)
{
	at<Be32>(receive_record) = Be32{3};
	must(modify_qp(Opcode::rst2init_qp, context));
	EXPECT_TRUE(broke(Rule::qp_cleanup));
}

TEST_P(Qps, Rule39SpecialQpsAreAlignedAndUseTheMlxTransport)
{
	constexpr QpNumber special{1024};
	EXPECT_EQ(run({Opcode::conf_special_qp, 0, family == Family::connectx ? 1028U : 1025U}),
		  Status::bad_parameter);
	EXPECT_TRUE(broke(Rule::special_qps));
	must(run({Opcode::conf_special_qp, 0, raw(special)}));

	EXPECT_EQ(modify_qp(Opcode::rst2init_qp, context, 0, special), Status::bad_parameter);
	EXPECT_TRUE(broke(Rule::special_qps));
	context.set(QpContext::service, hw::QpService::mlx);
	EXPECT_EQ(modify_qp(Opcode::rst2init_qp, context), Status::bad_parameter);
	EXPECT_TRUE(broke(Rule::special_qps));
	EXPECT_EQ(modify_qp(Opcode::rst2init_qp, context, 0, special), Status::ok);
}

TEST_P(MemFreeQps, AnSrqReportsItsLimit)
{
	static_assert(cx::SrqContext::limit.offset == ih::ArbelSrqContext::limit.offset);
	constexpr u32 srq = 100;
	must(create_srq(SrqNumber{srq}));
	must(run({Opcode::arm_srq, 5, srq}));

	EXPECT_EQ(fetch<cx::SrqContext>(Opcode::query_srq, srq).get(cx::SrqContext::limit), 5U);
	must(run({Opcode::hw2sw_srq, 0, srq, hw::no_output_mailbox}));
	EXPECT_EQ(run({Opcode::arm_srq, 5, srq}), Status::bad_resource_state);
}

} // namespace
} // namespace ridge::model::card_test
