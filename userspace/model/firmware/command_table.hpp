// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Which handler takes each opcode, and at which point of bring-up.
#pragma once

#include "model/firmware/command.hpp"

namespace ridge::model {

enum class Phase {
	stopped, // after a reset, UNMAP_FA or SYS_DIS
	running, // after RUN_FW, SYS_EN or CLOSE_HCA
	open,	 // after INIT_HCA
};

struct Phases {
	Phase first;
	Phase last;
};

inline constexpr Phases always{Phase::stopped, Phase::open};
inline constexpr Phases while_stopped{Phase::stopped, Phase::stopped};
inline constexpr Phases while_running{Phase::running, Phase::running};
inline constexpr Phases while_open{Phase::open, Phase::open};
inline constexpr Phases unless_open{Phase::stopped, Phase::running};
inline constexpr Phases unless_stopped{Phase::running, Phase::open};

// Output mailboxes that a real card has given, by opcode and input modifier.
using Answers = std::map<std::pair<Opcode, u32>, std::vector<u8>>;

class CommandTable {
public:
	using Handler = std::function<void(Command &)>;

	// An answer takes the place of its command's handler.
	CommandTable(Monitor &monitor, Answers answers) : monitor_(monitor), answers_(std::move(answers)) {}

	void add(Opcode opcode, Phases phases, Handler handler)
	{
		entries_[opcode] = {phases, std::move(handler)};
	}
	// Sees an opcode ahead of its handler, which must have been added, and gives true to take its place.
	void intercept(Opcode opcode, std::function<bool(Command &)> first);

	Status execute(Command &command);

	Phase phase() const { return phase_; }
	void enter(Phase phase) { phase_ = phase; }

private:
	struct Entry {
		Phases phases;
		Handler handler;
	};

	void dispatch(Command &command) const;
	void report(const Command &command, const Refusal &refusal);

	Monitor &monitor_;
	Answers answers_;
	std::map<Opcode, Entry> entries_;
	Phase phase_ = Phase::stopped;
	u64 &commands_ = monitor_.counter("commands");
	u64 &failed_commands_ = monitor_.counter("failed_commands");
};

} // namespace ridge::model
