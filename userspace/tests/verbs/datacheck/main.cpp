// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ridge-datacheck: moves seeded data with every opcode, and compares every byte of both memories.
#include <cstdio>
#include <future>

#include <getopt.h>

#include "side.hpp"
#include "support/program.hpp"

namespace ridge::test {

namespace {

constexpr const char *usage = R"(usage: ridge-datacheck [OPTIONS]                  wait for a client
       ridge-datacheck [OPTIONS] ADDRESS          be the client of that server
       ridge-datacheck [OPTIONS] --peer-device B  be both sides; B may be the same device
  --device NAME     default: the first
  --port N          default: 1
  --peer-port N     default: 1
  --gid N           default: on Ethernet, an IPv4 address, by RoCE v2 if the card has that
  --peer-gid N      likewise
  --tcp-port N      default: 18600
  --seed N          default: 1; the client's counts
  --no-ud           leave UD out; both sides must agree
)";

struct Endpoint {
	std::string device;
	u8 port = 1;
	std::optional<u8> gid;
};

struct Options {
	Endpoint ours;
	Endpoint peer;
	std::string server;
	u16 tcp_port = 18600;
	u64 seed = 1;
	bool has_ud = true;
};

Options parse(int argc, char **argv)
{
	static const option names[] = {{"device", required_argument, nullptr, 'd'},
				       {"port", required_argument, nullptr, 'p'},
				       {"peer-device", required_argument, nullptr, 'D'},
				       {"peer-port", required_argument, nullptr, 'P'},
				       {"gid", required_argument, nullptr, 'g'},
				       {"peer-gid", required_argument, nullptr, 'G'},
				       {"tcp-port", required_argument, nullptr, 't'},
				       {"seed", required_argument, nullptr, 's'},
				       {"no-ud", no_argument, nullptr, 'u'},
				       {}};
	Options options;
	for (int name = 0; (name = getopt_long(argc, argv, "", names, nullptr)) != -1;) {
		require(name != '?', "bad option");
		Endpoint &endpoint = name == 'D' || name == 'P' || name == 'G' ? options.peer : options.ours;
		if (name == 'd' || name == 'D')
			endpoint.device = optarg;
		else if (name == 'p' || name == 'P')
			endpoint.port = parse_number(optarg, UINT8_MAX);
		else if (name == 'g' || name == 'G')
			endpoint.gid = parse_number(optarg, UINT8_MAX);
		else if (name == 't')
			options.tcp_port = parse_number(optarg, UINT16_MAX);
		else if (name == 'u')
			options.has_ud = false;
		else
			options.seed = parse_number(optarg, UINT64_MAX);
	}
	if (optind < argc && options.peer.device.empty())
		options.server = argv[optind++];
	require(optind == argc, "too many arguments");
	return options;
}

std::string name_of(const Group &group)
{
	constexpr std::array extras{"", "XRC", "RC window", "RC rereg", "RC resize", "RC ibv_wr"};
	if (group.extra != Extra::none)
		return extras.at(static_cast<u32>(group.extra));
	const char *transport = group.transport == IBV_QPT_RC	? "RC"
				: group.transport == IBV_QPT_UC ? "UC"
								: "UD";
	return transport + std::string{group.uses_srq ? " SRQ" : ""} + (group.has_grh ? " GRH" : "");
}

// A failure closes the stream, which stops the other side too.
bool run_side(u32 number, const Port &port, Peer peer, const Options &options, bool reports)
{
	std::string doing = "setting up";
	try {
		Side side{number, port, peer, options.seed};
		if (reports && !side.remark().empty())
			std::printf("note %s\n", side.remark().c_str());
		for (const Group &group : side.groups()) {
			if (group.transport == IBV_QPT_UD && !options.has_ud)
				continue;
			doing = name_of(group);
			const Tally tally = side.run(group);
			if (reports)
				std::printf("ok   %-10s %u requests, %llu bytes, MTU %u\n", doing.c_str(),
					    tally.requests, tally.bytes, group.mtu);
		}
		return true;
	} catch (const std::exception &error) {
		std::printf("FAIL %-10s on %s (side %u): %s\n", doing.c_str(),
			    ibv_get_device_name(port.context->device), number, error.what());
		return false;
	}
}

bool run(const Options &options)
{
	const Port port{options.ours.device, options.ours.port, options.ours.gid};
	if (!options.server.empty())
		return run_side(1, port, Peer::connect(options.server, options.tcp_port), options, true);
	if (options.peer.device.empty())
		return run_side(0, port, Peer::accept(options.tcp_port), options, true);

	const Port peer_port{options.peer.device, options.peer.port, options.peer.gid};
	auto ends = Peer::pair();
	auto other = std::async(std::launch::async, run_side, 1, std::cref(peer_port), std::move(ends[1]),
				std::cref(options), false);
	const bool passed = run_side(0, port, std::move(ends[0]), options, true);
	return other.get() && passed;
}

} // namespace

} // namespace ridge::test

int main(int argc, char **argv)
{
	using namespace ridge::test;
	return run_program(argc, argv, usage, parse, run);
}
