// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/firmware/entry_ring.hpp"

#include "ridge/hw/firmware.hpp"

namespace ridge::model {

namespace {

constexpr auto owner = hw::Eqe::owner;

} // namespace

u64 EntryRing::offset_of(u32 index) const
{
	return u64{index % size()} * stride_ + stride_ - sizeof(RingEntry);
}

bool EntryRing::software_owner(u32 index) const
{
	return ownership_ == Ownership::by_lap && (index & size());
}

std::optional<bool> EntryRing::is_cards(u32 index)
{
	const auto dword = buffer_->load<Be32>(offset_of(index) + owner.offset);
	if (!dword)
		return std::nullopt;
	return owner.load(&*dword) != software_owner(index);
}

// A page at a time, since a ring may have half a million entries.
void EntryRing::prepare(u32 index, bool by_software)
{
	const bool by_lap = ownership_ == Ownership::by_lap;
	const bool by_card = by_lap && !by_software;
	const u32 batch = std::min(size(), hw::icm_page_size / stride_);
	const u32 dwords_per_entry = stride_ / sizeof(Be32);
	std::vector<Be32> dwords(std::size_t{batch} * dwords_per_entry);
	const std::span bytes{reinterpret_cast<u8 *>(dwords.data()), dwords.size() * sizeof(Be32)};

	for (u32 first = 0; first < size(); first += batch) {
		bool reached = buffer_->read(u64{first} * stride_, bytes);
		for (u32 slot = first; reached && slot < first + batch; ++slot) {
			const bool cards = !software_owner(index + (slot - index) % size());
			Be32 &last = dwords[(slot - first + 1) * dwords_per_entry - 1];
			if (by_card)
				last = Be32{owner.encode(cards)};
			else if (owner.load(&last) != cards)
				refuse(by_lap ? Rule::owner_initialisation : Rule::entry_hand_back,
				       Status::bad_parameter, "entry %u does not start as the card's", slot);
		}
		reached = reached && (!by_card || buffer_->write(u64{first} * stride_, bytes));
		if (!reached)
			refuse(Status::bad_parameter, "the card cannot reach the queue's buffer");
	}
}

// The owner bit goes last, so that software that reads it first never sees half an entry.
EntryRing::Put EntryRing::put(u32 index, const RingEntry &entry)
{
	if (ownership_ == Ownership::handed_back && !is_cards(index).value_or(true))
		return Put::not_handed_back;

	auto last = std::bit_cast<hw::Eqe>(entry).dword_of(owner);
	owner.store(&last, software_owner(index));
	const bool written = buffer_->write(offset_of(index), std::span{entry}.first(owner.offset)) &&
			     buffer_->write(offset_of(index) + owner.offset, bytes_of(last));
	return written ? Put::done : Put::fault;
}

} // namespace ridge::model
