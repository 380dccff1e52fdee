// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Failure as a value. A function that can fail returns Result<T> or Status, and TRY passes a failure on.
#pragma once

#include <optional>
#include <utility>

#include "runtime/kernel.hpp"

namespace ridge {

struct Error {
	int number; // Positive, such as EINVAL.
};

template <class T> class [[nodiscard]] Result {
public:
	Result(Error error) : error_(error) {}
	template <class U = T>
		requires std::is_convertible_v<U, T>
	Result(U &&value) : value_(std::forward<U>(value))
	{
	}

	explicit operator bool() const { return value_.has_value(); }
	Error error() const { return error_; }

	// Only after a success.
	T &operator*() { return *value_; }
	T *operator->() { return &*value_; }
	T take() { return std::move(*value_); }

private:
	std::optional<T> value_;
	Error error_{};
};

template <> class [[nodiscard]] Result<void> {
public:
	Result() = default;
	Result(Error error) : error_(error) {}

	explicit operator bool() const { return error_.number == 0; }
	Error error() const { return error_; }
	void take() {}

private:
	Error error_{};
};

using Status = Result<void>;

// The value of a Result, or else a return from the enclosing function with its error.
#define TRY(...)                              \
	({                                    \
		auto tried = (__VA_ARGS__);   \
		if (!tried) [[unlikely]]      \
			return tried.error(); \
		tried.take();                 \
	})

// Fails unless `condition` holds.
inline Status require(bool condition, int error = EINVAL)
{
	return Error{condition ? 0 : error};
}

// For a consumer's request. The consumer gets only the number, so the reason goes to dynamic debug.
[[gnu::format(printf, 2, 3), gnu::cold]] Error refuse(int error, const char *reason, ...);
[[gnu::format(printf, 3, 4)]] Status require(bool condition, int error, const char *reason, ...);

// To and from the kernel's conventions: a negative errno, alone or disguised as a pointer.

inline Status from_errno(int code)
{
	return Error{code < 0 ? -code : 0};
}

inline int to_errno(Status status)
{
	return -status.error().number;
}

template <class T> Result<T *> from_error_pointer(T *pointer)
{
	const auto negated = -reinterpret_cast<unsigned long>(pointer);
	if (pointer && negated <= MAX_ERRNO)
		return Error{static_cast<int>(negated)};
	return pointer;
}

template <class T> T *to_error_pointer(Result<T *> result)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	return result ? *result : reinterpret_cast<T *>(-static_cast<long>(result.error().number));
}

} // namespace ridge
