// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The model's only clock. The event loop moves it with real time, and tests move it by hand.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>

#include "ridge/hw/types.hpp"

namespace ridge::model {

using Duration = std::chrono::nanoseconds;
using Time = Duration; // since the model started
using namespace std::chrono_literals;

class Timer;

class Scheduler {
public:
	Time now() const { return now_; }
	std::optional<Time> next_deadline() const;

	// Runs the earliest timer that is due by `limit`, with the clock at its deadline.
	bool run_one(Time limit);
	// Runs timers that are due now, but no more than `most` of them.
	void run_due(unsigned most);
	// Runs every timer that falls due within `span`, those started meanwhile included.
	void advance(Duration span = {});
	// Moves the clock without running anything.
	void catch_up(Time time) { now_ = std::max(now_, time); }

private:
	friend class Timer;
	using Queue = std::multimap<Time, Timer *>; // equal deadlines keep their order

	Queue queue_;
	Time now_{};
};

// Destroying a timer cancels it. The action may restart or destroy its own timer.
class Timer {
public:
	Timer(Scheduler &scheduler, std::function<void()> action);
	Timer(const Timer &) = delete;
	Timer &operator=(const Timer &) = delete;
	~Timer() { stop(); }

	// Replaces any earlier deadline. Without a delay it runs after the work that is already due.
	void start(Duration delay = {});
	void start_if_idle(Duration delay = {});
	void stop();
	bool running() const { return entry_.has_value(); }

private:
	friend class Scheduler;

	Scheduler &scheduler_;
	std::function<void()> action_;
	std::optional<Scheduler::Queue::iterator> entry_;
};

} // namespace ridge::model
