// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ridge-model: ConnectX and InfiniHost cards and their fabric, served to QEMU over vfio-user.
#include <cstdio>
#include <exception>

#include "model/program/simulation.hpp"

int main(int argc, char **argv)
{
	using namespace ridge::model;
	constexpr int failed_to_start = 2;
	constexpr int failed_later = 1;

	int failure = failed_to_start;
	try {
		const Options options = parse_options({argv + 1, argv + argc});
		if (options.help) {
			std::fputs(usage, stdout);
			return 0;
		}

		Simulation simulation{options};
		std::puts("ready");
		std::fflush(stdout);
		failure = failed_later;
		simulation.run();
		return 0;
	} catch (const std::exception &error) {
		std::fprintf(stderr, "ridge-model: %s\n", error.what());
		return failure;
	}
}
