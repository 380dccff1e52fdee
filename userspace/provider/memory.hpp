// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Owners of memory. Each starts empty.
#pragma once

#include <atomic>
#include <cstdlib>
#include <memory>

#include "rdma_core.hpp"
#include "result.hpp"
#include "ridge/hw/types.hpp"

namespace ridge::provider {

// Objects share no cache line, so that threads which use different ones do not disturb each other.
inline constexpr std::size_t cache_line = 64;

// Routes `new` and `delete` to the C library. `new` gives zeroed memory, or null when it runs out.
struct OnHeap {
	static void *operator new(std::size_t size) noexcept;
	static void operator delete(void *object);
};

template <class T> Result<std::unique_ptr<T>> make()
{
	std::unique_ptr<T> object{new T{}};
	TRY(require(object != nullptr, ENOMEM));
	return object;
}

// What `shared` points to, which is made if there is none. Of threads that race, the first has its way.
template <class T> Result<T *> make_once(std::atomic<T *> &shared)
{
	T *existing = shared;
	if (existing)
		return existing;
	auto fresh = TRY(make<T>());
	return shared.compare_exchange_strong(existing, fresh.get()) ? fresh.release() : existing;
}

// Zeroed.
template <class T> class Array {
public:
	Array() = default;
	Array(const Array &) = delete;
	~Array() { std::free(memory_); }

	Status allocate(std::size_t count)
	{
		memory_ = std::calloc(count * sizeof(T) + 2 * cache_line,
				      1); // NOLINT(bugprone-sizeof-expression)
		items_ = reinterpret_cast<T *>((reinterpret_cast<std::size_t>(memory_) + cache_line) &
					       -cache_line);
		return require(memory_ != nullptr, ENOMEM);
	}
	T *data() const { return items_; }

private:
	T *items_ = nullptr;
	void *memory_ = nullptr;
};

// What a parent domain's allocator is told that a buffer is for, below the kernel driver's ID.
enum class BufferUse : u32 { qp = 1, srq = 3, cq = 6 };

// The application's own source of queue memory.
struct Allocator {
	ibv_pd *domain;
	decltype(ibv_parent_domain_init_attr::alloc) allocate;
	decltype(ibv_parent_domain_init_attr::free) free;
	void *context;
};

class Arena;
struct ArenaBlock;
struct LeaveBlock {
	void operator()(ArenaBlock *block) const;
};
using ArenaShare = std::unique_ptr<ArenaBlock, LeaveBlock>;

class Mapping {
public:
	Mapping() = default;
	Mapping(const Mapping &) = delete;
	~Mapping();

	// Zeroed pages, which cost nothing until they are touched.
	Status reserve(std::size_t bytes);
	// The same, for a table of which little is used.
	Status reserve_sparse(std::size_t bytes);
	// Zeroed pages for the card to use. They stay with this process across a fork.
	Status allocate(std::size_t bytes, Arena *arena = nullptr, const Allocator *allocator = nullptr,
			BufferUse use = {});
	// One page of the device.
	Status map_device_page(const ibv_context &context, u32 page, int protection);
	// Gives the pages back if it can, but leaves their addresses readable.
	void discard() const;

	u8 *data() const { return data_; }
	u64 address() const { return reinterpret_cast<u64>(data_); }
	std::size_t size() const { return size_; }
	// What was asked for, before it was rounded up to pages.
	std::size_t used() const { return used_; }

private:
	Status map(std::size_t bytes, int protection, int flags, int fd, off_t offset);
	Status borrow(std::size_t bytes, const Allocator &allocator, BufferUse use);
	Status cut(std::size_t bytes, Arena &arena);

	u8 *data_ = nullptr;
	std::size_t size_ = 0;
	std::size_t used_ = 0;
	const Allocator *lender_ = nullptr;
	ArenaShare share_;
	u64 resource_type_ = 0;
	bool is_fork_protected_ = false;
};

std::size_t page_size();

// A memory region of the provider's own. InfiniHost reaches queues and address vectors through these.
class Region {
public:
	Region() = default;
	Region(const Region &) = delete;
	~Region() { release(); }

	// The card will know the memory's first byte as `address`.
	Status cover(ibv_pd &pd, const Mapping &memory, u64 address, int access);
	void release();
	u32 key() const { return region_.ibv_mr.lkey; }

private:
	verbs_mr region_{};
	bool is_registered_ = false;
};

} // namespace ridge::provider
