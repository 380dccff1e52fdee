// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/ethernet/addresses.hpp"

namespace ridge::inline core {

namespace {

// The indices before it stand for no tag, and for an unknown one.
constexpr u32 first_vlan = 2;

} // namespace

std::optional<u8> AddressTables::Table::enter(u64 address, u32 first)
{
	std::optional<u8> free;
	for (u32 index = address_table_size; index-- > first;) {
		if (addresses[index] == address)
			return index;
		if (!addresses[index])
			free = index;
	}
	if (free) {
		addresses[*free] = address;
		is_stale = true;
	}
	return free;
}

void AddressTables::Table::drop_unused(u32 index)
{
	if (addresses[index] && holders[index] == 0 && !is_filtered[index]) {
		addresses[index].reset();
		is_stale = true;
	}
}

Result<bool> AddressTables::set_filter(std::span<const Mac> macs)
{
	const auto held = lock_.hold();
	if (has_one_mac_ && !macs.empty())
		macs_.is_stale |= std::exchange(macs_.addresses[0], macs[0]) != macs[0];

	for (u32 index = 0; index < address_table_size; ++index) {
		macs_.is_filtered[index] = false;
		for (const Mac mac : macs)
			macs_.is_filtered[index] |= macs_.addresses[index] == mac;
		macs_.drop_unused(index);
	}

	bool do_all_fit = true;
	for (const Mac mac : macs) {
		if (const auto index = macs_.enter(mac, 0))
			macs_.is_filtered[*index] = true;
		else
			do_all_fit = false;
	}
	TRY(write(false));
	return do_all_fit;
}

void AddressTables::restore_macs()
{
	const auto held = lock_.hold();
	bool has_any = false;
	for (const auto &mac : macs_.addresses)
		has_any |= mac.has_value();
	if (!has_any)
		return;

	hardware_.forget_macs(port_);
	macs_.is_stale = true;
	(void)write(false);
}

Result<AddressTables::Held> AddressTables::hold_mac(Mac mac)
{
	const auto held = lock_.hold();
	return hold(false, has_one_mac_ && macs_.addresses[0] ? 0 : macs_.enter(mac, 0));
}

Result<AddressTables::Held> AddressTables::hold_vlan(u16 vlan)
{
	const auto held = lock_.hold();
	return hold(true, vlans_.enter(vlan, first_vlan));
}

Result<AddressTables::Held> AddressTables::hold(bool is_vlan, std::optional<u8> index)
{
	TRY(require(index.has_value(), ENOSPC, "port %u's table of %s is full", port_,
		    is_vlan ? "VLANs" : "MACs"));
	Table &table = is_vlan ? vlans_ : macs_;
	if (const Status written = write(is_vlan); !written) {
		table.drop_unused(*index);
		return written.error();
	}
	++table.holders[*index];
	return Held{*this, {is_vlan, *index}};
}

// An entry that stays in the card does no harm, and goes with the next change.
void AddressTables::take_back(Place place)
{
	const auto held = lock_.hold();
	Table &table = place.is_vlan ? vlans_ : macs_;
	--table.holders[place.index];
	table.drop_unused(place.index);
	(void)write(place.is_vlan);
}

Status AddressTables::write(bool is_vlan)
{
	lock_.assert_held();
	Table &table = is_vlan ? vlans_ : macs_;
	if (table.is_stale)
		TRY(is_vlan ? hardware_.write_vlans(port_, table.addresses)
			    : hardware_.write_macs(port_, table.addresses));
	table.is_stale = false;
	return {};
}

// When a MAC changes or a bond fails over, Linux removes each GID and adds it again. If a QP uses the old
// index, the GID gets a new one. So an index has its last GID for as long as that is added anywhere.
void AddressTables::set_gid_added(u32 index, bool is_added)
{
	lock_.assert_held();
	is_gid_added_[index] = is_added;
	const GidEntry &gid = last_gids_[index];
	bool is_anywhere = false;
	for (u32 other = 0; other < address_table_size; ++other)
		is_anywhere |= is_gid_added_[other] && last_gids_[other] == gid;
	for (u32 other = 0; other < address_table_size; ++other)
		if (last_gids_[other] == gid)
			gids_[other] = is_anywhere ? gid : GidEntry{};
}

Status AddressTables::add_gid(u32 index, const GidEntry &entry)
{
	TRY(require(index < gids_.size()));
	const auto held = lock_.hold();
	last_gids_[index] = entry;
	set_gid_added(index, true);
	const Status written = hardware_.write_gids(port_, gids_);
	if (!written)
		set_gid_added(index, false);
	return written;
}

void AddressTables::remove_gid(u32 index)
{
	const auto held = lock_.hold();
	set_gid_added(index, false);
	(void)hardware_.write_gids(port_, gids_);
}

} // namespace ridge::inline core
