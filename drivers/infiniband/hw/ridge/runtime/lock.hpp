// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Locks. Each name is one lockdep class:
//
//	SpinLock<"ridge.cq"> lock_;
//	const auto held = lock_.hold();
//
// A function that needs its caller to hold a lock starts with lock_.assert_held().
#pragma once

#include "runtime/kernel.hpp"
#include "runtime/owner.hpp"

namespace ridge {

template <std::size_t Size> struct LockName {
	consteval LockName(const char (&name)[Size])
	{
		for (std::size_t index = 0; index < Size; ++index)
			text[index] = name[index];
	}

	char text[Size]{};
};

class [[nodiscard]] SpinLockGuard : Pinned {
public:
	explicit SpinLockGuard(spinlock_t &lock) : lock_(lock), flags_(spin_lock_irqsave(&lock)) {}
	~SpinLockGuard() { spin_unlock_irqrestore(&lock_, flags_); }

private:
	spinlock_t &lock_;
	unsigned long flags_;
};

// Keeps interrupts off while held, so it may be taken in any context.
template <LockName Name> class SpinLock : Pinned {
public:
	SpinLock() { spin_lock_init(&lock_, Name.text, &key_); }
	SpinLockGuard hold() { return SpinLockGuard{lock_}; }
	void assert_held()
	{
		if constexpr (HAS_LOCKDEP)
			assert_spin_lock_held(&lock_);
	}

private:
	static inline lock_class_key key_;
	spinlock_t lock_;
};

class [[nodiscard]] MutexGuard : Pinned {
public:
	explicit MutexGuard(mutex &lock) : lock_(lock) { mutex_lock(&lock); }
	~MutexGuard() { mutex_unlock(&lock_); }

private:
	mutex &lock_;
};

template <LockName Name> class Mutex : Pinned {
public:
	Mutex() { mutex_init(&lock_, Name.text, &key_); }
	MutexGuard hold() { return MutexGuard{lock_}; }
	void assert_held()
	{
		if constexpr (HAS_LOCKDEP)
			assert_mutex_held(&lock_);
	}

private:
	static inline lock_class_key key_;
	mutex lock_;
};

// A word that is read and written without a lock. It orders nothing else.
template <class T> class Relaxed {
public:
	T load() const
	{
		T value;
		__atomic_load(&value_, &value, __ATOMIC_RELAXED);
		return value;
	}
	void store(T value) { __atomic_store(&value_, &value, __ATOMIC_RELAXED); }
	T exchange(T value) { return __atomic_exchange_n(&value_, value, __ATOMIC_RELAXED); }

private:
	T value_{};
};

} // namespace ridge
