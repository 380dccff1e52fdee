// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Work that runs later, in process context. Each name is one lockdep class:
//
//	Work<"ridge.watchdog", Watchdog> poll_{*this, &Watchdog::poll};
#pragma once

#include "runtime/lock.hpp"
#include "runtime/wait.hpp"

namespace ridge {

// Whether the work is put off while the system goes to sleep and wakes.
enum class Freezes : bool { no, yes };

// It never runs twice at once. Destroying it waits for it, so list it after all that it uses.
template <LockName Name, class Target> class Work : Pinned {
public:
	Work(Target &target, void (Target::*body)(), Freezes freezes = Freezes::no)
		: target_(&target), body_(body),
		  queue_(raw(freezes) ? freezable_workqueue() : long_workqueue())
	{
		static_assert(__builtin_offsetof(Work, work_.work) == 0);
		const auto run = [](work_struct *work) {
			const Work &self = *reinterpret_cast<Work *>(work);
			(self.target_->*self.body_)();
		};
		init_delayed_work(&work_, run, Name.text, &key_);
	}
	~Work() { cancel(); }

	// In any context. run_after() leaves alone a run that is already due.
	void run_now() { mod_delayed_work(queue_, &work_, 0); }
	void run_after(Milliseconds delay)
	{
		queue_delayed_work(queue_, &work_, msecs_to_jiffies(raw(delay)));
	}

	// Returns once a run that was due, or had begun, is over.
	void flush() { flush_delayed_work(&work_); }
	// Drops a run that is due, and waits for one that has begun.
	void cancel() { cancel_delayed_work_sync(&work_); }

private:
	static inline lock_class_key key_;
	delayed_work work_;
	Target *target_;
	void (Target::*body_)();
	workqueue_struct *queue_;
};

} // namespace ridge
