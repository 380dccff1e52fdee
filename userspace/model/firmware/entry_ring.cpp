// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/firmware/entry_ring.hpp"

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

void EntryRing::prepare(u32 index, bool by_software)
{
	const bool by_lap = ownership_ == Ownership::by_lap;
	for (const u32 end = index + size(); index != end; ++index) {
		if (by_lap && !by_software)
			buffer_->write(offset_of(index) + owner.offset,
				       bytes_of(Be32{owner.encode(!software_owner(index))}));

		const auto ready = is_cards(index);
		if (!ready)
			refuse(Status::bad_parameter, "the card cannot reach the queue's buffer");
		if (!*ready)
			refuse(by_lap ? Rule::owner_initialisation : Rule::entry_hand_back,
			       Status::bad_parameter, "entry %u does not start as the card's",
			       index % size());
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
