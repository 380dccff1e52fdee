// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The command line.
#pragma once

#include <span>

#include "model/fabric/fabric.hpp"
#include "model/firmware/card_choice.hpp"

namespace ridge::model {

struct CardOption {
	std::string socket;
	unsigned guest = 0;
	CardChoice choice;
};

// A request that comes through this socket is about this guest's cards, unless it names another.
struct ControlOption {
	std::string socket;
	unsigned guest = 0;
};

struct Options {
	std::vector<CardOption> cards;
	std::vector<ControlOption> controls;
	std::vector<std::string> faults;
	std::vector<std::string> gateways; // sockets for QEMU's own NICs
	Topology topology = Topology::switched;
	std::optional<u64> hostile_seed;
	std::string trace_path;
	std::string capture_path;
	std::string counters_path;
	bool strict = false;
	bool help = false;
};

extern const char *const usage;

// Takes the arguments after the program's name. Throws std::invalid_argument with a line for the user.
Options parse_options(std::span<const char *const> arguments);

} // namespace ridge::model
