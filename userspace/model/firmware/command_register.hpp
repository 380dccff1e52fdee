// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The host command register (HCR): it takes commands, paces them and reports their results.
#pragma once

#include <bitset>
#include <list>

#include "model/firmware/command_table.hpp"
#include "ridge/hw/event.hpp"

namespace ridge::model {

// What injected faults do to one command.
struct Fate {
	std::optional<Status> failure; // in place of the command's work
	bool hangs = false;
	Duration delay{};
	bool repeats_last_token = false;
	std::function<void()> before;
	std::function<void()> after_success;
};

class CommandRegister {
public:
	struct Traits {
		u32 max_in_flight;
		bool has_toggle;
	};
	// False if no EQ takes the event.
	using PostEvent = std::function<bool(const hw::Eqe &)>;
	using FateOf = std::function<Fate(const hw::Hcr &)>;

	CommandRegister(Monitor &monitor, pci::BusMaster &master, CommandTable &table, Traits traits,
			PostEvent post_event, FateOf fate_of);

	static bool covers(u32 bar_offset) { return bar_offset - hw::Hcr::bar_offset < sizeof(hw::Hcr); }
	void read(u32 bar_offset, std::span<u8> into);
	void write(u32 bar_offset, std::span<const u8> from);
	void reset();

	// Until the next reset no command completes. After jam() the go bit also stays set.
	void halt() { halted_ = true; }
	void jam() { halted_ = jammed_ = true; }

private:
	static constexpr std::size_t dwords = sizeof(hw::Hcr) / sizeof(u32);

	struct InFlight {
		InFlight(CommandRegister &owner, Command accepted, Fate given);

		Command command;
		Fate fate;
		Timer timer;
	};

	void write_control(Be32 control);
	void take_command();
	Status execute(Command &command, const Fate &fate);
	void run_polled(Command &command);
	bool has_room_for(const Command &command);
	void run_in_flight(InFlight &entry);
	void post_completion(u16 token, Status status, u64 output = 0);
	Duration completion_delay();

	Monitor &monitor_;
	pci::BusMaster &master_;
	CommandTable &table_;
	Traits traits_;
	PostEvent post_event_;
	FateOf fate_of_;

	hw::Hcr registers_{};
	std::bitset<dwords> written_;
	std::optional<Command> posted_; // while the go bit is set
	Fate posted_fate_;
	Timer take_timer_;
	std::list<InFlight> in_flight_;
	std::optional<u16> last_token_;
	bool halted_ = false;
	bool jammed_ = false;
	bool jam_seen_ = false;
	u64 &most_in_flight_ = monitor_.counter("max_commands_in_flight");
	u64 &commands_ = monitor_.counter("commands");
	u64 &event_commands_ = monitor_.counter("event_commands");
	u64 &reordered_ = monitor_.counter("reordered_commands");
};

} // namespace ridge::model
