// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// usage: ridge-bench tavor|arbel|connectx|roce ROUNDS [threads]
// Prints each row's name and its least nanoseconds per operation. Under Callgrind it dumps each row's counts.
// datapath.py runs it.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <thread>

#include <dlfcn.h>
#include <sys/mman.h>
#include <valgrind/callgrind.h>

#include "workload.hpp"

namespace ridge::bench {
namespace {

constexpr Row rows[] = {
	{"send", Row::post},
	{"inline", Row::post, Row::inline_write},
	{"datagram", Row::post, Row::datagram},
	{"send_list", Row::post, Row::write, 16},
	{"receive", Row::post, Row::receive},
	{"receive_list", Row::post, Row::receive, 16},
	{"srq", Row::post, Row::shared_receive},
	{"poll_send", Row::poll},
	{"poll_receive", Row::poll, Row::receive},
	{"poll_srq", Row::poll, Row::shared_receive},
	{"poll_many", Row::poll, Row::write, 1, true},
	{"poll_empty", Row::empty_poll},
	{.name = "one_qp", .measured = Row::post | Row::poll, .qp_count = 1},
	{.name = "thread_domain", .measured = Row::post | Row::poll, .has_thread_domain = true},
	{.name = "extended",
	 .measured = Row::post | Row::poll,
	 .is_extended = true,
	 .has_thread_domain = true},
	{.name = "extended_batch",
	 .measured = Row::post | Row::poll,
	 .is_extended = true,
	 .batches_16 = true,
	 .has_thread_domain = true},
	{.name = "many_qps", .measured = Row::post | Row::poll, .qp_count = 10000},
};

// A round is far shorter than a time slice, so the fastest was not disturbed.
void measure_rows(ibv_context *context, u32 rounds)
{
	for (const Row &row : rows) {
		const auto workload = std::make_unique<Workload>(context, row);
		workload->run_round();
		CALLGRIND_ZERO_STATS;
		double best = 1e9;
		for (u32 round = 0; round < rounds; ++round)
			best = std::min(best, workload->run_round());
		const std::string name{row.name};
		CALLGRIND_DUMP_STATS_AT(name.c_str());
		std::printf("%s %.2f\n", name.c_str(), best / Workload::round_length);
	}
}

// The cache lines that `work` changes, outside the stack and the doorbells, which a card does not cache.
std::vector<const u8 *> changed_lines(Workload &work)
{
	constexpr std::size_t line = 64;
	std::vector<std::pair<const u8 *, std::size_t>> areas;
	std::size_t total = 0;
	std::ifstream maps{"/proc/self/maps"};
	for (std::string text; std::getline(maps, text);) {
		std::size_t dash = 0;
		const u64 start = std::stoull(text, &dash, 16),
			  size = std::stoull(text.substr(dash + 1), nullptr, 16) - start;
		if (text.find(" rw") == std::string::npos || text.ends_with("[stack]") ||
		    start == reinterpret_cast<u64>(card.doorbells))
			continue;
		areas.emplace_back(reinterpret_cast<const u8 *>(start), size);
		total += size;
	}

	std::vector<const u8 *> changed;
	auto *const before = static_cast<u8 *>(
		mmap(nullptr, total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	u8 *copy = before;
	for (const auto &[start, size] : areas)
		copy = std::copy_n(start, size, copy);
	work.run_round();

	// The results go where the copy was, so that collecting them changes nothing.
	auto *const first = reinterpret_cast<const u8 **>(before), *last = first;
	copy = before;
	for (const auto &[start, size] : areas)
		for (std::size_t offset = 0; offset < size; offset += line, copy += line)
			if (std::memcmp(start + offset, copy, line) != 0)
				*last++ = start + offset;
	changed.assign(first, last);
	munmap(before, total);
	return changed;
}

// Millions of operations a second, the card's work included, at the best of several tries.
double throughput(std::span<const std::unique_ptr<Workload>> workloads, u32 rounds)
{
	using Clock = std::chrono::steady_clock;
	double best = 0;
	for (u32 attempt = 0; attempt < 9; ++attempt) {
		const auto start = Clock::now();
		std::vector<std::jthread> threads;
		for (const auto &workload : workloads)
			threads.emplace_back([&] {
				for (u32 round = 0; round < rounds; ++round)
					workload->run_round();
			});
		threads.clear();
		const double operations = 1.0 * workloads.size() * rounds * Workload::round_length;
		best = std::max(
			best,
			operations / std::chrono::duration<double, std::micro>(Clock::now() - start).count());
	}
	return best;
}

void measure_threads(ibv_context *context, u32 rounds)
{
	const auto pair_of = [&](Row::Work work) {
		const Row row{.measured = 0, .work = work, .has_thread_domain = true};
		return std::array{std::make_unique<Workload>(context, row),
				  std::make_unique<Workload>(context, row)};
	};
	std::size_t shared = 0;
	for (const Row::Work work : {Row::inline_write, Row::receive, Row::shared_receive}) {
		const auto pair = pair_of(work);
		for (const auto &workload : pair)
			workload->run_round();
		const auto one = changed_lines(*pair[0]), other = changed_lines(*pair[1]);
		shared += std::ranges::count_if(
			one, [&](const u8 *line) { return std::ranges::binary_search(other, line); });
		if (work == Row::inline_write && card.family == Family::connectx) {
			std::printf("one_thread %.2f\n", throughput(std::span{pair}.first(1), rounds));
			std::printf("two_threads %.2f\n", throughput(pair, rounds));
		}
	}
	std::printf("shared_lines %zu\n", shared);
}

} // namespace
} // namespace ridge::bench

int main(int count, char **arguments)
{
	using namespace ridge::bench;
	const std::map<std::string_view, Family> families{{"tavor", Family::tavor},
							  {"arbel", Family::arbel},
							  {"connectx", Family::connectx},
							  {"roce", Family::connectx}};
	const long rounds = count >= 3 ? std::strtol(arguments[2], nullptr, 10) : 0;
	require(rounds > 0 && families.contains(arguments[1]),
		"usage: ridge-bench tavor|arbel|connectx|roce ROUNDS [threads]");
	card.family = families.at(arguments[1]);
	card.is_ethernet = std::string_view{arguments[1]} == "roce";

	ibv_device **devices = ibv_get_device_list(nullptr);
	ibv_context *context = devices && *devices ? ibv_open_device(*devices) : nullptr;
	require(context, "the stub's device cannot be opened");
	Dl_info provider{};
	dladdr(reinterpret_cast<void *>(context->ops.post_send), &provider);
	std::printf("provider %s\n", provider.dli_fname);
	(count > 3 ? measure_threads : measure_rows)(context, rounds);
}
