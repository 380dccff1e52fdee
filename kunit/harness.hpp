// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// KUnit for C++. A case returns a Status, so TRY ends it at a step that must not fail:
//
//	Status numbers_start_at_the_first() { ...; EXPECT_EQ(*TRY(pool.take()), 8); return {}; }
//	SUITE(numbers, CASE(numbers_start_at_the_first));
#pragma once

#include "runtime/dma.hpp"
#include "runtime/wait.hpp"

namespace ridge::test {

// Cases run one at a time, and their threads report to the same one.
inline constinit kunit *running = nullptr;

template <class Left, class Right>
void expect_equal(const Left &left, const Right &right, const char *text, const char *file, int line)
{
	const auto one = static_cast<u64>(left), other = static_cast<u64>(right);
	if (one != other)
		kunit_fail(running, file, line, text, one, other);
}

#define EXPECT_EQ(left, right) test::expect_equal(left, right, #left " == " #right, __FILE__, __LINE__)
#define EXPECT(...) test::expect_equal(static_cast<bool>(__VA_ARGS__), true, #__VA_ARGS__, __FILE__, __LINE__)
#define EXPECT_ERROR(result, code) EXPECT_EQ((result).error().number, code)

template <Status (*Body)()> void run_case(kunit *test)
{
	running = test;
	EXPECT_ERROR(Body(), 0);
}

#define CASE(body) {.run_case = test::run_case<body>, .name = #body, .module_name = module_name}

#define SUITE(title, ...)                                                             \
	constinit char module_name[] = "ib_ridge_kunit";                              \
	constinit kunit_case cases[] = {__VA_ARGS__, {}};                             \
	constinit kunit_suite suite = {.name = "ridge_" #title, .test_cases = cases}; \
	[[gnu::used, gnu::section(".kunit_test_suites")]] constinit kunit_suite *const entry = &suite

inline constexpr Milliseconds patience = seconds(20);
// Long enough for another thread to do what it should not.
inline constexpr Milliseconds a_while{200};

enum class Cpu { any = -1 };

// Runs `body` beside the caller, and waits for it at the end of the scope.
template <class Body> class Thread : Pinned {
public:
	explicit Thread(Body body, Cpu cpu = Cpu::any) : body_(body)
	{
		auto task = from_error_pointer(start_thread(run, this, raw(cpu)));
		EXPECT(task);
		task_ = task ? *task : nullptr;
	}
	~Thread() { join(); }

	bool is_done() const { return __atomic_load_n(&is_done_, __ATOMIC_ACQUIRE); }

	void join()
	{
		if (!task_)
			return;
		EXPECT(poll_until(seconds(120), [this] { return is_done(); }));
		join_thread(std::exchange(task_, nullptr));
	}

private:
	static int run(void *self)
	{
		auto &thread = *static_cast<Thread *>(self);
		thread.body_();
		__atomic_store_n(&thread.is_done_, true, __ATOMIC_RELEASE);
		return 0;
	}

	Body body_;
	task_struct *task_ = nullptr;
	bool is_done_ = false;
};

// A device that is on no bus, for DMA memory and log lines.
class TestDevice : Pinned {
public:
	Status start()
	{
		device_ = decltype(device_){TRY(from_error_pointer(register_dma_device("ridge-kunit")))};
		dma_.emplace(*device_);
		return {};
	}

	Dma &dma() { return *dma_; }

private:
	Handle<device, root_device_unregister> device_;
	std::optional<Dma> dma_;
};

} // namespace ridge::test
