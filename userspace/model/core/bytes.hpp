// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Records seen as the bytes that DMA moves.
#pragma once

#include <optional>
#include <span>

#include "ridge/hw/types.hpp"

namespace ridge::model {

template <class T> std::span<const u8> bytes_of(const T &record)
{
	static_assert(std::is_trivially_copyable_v<T>);
	return {reinterpret_cast<const u8 *>(&record), sizeof(T)};
}

template <class T> std::span<u8> writable_bytes_of(T &record)
{
	static_assert(std::is_trivially_copyable_v<T>);
	return {reinterpret_cast<u8 *>(&record), sizeof(T)};
}

// Nothing unless `data` is exactly one record.
template <class T> std::optional<T> record_from(std::span<const u8> data)
{
	if (data.size() != sizeof(T))
		return std::nullopt;
	T record;
	std::copy(data.begin(), data.end(), writable_bytes_of(record).begin());
	return record;
}

} // namespace ridge::model
