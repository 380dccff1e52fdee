// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Locks that need no set-up and no C++ run time.
#pragma once

#include <atomic>

#include <pthread.h>

#include "ordering.hpp"

namespace ridge::provider {

// For the data path. Unlike pthread's it is inlined.
class SpinLock {
public:
	// For an object that only one thread uses at a time. Taking the lock then does nothing.
	void set_needed(bool is_needed) { is_needed_ = is_needed; }

	[[gnu::always_inline]] void lock()
	{
		if (!is_needed_)
			return;
		while (held_.fetch_or(1, std::memory_order_acquire) & 1) [[unlikely]]
			while (held_.load(std::memory_order_relaxed))
				Order::pause();
		// Whoever sees something that we change sees is_held() too.
		std::atomic_thread_fence(std::memory_order_release);
	}
	[[gnu::always_inline]] void unlock() { held_.store(0, std::memory_order_release); }
	[[gnu::always_inline]] bool is_held() const { return held_.load(std::memory_order_acquire); }

private:
	std::atomic<unsigned> held_{0};
	bool is_needed_ = true;
};

class Mutex {
public:
	void lock() { pthread_mutex_lock(&mutex_); }
	void unlock() { pthread_mutex_unlock(&mutex_); }

private:
	pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
};

template <class Lock> class Guard {
public:
	[[gnu::always_inline]] explicit Guard(Lock &lock) : lock_(lock) { lock_.lock(); }
	Guard(const Guard &) = delete;
	[[gnu::always_inline]] ~Guard() { lock_.unlock(); }

private:
	Lock &lock_;
};

} // namespace ridge::provider
