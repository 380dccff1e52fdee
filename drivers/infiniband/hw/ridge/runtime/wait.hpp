// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Waits, all of them bounded and all in process context.
#pragma once

#include "runtime/arithmetic.hpp"
#include "runtime/owner.hpp"
#include "runtime/result.hpp"

namespace ridge {

enum class Milliseconds : unsigned {};

constexpr Milliseconds seconds(unsigned count)
{
	return Milliseconds{count * 1000};
}

inline void sleep_for(Milliseconds duration)
{
	msleep(raw(duration));
}

// Polls until `done()`. Each pause is an eighth of the time spent so far, so a short wait ends
// promptly and a long one leaves the CPU to others.
template <class Condition> Status poll_until(Milliseconds limit, Condition done)
{
	constexpr u64 shortest_sleep_us = 20, longest_sleep_us = 10'000;
	const u64 start_ns = ktime_get_ns();
	for (;;) {
		// Read the clock first: being preempted after a poll must not count against the card.
		const u64 waited_us = (ktime_get_ns() - start_ns) / 1000;
		if (done())
			return {};
		if (waited_us > u64{raw(limit)} * 1000)
			return Error{ETIMEDOUT};
		const u64 pause_us = min(waited_us / 8, longest_sleep_us);
		if (pause_us < shortest_sleep_us)
			cond_resched();
		else
			usleep_range(pause_us, 2 * pause_us);
	}
}

class Completion : Pinned {
public:
	Completion() { init_completion(&completion_); }

	void rearm() { reinit_completion(&completion_); }
	void signal() { complete(&completion_); }
	bool wait(Milliseconds limit)
	{
		return wait_for_completion_timeout(&completion_, msecs_to_jiffies(raw(limit))) != 0;
	}

private:
	completion completion_;
};

class Semaphore : Pinned {
public:
	Semaphore() { sema_init(&semaphore_, 0); }

	void give() { up(&semaphore_); }
	bool take(Milliseconds limit)
	{
		return down_timeout(&semaphore_, static_cast<long>(msecs_to_jiffies(raw(limit)))) == 0;
	}

private:
	semaphore semaphore_;
};

} // namespace ridge
