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
	void lock()
	{
		while (held_.exchange(true, std::memory_order_acquire)) [[unlikely]]
			while (held_.load(std::memory_order_relaxed))
				Order::pause();
	}
	void unlock() { held_.store(false, std::memory_order_release); }
	bool is_held() const { return held_.load(std::memory_order_acquire); }

private:
	std::atomic<bool> held_{false};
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
	explicit Guard(Lock &lock) : lock_(lock) { lock_.lock(); }
	Guard(const Guard &) = delete;
	~Guard() { lock_.unlock(); }

private:
	Lock &lock_;
};

} // namespace ridge::provider
