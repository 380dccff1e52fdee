// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The frame of a test program.
#pragma once

#include <cstdio>
#include <exception>
#include <optional>

namespace ridge::test {

// Gives the exit status: 0 for a pass, 1 for a failure, 2 for a bad command line.
template <class Options>
int run_program(int argc, char **argv, const char *usage, Options (*parse)(int, char **),
		bool (*run)(const Options &))
{
	std::setvbuf(stdout, nullptr, _IOLBF, 0);
	std::optional<Options> options;
	try {
		options = parse(argc, argv);
		return run(*options) ? 0 : 1;
	} catch (const std::exception &error) {
		std::fprintf(stderr, "%s: %s\n%s", argv[0], error.what(), options ? "" : usage);
		return options ? 1 : 2;
	}
}

} // namespace ridge::test
