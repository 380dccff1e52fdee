// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Owners of memory. Each starts empty, and a function that fills one returns 0 or an errno value.
#pragma once

#include <cstdlib>
#include <memory>

#include "rdma_core.hpp"
#include "ridge/hw/types.hpp"

namespace ridge::provider {

// Routes `new` and `delete` to the C library. `new` gives null when memory runs out.
struct OnHeap {
	static void *operator new(std::size_t size) noexcept { return std::calloc(1, size); }
	static void operator delete(void *object) { std::free(object); }
};

// Zeroed. Pages that are never touched cost nothing.
template <class T> class Array {
public:
	Array() = default;
	Array(const Array &) = delete;
	~Array() { std::free(static_cast<void *>(items_)); }

	int allocate(std::size_t count)
	{
		items_ =
			static_cast<T *>(std::calloc(count, sizeof(T))); // NOLINT(bugprone-sizeof-expression)
		return items_ ? 0 : ENOMEM;
	}
	T *data() const { return items_; }

private:
	T *items_ = nullptr;
};

class Mapping {
public:
	Mapping() = default;
	Mapping(const Mapping &) = delete;
	~Mapping();

	// Zeroed pages for the card to use. They stay with this process across a fork.
	int allocate(std::size_t bytes);
	// One page of the device, for writing.
	int map_device_page(const ibv_context &context, u32 page);

	u8 *data() const { return data_; }
	u64 address() const { return reinterpret_cast<u64>(data_); }
	std::size_t size() const { return size_; }

private:
	int map(std::size_t bytes, int protection, int flags, int fd, off_t offset);

	u8 *data_ = nullptr;
	std::size_t size_ = 0;
	bool is_fork_protected_ = false;
};

// A memory region of the provider's own. InfiniHost reaches queues and address vectors through these.
class Region {
public:
	Region() = default;
	Region(const Region &) = delete;
	~Region();

	// The card will know the memory's first byte as `address`.
	int cover(ibv_pd &pd, const Mapping &memory, u64 address, int access);
	u32 key() const { return region_.ibv_mr.lkey; }

private:
	verbs_mr region_{};
	bool is_registered_ = false;
};

} // namespace ridge::provider
