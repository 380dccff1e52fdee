// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/transport/scatter_list.hpp"

#include <algorithm>

namespace ridge::model {
namespace {

// Calls `move(segment, address, part)` for each part of `bytes` that falls in one segment.
template <class Bytes, class Move>
Syndrome for_each_part(std::span<const Segment> segments, u64 offset, Bytes bytes, Move move)
{
	if (offset + bytes.size() > total_length(segments))
		return Syndrome::local_length;

	for (const Segment &segment : segments) {
		if (bytes.empty())
			break;
		if (offset >= segment.length) {
			offset -= segment.length;
			continue;
		}
		const std::size_t size = std::min<u64>(segment.length - offset, bytes.size());
		if (!move(segment, segment.address + offset, bytes.first(size)))
			return Syndrome::local_protection;
		bytes = bytes.subspan(size);
		offset = 0;
	}
	return Syndrome::none;
}

} // namespace

u64 total_length(std::span<const Segment> segments)
{
	u64 length = 0;
	for (const Segment &segment : segments)
		length += segment.length;
	return length;
}

// An entry is checked as a whole before its first byte leaves.
Syndrome ScatterList::read(u64 offset, std::span<u8> into) const
{
	return for_each_part(
		segments, offset, into, [&](const Segment &segment, u64 address, std::span<u8> part) {
			if (segment.is_inline) {
				std::ranges::copy(inline_data.subspan(address, part.size()), part.begin());
				return true;
			}
			const MemoryAccess access = access_to(segment, address, Right::local_read);
			const bool starts_long_entry =
				address == segment.address && part.size() < segment.length;
			return (!starts_long_entry || host.permits(access, segment.length)) &&
			       host.read(access, part);
		});
}

Syndrome ScatterList::write(u64 offset, std::span<const u8> from) const
{
	return for_each_part(segments, offset, from,
			     [&](const Segment &segment, u64 address, std::span<const u8> part) {
				     return !segment.is_inline &&
					    host.write(access_to(segment, address, Right::local_write), part);
			     });
}

} // namespace ridge::model
