// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Prints the rate of this machine's time-stamp counter in kHz. Under TCG that is a guest's counter too.
#include <cstdio>
#include <ctime>
#include <unistd.h>

namespace {

struct Reading {
	unsigned long long ticks = 0;
	double milliseconds = 0;
};

// Both clocks at one moment: of several tries, the one that was least interrupted.
Reading read_both()
{
	Reading best;
	unsigned long long shortest = ~0ULL;
	for (int tries = 0; tries < 20; ++tries) {
		timespec now{};
		const unsigned long long before = __builtin_ia32_rdtsc();
		clock_gettime(CLOCK_MONOTONIC, &now);
		if (const unsigned long long taken = __builtin_ia32_rdtsc() - before; taken < shortest) {
			shortest = taken;
			best = {before + taken / 2, now.tv_sec * 1e3 + now.tv_nsec / 1e6};
		}
	}
	return best;
}

} // namespace

int main()
{
	const Reading first = read_both();
	usleep(20'000);
	const Reading last = read_both();
	std::printf("%.0f\n", (last.ticks - first.ticks) / (last.milliseconds - first.milliseconds));
}
