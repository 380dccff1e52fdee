// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Event queues, interrupts and completion queues.
#include "ridge/hw/connectx/cqe.hpp"
#include "ridge/hw/connectx/firmware.hpp"
#include "ridge/hw/connectx/registers.hpp"
#include "ridge/hw/infinihost/cqe.hpp"
#include "ridge/hw/infinihost/registers.hpp"
#include "tests/model/card/fixture.hpp"

namespace ridge::model::card_test {
namespace {

using hw::ArmCommand;
using hw::CqArmDoorbell;
using hw::Eqe;
using hw::EventType;

class EventTest : public BootedTest {
protected:
	void raise_events(u32 count = 1)
	{
		for (u32 i = 0; i < count; ++i)
			host().raise(QpEvent::communication_established, qp);
	}

	// Each completion's byte count is its place in the whole sequence.
	void complete(const Cq &cq, u32 count = 1, bool solicited = false)
	{
		for (u32 i = 0; i < count; ++i)
			host().complete(cq.number, {.qp = qp,
						    .operation = Operation::send,
						    .byte_count = completed++,
						    .solicited = solicited});
	}

	std::vector<u32> drain_counts(Cq &cq)
	{
		static_assert(cx::Cqe::byte_count.offset == ih::Cqe::byte_count.offset);
		std::vector<u32> counts;
		for (const RingEntry &entry : drain(cq))
			counts.push_back(std::bit_cast<cx::Cqe>(entry).get(cx::Cqe::byte_count));
		return counts;
	}

	Status resize(const Cq &cq, const Ring &ring)
	{
		hw::CqContext context{};
		point_at(context, ring);
		return give(Opcode::modify_cq, context, raw(cq.number),
			    family == Family::connectx ? cx::CqContext::resize : ih::CqContext::resize);
	}

	u32 completed = 0;
};

SUITE(Events, EventTest, EACH_FAMILY);
SUITE(ConnectXEvents, EventTest, "connectx3");
SUITE(InfiniHostEvents, EventTest, "sinai", "tavor");
SUITE(MemFreeEvents, EventTest, "connectx3", "sinai");
SUITE(ArbelEvents, EventTest, "sinai");
SUITE(TavorEvents, EventTest, "tavor");

TEST_P(Events, Rule19AnEqOverflowsUnlessItsIndexIsPublished)
{
	for (unsigned lap = 0; lap < 3; ++lap) {
		raise_events(63);
		EXPECT_EQ(take_events().size(), 63U);
	}
	EXPECT_TRUE(take_breaches().empty());

	raise_events(63);
	while (poll(events)) {
	}
	raise_events();
	EXPECT_TRUE(broke(Rule::eq_consumer_index));
}

TEST_P(MemFreeEvents, Rule19TheIndexNeverPassesTheProducer)
{
	++events.consumer;
	publish_events();
	EXPECT_TRUE(broke(Rule::eq_consumer_index));
}

TEST_P(Events, Rule20IntxStaysUntilClearedAndFiresOncePerArming)
{
	raise_events();
	take_events();
	EXPECT_TRUE(intx);
	clear_interrupt();
	EXPECT_FALSE(intx);

	raise_events();
	EXPECT_FALSE(intx);
	arm_events();
	EXPECT_TRUE(intx) << "an event was waiting";
	EXPECT_EQ(counter("intx_interrupts"), 2U);
}

TEST_P(Events, Rule20MsixFiresOncePerArming)
{
	close_events();
	enable_msix();
	start_events();

	raise_events(3);
	take_events();
	arm_events();
	EXPECT_EQ(messages, std::vector{vector});
	raise_events();
	EXPECT_EQ(messages.size(), 2U);
	EXPECT_FALSE(intx);
}

TEST_P(TavorEvents, TheCauseRegisterNamesTheEq)
{
	const u32 half = hw::bit_register_offset(raw(eq));
	raise_events();
	EXPECT_EQ(read_register(ih::tavor_event_cause + half), hw::bit_register_value(raw(eq)));
	write_register(ih::tavor_event_cause_clear + half, hw::bit_register_value(raw(eq)));
	EXPECT_EQ(read_register(ih::tavor_event_cause + half), 0U);
}

TEST_P(Events, OnlyConnectX3ReportsPortManagement)
{
	host().raise({.kind = PortEvent::Kind::active, .port = 1});
	host().raise({.kind = PortEvent::Kind::port_info, .port = 1, .lid_changed = true, .lid = 9});
	const auto taken = take_events();

	ASSERT_EQ(taken.size(), family == Family::connectx ? 2U : 1U);
	EXPECT_EQ(taken[0].get(Eqe::port_change), hw::PortChange::active);
	EXPECT_EQ(taken[0].get(Eqe::changed_port), 1U);
	EXPECT_TRUE(taken.size() == 1 || (taken[1].get(Eqe::lid_changed) && taken[1].get(Eqe::lid) == 9));
}

TEST(EarlyConnectXEvents, Rule13ReservedUarsTakeTheirEqsWithThem)
{
	Driver driver{"connectx3,fw-2.33"};
	driver.boot();
	EXPECT_EQ(driver.give(Opcode::sw2hw_eq, driver.describe_eq(driver.make_ring(2)), 27),
		  Status::bad_resource);
	EXPECT_EQ(driver.take_breaches(), std::vector{Rule::eq_doorbell_pages});
}

TEST_P(ConnectXEvents, Rule13TheFirstUarsAreForEqDoorbells)
{
	Cq cq = describe_cq(2);
	EXPECT_EQ(give(Opcode::sw2hw_cq, cq.context.set(hw::CqContext::uar, UarIndex{127}), raw(cq.number)),
		  Status::bad_resource);
	EXPECT_TRUE(broke(Rule::eq_doorbell_pages));
	write_uar(UarIndex{127}, CqArmDoorbell::uar_offset, CqArmDoorbell{});
	EXPECT_TRUE(broke(Rule::eq_doorbell_pages));
}

TEST_P(InfiniHostEvents, Rule17AQueuesRegionSharesItsPd)
{
	constexpr PdNumber other{8};
	auto context = describe_eq(make_ring(2))
			       .set(ih::EqContext::tavor_pd, other)
			       .set(ih::EqContext::arbel_pd, other);
	EXPECT_EQ(give(Opcode::sw2hw_eq, context, raw(eq) + 1), Status::bad_parameter);
	EXPECT_TRUE(broke(Rule::key_match));

	Cq cq = describe_cq(2);
	EXPECT_EQ(give(Opcode::sw2hw_cq, cq.context.set(ih::CqContext::pd, other), raw(cq.number)),
		  Status::bad_parameter);
}

TEST_P(InfiniHostEvents, Rule21EntriesStartAsTheCards)
{
	const Cq cq = describe_cq(2);
	at<Eqe>(cq.ring.buffer + 3 * sizeof(Eqe)) = {};
	EXPECT_EQ(give(Opcode::sw2hw_cq, cq.context, raw(cq.number)), Status::bad_parameter);
	EXPECT_TRUE(broke(Rule::entry_hand_back));
}

TEST_P(InfiniHostEvents, Rule21EntriesAreHandedBackBeforeTheIndexMoves)
{
	Cq cq = create_cq(2);
	complete(cq, 3);
	cq.ring.consumer = 3;
	publish(cq, 3);
	complete(cq, 2);
	EXPECT_TRUE(broke(Rule::entry_hand_back));

	take_events();
	raise_events(63);
	events.consumer += 63;
	publish_events();
	raise_events(2);
	EXPECT_TRUE(broke(Rule::entry_hand_back));
}

TEST_P(ConnectXEvents, Rule22FirmwareSetsTheOwnerBitsUnlessSoftwareSaysItHas)
{
	Cq cq = create_cq();
	EXPECT_TRUE(drain(cq).empty());

	const Cq zeroed = describe_cq(2);
	EXPECT_NE(give(Opcode::sw2hw_cq, zeroed.context, raw(zeroed.number),
		       cx::CqContext::initialised_by_software),
		  Status::ok);
	EXPECT_TRUE(broke(Rule::owner_initialisation));
	at<std::array<u8, page>>(zeroed.ring.buffer).fill(0xcc);
	must(give(Opcode::sw2hw_cq, zeroed.context, raw(zeroed.number),
		  cx::CqContext::initialised_by_software));
}

TEST(LargeEntries, TakeTheSecondHalfOfTheirSlot)
{
	Driver driver{"connectx3"};
	driver.start_firmware();
	driver.map_tables();
	Driver::must(driver.give(Opcode::init_hca, driver.tables().set(cx::InitHca::large_cqes, true)));
	driver.start_events();
	const Cq cq = driver.create_cq();

	driver.host().complete(cq.number, {.qp = QpNumber{5}});
	driver.host().complete(cq.number, {.qp = QpNumber{6}});

	EXPECT_EQ(driver.at<cx::Cqe>(cq.ring.buffer + 32).get(cx::Cqe::qp), QpNumber{5});
	EXPECT_EQ(driver.at<cx::Cqe>(cq.ring.buffer + 96).get(cx::Cqe::qp), QpNumber{6});
}

TEST_P(Events, Rule24ACqOverrunsUnlessItsIndexIsPublished)
{
	Cq cq = create_cq(2);
	for (u32 first = 0; first < 9; first += 3) {
		complete(cq, 3);
		EXPECT_EQ(drain_counts(cq), (std::vector{first, first + 1, first + 2}));
	}
	must(modify_qp(Opcode::rst2init_qp, describe_qp(cq)));
	complete(cq, 3);
	while (poll(cq.ring)) {
	}
	complete(cq);

	const auto taken = take_events();
	ASSERT_EQ(taken.size(), 2U);
	EXPECT_EQ(taken[0].get(Eqe::cq_error), hw::CqError::overrun);
	EXPECT_EQ(taken[0].get(Eqe::object), raw(cq.number));
	EXPECT_EQ(taken[1].get(Eqe::type), EventType::qp_fatal);
	EXPECT_FALSE(poll(cq.ring));
}

TEST_P(Events, AnArmedCqFiresOnce)
{
	Cq cq = create_cq();
	for (unsigned round = 0; round < 6; ++round) {
		arm(cq);
		EXPECT_TRUE(take_events().empty());
		complete(cq, 2);
		const auto taken = take_events();
		ASSERT_EQ(taken.size(), 1U);
		EXPECT_EQ(taken[0].get(Eqe::type), EventType::completion);
		EXPECT_EQ(taken[0].get(Eqe::object), raw(cq.number));
		acknowledge(cq);
		drain(cq);
	}
}

TEST_P(Events, ArmingCountsEntriesThatAreThereAlready)
{
	Cq cq = create_cq();
	complete(cq);
	arm(cq, ArmCommand::solicited);
	complete(cq);
	EXPECT_TRUE(take_events().empty());
	arm(cq);
	EXPECT_EQ(take_events().size(), 1U);

	acknowledge(cq);
	complete(cq, 1, true);
	arm(cq, ArmCommand::solicited);
	EXPECT_EQ(take_events().size(), 1U);

	acknowledge(cq);
	drain(cq);
	arm(cq, ArmCommand::solicited);
	EXPECT_TRUE(take_events().empty());
	complete(cq, 1, true);
	EXPECT_EQ(take_events().size(), 1U);
}

TEST_P(MemFreeEvents, Rule25TheRecordComesBeforeTheDoorbell)
{
	const Cq cq = create_cq();
	write_uar(uar, CqArmDoorbell::uar_offset, arm_doorbell(cq, ArmCommand::any));
	EXPECT_TRUE(broke(Rule::cq_arm_record));
}

TEST_P(MemFreeEvents, Rule25AStaleSequenceArmsNothing)
{
	Cq cq = create_cq();
	complete(cq);
	arm(cq);
	arm(cq);
	EXPECT_EQ(take_events().size(), 1U);
}

TEST_P(TavorEvents, Rule26TheNextEventWaitsForTheDisarmCommand)
{
	Cq cq = create_cq();
	complete(cq);
	arm(cq);
	arm(cq);
	EXPECT_EQ(take_events().size(), 1U);
	acknowledge(cq);
	EXPECT_EQ(take_events().size(), 1U);
}

TEST_P(MemFreeEvents, Rule6ADoorbellMayComeInHalvesWithNothingBetween)
{
	const Cq cq = create_cq();
	const auto doorbell = arm_doorbell(cq, ArmCommand::any);
	const auto write_half = [&](u32 half) {
		write_uar(uar, CqArmDoorbell::uar_offset + half * sizeof(u32), doorbell.dwords[half]);
	};
	write_arm_record(cq, ArmCommand::any);
	complete(cq);

	write_half(1);
	EXPECT_TRUE(broke(Rule::doorbell_halves));
	write_half(0);
	write_half(0);
	EXPECT_TRUE(broke(Rule::doorbell_halves));
	EXPECT_TRUE(take_events().empty());
	write_half(1);
	EXPECT_EQ(take_events().size(), 1U);
}

TEST_P(Events, Rule7ADoorbellUsesItsQueuesPage)
{
	const Cq cq = create_cq();
	complete(cq);
	write_uar(UarIndex{201}, CqArmDoorbell::uar_offset, arm_doorbell(cq, ArmCommand::any));
	EXPECT_TRUE(broke(Rule::doorbell_page));
	EXPECT_TRUE(take_events().empty());
}

TEST_P(Events, Rule29AResizeFailsIfTheEntriesDoNotFit)
{
	const Cq cq = create_cq();
	complete(cq, 4);
	EXPECT_EQ(resize(cq, make_ring(2)), Status::bad_size);
	EXPECT_EQ(resize(cq, make_ring(3)), Status::ok);
}

TEST_P(ConnectXEvents, Rule29AMarkerEndsTheOldBufferAndTakesNoRoom)
{
	Cq cq = create_cq(2);
	complete(cq, 3);
	drain(cq);
	Ring ring = make_ring(2);
	must(resize(cq, ring));
	complete(cq, 3);

	const auto marker = poll(cq.ring);
	ASSERT_TRUE(marker);
	EXPECT_EQ(std::bit_cast<cx::Cqe>(marker.value_or(RingEntry{})).get(cx::Cqe::opcode),
		  cx::Cqe::resize_opcode);
	ring.consumer = cq.ring.consumer;
	cq.ring = ring;
	EXPECT_EQ(drain_counts(cq), (std::vector<u32>{3, 4, 5}));
}

TEST_P(InfiniHostEvents, Rule29CompletionsGoOnInTheNewBuffer)
{
	Cq cq = create_cq(2);
	complete(cq, 3);
	drain(cq);
	complete(cq, 2);
	Ring ring = make_ring(3);
	must(resize(cq, ring));
	complete(cq, 2);

	EXPECT_EQ(drain_counts(cq), (std::vector<u32>{3, 4}));
	// Tavor's index wrapped with the old buffer.
	ring.consumer = family == Family::tavor ? 1 : 5;
	cq.ring = ring;
	EXPECT_EQ(drain_counts(cq), (std::vector<u32>{5, 6}));
}

TEST_P(ArbelEvents, Rule38RecordsNameTheirCq)
{
	const Cq cq = create_cq();
	at<ih::DoorbellRecord>(cq.index_record).set(ih::DoorbellRecord::queue, 1);
	complete(cq);
	EXPECT_TRUE(broke(Rule::arbel_records));
}

TEST_P(ArbelEvents, Rule38RecordsLieInsideTheContextAtTheirOwnEnd)
{
	Cq cq = describe_cq(2);
	EXPECT_EQ(give(Opcode::sw2hw_cq, cq.context.set(ih::CqContext::index_record, 1024), raw(cq.number)),
		  Status::bad_index);
	EXPECT_TRUE(broke(Rule::arbel_records));

	cq.context.set(ih::CqContext::index_record, 0).set(ih::CqContext::arm_record, 1023);
	must(give(Opcode::sw2hw_cq, cq.context, raw(cq.number)));
	EXPECT_TRUE(broke(Rule::arbel_records));
}

} // namespace
} // namespace ridge::model::card_test
