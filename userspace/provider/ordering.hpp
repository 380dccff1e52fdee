// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The data path's ordering contract (see ridge/queue/environment.hpp), for each architecture.
#pragma once

namespace ridge::provider {

#define RIDGE_BARRIER(instruction) asm volatile(instruction ::: "memory")

struct Order {
#if defined(__x86_64__)
	// The processor keeps these orders by itself, except for write-combining memory.
	static void writes_before_writes() { RIDGE_BARRIER(""); }
	static void reads_before_reads() { RIDGE_BARRIER(""); }
	static void reads_before_writes() { RIDGE_BARRIER(""); }
	static void writes_before_doorbell() { RIDGE_BARRIER(""); }
	static void writes_before_blueflame() { RIDGE_BARRIER("sfence"); }
	// The locked instruction that took the lock has drained earlier stores.
	static void lock_before_blueflame() { RIDGE_BARRIER(""); }
	static void flush_blueflame() { RIDGE_BARRIER("sfence"); }
	static void pause() { RIDGE_BARRIER("pause"); }

	// Sets the word to 1, ahead of all later accesses, and tells whether it was 1 already.
	static bool test_and_set(unsigned &word)
	{
		bool was_set;
		asm volatile("lock btsl $0, %0" : "+m"(word), "=@ccc"(was_set) : : "memory");
		return was_set;
	}
#elif defined(__aarch64__)
	static void writes_before_writes() { RIDGE_BARRIER("dmb oshst"); }
	static void reads_before_reads() { RIDGE_BARRIER("dmb oshld"); }
	static void reads_before_writes() { RIDGE_BARRIER("dmb oshld"); }
	static void writes_before_doorbell() { RIDGE_BARRIER("dmb oshst"); }
	static void writes_before_blueflame() { RIDGE_BARRIER("dsb st"); }
	static void lock_before_blueflame() { RIDGE_BARRIER("dsb st"); }
	static void flush_blueflame() { RIDGE_BARRIER("dsb st"); }
	static void pause() { RIDGE_BARRIER("yield"); }

	static bool test_and_set(unsigned &word)
	{
		const bool was_set = __atomic_exchange_n(&word, 1, __ATOMIC_ACQUIRE);
		// A poll that sees a later store must see this one too.
		RIDGE_BARRIER("dmb ishst");
		return was_set;
	}
#else
#error "The provider has no barriers for this architecture."
#endif
};

#undef RIDGE_BARRIER

} // namespace ridge::provider
