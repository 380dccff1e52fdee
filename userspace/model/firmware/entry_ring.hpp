// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The buffer of an EQ or a CQ, and the owner bits that hand its entries to software.
#pragma once

#include <memory>

#include "model/firmware/buffer.hpp"
#include "ridge/hw/event.hpp"

namespace ridge::model {

enum class Ownership {
	by_lap,	     // ConnectX: the bit is the parity of the lap
	handed_back, // InfiniHost: software sets the bit again when it has read the entry
};

// An EQE or a CQE. Both keep the owner bit in the same place.
using RingEntry = std::array<u8, hw::eqe_size>;

// Indices run freely, and are compared in as many bits as the narrowest chip publishes.
constexpr u32 index_distance(u32 from, u32 to)
{
	constexpr u32 index_bits = 24;
	return (to - from) % (1U << index_bits);
}

class EntryRing {
public:
	EntryRing(std::unique_ptr<Buffer> buffer, u32 log_size, u32 stride, Ownership ownership)
		: buffer_(std::move(buffer)), log_size_(log_size), stride_(stride), ownership_(ownership)
	{
	}

	u32 size() const { return 1U << log_size_; }
	u64 bytes() const { return u64{stride_} << log_size_; }

	// Makes every entry the card's, for a producer that starts at `index`. ConnectX firmware does that
	// itself unless software says it has; otherwise the command is refused if one is not.
	void prepare(u32 index, bool by_software);

	enum class Put { done, not_handed_back, fault };
	Put put(u32 index, const RingEntry &entry);

private:
	u64 offset_of(u32 index) const;
	bool software_owner(u32 index) const;
	std::optional<bool> is_cards(u32 index);

	std::unique_ptr<Buffer> buffer_;
	u32 log_size_;
	u32 stride_; // an entry takes the end of its slot
	Ownership ownership_;
};

} // namespace ridge::model
