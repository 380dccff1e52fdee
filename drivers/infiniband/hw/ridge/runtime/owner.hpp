// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The two shapes of ownership. Both are move-only, may be empty, and release what they hold exactly once.
// Members are destroyed last to first, so a class lists its owners in the order that it acquires them.
#pragma once

#include <type_traits>
#include <utility>

namespace ridge {

// A pointer that is released by a function.
template <class T, auto Release> class Handle {
public:
	Handle() = default;
	explicit Handle(T *pointer) : pointer_(pointer) {}
	Handle(Handle &&other) noexcept : pointer_(other.leak()) {}
	Handle &operator=(Handle &&other) noexcept
	{
		Handle previous{std::exchange(pointer_, other.leak())};
		return *this;
	}
	~Handle()
	{
		if (pointer_)
			Release(pointer_);
	}

	explicit operator bool() const { return pointer_ != nullptr; }
	T *get() const { return pointer_; }
	T *operator->() const { return pointer_; }
	std::add_lvalue_reference_t<T> operator*() const { return *pointer_; }

	// Passes ownership to C code.
	T *leak() { return std::exchange(pointer_, nullptr); }

private:
	T *pointer_ = nullptr;
};

// An item that goes back to the object that lent it, through Lender::take_back(item).
template <class Lender, class Item> class Lease {
public:
	Lease() = default;
	Lease(Lender &lender, const Item &item) : lender_(&lender), item_(item) {}
	Lease(Lease &&other) noexcept : lender_(std::exchange(other.lender_, nullptr)), item_(other.item_) {}
	Lease &operator=(Lease &&other) noexcept
	{
		Lease previous{std::move(*this)};
		lender_ = std::exchange(other.lender_, nullptr);
		item_ = other.item_;
		return *this;
	}
	~Lease()
	{
		if (lender_)
			lender_->take_back(item_);
	}

	explicit operator bool() const { return lender_ != nullptr; }
	const Item &operator*() const { return item_; }
	const Item *operator->() const { return &item_; }

	// Ends the lease without giving the item back, for when that has happened by other means.
	void forget() { lender_ = nullptr; }

private:
	Lender *lender_ = nullptr;
	Item item_{};
};

// A base for objects that others point to, which therefore never move.
class Pinned {
public:
	Pinned(const Pinned &) = delete;
	Pinned &operator=(const Pinned &) = delete;

protected:
	Pinned() = default;
	~Pinned() = default;
};

} // namespace ridge
