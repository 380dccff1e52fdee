// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "fake_card.hpp"

namespace ridge::test {
namespace {

using hw::Hcr;

constexpr CommandRules impatient{.register_limit = Milliseconds{300},
				 .command_limit = Milliseconds{300},
				 .event_test_limit = Milliseconds{100}};

Result<u64> nop(Bench &bench, u32 tag)
{
	return bench.firmware().execute({.opcode = hw::Opcode::nop, .input_modifier = tag});
}

void expect_own_answer(Bench &bench, u32 tag)
{
	auto answer = nop(bench, tag);
	EXPECT_EQ(answer ? *answer : 0, FakeCard::answer_to(tag));
}

Status a_polled_command_carries_its_fields_and_flips_the_toggle()
{
	const auto bench = TRY(Bench::create({.uses_toggle = true}));
	const Request request{.opcode = hw::Opcode::map_eq,
			      .opcode_modifier = 3,
			      .input_modifier = 0x11223344,
			      .immediate = 0x5566778899aabbcc};
	EXPECT_EQ(TRY(bench->firmware().execute(request)), FakeCard::answer_to(0x11223344));

	const u32 expected[] = {0x55667788, 0x99aabbcc, 0x11223344, 0, 0, 0xffff0000, 0x00a03012};
	for (u32 index = 0; index < std::size(expected); ++index)
		EXPECT_EQ(bench->card.command(0).dwords[index].value(), expected[index]);
	TRY(nop(*bench, 0));
	EXPECT(!bench->card.command(1).get(Hcr::toggle));
	return {};
}

Status a_mailbox_shows_nothing_of_an_earlier_command()
{
	const auto bench = TRY(Bench::create());
	const std::array<u64, 2> longer{1, 2};
	const std::array<u64, 1> shorter{3};
	TRY(bench->firmware().execute({.opcode = hw::Opcode::nop}, bytes_of(longer)));
	TRY(bench->firmware().execute({.opcode = hw::Opcode::nop}, bytes_of(shorter)));

	const u64 bus = bench->card.last_command().get(Hcr::input);
	EXPECT_EQ(bus % hw::mailbox_size, 0);
	EXPECT_EQ(FakeCard::mailbox<u64>(bus), 3);
	EXPECT_EQ(FakeCard::mailbox<u64>(bus + sizeof(u64)), 0);
	return {};
}

Status a_refusal_is_an_error_and_leaves_the_card_running()
{
	const auto bench = TRY(Bench::create());
	bench->card.failing_command = 0;
	bench->card.failure = hw::Status::bad_parameter;
	EXPECT_ERROR(nop(*bench, 1), EINVAL);
	expect_own_answer(*bench, 2);
	EXPECT_EQ(bench->card.fences, 0);
	return {};
}

Status a_failed_teardown_fences_the_card()
{
	const auto bench = TRY(Bench::create());
	bench->card.failing_command = 0;
	bench->firmware().on_release(Command<hw::Opcode::close_hca>{});
	EXPECT_EQ(bench->card.fences, 1);
	return {};
}

Status a_stuck_go_bit_costs_one_timeout()
{
	const auto bench = TRY(Bench::create(impatient));
	bench->card.is_stuck = true;
	EXPECT_ERROR(nop(*bench, 1), ETIMEDOUT);
	EXPECT_ERROR(nop(*bench, 2), EIO);
	EXPECT_EQ(bench->card.fences, 1);
	EXPECT_EQ(bench->card.command_count(), 1);
	return {};
}

Status callers_share_the_one_timeout_of_a_stuck_go_bit()
{
	const auto bench = TRY(Bench::create(impatient));
	const auto events = TRY(bench->firmware().use_events(4));
	bench->card.stuck_control = Hcr::go.encode(true);
	u32 timeouts = 0;
	const auto call = [&] {
		if (nop(*bench, 1).error().number == ETIMEDOUT)
			__atomic_add_fetch(&timeouts, 1, __ATOMIC_RELAXED);
	};
	{
		const Thread first{call}, second{call}, third{call};
	}
	EXPECT_EQ(timeouts, 1);
	return {};
}

Status registers_that_read_all_ones_cost_no_timeout()
{
	const auto bench = TRY(Bench::create());
	bench->card.stuck_control = ~0U;
	EXPECT_ERROR(nop(*bench, 1), EIO);
	EXPECT_EQ(bench->card.fences, 1);
	EXPECT_EQ(bench->card.command_count(), 0);
	return {};
}

Status commands_stay_within_the_limit_and_may_finish_in_any_order()
{
	const auto bench = TRY(Bench::create());
	const auto events = TRY(bench->firmware().use_events(2));
	const Thread first{[&] { expect_own_answer(*bench, 1); }};
	const Thread second{[&] { expect_own_answer(*bench, 2); }};
	const Thread third{[&] { expect_own_answer(*bench, 3); }};

	TRY(bench->card.wait_for_commands(2));
	sleep_for(a_while);
	EXPECT_EQ(bench->card.command_count(), 2);
	bench->answer(bench->card.command(1));
	TRY(bench->card.wait_for_commands(3));
	bench->answer(bench->card.command(2));
	bench->answer(bench->card.command(0));
	return {};
}

Status a_stale_token_completes_nothing()
{
	const auto bench = TRY(Bench::create());
	const auto events = TRY(bench->firmware().use_events(1));
	const Thread caller{[&] {
		expect_own_answer(*bench, 1);
		expect_own_answer(*bench, 2);
	}};
	TRY(bench->card.wait_for_commands(1));
	bench->answer(bench->card.command(0));
	TRY(bench->card.wait_for_commands(2));

	bench->answer(bench->card.command(0));
	bench->firmware().complete(hw::polling_token, hw::Status::ok, 0);
	sleep_for(a_while);
	EXPECT(!caller.is_done());
	bench->answer(bench->card.command(1));
	return {};
}

Status no_caller_returns_from_a_timeout_before_the_card_is_fenced()
{
	const auto bench = TRY(Bench::create(impatient));
	const auto events = TRY(bench->firmware().use_events(4));
	bench->card.fence_takes = Milliseconds{500};
	const auto call = [&] {
		EXPECT(!nop(*bench, 1));
		EXPECT_EQ(bench->card.fences, 1);
	};
	{
		const Thread first{call}, second{call};
	}
	bench->answer(bench->card.command(0));
	EXPECT_ERROR(nop(*bench, 2), EIO);
	return {};
}

Status a_fence_wakes_those_who_wait()
{
	const auto bench = TRY(Bench::create());
	const auto events = TRY(bench->firmware().use_events(1));
	const auto call = [&] { EXPECT_ERROR(nop(*bench, 1), EIO); };
	const Thread posted{call}, queued{call};
	TRY(bench->card.wait_for_commands(1));
	bench->firmware().fence({"test"});
	return poll_until(patience, [&] { return posted.is_done() && queued.is_done(); });
}

Status an_unanswered_slot_stays_out_of_use_until_its_answer()
{
	const auto bench = TRY(Bench::create({.event_test_limit = impatient.event_test_limit}));
	const auto events = TRY(bench->firmware().use_events(1));
	EXPECT_ERROR(bench->firmware().test_events(), ETIMEDOUT);
	EXPECT_EQ(bench->card.fences, 0);

	const Thread caller{[&] { expect_own_answer(*bench, 7); }};
	sleep_for(a_while);
	EXPECT_EQ(bench->card.command_count(), 1);
	bench->answer(bench->card.command(0));
	TRY(bench->card.wait_for_commands(2));
	bench->answer(bench->card.command(1));
	return {};
}

// Each slot's token wraps at least once in event mode.
template <bool ByEvents> Status racing_callers_each_get_their_own_answer()
{
	constexpr u32 callers = 4, rounds = ByEvents ? 600 : 100;
	const auto bench = TRY(Bench::create({.uses_toggle = true}));
	auto events = TRY(bench->firmware().use_events(2));
	if (!ByEvents)
		events = {}; // polling, with more than one slot

	const auto caller = [&](u32 number) {
		return [&bench, number] {
			for (u32 round = 0; round < rounds; ++round)
				expect_own_answer(*bench, number * rounds + round);
		};
	};
	const Thread first{caller(0)}, second{caller(1)}, third{caller(2)}, fourth{caller(3)};
	for (u32 index = 0; ByEvents && index < callers * rounds; ++index) {
		TRY(bench->card.wait_for_commands(index + 1));
		bench->answer(bench->card.command(index));
	}
	return bench->card.wait_for_commands(callers * rounds);
}

constexpr auto racing_pollers = racing_callers_each_get_their_own_answer<false>;
constexpr auto racing_waiters = racing_callers_each_get_their_own_answer<true>;

SUITE(command_engine, CASE(a_polled_command_carries_its_fields_and_flips_the_toggle),
      CASE(a_mailbox_shows_nothing_of_an_earlier_command),
      CASE(a_refusal_is_an_error_and_leaves_the_card_running), CASE(a_failed_teardown_fences_the_card),
      CASE(a_stuck_go_bit_costs_one_timeout), CASE(callers_share_the_one_timeout_of_a_stuck_go_bit),
      CASE(registers_that_read_all_ones_cost_no_timeout),
      CASE(commands_stay_within_the_limit_and_may_finish_in_any_order), CASE(a_stale_token_completes_nothing),
      CASE(no_caller_returns_from_a_timeout_before_the_card_is_fenced), CASE(a_fence_wakes_those_who_wait),
      CASE(an_unanswered_slot_stays_out_of_use_until_its_answer), CASE(racing_pollers), CASE(racing_waiters));

} // namespace
} // namespace ridge::test
