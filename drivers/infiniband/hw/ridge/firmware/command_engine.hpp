// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Runs firmware commands through the host command register (HCR).
//
// A command occupies a slot, and a slot has its own mailboxes, so callers never share memory with the
// firmware. If a command gets no answer, the card is fenced before the caller hears of it. Whatever the
// result, then, the caller may free all that the command referred to.
#pragma once

#include <array>
#include <span>

#include "ridge/hw/command.hpp"
#include "runtime/dma.hpp"
#include "runtime/lock.hpp"
#include "runtime/wait.hpp"

namespace ridge {

// The card, as far as the engine knows it. Offsets are within the HCR.
class CommandRegister {
public:
	virtual u32 read(u32 offset) = 0;
	virtual void write(u32 offset, Be32 value) = 0;
	// Stops the card for good: on return it touches host memory no more.
	virtual void fence() = 0;

protected:
	~CommandRegister() = default;
};

struct Request {
	hw::Opcode opcode{};
	u8 opcode_modifier = 0;
	u32 input_modifier = 0;
	u64 immediate = 0; // The input, unless that is a mailbox.
	bool has_output_mailbox = false;
};

struct CommandRules {
	bool uses_toggle = false;
	// Firmware can be starved for far longer than its documented times.
	Milliseconds register_limit = seconds(10);
	Milliseconds command_limit = seconds(60);
	Milliseconds event_test_limit = seconds(5);
};

class CommandEngine : Pinned {
public:
	// While this is held, commands complete by events and run side by side.
	struct Events {};
	using EventMode = Lease<CommandEngine, Events>;

	CommandEngine(Dma &dma, CommandRegister &hcr, const CommandRules &rules);

	// Starts in polling mode.
	Status start();

	// Returns the immediate output. Sleeps, and cannot run out of memory.
	Result<u64> execute(const Request &request, std::span<const std::byte> input = {},
			    std::span<std::byte> output = {});

	// No command may be running when the mode changes.
	Result<EventMode> use_events(u32 firmware_limit);

	// Whether a command's event arrives. A failure does not fence the card.
	Status test_events();

	// From the event queue, in any context.
	void complete(u16 token, hw::Status status, u64 output);

	// Every later command fails at once with EIO.
	void fence();

private:
	static constexpr u32 max_slots = 64;

	struct Answer {
		hw::Status status;
		u64 output;
	};

	struct Slot {
		enum class State : u8 { free, claimed, posted, answered, abandoned };

		Dma::Block input;
		Dma::Block output;
		Completion woken;
		// The slot's index, plus max_slots for each use, so that a stale event matches no command.
		u16 token = 0;
		State state = State::free;
		Answer answer{};
	};

	using Claim = Lease<CommandEngine, Slot *>;
	friend Claim;
	friend EventMode;

	Status add_slots(u32 total);
	Result<Claim> claim_slot();
	void take_back(Slot *slot);
	void take_back(Events) { by_events_ = false; }

	Result<Answer> run_polled(hw::Hcr &command);
	Result<Answer> run_by_event(hw::Hcr &command, Slot &slot, Milliseconds limit);
	Status post(hw::Hcr &command);
	bool is_idle();
	Status check(const Request &request, hw::Status status) const;

	Dma &dma_;
	CommandRegister &hcr_;
	const CommandRules rules_;
	bool by_events_ = false;

	// Guards the HCR, toggle_ and fenced_. It is held throughout a polled command and a fence.
	Mutex<"ridge.command.register"> register_lock_;
	bool toggle_ = false;
	bool fenced_ = false;

	// Guards each slot's token, state and answer.
	SpinLock<"ridge.command.slots"> slots_lock_;
	Semaphore free_slots_;
	u32 slot_count_ = 0;
	std::array<Slot, max_slots> slots_;
};

} // namespace ridge
