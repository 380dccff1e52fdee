// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/ethernet/frame.hpp"

#include <algorithm>

#include "model/wire/crc.hpp"

namespace ridge::model::ethernet {

namespace {

constexpr std::size_t mac_size = 6;
constexpr std::size_t addresses_size = 2 * mac_size;
constexpr std::size_t tag_size = 4;

bool is_tag_at(const Frame &frame, std::size_t offset)
{
	const u64 type = number_at(frame, offset, sizeof(u16));
	return offset + tag_size <= frame.size() && (type == Tag::customer || type == Tag::service);
}

std::size_t type_offset(const Frame &frame, unsigned tags)
{
	std::size_t offset = addresses_size;
	for (; tags > 0 && is_tag_at(frame, offset); --tags)
		offset += tag_size;
	return offset;
}

} // namespace

u64 number_at(std::span<const u8> bytes, std::size_t offset, std::size_t size)
{
	u64 number = 0;
	for (std::size_t at = offset; at < offset + size; ++at)
		number = number << 8 | (at < bytes.size() ? bytes[at] : 0);
	return number;
}

Mac destination_of(const Frame &frame)
{
	return number_at(frame, 0, mac_size);
}

Mac source_of(const Frame &frame)
{
	return number_at(frame, mac_size, mac_size);
}

std::optional<Tag> outer_tag(const Frame &frame)
{
	if (!is_tag_at(frame, addresses_size))
		return std::nullopt;
	const u64 both = number_at(frame, addresses_size, tag_size);
	return Tag{static_cast<u16>(both >> 16), static_cast<u16>(both)};
}

u16 type_of(const Frame &frame, unsigned tags)
{
	return number_at(frame, type_offset(frame, tags), sizeof(u16));
}

std::optional<IpPacket> find_ip(const Frame &frame, unsigned tags)
{
	return IpPacket::parse(frame, type_of(frame, tags), type_offset(frame, tags) + sizeof(u16));
}

void insert_tag(Frame &frame, Tag tag)
{
	frame.resize(std::max(frame.size(), addresses_size));
	frame.insert(frame.begin() + addresses_size,
		     {static_cast<u8>(tag.type >> 8), static_cast<u8>(tag.type),
		      static_cast<u8>(tag.control >> 8), static_cast<u8>(tag.control)});
}

void strip_tag(Frame &frame)
{
	if (is_tag_at(frame, addresses_size))
		frame.erase(frame.begin() + addresses_size, frame.begin() + addresses_size + tag_size);
}

void pad(Frame &frame)
{
	frame.resize(std::max<std::size_t>(frame.size(), min_frame_size));
}

std::array<u8, fcs_size> fcs_of(const Frame &frame)
{
	const u32 fcs = crc32(frame);
	return {static_cast<u8>(fcs), static_cast<u8>(fcs >> 8), static_cast<u8>(fcs >> 16),
		static_cast<u8>(fcs >> 24)};
}

} // namespace ridge::model::ethernet
