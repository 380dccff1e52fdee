// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Gather lists, scatter lists and inline data.
#pragma once

#include <span>

#include "ridge/queue/geometry.hpp"

namespace ridge::queue {

inline constexpr u32 max_entry_length = 1U << 31;

template <class Request> RIDGE_HOT auto entries_of(const Request &request)
{
	return std::span{request.sg_list, static_cast<std::size_t>(request.num_sge)};
}

// Whether the list is the usual one: a single entry that needs no special care.
template <class Entry> RIDGE_HOT bool is_simple(std::span<Entry> entries)
{
	return entries.size() == 1 && static_cast<int>(entries[0].length) > 0;
}

struct Extent {
	u64 bytes = 0;
	// The card would read an empty entry as 2 GiB, so those are left out.
	u32 segments = 0;
	bool is_valid = true;
};

template <class Entry> RIDGE_HOT Extent measure(std::span<Entry> entries)
{
	Extent extent;
	for (const Entry &entry : entries) {
		extent.bytes += entry.length;
		extent.segments += entry.length != 0;
		extent.is_valid &= entry.length <= max_entry_length;
	}
	return extent;
}

template <class Entry> RIDGE_HOT hw::DataSegment data_segment(const Entry &entry)
{
	using Segment = hw::DataSegment;
	return Segment{}
		.set(Segment::byte_count, entry.length)
		.set(Segment::lkey, entry.lkey)
		.set(Segment::address, entry.addr);
}

constexpr hw::DataSegment end_of_list()
{
	return hw::DataSegment{}.set(hw::DataSegment::lkey, hw::end_of_list_key);
}

// Returns how many segments it wrote, or nothing if the list is invalid.
template <class Entry> RIDGE_HOT std::optional<u32> write_scatter(u8 *at, std::span<Entry> entries)
{
	if (is_simple(entries)) [[likely]] {
		put(at, data_segment(entries[0]));
		return 1;
	}
	u32 count = 0;
	for (const Entry &entry : entries) {
		if (entry.length > max_entry_length) [[unlikely]]
			return std::nullopt;
		if (entry.length != 0)
			put(at + count++ * entry_size, data_segment(entry));
	}
	return count;
}

// For the queues whose WQEs do not state their size.
template <class Entry>
RIDGE_HOT bool write_terminated_scatter(u8 *at, std::span<Entry> entries, u32 max_entries)
{
	const auto count = write_scatter(at, entries);
	if (count && *count < max_entries)
		put(at + *count * entry_size, end_of_list());
	return count.has_value();
}

// Ends the list at every entry of a WQE that starts with a link segment.
inline void terminate_all_entries(u8 *wqe, u32 log_stride)
{
	for (u32 offset = first_segment_size; offset < 1U << log_stride; offset += entry_size)
		put(wqe + offset, end_of_list());
}

// Copies out of a gather list, piece by piece.
template <class Entry> class ListReader {
public:
	explicit ListReader(std::span<Entry> entries) : entry_(entries.data()) {}

	RIDGE_HOT void copy(u8 *to, u32 bytes)
	{
		while (bytes != 0) {
			const u32 piece = sizing::least(bytes, entry_->length - used_);
			if (piece != 0)
				__builtin_memcpy(to, reinterpret_cast<const u8 *>(entry_->addr) + used_,
						 piece);
			to += piece;
			bytes -= piece;
			used_ += piece;
			if (used_ == entry_->length) {
				++entry_;
				used_ = 0;
			}
		}
	}

private:
	Entry *entry_;
	u32 used_ = 0;
};

// The data of a send WQE. ConnectX may prefetch a block at any moment and trusts it once its stamp is gone,
// so the dword that starts a block is written after the rest of that block. Nothing here can fail, because a
// WQE that was begun and then abandoned would have lost its stamps.
template <class Env, Format format> class PayloadWriter {
public:
	explicit PayloadWriter(u8 *wqe) : wqe_(wqe) {}

	RIDGE_HOT void segment(u32 offset, const hw::DataSegment &segment) const
	{
		__builtin_memcpy(wqe_ + offset + sizeof(Be32), &segment.dwords[1],
				 sizeof(segment) - sizeof(Be32));
		open_segment(offset, segment.dwords[0]);
	}

	// Works backwards from the offset at which the list ends.
	template <class Entry> RIDGE_HOT void gather(u32 end, std::span<Entry> entries) const
	{
		for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry)
			if (entry->length != 0)
				segment(end -= entry_size, data_segment(*entry));
	}

	template <class Entry>
	RIDGE_HOT void inline_data(u32 offset, std::span<Entry> entries, u32 bytes) const
	{
		ListReader reader{entries};
		while (bytes != 0) {
			const u32 data = offset + sizeof(hw::InlineSegment);
			const u32 piece = prefetches ? sizing::least(bytes, block - data % block) : bytes;
			reader.copy(wqe_ + data, piece);
			open_segment(offset, inline_header(piece));
			offset = data + piece;
			bytes -= piece;
		}
	}

	RIDGE_HOT void icrc_placeholder(u32 offset) const
	{
		put(wqe_ + offset + sizeof(hw::InlineSegment), Be32{0});
		open_segment(offset, inline_header(hw::icrc_placeholder_size));
	}

private:
	static constexpr bool prefetches = format == Format::connectx;
	static constexpr u32 block = hw::connectx::wqe_block_size;

	RIDGE_HOT static Be32 inline_header(u32 bytes)
	{
		using Segment = hw::InlineSegment;
		return as_word(Segment{}.set(Segment::is_inline, true).set(Segment::byte_count, bytes));
	}

	RIDGE_HOT void open_segment(u32 offset, Be32 first_dword) const
	{
		if (prefetches && offset % block == 0)
			Env::Order::writes_before_writes();
		publish(wqe_ + offset, first_dword);
	}

	u8 *wqe_;
};

} // namespace ridge::queue
