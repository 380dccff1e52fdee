// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The part of a WQE that names or carries a request's data.
//
// Each entry of a request's list becomes a data segment of 16 bytes: length, key and address. The card reads
// a length of 0 as 2 GiB, so empty entries are left out. A receive WQE that does not state its size ends a
// short list with a special key. A send may carry its data inline instead, behind a header of 4 bytes.
#pragma once

#include <span>

#include "ridge/queue/environment.hpp"
#include "ridge/queue/geometry.hpp"

namespace ridge::queue {

inline constexpr u32 max_entry_length = 1U << 31;

template <class Request> RIDGE_HOT auto entries_of(const Request &request)
{
	return std::span{request.sg_list, static_cast<std::size_t>(request.num_sge)};
}

// A scatter or gather entry in two registers. The APIs keep its length and key side by side, as a data
// segment does, so that one load and one swap serve both.
class Piece {
public:
	template <class Entry>
	RIDGE_HOT explicit Piece(const Entry &entry)
		: address_(entry.addr), both_(get<u64>(reinterpret_cast<const u8 *>(&entry.length)))
	{
		static_assert(offsetof(Entry, lkey) == offsetof(Entry, length) + sizeof(u32));
	}

	RIDGE_HOT u64 address() const { return address_; }
	RIDGE_HOT u32 length() const { return is_little ? both_ : both_ >> 32; }
	RIDGE_HOT u32 key() const { return is_little ? both_ >> 32 : both_; }

	// The length must be less than 2 GiB.
	RIDGE_HOT void put_segment(u8 *at) const
	{
		put(at, Be64{is_little ? std::rotl(both_, 32) : both_});
		put(at, hw::DataSegment::address, address_);
	}

private:
	static constexpr bool is_little = std::endian::native == std::endian::little;

	u64 address_;
	u64 both_;
};

// Whether the list is the usual one: a single entry that needs no special care.
template <class Entry> RIDGE_HOT bool is_simple(std::span<Entry> entries)
{
	if (entries.size() != 1)
		return false;
	const u32 length = Piece{entries[0]}.length();
	return length != 0 && length < max_entry_length;
}

struct Extent {
	u64 bytes = 0;
	u32 segments = 0; // the entries that are not empty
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

// The card takes 2 GiB, the largest length, as 0.
template <class Entry> RIDGE_HOT Piece encodable(const Entry &entry)
{
	auto copy = entry;
	copy.length &= hw::DataSegment::byte_count.max;
	return Piece{copy};
}

RIDGE_HOT void put_end_of_list(u8 *at)
{
#if defined(__SSE2__) || defined(__ARM_NEON)
	// In one store. The kernel has no vectors.
	using Segment [[gnu::vector_size(entry_size), gnu::may_alias]] = u32;
	constexpr u32 key = Be32{hw::end_of_list_key}.stored();
	*reinterpret_cast<Segment *>(at) = Segment{0, key, 0, 0};
#else
	put(at, Be64{hw::end_of_list_key});
	put(at, hw::DataSegment::address, 0);
#endif
}

// Returns where the list ends, or null if it is invalid.
template <class Entry> RIDGE_HOT u8 *write_scatter(u8 *at, std::span<Entry> entries)
{
	for (const Entry &entry : entries) {
		if (entry.length != 0 && entry.length <= max_entry_length) [[likely]] {
			encodable(entry).put_segment(at);
			at += entry_size;
		} else if (entry.length != 0) {
			return nullptr;
		}
	}
	return at;
}

// For the queues whose WQEs do not state their size.
template <class Entry>
RIDGE_HOT bool write_terminated_scatter(u8 *at, std::span<Entry> entries, u32 max_entries)
{
	u8 *end = write_scatter(at, entries);
	if (end && end != at + max_entries * entry_size)
		put_end_of_list(end);
	return end != nullptr;
}

// Ends the list at every entry of a WQE that starts with a link segment.
inline void terminate_all_entries(u8 *wqe, u32 log_stride)
{
	for (u32 offset = first_segment_size; offset < 1U << log_stride; offset += entry_size)
		put_end_of_list(wqe + offset);
}

// Two moves that may overlap.
template <std::size_t size> RIDGE_HOT void copy_ends(u8 *to, const u8 *from, std::size_t bytes)
{
	__builtin_memcpy(to, from, size);
	__builtin_memcpy(to + bytes - size, from + bytes - size, size);
}

// 1 to 64 bytes, for far less than a call costs.
RIDGE_HOT void copy_short(u8 *to, const u8 *from, std::size_t bytes)
{
	if (bytes >= 8 && bytes <= 16) [[likely]] {
		copy_ends<8>(to, from, bytes);
	} else if (bytes > 32) {
		copy_ends<32>(to, from, bytes);
	} else if (bytes > 16) {
		copy_ends<16>(to, from, bytes);
	} else if (bytes >= 4) {
		copy_ends<4>(to, from, bytes);
	} else {
		copy_ends<1>(to, from, bytes);
		to[bytes / 2] = from[bytes / 2];
	}
}

// How much inline data fits in the block where its segment starts.
constexpr u32 short_inline_room(u32 offset)
{
	constexpr u32 block = hw::connectx::wqe_block_size;
	return block - offset % block - sizeof(hw::InlineSegment);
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

	RIDGE_HOT void segment(u32 offset, Piece piece) const
	{
		if (!prefetches || offset % block != 0)
			return piece.put_segment(wqe_ + offset);
		put(wqe_ + offset, hw::DataSegment::lkey, piece.key());
		put(wqe_ + offset, hw::DataSegment::address, piece.address());
		open_segment(offset, Be32{piece.length()});
	}

	// Works backwards from the offset at which the list ends.
	template <class Entry> RIDGE_HOT void gather(u32 end, std::span<Entry> entries) const
	{
		for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry)
			if (entry->length != 0)
				segment(end -= entry_size, encodable(*entry));
	}

	// Data that ends within the block where it starts.
	RIDGE_HOT void short_inline(u32 offset, Piece piece) const
	{
		copy_short(wqe_ + offset + sizeof(hw::InlineSegment),
			   reinterpret_cast<const u8 *>(piece.address()), piece.length());
		open_segment(offset, inline_header(piece.length()));
	}

	template <class Entry> void inline_data(u32 offset, std::span<Entry> entries, u32 bytes) const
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

	// An LSO segment starts a block. It comes after the gather list, which may share its last block.
	void lso_segment(u32 offset, const LargeSend &send) const
	{
		using Segment = hw::connectx::LsoSegment;
		const u8 *header = static_cast<const u8 *>(send.header);
		const u32 end = offset + sizeof(Segment) + send.header_size;
		for (u32 start = offset; start < end; start += block) {
			const u32 bytes = sizing::least(end - start, block);
			Be32 first = as_word(Segment{}
						     .set(Segment::mss, send.mss)
						     .set(Segment::header_size, send.header_size));
			if (start != offset)
				__builtin_memcpy(static_cast<void *>(&first),
						 header + (start - offset - sizeof(first)),
						 sizing::least(bytes, sizeof(first)));
			if (bytes > sizeof(first))
				__builtin_memcpy(wqe_ + start + sizeof(first), header + (start - offset),
						 bytes - sizeof(first));
			open_segment(start, first);
		}
	}

	RIDGE_HOT void icrc_placeholder(u32 offset) const
	{
		put(wqe_ + offset + sizeof(hw::InlineSegment), Be32{0});
		open_segment(offset, inline_header(hw::icrc_placeholder_size));
	}

private:
	static constexpr bool prefetches = traits_of(format).prefetches_sends;
	static constexpr u32 block = hw::connectx::wqe_block_size;

	RIDGE_HOT static Be32 inline_header(u32 bytes)
	{
		using Segment = hw::InlineSegment;
		return Be32{Segment::is_inline.mask | bytes};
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
