// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/command/engine.hpp"

#include "core/command/trace.hpp"
#include "ridge/hw/names.hpp"

namespace ridge::inline core {
namespace {

using hw::Hcr;

Hcr encode(const Request &request)
{
	return Hcr{}
		.set(Hcr::opcode, request.opcode)
		.set(Hcr::opcode_modifier, request.opcode_modifier)
		.set(Hcr::input_modifier, request.input_modifier)
		.set(Hcr::input, request.immediate)
		.set(Hcr::go, true);
}

Fault timeout_of(const Hcr &command)
{
	return {"command timeout", hw::name_of(command.get(Hcr::opcode))};
}

// The rest is zeroed, so that the firmware never sees an earlier command's bytes. It is zero already from
// `dirty` on.
void fill(const DmaRegion &mailbox, std::span<const std::byte> contents, std::size_t dirty)
{
	auto *bytes = static_cast<std::byte *>(mailbox.cpu);
	if (!contents.empty())
		__builtin_memcpy(bytes, contents.data(), contents.size());
	if (dirty > contents.size())
		__builtin_memset(bytes + contents.size(), 0, dirty - contents.size());
}

int errno_of(hw::Status status)
{
	using enum hw::Status;
	switch (status) {
	case bad_parameter:
	case bad_resource:
	case bad_resource_state:
	case bad_index:
	case bad_qp_state:
		return EINVAL;
	case bad_packet:
		return EBADMSG;
	case bad_opcode:
		return EOPNOTSUPP;
	case resource_busy:
		return EBUSY;
	case windows_bound:
		return ETOOMANYREFS;
	case exceeds_limit:
		return ENOMEM;
	case bad_size:
		return ENOSPC;
	case no_local_memory:
		return ENXIO;
	default:
		return EIO;
	}
}

// Answers that a healthy card gives to a correct driver.
bool is_routine(hw::Status status)
{
	using enum hw::Status;
	return status == bad_packet || status == bad_size || status == no_local_memory ||
	       status == windows_bound;
}

} // namespace

CommandEngine::CommandEngine(Dma &dma, CommandRegister &hcr, const CommandRules &rules)
	: dma_(dma), hcr_(hcr), rules_(rules)
{
}

Status CommandEngine::start()
{
	return add_slots(1);
}

Result<CommandEngine::EventMode> CommandEngine::use_events(u32 firmware_limit)
{
	TRY(add_slots(min(firmware_limit, max_slots)));
	by_events_ = true;
	return EventMode{*this, {}};
}

Status CommandEngine::add_slots(u32 total)
{
	while (slot_count_ < total) {
		Slot &slot = slots_[slot_count_];
		slot.input = TRY(dma_.allocate(hw::mailbox_size));
		slot.output = TRY(dma_.allocate(hw::mailbox_size));
		const auto held = slots_lock_.hold();
		slot.token = slot_count_++;
		free_slots_.give();
	}
	return {};
}

Result<CommandEngine::Claim> CommandEngine::claim_slot()
{
	// Each holder gives its slot back, or fences the card, within its own two limits.
	TRY(require(
		free_slots_.take(Milliseconds{2 * (raw(rules_.register_limit) + raw(rules_.command_limit))}),
		EBUSY));

	const auto held = slots_lock_.hold();
	Slot *slot = slots_.data();
	while (slot->state != Slot::State::free)
		++slot;
	slot->state = Slot::State::claimed;
	return Claim{*this, slot};
}

void CommandEngine::take_back(Slot *slot)
{
	const auto held = slots_lock_.hold();
	if (slot->state == Slot::State::posted) {
		// The firmware still counts this command. Its late answer frees the slot.
		slot->state = Slot::State::abandoned;
		return;
	}
	slot->state = Slot::State::free;
	free_slots_.give();
}

Result<u64> CommandEngine::execute(const Request &request, std::span<const std::byte> input,
				   std::span<std::byte> output)
{
	TRY(require(input.size() <= hw::mailbox_size && output.size() <= hw::mailbox_size));
	const auto claim = TRY(claim_slot());
	Slot &slot = **claim;

	Hcr command = encode(request);
	if (!input.empty()) {
		fill(*slot.input, input, std::exchange(slot.dirty_input, input.size()));
		command.set(Hcr::input, raw(slot.input->bus));
	}
	if (request.has_output_mailbox) {
		fill(*slot.output, {}, hw::mailbox_size);
		command.set(Hcr::output, raw(slot.output->bus));
	}

	trace::command(dma_.owner(), request, input);
	auto answer = by_events_ ? run_by_event(command, slot, rules_.command_limit)
				 : run_polled(command, request.has_immediate_output);
	if (!answer) {
		trace::answer(dma_.owner(), request, "none");
		fence(timeout_of(command));
		return answer.error();
	}
	trace::answer(dma_.owner(), request, hw::name_of(answer->status), answer->output,
		      {static_cast<const std::byte *>(slot.output->cpu), output.size()});
	TRY(check(request, answer->status));

	if (!output.empty())
		__builtin_memcpy(output.data(), slot.output->cpu, output.size());
	return answer->output;
}

Status CommandEngine::test_events()
{
	const Request nop{.opcode = hw::Opcode::nop, .input_modifier = hw::nop_finish_at_once};
	const auto claim = TRY(claim_slot());
	Hcr command = encode(nop);
	return check(nop, TRY(run_by_event(command, **claim, rules_.event_test_limit)).status);
}

Result<CommandEngine::Answer> CommandEngine::run_polled(Hcr &command, bool has_immediate_output)
{
	const auto held = register_lock_.hold();
	TRY(post(command.set(Hcr::token, hw::polling_token)));
	TRY(wait_until_idle(rules_.command_limit, timeout_of(command)));

	Answer answer{Hcr::status.decode(hcr_.read(Hcr::status.offset)), 0};
	// Register reads are slow.
	if (has_immediate_output) {
		answer.output = u64{hcr_.read(Hcr::output.offset)} << 32;
		answer.output |= hcr_.read(Hcr::output.offset + sizeof(u32));
	}
	return answer;
}

Result<CommandEngine::Answer> CommandEngine::run_by_event(Hcr &command, Slot &slot, Milliseconds limit)
{
	{
		const auto held = register_lock_.hold();
		TRY(require(!fenced_, EIO));
		{
			const auto slots_held = slots_lock_.hold();
			slot.token += max_slots;
			slot.state = Slot::State::posted;
			slot.woken.rearm();
		}
		TRY(post(command.set(Hcr::token, slot.token).set(Hcr::event, true)));
	}
	const bool woken = slot.woken.wait(limit);

	const auto held = slots_lock_.hold();
	TRY(require(slot.state == Slot::State::answered, woken ? EIO : ETIMEDOUT));
	return slot.answer;
}

Status CommandEngine::post(Hcr &command)
{
	register_lock_.assert_held();
	TRY(require(!fenced_, EIO));
	TRY(wait_until_idle(rules_.register_limit, {"stuck go bit"}));

	toggle_ = rules_.uses_toggle && !toggle_;
	command.set(Hcr::toggle, toggle_);
	// The control dword comes last, and starts the command (rule 3).
	for (u32 offset = 0; offset < sizeof(Hcr); offset += sizeof(Be32))
		hcr_.write(offset, command.dwords[offset / sizeof(Be32)]);
	return {};
}

// A failure fences the card before the lock is dropped, or the next caller would wait too.
Status CommandEngine::wait_until_idle(Milliseconds limit, const Fault &if_busy)
{
	register_lock_.assert_held();
	u32 control = 0;
	const Status settled = poll_until(limit, [&] {
		control = hcr_.read(Hcr::control.offset);
		// A read can overtake the write of `go`, but then it shows the previous command's toggle.
		const bool is_current = !rules_.uses_toggle || Hcr::toggle.decode(control) == toggle_;
		return control == ~0U || (is_current && !Hcr::go.decode(control));
	});
	if (settled && control != ~0U)
		return {};
	fence_locked(settled ? reads_all_ones : if_busy);
	return Error{settled ? EIO : ETIMEDOUT};
}

void CommandEngine::complete(u16 token, hw::Status status, u64 output)
{
	const auto held = slots_lock_.hold();
	Slot &slot = slots_[token % max_slots];
	if (slot.token == token && slot.state == Slot::State::posted) {
		slot.answer = {status, output};
		slot.state = Slot::State::answered;
		slot.woken.signal();
	} else if (slot.token == token && slot.state == Slot::State::abandoned) {
		slot.state = Slot::State::free;
		free_slots_.give();
	} else if (stray_tokens_.allows()) {
		dev_warn(dma_.owner(), "no command is waiting for token %#x\n", token);
	}
}

Result<CommandEngine::FenceNotice> CommandEngine::notify_of_fence(FenceListener &listener)
{
	const auto held = register_lock_.hold();
	TRY(fence_listeners_.add(listener));
	if (fenced_)
		listener.on_fenced();
	return FenceNotice{*this, &listener};
}

void CommandEngine::take_back(FenceListener *listener)
{
	const auto held = register_lock_.hold();
	fence_listeners_.remove(*listener);
}

void CommandEngine::fence(const Fault &fault)
{
	const auto held = register_lock_.hold();
	if (!fenced_)
		fence_locked(fault);
}

void CommandEngine::fence_locked(const Fault &fault)
{
	register_lock_.assert_held();
	is_stopping_.store(true);
	hcr_.fence(fault);
	__atomic_store_n(&fenced_, true, __ATOMIC_RELEASE);
	fence_listeners_.each([](FenceListener &listener) { listener.on_fenced(); });

	// Only now may those who wait go on to free what their commands named.
	const auto slots_held = slots_lock_.hold();
	for (Slot &slot : slots_) {
		if (slot.state == Slot::State::posted) {
			slot.state = Slot::State::claimed;
			slot.woken.signal();
		} else if (slot.state == Slot::State::abandoned) {
			slot.state = Slot::State::free;
			free_slots_.give();
		}
	}
}

Status CommandEngine::check(const Request &request, hw::Status status)
{
	if (status == hw::Status::ok)
		return {};
	const int error = errno_of(status);
	if (!is_routine(status) && (error == EINVAL ? refusals_ : failures_).allows())
		dev_warn(dma_.owner(), "%s (%#x) failed: %s\n", hw::name_of(request.opcode),
			 request.input_modifier, hw::name_of(status));
	return Error{error};
}

} // namespace ridge::inline core
