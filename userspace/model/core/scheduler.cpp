// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/core/scheduler.hpp"

namespace ridge::model {

std::optional<Time> Scheduler::next_deadline() const
{
	if (queue_.empty())
		return std::nullopt;
	return queue_.begin()->first;
}

bool Scheduler::run_one(Time limit)
{
	if (queue_.empty() || queue_.begin()->first > limit)
		return false;

	const auto [deadline, timer] = *queue_.begin();
	catch_up(deadline);
	timer->stop();
	// A copy, because the action may destroy its timer.
	const auto action = timer->action_;
	action();
	return true;
}

void Scheduler::run_due(unsigned most)
{
	while (most > 0 && run_one(now_))
		--most;
}

void Scheduler::advance(Duration span)
{
	const Time end = now_ + span;
	while (run_one(end)) {
	}
	catch_up(end);
}

Timer::Timer(Scheduler &scheduler, std::function<void()> action)
	: scheduler_(scheduler), action_(std::move(action))
{
}

void Timer::start(Duration delay)
{
	stop();
	entry_ = scheduler_.queue_.emplace(scheduler_.now() + delay, this);
}

void Timer::start_if_idle(Duration delay)
{
	if (!running())
		start(delay);
}

void Timer::stop()
{
	if (entry_)
		scheduler_.queue_.erase(*entry_);
	entry_.reset();
}

} // namespace ridge::model
