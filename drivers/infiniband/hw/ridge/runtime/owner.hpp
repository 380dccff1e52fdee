// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The shapes of ownership. All are move-only, may be empty, and release what they hold exactly once.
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

// A Handle whose type is known only to the layer that made it.
class AnyHandle {
public:
	AnyHandle() = default;
	template <class T, auto Release>
	explicit AnyHandle(Handle<T, Release> &&handle)
		: release_([](void *pointer) { Release(static_cast<T *>(pointer)); }), pointer_(handle.leak())
	{
	}
	AnyHandle(AnyHandle &&other) noexcept
		: release_(other.release_), pointer_(std::exchange(other.pointer_, nullptr))
	{
	}
	AnyHandle &operator=(AnyHandle &&other) noexcept
	{
		AnyHandle previous{std::move(*this)};
		release_ = other.release_;
		pointer_ = std::exchange(other.pointer_, nullptr);
		return *this;
	}
	~AnyHandle()
	{
		if (pointer_)
			release_(pointer_);
	}

private:
	void (*release_)(void *) = nullptr;
	void *pointer_ = nullptr;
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
	[[no_unique_address]] Item item_{};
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
