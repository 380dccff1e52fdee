// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// An Ethernet port's tables of MACs, VLANs and GIDs, which its interface and its RoCE QPs share.
//
// A QP's context names its source by indices into them, so an entry never moves while a QP holds it. The card
// takes each table whole.
#pragma once

#include "core/ethernet/hardware.hpp"

namespace ridge::inline core {

class AddressTables : Pinned {
public:
	struct Place {
		bool is_vlan;
		u8 index;
	};
	using Held = Lease<AddressTables, Place>;

	AddressTables(EthernetHardware &hardware, PortNumber port, bool has_one_mac)
		: hardware_(hardware), port_(port), has_one_mac_(has_one_mac)
	{
	}

	// The interface's MACs, its own first. Returns whether they all fit.
	Result<bool> set_filter(std::span<const Mac> macs);
	// Enters them anew, for firmware that has dropped them with the other port's.
	void restore_macs();

	Result<Held> hold_mac(Mac mac);
	Result<Held> hold_vlan(u16 vlan);

	// A failure leaves the entry free.
	Status add_gid(u32 index, const GidEntry &entry);
	void remove_gid(u32 index);

private:
	struct Table {
		// Where `address` is, or has now been put.
		std::optional<u8> enter(u64 address, u32 first);
		void drop_unused(u32 index);

		std::array<std::optional<u64>, address_table_size> addresses;
		std::array<u32, address_table_size> holders{};
		std::array<bool, address_table_size> is_filtered{};
		bool is_stale = false; // The card may have something else.
	};

	friend Held;
	void take_back(Place place);
	Result<Held> hold(bool is_vlan, std::optional<u8> index);
	Status write(bool is_vlan);
	void set_gid_added(u32 index, bool is_added);

	EthernetHardware &hardware_;
	const PortNumber port_;
	const bool has_one_mac_; // It is at index 0, and is replaced there.

	Mutex<"ridge.addresses"> lock_; // Guards what follows.
	Table macs_, vlans_;
	std::array<GidEntry, address_table_size> gids_{}, last_gids_{};
	std::array<bool, address_table_size> is_gid_added_{};
};

} // namespace ridge::inline core
