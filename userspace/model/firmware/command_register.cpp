// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/firmware/command_register.hpp"

#include <algorithm>
#include <utility>

namespace ridge::model {

namespace {

using hw::Hcr;

// Hostile delays. The longest stays well within the 100 ms that a driver allows its interrupt test.
constexpr Duration longest_take = 200us;
constexpr Duration usual_completion = 1ms;
constexpr Duration longest_completion = 10ms;
constexpr u32 odds_of_long_completion = 32;

} // namespace

CommandRegister::InFlight::InFlight(CommandRegister &owner, Command accepted, Fate given)
	: command(std::move(accepted)), fate(std::move(given)),
	  timer(owner.monitor_.scheduler(), [&owner, this] { owner.run_in_flight(*this); })
{
}

CommandRegister::CommandRegister(Monitor &monitor, pci::BusMaster &master, CommandTable &table, Traits traits,
				 PostEvent post_event, FateOf fate_of)
	: monitor_(monitor), master_(master), table_(table), traits_(traits),
	  post_event_(std::move(post_event)), fate_of_(std::move(fate_of)),
	  take_timer_(monitor.scheduler(), [this] { take_command(); })
{
}

void CommandRegister::reset()
{
	registers_ = {};
	written_.reset();
	posted_.reset();
	take_timer_.stop();
	in_flight_.clear();
	last_token_.reset();
	halted_ = jammed_ = jam_seen_ = false;
}

void CommandRegister::read(u32 bar_offset, std::span<u8> into)
{
	if (jammed_) {
		registers_.set(Hcr::go, true);
		jam_seen_ = true;
	}
	const auto rest = bytes_of(registers_).subspan(bar_offset - Hcr::bar_offset);
	std::copy_n(rest.begin(), std::min(rest.size(), into.size()), into.begin());
}

void CommandRegister::write(u32 bar_offset, std::span<const u8> from)
{
	const u32 offset = bar_offset - Hcr::bar_offset;
	const auto dword = record_from<Be32>(from);
	if (!dword || offset % sizeof(u32) != 0)
		return monitor_.broken(Rule::command_register, "%zu-byte write at HCR + %#x", from.size(),
				       offset);
	if (posted_ || jam_seen_)
		return monitor_.broken(Rule::command_register, "write at HCR + %#x while the go bit is set",
				       offset);

	written_.set(offset / sizeof(u32));
	if (offset == Hcr::control.offset)
		write_control(*dword);
	else
		registers_.dwords[offset / sizeof(u32)] = *dword;
}

void CommandRegister::write_control(Be32 control)
{
	if (!Hcr::go.load(&control))
		return;
	const bool complete = std::exchange(written_, {}).all();
	if (traits_.has_toggle && Hcr::toggle.load(&control) == registers_.get(Hcr::toggle))
		return monitor_.broken(Rule::command_register, "the toggle repeats that of the last command");
	if (!complete)
		monitor_.broken(Rule::command_register, "the go bit came before the rest of the command");

	registers_.dword_of(Hcr::control) = control;
	posted_.emplace(master_, registers_);
	posted_fate_ = fate_of_(registers_);

	const Duration lateness = posted_->wants_event() ? Duration{} : posted_fate_.delay;
	if (!monitor_.hostility().enabled() && lateness == Duration{})
		return take_command();
	posted_->watch_mailbox();
	take_timer_.start(lateness + monitor_.hostility().delay_up_to(longest_take));
}

void CommandRegister::take_command()
{
	if (jammed_ || (!posted_->wants_event() && (halted_ || posted_fate_.hangs)))
		return;

	Command command = std::move(*posted_);
	posted_.reset();
	registers_.set(Hcr::go, false);

	if (!command.wants_event())
		return run_polled(command);
	if (!has_room_for(command))
		return post_completion(command.token(), Status::exceeds_limit);

	++event_commands_;
	InFlight &entry = in_flight_.emplace_back(*this, std::move(command), std::move(posted_fate_));
	entry.timer.start(entry.fate.delay + completion_delay());
	most_in_flight_ = std::max<u64>(most_in_flight_, in_flight_.size());
}

Status CommandRegister::execute(Command &command, const Fate &fate)
{
	fate.before();
	if (fate.failure) {
		++commands_;
		command.trace(monitor_, *fate.failure);
		return *fate.failure;
	}

	const Status status = table_.execute(command);
	if (status == Status::ok)
		fate.after_success();
	return status;
}

void CommandRegister::run_polled(Command &command)
{
	registers_.set(Hcr::status, execute(command, posted_fate_)).set(Hcr::output, command.output());
	most_in_flight_ = std::max<u64>(most_in_flight_, 1);
}

bool CommandRegister::has_room_for(const Command &command)
{
	const auto same_token = [&](const InFlight &other) {
		return other.command.token() == command.token();
	};
	if (std::ranges::any_of(in_flight_, same_token))
		monitor_.broken(Rule::command_lifetime, "token %#x is already in flight", command.token());
	if (in_flight_.size() < traits_.max_in_flight)
		return true;
	monitor_.broken(Rule::command_lifetime, "more than %u commands in flight", traits_.max_in_flight);
	return false;
}

Duration CommandRegister::completion_delay()
{
	Hostility &hostility = monitor_.hostility();
	return hostility.delay_up_to(hostility.one_in(odds_of_long_completion) ? longest_completion
									       : usual_completion);
}

// The mailboxes are touched only now, as late as a card may touch them.
void CommandRegister::run_in_flight(InFlight &entry)
{
	if (halted_ || entry.fate.hangs)
		return;
	if (&entry != &in_flight_.front())
		++reordered_;

	const u16 token = entry.command.token();
	if (entry.fate.repeats_last_token && last_token_ && last_token_ != token)
		post_completion(*last_token_, Status::internal_error);
	last_token_ = token;
	const Status status = execute(entry.command, entry.fate);
	post_completion(token, status, entry.command.output());
	in_flight_.remove_if([&](const InFlight &other) { return &other == &entry; });
}

void CommandRegister::post_completion(u16 token, Status status, u64 output)
{
	using hw::Eqe;
	const auto event = Eqe{}.set(Eqe::type, hw::EventType::command)
				   .set(Eqe::token, token)
				   .set(Eqe::status, status)
				   .set(Eqe::output, output);
	if (!post_event_(event))
		monitor_.broken(Rule::bring_up_order,
				"a command wants an event, but no EQ takes command events");
}

} // namespace ridge::model
