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
#include "runtime/listeners.hpp"
#include "runtime/lock.hpp"
#include "runtime/rate_limit.hpp"
#include "runtime/wait.hpp"

namespace ridge::inline core {

// Why a card is given up. The texts are static.
struct Fault {
	const char *kind;
	const char *detail = nullptr;
};

inline constexpr Fault reads_all_ones{"registers read all ones"};

// The card, as far as the engine knows it. Offsets are within the HCR.
class CommandRegister {
public:
	virtual u32 read(u32 offset) = 0;
	virtual void write(u32 offset, Be32 value) = 0;
	// Stops the card for good: on return it touches host memory no more.
	virtual void fence(const Fault &fault) = 0;

protected:
	~CommandRegister() = default;
};

// Called once, when the card touches host memory no more. It may not run a command.
class FenceListener {
public:
	virtual void on_fenced() = 0;

protected:
	~FenceListener() = default;
};

// Every object in the card keeps one, for its teardown.
struct Request {
	hw::Opcode opcode{};
	u8 opcode_modifier = 0;
	bool has_output_mailbox : 1 = false;
	bool has_immediate_output : 1 = true;
	// A teardown that frees nothing, and so need not fence the card if it is refused.
	bool is_courtesy : 1 = false;
	u32 input_modifier = 0;
	u64 immediate = 0; // The input, unless that is a mailbox.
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
	void fence(const Fault &fault);
	// From the start of a fence on.
	bool is_stopping() const { return is_stopping_.load(); }
	// Once this is true, the card has let go of everything.
	bool is_fenced() const { return __atomic_load_n(&fenced_, __ATOMIC_ACQUIRE); }

	// Fences the card if `find_fault` returns one, and returns whether the card still runs. `find_fault`
	// may read registers, since no reset can be under way (rule 1).
	template <class Finder> bool check_health(Finder find_fault)
	{
		const auto held = register_lock_.hold();
		if (const std::optional<Fault> fault = fenced_ ? std::nullopt : find_fault())
			fence_locked(*fault);
		return !fenced_;
	}

	// The listener is called at once if the card is fenced already.
	using FenceNotice = Lease<CommandEngine, FenceListener *>;
	Result<FenceNotice> notify_of_fence(FenceListener &listener);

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
		u32 dirty_input = hw::mailbox_size; // in bytes
		Completion woken;
		// The slot's index, plus max_slots for each use, so that a stale event matches no command.
		u16 token = 0;
		State state = State::free;
		Answer answer{};
	};

	using Claim = Lease<CommandEngine, Slot *>;
	friend Claim;
	friend EventMode;
	friend FenceNotice;

	Status add_slots(u32 total);
	Result<Claim> claim_slot();
	void take_back(Slot *slot);
	void take_back(Events) { by_events_ = false; }
	void take_back(FenceListener *listener);

	Result<Answer> run_polled(hw::Hcr &command, bool has_immediate_output);
	Result<Answer> run_by_event(hw::Hcr &command, Slot &slot, Milliseconds limit);
	Status post(hw::Hcr &command);
	Status wait_until_idle(Milliseconds limit, const Fault &if_busy);
	void fence_locked(const Fault &fault);
	Status check(const Request &request, hw::Status status);

	Dma &dma_;
	CommandRegister &hcr_;
	const CommandRules rules_;
	bool by_events_ = false;
	// A consumer can provoke a refusal, but not the firmware's own failures.
	RateLimit refusals_, failures_, stray_tokens_;

	// Guards the HCR, toggle_, fenced_ and its listeners. It is held throughout a polled command and a
	// fence.
	Mutex<"ridge.command.register"> register_lock_;
	bool toggle_ = false;
	bool fenced_ = false;
	Relaxed<bool> is_stopping_;
	Listeners<FenceListener> fence_listeners_;

	// Guards each slot's token, state and answer.
	SpinLock<"ridge.command.slots"> slots_lock_;
	Semaphore free_slots_;
	u32 slot_count_ = 0;
	std::array<Slot, max_slots> slots_;
};

} // namespace ridge::inline core
