// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The host command register (HCR): it takes commands, paces them and reports their results.
#pragma once

#include <bitset>
#include <list>

#include "model/firmware/command_table.hpp"
#include "ridge/hw/event.hpp"

namespace ridge::model {

class CommandRegister {
public:
	struct Traits {
		u32 max_in_flight;
		bool has_toggle;
	};
	// False if no EQ takes the event.
	using PostEvent = std::function<bool(const hw::Eqe &)>;

	CommandRegister(Monitor &monitor, pci::BusMaster &master, CommandTable &table, Traits traits,
			PostEvent post_event);

	static bool covers(u32 bar_offset) { return bar_offset - hw::Hcr::bar_offset < sizeof(hw::Hcr); }
	void read(u32 bar_offset, std::span<u8> into) const;
	void write(u32 bar_offset, std::span<const u8> from);
	void reset();

private:
	static constexpr std::size_t dwords = sizeof(hw::Hcr) / sizeof(u32);

	struct InFlight {
		InFlight(CommandRegister &owner, Command accepted);

		Command command;
		Timer timer;
	};

	void write_control(Be32 control);
	void take_command();
	void run_polled(Command &command);
	bool has_room_for(const Command &command);
	void run_in_flight(InFlight &entry);
	void post_completion(const Command &command, Status status);
	Duration completion_delay();

	Monitor &monitor_;
	pci::BusMaster &master_;
	CommandTable &table_;
	Traits traits_;
	PostEvent post_event_;

	hw::Hcr registers_{};
	std::bitset<dwords> written_;
	std::optional<Command> posted_; // while the go bit is set
	Timer take_timer_;
	std::list<InFlight> in_flight_;
	u64 &most_in_flight_ = monitor_.counter("max_commands_in_flight");
	u64 &event_commands_ = monitor_.counter("event_commands");
	u64 &reordered_ = monitor_.counter("reordered_commands");
};

} // namespace ridge::model
