// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Failure as a value, as in the module. A function that can fail returns Result<T> or Status, and TRY passes
// a failure on.
#pragma once

#include <cerrno>
#include <optional>
#include <utility>

namespace ridge::provider {

struct Error {
	int number; // Positive, such as EINVAL.
};

template <class T> class [[nodiscard]] Result {
public:
	Result(Error error) : error_(error) {}
	Result(T value) : value_(std::move(value)) {}

	explicit operator bool() const { return value_.has_value(); }
	Error error() const { return error_; }
	// Only after a success.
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

inline Status require(bool condition, int error = EINVAL)
{
	return Error{condition ? 0 : error};
}

// Nothing means that what was asked is invalid.
template <class T> Result<T> valid(std::optional<T> value)
{
	if (!value)
		return Error{EINVAL};
	return *value;
}

// To and from libibverbs' convention: 0 or a positive errno.

inline Status from_errno(int code)
{
	return Error{code};
}

inline int to_errno(Status status)
{
	return status.error().number;
}

} // namespace ridge::provider
