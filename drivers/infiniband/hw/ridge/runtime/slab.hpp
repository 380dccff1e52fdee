// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The module's cache of one numerous type, which kmalloc would round up to a power of two. Otherwise its
// objects are like those of memory.hpp.
#pragma once

#include "runtime/memory.hpp"

namespace ridge {

template <class T> class Slab {
	static void release(T *object)
	{
		object->~T();
		kmem_cache_free(cache_, object);
	}

public:
	using Box = Handle<T, release>;

	// When the module is loaded, and when it goes.
	static Status start(const char *name)
	{
		cache_ = kmem_cache_create_accounted(name, sizeof(T), alignof(T));
		return require(cache_ != nullptr, ENOMEM);
	}
	static void stop() { kmem_cache_destroy(cache_); }

	template <class... Arguments> static Result<Box> make(Arguments &&...arguments)
	{
		void *memory = kmem_cache_zalloc(cache_, GFP_KERNEL);
		if (!memory)
			return Error{ENOMEM};
		return Box{new (memory) T(std::forward<Arguments>(arguments)...)};
	}

private:
	static inline kmem_cache *cache_;
};

} // namespace ridge
