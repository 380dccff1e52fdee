// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// usage: ridge-job read COUNT DISK
//        ridge-job stream COUNT NAMESPACE ADDRESS
// Reads COUNT blocks of 4 KiB, or sends COUNT MiB by TCP to an address in another network namespace. It does
// so once to warm up, and then several times, each between two marks.
#include <cstdio>
#include <cstdlib>
#include <string>

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <unistd.h>

#include "mark.hpp"

namespace ridge::bench {
namespace {

constexpr ssize_t block = 4096, chunk = 64 << 10, chunks_in_mebibyte = 16;
constexpr int rounds = 5;

void must(bool holds, const char *step)
{
	if (holds)
		return;
	std::perror(step);
	std::_Exit(1);
}

void warm_up_and_measure(auto job)
{
	job();
	for (int round = 0; round < rounds; ++round) {
		mark();
		job();
		mark();
	}
}

void read_blocks(int count, const char *path)
{
	const int disk = open(path, O_RDONLY | O_DIRECT);
	must(disk >= 0, path);
	alignas(block) static std::array<char, block> data;
	warm_up_and_measure([&] {
		for (int index = 0; index < count; ++index)
			must(pread(disk, data.data(), block, index * block) == block, "read");
	});
}

// One chunk is under way at a time. Otherwise the speed of the host would decide how TCP cuts the stream.
void stream(int mebibytes, const char *far_namespace, const char *far_address)
{
	sockaddr_in place{
		.sin_family = AF_INET, .sin_port = htons(7000), .sin_addr = {inet_addr(far_address)}};
	const auto *const address = reinterpret_cast<const sockaddr *>(&place);
	const int sender = socket(AF_INET, SOCK_STREAM, 0), on = 1;
	must(setsockopt(sender, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) == 0, "TCP_NODELAY");
	must(setns(open(far_namespace, O_RDONLY), CLONE_NEWNET) == 0, far_namespace);
	const int listener = socket(AF_INET, SOCK_STREAM, 0);
	must(bind(listener, address, sizeof(place)) == 0 && listen(listener, 1) == 0, "listen");
	must(connect(sender, address, sizeof(place)) == 0, "connect");
	const int receiver = accept(listener, nullptr, nullptr);

	static std::array<char, chunk> sent, received;
	warm_up_and_measure([&] {
		for (int index = 0; index < mebibytes * chunks_in_mebibyte; ++index) {
			must(send(sender, sent.data(), chunk, 0) == chunk, "send");
			must(recv(receiver, received.data(), chunk, MSG_WAITALL) == chunk, "receive");
		}
	});
}

} // namespace
} // namespace ridge::bench

int main(int count, char **arguments)
{
	using namespace ridge::bench;
	const std::string job = count > 1 ? arguments[1] : "";
	if (job == "read" && count == 4) {
		read_blocks(std::stoi(arguments[2]), arguments[3]);
	} else if (job == "stream" && count == 5) {
		stream(std::stoi(arguments[2]), arguments[3], arguments[4]);
	} else {
		std::fputs("usage: ridge-job read COUNT DISK | stream COUNT NAMESPACE ADDRESS\n", stderr);
		return 2;
	}
}
