// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/vfio/guest.hpp"

#include <atomic>
#include <cstring>
#include <linux/vfio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>

namespace ridge::model::vfio {

namespace {

constexpr std::size_t max_files = 64;
constexpr std::size_t max_mappings = 1 << 22;

template <class T> bool is_one(const u8 *shared, u64 size)
{
	return size == sizeof(T) && reinterpret_cast<std::uintptr_t>(shared) % sizeof(T) == 0;
}

template <class T> void load(u8 *into, const u8 *shared)
{
	const T value = __atomic_load_n(reinterpret_cast<const T *>(shared), __ATOMIC_RELAXED);
	std::memcpy(into, &value, sizeof(T));
}

template <class T> void store(u8 *shared, const u8 *from)
{
	T value;
	std::memcpy(&value, from, sizeof(T));
	__atomic_store_n(reinterpret_cast<T *>(shared), value, __ATOMIC_RELAXED);
}

// memcpy may touch a short run twice, and the guest may answer an owner bit between the two.
void copy_from_guest(u8 *into, const u8 *shared, u64 size)
{
	if (is_one<u32>(shared, size))
		load<u32>(into, shared);
	else if (is_one<u64>(shared, size))
		load<u64>(into, shared);
	else
		std::memcpy(into, shared, size);
	std::atomic_thread_fence(std::memory_order_acquire);
}

void copy_to_guest(u8 *shared, const u8 *from, u64 size)
{
	std::atomic_thread_fence(std::memory_order_release);
	if (is_one<u32>(shared, size))
		store<u32>(shared, from);
	else if (is_one<u64>(shared, size))
		store<u64>(shared, from);
	else
		std::memcpy(shared, from, size);
}

bool is_range(u64 address, u64 size)
{
	return size > 0 && address + size > address;
}

} // namespace

bool Guest::read(BusAddress address, std::span<u8> into)
{
	return memory_.for_each_piece(raw(address), into.size(), [&](Memory memory, u64 done, u64 size) {
		copy_from_guest(&into[done], memory.host, size);
		return true;
	});
}

bool Guest::write(BusAddress address, std::span<const u8> from)
{
	return memory_.for_each_piece(raw(address), from.size(), [&](Memory memory, u64 done, u64 size) {
		if (memory.writable)
			copy_to_guest(memory.host, &from[done], size);
		return memory.writable;
	});
}

void Guest::Unmap::operator()(u8 *host) const
{
	munmap(host, size);
}

std::span<u8> Guest::contents_of(const Descriptor &file)
{
	struct stat status = {};
	if (fstat(file.get(), &status) != 0)
		return {};

	const std::pair identity{status.st_dev, status.st_ino};
	if (!files_.contains(identity)) {
		if (files_.size() == max_files)
			return {};
		const u64 size = status.st_size;
		void *host = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
		if (host == MAP_FAILED)
			return {};
		files_.emplace(identity, Mapping{static_cast<u8 *>(host), Unmap{size}});
	}
	const Mapping &mapping = files_.at(identity);
	return {mapping.get(), mapping.get_deleter().size};
}

bool Guest::map(const DmaMap &request, const Descriptor &file)
{
	if (!is_range(request.address, request.size) || memory_.count() >= max_mappings)
		return false;
	memory_.erase(request.address, request.size);
	if (!file)
		return true;

	const std::span<u8> contents = contents_of(file);
	if (request.file_offset > contents.size() || request.size > contents.size() - request.file_offset)
		return false;
	memory_.insert(request.address, request.size,
		       {&contents[request.file_offset], (request.flags & VFIO_DMA_MAP_FLAG_WRITE) != 0});
	return true;
}

bool Guest::unmap(const DmaUnmap &request)
{
	if (request.flags & VFIO_DMA_UNMAP_FLAG_ALL)
		memory_.clear();
	else if (request.size > 0)
		memory_.erase(request.address, std::min(request.size, ~request.address));
	else
		return false;
	return true;
}

void Guest::send_msix(u32 vector)
{
	if (loses_msix_)
		return;
	if (const auto event = msix_.find(vector); event != msix_.end())
		eventfd_write(event->second.get(), 1);
	else
		pending_msix_.insert(vector);
}

void Guest::connect_msix(u32 vector, Descriptor event)
{
	msix_.erase(vector);
	if (!event)
		return;
	msix_.emplace(vector, std::move(event));
	if (pending_msix_.erase(vector))
		send_msix(vector);
}

void Guest::disconnect_msix()
{
	msix_.clear();
	pending_msix_.clear();
}

void Guest::set_intx(bool asserted)
{
	intx_asserted_ = asserted;
	update_intx();
}

void Guest::connect_intx(Descriptor event)
{
	intx_ = std::move(event);
	mask_intx(false);
}

void Guest::mask_intx(bool masked)
{
	intx_masked_ = masked;
	update_intx();
}

// A signal masks the line. QEMU lowers and unmasks it at the next BAR access, and must then hear of it again.
void Guest::update_intx()
{
	if (!intx_asserted_ || intx_masked_ || !intx_)
		return;
	intx_masked_ = true;
	eventfd_write(intx_.get(), 1);
}

void Guest::disconnect()
{
	disconnect_msix();
	connect_intx(Descriptor{});
	memory_.clear();
	files_.clear();
}

} // namespace ridge::model::vfio
