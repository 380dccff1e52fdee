// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Locks that need no set-up and no C++ run time.
#pragma once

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
		while (Order::test_and_set(held_)) [[unlikely]]
			while (static_cast<volatile unsigned &>(held_))
				Order::pause();
	}
	[[gnu::always_inline]] void unlock() { __atomic_store_n(&held_, 0, __ATOMIC_RELEASE); }
	[[gnu::always_inline]] bool is_held() const
	{
		const unsigned held = __atomic_load_n(&held_, __ATOMIC_ACQUIRE);
		// Then the word is a bool as it stands.
		if (held > 1)
			__builtin_unreachable();
		return held;
	}

private:
	unsigned held_ = 0;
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
