// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The card's hash table of multicast groups. The firmware picks the bucket; the driver keeps the chains.
#pragma once

#include "core/capabilities.hpp"
#include "core/steering.hpp"
#include "ridge/hw/multicast.hpp"
#include "runtime/table.hpp"

namespace ridge::inline core {

// The largest entry that a chip can be set up with.
struct GroupEntry {
	static constexpr u32 log_size = 12;

	hw::GroupHeader header;
	std::array<hw::GroupMember, hw::members_per_group(log_size)> members;
};

class MulticastTable final : public Steering, Pinned {
public:
	MulticastTable(Firmware &firmware, const MulticastCapabilities &capabilities, device *log);

	Status attach(const Match &match, QpNumber qp) override;
	Status detach(const Match &match, QpNumber qp) override;
	Status replace(const Match &match, QpNumber old_qp, QpNumber new_qp) override;

private:
	class Entry;

	// Where a walk along a chain stopped: at the group, at an empty bucket, or else at the chain's end.
	struct Position {
		u32 index;
		std::optional<u32> previous;
		bool found;
	};

	// The attachments of one QP to one group, beyond the first. The card knows a group by its GID alone,
	// but consumers may attach to it once for each LID.
	struct Repeats {
		hw::ib::Gid group;
		u32 count;
	};

	Repeats *find_repeats(const hw::ib::Gid &group, QpNumber qp, unsigned long &key);
	Status add_repeat(const hw::ib::Gid &group, QpNumber qp);
	bool remove_repeat(const hw::ib::Gid &group, QpNumber qp);

	Result<Position> find(const Match &match, Entry &entry);
	Result<bool> remove_member(const Match &match, QpNumber qp, Entry &entry);
	Status extend_chain(u32 last, Entry &entry);
	Status remove_entry(const Position &position, Entry &entry);
	Status link(u32 from, u32 to, Entry &scratch);
	Status read(u32 index, Entry &entry);
	Status write(u32 index, const Entry &entry);

	Firmware &firmware_;
	const MulticastCapabilities capabilities_;
	device *log_;

	Mutex<"ridge.multicast"> lock_; // Guards the card's table, and what follows.
	GroupEntry copy_{};
	OwningTable<Repeats> repeats_; // A key's upper half is the QP's number.
	Shortage shortage_;
	NumberPool overflow_;
};

} // namespace ridge::inline core
