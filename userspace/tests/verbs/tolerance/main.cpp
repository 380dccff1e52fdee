// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "support/program.hpp"
#include "trial.hpp"

namespace ridge::test {
namespace {

std::string parse(int argc, char **argv)
{
	require(argc == 2, "name one device");
	return argv[1];
}

bool run(const std::string &device)
{
	const Port port{device};
	try_objects(port);
	try_transitions(port);
	try_posts(port);
	return true;
}

} // namespace
} // namespace ridge::test

int main(int argc, char **argv)
{
	using namespace ridge::test;
	return run_program(argc, argv, "usage: ridge-tolerance DEVICE\n", parse, run);
}
