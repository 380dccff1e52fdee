// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The command register, hostile mode, the trace, and input that makes no sense.
#include <numeric>

#include "ridge/hw/names.hpp"
#include "tests/model/card/fixture.hpp"

namespace ridge::model::card_test {
namespace {

using hw::Eqe;
using hw::Hcr;

class HostileTest : public BootedTest {
protected:
	HostileTest() : BootedTest(1) {}
};

SUITE(Commands, BootedTest, EACH_FAMILY);
SUITE(ConnectXCommands, BootedTest, "connectx3");
SUITE(HostileCommands, HostileTest, EACH_FAMILY);

std::vector<u32> completion_order(std::optional<u64> seed)
{
	Driver driver{"connectx3", seed};
	driver.boot();
	for (u16 token = 0; token < 16; ++token) {
		driver.post({.opcode = Opcode::nop, .token = token});
		driver.wait();
	}

	std::vector<u32> tokens;
	for (const Eqe &event : driver.take_events())
		tokens.push_back(event.get(Eqe::token));
	EXPECT_TRUE(driver.take_breaches().empty());
	return tokens;
}

TEST(HostileMode, ReordersCompletionsAsItsSeedSays)
{
	std::vector<u32> in_order(16);
	std::iota(in_order.begin(), in_order.end(), 0);

	EXPECT_EQ(completion_order({}), in_order);
	EXPECT_NE(completion_order(1), in_order);
	EXPECT_TRUE(std::ranges::is_permutation(completion_order(1), in_order));
	EXPECT_EQ(completion_order(1), completion_order(1));
	EXPECT_NE(completion_order(1), completion_order(2));
}

TEST_P(Commands, AnEventCarriesTokenStatusAndOutput)
{
	at<Gid>(mailbox) = {0xff, 0x12, 5};
	must(run({Opcode::mgid_hash, raw(mailbox)}));
	const u64 hash = wait().get(Hcr::output);
	ASSERT_NE(hash, 0U);

	post({.opcode = Opcode::mgid_hash, .input = raw(mailbox), .token = 0x1234});
	post({.opcode = Opcode{0x777}, .token = 9});
	const auto taken = take_events();

	ASSERT_EQ(taken.size(), 2U);
	EXPECT_EQ(taken[0].get(Eqe::type), hw::EventType::command);
	EXPECT_EQ(taken[0].get(Eqe::token), 0x1234U);
	EXPECT_EQ(taken[0].get(Eqe::status), Status::ok);
	EXPECT_EQ(taken[0].get(Eqe::output), hash);
	EXPECT_EQ(taken[1].get(Eqe::status), Status::bad_opcode);
	EXPECT_EQ(counter("max_commands_in_flight"), 2U);
}

TEST_P(Commands, Rule3WritesAreDwordsAndTheControlDwordComesLast)
{
	card->write_bar(hw::register_bar, Hcr::bar_offset, bytes_of(u64{}));
	EXPECT_TRUE(broke(Rule::command_register));

	write_register(Hcr::bar_offset + Hcr::control.offset, registers_for({Opcode::nop}).get(Hcr::control));
	EXPECT_TRUE(broke(Rule::command_register));
}

TEST_P(HostileCommands, Rule3TheRegisterIsWrittenOnlyWhenIdle)
{
	post({Opcode::nop});
	write_register(Hcr::bar_offset, 0);
	EXPECT_TRUE(broke(Rule::command_register));
}

TEST_P(ConnectXCommands, Rule3TheToggleAlternates)
{
	const u64 commands = counter("commands");
	toggle = !toggle;
	post({Opcode::nop});
	EXPECT_TRUE(broke(Rule::command_register));
	EXPECT_EQ(counter("commands"), commands);
}

TEST_P(Commands, Rule4CommandsInFlightStayWithinTheLimit)
{
	const u16 limit =
		1U << fetch<hw::FirmwareInfo>(Opcode::query_fw).get(hw::FirmwareInfo::log_max_commands);
	for (u16 token = 0; token < limit; ++token)
		post({.opcode = Opcode::nop, .token = token});
	EXPECT_TRUE(take_breaches().empty());

	post({.opcode = Opcode::nop, .token = limit});
	EXPECT_TRUE(broke(Rule::command_lifetime));
	EXPECT_EQ(counter("max_commands_in_flight"), limit);
}

TEST_P(Commands, Rule4ATokenIsInFlightOnce)
{
	post({.opcode = Opcode::nop, .token = 5});
	post({.opcode = Opcode::nop, .token = 5});
	EXPECT_TRUE(broke(Rule::command_lifetime));
}

TEST_P(HostileCommands, Rule4AMailboxIsLeftAloneUntilCompletion)
{
	post({.opcode = Opcode::mgid_hash, .input = raw(mailbox), .token = 1});
	++at<u8>(mailbox);
	take_events();
	EXPECT_TRUE(broke(Rule::command_lifetime));
}

TEST_P(Commands, Rule4AMailboxIsMappedAndAligned)
{
	for (const BusAddress address : {unmapped, mailbox + 8, BusAddress{}}) {
		EXPECT_NE(run({Opcode::query_fw, 0, 0, 0, raw(address)}), Status::ok);
		EXPECT_TRUE(broke(Rule::command_lifetime));
		EXPECT_NE(run({Opcode::mgid_hash, raw(address)}), Status::ok);
		EXPECT_TRUE(broke(Rule::command_lifetime));
	}
}

TEST_P(Commands, Rule5AnEventCommandNeedsAnEq)
{
	close_events();
	post({.opcode = Opcode::nop, .token = 1});
	environment.scheduler.advance();
	EXPECT_TRUE(broke(Rule::bring_up_order));
}

TEST_P(Commands, OutputIsNoLongerThanTheCommandsOwn)
{
	at<u8>(mailbox + sizeof(hw::FirmwareInfo)) = 0x5a;
	fetch<hw::FirmwareInfo>(Opcode::query_fw);
	EXPECT_EQ(at<u8>(mailbox + sizeof(hw::FirmwareInfo)), 0x5a);
}

TEST_P(Commands, TheTraceHoldsWritesAndRawMailboxes)
{
	std::array<char, 4096> text{};
	environment.trace = fmemopen(text.data(), text.size(), "w");
	must(give(Opcode::mgid_hash, Gid{0xff, 0x12}));
	std::fclose(environment.trace);
	environment.trace = nullptr;

	const std::string trace = text.data();
	EXPECT_TRUE(trace.starts_with(
		R"({"card": 0, "kind": "mmio_write", "bar": 0, "offset": 525952, "data": "00000000"})"
		"\n"));
	EXPECT_NE(trace.find(R"("kind": "command", "name": "MGID_HASH", "opcode": 39)"), trace.npos);
	EXPECT_NE(trace.find(R"("input_mailbox": "ff120000000000000000000000000000", "status": 0)"),
		  trace.npos);
}

TEST_P(Commands, AccessesOutsideARegionFail)
{
	std::array<u8, 8> data{};
	EXPECT_FALSE(card->read_bar(hw::register_bar, hw::register_bar_size - 4, data));
	EXPECT_FALSE(card->write_bar(hw::uar_bar, ~0ULL - 3, data));
	EXPECT_FALSE(card->write_bar(1, 0, data));
	EXPECT_FALSE(card->read_config(card->config().size() - 4, data));
	EXPECT_FALSE(card->write_config(0, {}));
}

// The sanitizers judge the next two. Damaged copies of good commands get much further in than noise does.
TEST_P(Commands, SurvivesDamagedCommands)
{
	struct Sample {
		Opcode opcode;
		u32 modifier;
		std::vector<u8> mailbox;
		Opcode undo;
	};
	const auto sample = [](Opcode opcode, u32 modifier, const auto &record, Opcode undo) {
		return Sample{opcode, modifier, {bytes_of(record).begin(), bytes_of(record).end()}, undo};
	};
	const Cq live = create_cq();
	const Cq cq = describe_cq(2);
	const hw::Mpt mpt = describe_region(write_mtt(allocate(page), page), 0, page);
	const auto qp_mailbox = hw::QpMailbox{}.set(hw::QpMailbox::context, describe_qp(live));
	const std::vector<Sample> samples = {
		sample(Opcode::sw2hw_mpt, index_of(mpt), mpt, Opcode::hw2sw_mpt),
		sample(Opcode::sw2hw_eq, raw(eq) + 1, describe_eq(make_ring(2)), Opcode::hw2sw_eq),
		sample(Opcode::sw2hw_cq, raw(cq.number), cq.context, Opcode::hw2sw_cq),
		sample(Opcode::modify_cq, raw(live.number), cq.context, Opcode::nop),
		sample(Opcode::rst2init_qp, raw(qp), qp_mailbox, Opcode::to_reset_qp),
	};

	Hostility dice{7};
	for (unsigned round = 0; round < 2000; ++round) {
		Sample damaged = samples[dice.below(samples.size())];
		for (u64 count = dice.below(4); count > 0; --count)
			damaged.mailbox[dice.below(std::min<u64>(damaged.mailbox.size(), 0xe0))] =
				dice.below(256);
		write(mailbox, damaged.mailbox);
		if (run({damaged.opcode, raw(mailbox), damaged.modifier, dice.one_in(2)}) == Status::ok) {
			host().complete(cq.number, {});
			host().write({key_of(mpt), dice.below(page), pd, Right::local_write},
				     bytes_of(round));
			must(run({damaged.undo, 0, damaged.modifier, hw::from_any_state}));
		}
	}
	EXPECT_GT(counter("failed_commands"), 100U);
	EXPECT_LT(counter("failed_commands"), 1900U);
	take_breaches();
}

TEST_P(Commands, SurvivesNoise)
{
	must(modify_qp(Opcode::rst2init_qp, describe_qp(create_cq())));
	Hostility dice{11};
	const auto number = [&] { return dice.below(~0ULL) >> dice.below(64); };
	for (unsigned round = 0; round < 3000; ++round) {
		const Opcode opcode = hw::opcode_names[dice.below(std::size(hw::opcode_names))].code;
		for (u64 offset = 0; offset < 256; offset += sizeof(Be32))
			at<Be32>(mailbox + offset) = Be32{static_cast<u32>(number())};
		if (opcode != Opcode::close_hca || round > 2500)
			run({opcode, dice.one_in(4) ? number() : raw(mailbox), static_cast<u32>(number()),
			     static_cast<u32>(dice.below(4)), raw(mailbox)});
		write_uar(dice.one_in(2) ? uar : static_cast<UarIndex>(dice.below(2048)),
			  dice.below(8) * sizeof(u64), number());
	}
	take_breaches();

	reset_card();
	EXPECT_NE(fetch<hw::FirmwareInfo>(Opcode::query_fw).get(hw::FirmwareInfo::major), 0U);
}

} // namespace
} // namespace ridge::model::card_test
