// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Injected faults, and the language that asks for them.
#include <linux/pci_regs.h>

#include "model/faults/requests.hpp"
#include "tests/model/card/fixture.hpp"

namespace ridge::model::card_test {
namespace {

using hw::Eqe;
using hw::EventType;
using hw::Hcr;

class FaultTest : public BootedTest {
protected:
	std::string ask(const std::string &request) { return obey(Words{request}, *card, monitor); }
	bool go_is_set() { return Hcr::go.decode(read_register(Hcr::bar_offset + Hcr::control.offset)); }
	void post_nop(u16 token) { post({.opcode = Opcode::nop, .token = token}); }
};

SUITE(Faults, FaultTest, EACH_FAMILY);

TEST_P(Faults, ABadRequestChangesNothing)
{
	for (const char *request :
	     {"", "melt", "fail now", "fail nth=0", "fail nth=1 nth=2", "fail status=256", "fail on=NOPE",
	      "late", "slow-sends", "fail when=before", "corrupt offset=4096 value=0", "event",
	      "event type=256", "event type=1 eq=31", "state nothing", "mark", "mark \"", "clear all"})
		EXPECT_THROW(ask(request), std::invalid_argument) << request;
	EXPECT_EQ(run({Opcode::nop}), Status::ok);
	EXPECT_EQ(ask("state faults_fired"), " faults_fired=0");
}

TEST_P(Faults, AnEventCarriesItsSubtype)
{
	ask("event type=9 subtype=4");
	EXPECT_EQ(take_events().at(0).get(Eqe::port_change), hw::PortChange::active);
}

TEST_P(Faults, ATriggerCountsOnlyItsOwnCommand)
{
	ask("fail on=NOP nth=2 times=2 status=6");
	for (const Status status : {Status::ok, Status::resource_busy, Status::resource_busy, Status::ok}) {
		fetch<hw::FirmwareInfo>(Opcode::query_fw);
		EXPECT_EQ(run({Opcode::nop}), status);
	}
}

TEST_P(Faults, AFailedCommandDoesNoWork)
{
	const Cq cq = describe_cq(4);
	ask("fail");
	EXPECT_EQ(give(Opcode::sw2hw_cq, cq.context, raw(cq.number)), Status::internal_error);
	EXPECT_EQ(ask("state cqs eqs bus_master phase"), " cqs=0 eqs=1 bus_master=1 phase=2");
	EXPECT_EQ(card->state()["icm_pages"] == 0, family == Family::tavor);
}

TEST_P(Faults, CommandsHangOrComeLate)
{
	ask("hang");
	post_nop(1);
	ask("late ms=500");
	post_nop(2);
	EXPECT_TRUE(take_events().empty());
	environment.scheduler.advance(100s);
	const auto answers = take_events();
	ASSERT_EQ(answers.size(), 1U);
	EXPECT_EQ(answers[0].get(Eqe::token), 2U);
}

TEST_P(Faults, AResetCuresTheFirmware)
{
	const u32 error_buffer =
		fetch<hw::FirmwareInfo>(Opcode::query_fw).get(hw::FirmwareInfo::error_buffer) %
		hw::register_bar_size;
	for (const std::string fault : {"hang times=all", "stuck-go", "catastrophic"}) {
		ask(fault);
		post({Opcode::query_fw, 0, 0, 0, raw(mailbox)});
		environment.scheduler.advance(100s);
		EXPECT_TRUE(go_is_set()) << fault;
		EXPECT_EQ(read_register(error_buffer) != 0, fault == "catastrophic");
		reset_card();
		EXPECT_EQ(read_register(error_buffer), 0U);
		EXPECT_EQ(run({Opcode::query_fw, 0, 0, 0, raw(mailbox)}), Status::ok) << fault;
	}
}

TEST_P(Faults, ACardThatWasGoneComesBackAsNew)
{
	ask("all-ones ms=10");
	EXPECT_EQ(configuration<u32>(PCI_VENDOR_ID), ~0U);
	EXPECT_EQ(read_register(Hcr::bar_offset), ~0U);
	environment.scheduler.advance(10ms);
	EXPECT_EQ(configuration<u16>(PCI_VENDOR_ID), hw::mellanox_vendor_id);
	EXPECT_EQ(ask("state bus_master phase eqs"), " bus_master=0 phase=0 eqs=0");
}

TEST_P(Faults, AnEventComesBeforeItsCommandCompletes)
{
	const Cq cq = describe_cq(4);
	ask("event type=cq_error on=SW2HW_CQ");
	at<hw::CqContext>(mailbox) = cq.context;
	post({Opcode::sw2hw_cq, raw(mailbox), raw(cq.number), 0, 0, 7});
	const auto taken = take_events();
	ASSERT_EQ(taken.size(), 2U);
	EXPECT_EQ(taken[0].get(Eqe::type), EventType::cq_error);
	EXPECT_EQ(taken[0].get(Eqe::object), raw(cq.number));
	EXPECT_EQ(taken[1].get(Eqe::token), 7U);
}

TEST_P(Faults, GarbageLeavesRoomForRealEvents)
{
	ask("garbage count=1000 quiet=1");
	EXPECT_EQ(counter("intx_interrupts"), 0U);
	post_nop(1);
	EXPECT_EQ(take_events().size(), 33U);
}

TEST_P(Faults, AnOverflowIsAQueuesLastEvent)
{
	ask("eq-overflow");
	post_nop(1);
	const auto taken = take_events();
	ASSERT_EQ(taken.size(), 1U);
	EXPECT_EQ(taken[0].get(Eqe::type), EventType::eq_overflow);
}

TEST_P(Faults, MasteringIsStaleUntilACardLeftRunningIsReset)
{
	ask("left-running");
	for (unsigned round = 0; round < 2; ++round) {
		configure<u16>(PCI_COMMAND, PCI_COMMAND_MEMORY);
		enable_card();
		reset_card();
	}
	EXPECT_EQ(counter("stale_dma"), 1U);
}

TEST_P(Faults, OnlyAWholeErrorCycleCounts)
{
	const hw::QpContext context = describe_qp(create_cq());
	for (const Opcode opcode : {Opcode::rst2init_qp, Opcode::to_error_qp, Opcode::to_reset_qp}) {
		must(modify_qp(opcode, context));
		EXPECT_EQ(counter("qp_error_cycles"), 0U);
	}
	must(modify_qp(Opcode::rst2init_qp, context));
	EXPECT_EQ(counter("qp_error_cycles"), 1U);
}

} // namespace
} // namespace ridge::model::card_test
