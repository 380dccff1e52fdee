// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/firmware/doorbell_latch.hpp"

#include "model/core/bytes.hpp"

namespace ridge::model {

std::optional<DoorbellLatch::Doorbell> DoorbellLatch::write(UarIndex uar, u32 offset,
							    std::span<const u8> data)
{
	constexpr u32 half_size = sizeof(Doorbell) / 2;

	const auto first = halves_.find(uar);
	if (first != halves_.end() && data.size() == half_size &&
	    offset == first->second.offset + half_size) {
		Doorbell whole = first->second.bytes;
		std::copy(data.begin(), data.end(), whole.begin() + half_size);
		halves_.erase(first);
		return whole;
	}

	if (halves_.erase(uar))
		monitor_.broken(Rule::doorbell_halves,
				"a write came between the halves of a doorbell in UAR %#x", raw(uar));
	if (offset == start_of(offset) && data.size() == sizeof(Doorbell))
		return record_from<Doorbell>(data);
	if (offset == start_of(offset) && data.size() == half_size)
		std::copy(data.begin(), data.end(),
			  halves_.emplace(uar, Half{offset, {}}).first->second.bytes.begin());
	else
		monitor_.broken(Rule::doorbell_halves, "stray %zu-byte write at %#x in UAR %#x", data.size(),
				offset, raw(uar));
	return std::nullopt;
}

} // namespace ridge::model
