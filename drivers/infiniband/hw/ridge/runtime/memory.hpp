// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Heap memory. Every allocation is explicit, starts zeroed and can fail; plain `new` does not link.
// It is charged to the memory cgroup of the process that caused it.
#pragma once

#include <new>
#include <span>

#include "runtime/owner.hpp"
#include "runtime/result.hpp"

namespace ridge {

inline void *allocate_zeroed(std::size_t size)
{
	return kvzalloc(size, GFP_KERNEL | __GFP_ACCOUNT);
}

template <class T> void destroy_and_free(T *object)
{
	object->~T();
	kvfree(object);
}

// One object on the heap. A Box of an interface may hold any class that derives from it alone.
template <class T> class Box : public Handle<T, destroy_and_free<T>> {
public:
	using Handle<T, destroy_and_free<T>>::Handle;

	template <class Derived>
		requires std::is_base_of_v<T, Derived> && std::has_virtual_destructor_v<T>
	Box(Box<Derived> &&derived) : Box::Handle(derived.leak())
	{
	}
};

template <class T, class... Arguments> Result<Box<T>> make(Arguments &&...arguments)
{
	void *memory = allocate_zeroed(sizeof(T));
	if (!memory)
		return Error{ENOMEM};
	return Box<T>{new (memory) T(std::forward<Arguments>(arguments)...)};
}

// Moves any owner to the heap, for a layer that only has to keep it.
template <class Owner> Result<AnyHandle> keep(Owner owner)
{
	return AnyHandle{TRY(make<Owner>(std::move(owner)))};
}

// Makes an object that acquires its resources in start(). If that fails, the destructor releases them.
template <class T, class Parent, class... Arguments>
Result<Box<T>> make_started(Parent &parent, Arguments &&...arguments)
{
	auto object = TRY(make<T>(parent));
	TRY(object->start(std::forward<Arguments>(arguments)...));
	return object;
}

// Elements on the heap, as many as were asked for at creation. It needs no contiguous pages.
template <class T> class Array {
public:
	static Result<Array> create(std::size_t size)
	{
		Array array;
		std::size_t bytes = 0;
		if (__builtin_mul_overflow(size, sizeof(T), &bytes) || bytes > __INT_MAX__)
			return Error{ENOMEM};
		array.storage_ = Storage{static_cast<T *>(allocate_zeroed(bytes))};
		if (!array.storage_)
			return Error{ENOMEM};
		array.size_ = size;
		if constexpr (!std::is_trivial_v<T>)
			for (T &element : array)
				new (&element) T;
		return array;
	}

	Array() = default;
	Array(Array &&) = default;
	Array &operator=(Array &&other) noexcept
	{
		Array previous{std::move(*this)};
		storage_ = std::move(other.storage_);
		size_ = other.size_;
		return *this;
	}
	~Array()
	{
		for (std::size_t index = size(); index > 0; --index)
			data()[index - 1].~T();
	}

	std::size_t size() const { return storage_ ? size_ : 0; }
	T *data() const { return storage_.get(); }
	T *begin() const { return data(); }
	T *end() const { return data() + size(); }
	T &operator[](std::size_t index) const { return data()[index]; }
	std::span<T> first(std::size_t count) const { return {data(), count}; }

private:
	using Storage = Handle<T, kvfree>;

	Storage storage_;
	std::size_t size_ = 0;
};

} // namespace ridge
