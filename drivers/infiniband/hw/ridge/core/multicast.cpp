// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/multicast.hpp"

namespace ridge::inline core {
namespace {

using hw::GroupHeader;
using hw::GroupMember;
using hw::ib::Gid;

using MgidHash = Command<hw::Opcode::mgid_hash, Nothing, Gid, u64>;
using ReadMgm = Command<hw::Opcode::read_mgm, u32, Nothing, GroupEntry>;
using WriteMgm = Command<hw::Opcode::write_mgm, u32, Bytes>;

// Both an entry and MGID_HASH are told it.
u8 protocol_of(const Match &match)
{
	return match.is_ethernet ? GroupHeader::ethernet : 0;
}

} // namespace

// Works on a copy of one entry. Members are kept at the front, with no gaps.
class MulticastTable::Entry {
public:
	Entry(GroupEntry &copy, const MulticastCapabilities &capabilities)
		: stored(copy),
		  bytes(std::as_writable_bytes(std::span{&copy, 1}).first(1U << capabilities.log_entry_size)),
		  capacity_(hw::members_per_group(capabilities.log_entry_size)),
		  counted_(capabilities.counts_members)
	{
	}

	u32 size() const
	{
		if (counted_)
			return min(stored.header.get(GroupHeader::member_count), capacity_);
		u32 count = 0;
		while (count < capacity_ && stored.members[count].get(GroupMember::valid))
			++count;
		return count;
	}

	u32 next() const { return stored.header.get(GroupHeader::next_index); }

	// A mailbox is zero beyond its contents.
	Bytes in_use() const { return bytes.first(sizeof(GroupHeader) + size() * sizeof(GroupMember)); }

	bool is_for(const Match &match) const
	{
		return is_same(stored.header.get(GroupHeader::mgid), match.group) &&
		       (!counted_ || stored.header.get(GroupHeader::protocol) == protocol_of(match));
	}

	void reset(const Match &match)
	{
		stored.header = GroupHeader{}
					.set(GroupHeader::mgid, match.group)
					.set(GroupHeader::protocol, protocol_of(match));
		set_size(0);
	}

	GroupMember *find(QpNumber qp)
	{
		for (GroupMember &member : std::span{stored.members}.first(size()))
			if (member.get(GroupMember::qp) == qp)
				return &member;
		return nullptr;
	}

	Status add(QpNumber qp, bool block_loopback)
	{
		const u32 count = size();
		TRY(require(count < capacity_, ENOMEM, "a multicast group holds at most %u QPs", capacity_));
		stored.members[count] = GroupMember{}
						.set(GroupMember::qp, qp)
						.set(GroupMember::valid, !counted_)
						.set(GroupMember::block_loopback, block_loopback);
		set_size(count + 1);
		return {};
	}

	void remove(GroupMember &member)
	{
		const u32 last = size() - 1;
		member = stored.members[last];
		set_size(last);
	}

	GroupEntry &stored;
	const std::span<std::byte> bytes; // As much of it as the card has.

private:
	void set_size(u32 count)
	{
		if (counted_)
			stored.header.set(GroupHeader::member_count, count);
		else if (count < capacity_)
			stored.members[count] = {};
	}

	u32 capacity_;
	bool counted_;
};

MulticastTable::MulticastTable(Firmware &firmware, const MulticastCapabilities &capabilities, device *log)
	: firmware_(firmware), capabilities_(capabilities), log_(log)
{
	overflow_.start(capabilities.entries / 2, capabilities.entries);
}

Status MulticastTable::attach(const Match &match, QpNumber qp)
{
	const Gid &group = match.group;
	const auto held = lock_.hold();
	Entry entry{copy_, capabilities_};
	const Position position = TRY(find(match, entry));
	if (position.found && entry.find(qp))
		return add_repeat(group, qp);

	const bool needs_overflow = !position.found && entry.size() > 0;
	if (!position.found)
		entry.reset(match);
	TRY(entry.add(qp, match.blocks_loopback));
	return needs_overflow ? extend_chain(position.index, entry) : write(position.index, entry);
}

Status MulticastTable::detach(const Match &match, QpNumber qp)
{
	const Gid &group = match.group;
	const auto held = lock_.hold();
	if (remove_repeat(group, qp))
		return {};
	Entry entry{copy_, capabilities_};
	if (auto was_member = remove_member(match, qp, entry))
		return require(*was_member, EINVAL, "QP %#x is not in that multicast group", raw(qp));
	// Or the next QP with this number would get the group's packets.
	firmware_.fence({"teardown refused", "multicast detach"});
	return {};
}

Status MulticastTable::replace(const Match &match, QpNumber old_qp, QpNumber new_qp)
{
	const auto held = lock_.hold();
	Entry entry{copy_, capabilities_};
	const Position position = TRY(find(match, entry));
	GroupMember *member = position.found ? entry.find(old_qp) : nullptr;
	TRY(require(member != nullptr, EIO));
	member->set(GroupMember::qp, new_qp);
	return write(position.index, entry);
}

// Leaves `key` at what it finds, or else at a free one of the QP's.
MulticastTable::Repeats *MulticastTable::find_repeats(const Gid &group, QpNumber qp, unsigned long &key)
{
	const u64 first = u64{raw(qp)} << 32, last = first | ~0U;
	for (key = first; Repeats *repeats = repeats_.find_from(key, last); ++key)
		if (is_same(repeats->group, group))
			return repeats;
	for (key = first; repeats_.find(key);)
		++key;
	return nullptr;
}

Status MulticastTable::add_repeat(const Gid &group, QpNumber qp)
{
	unsigned long key = 0;
	Repeats *repeats = find_repeats(group, qp, key);
	if (!repeats)
		repeats = TRY(repeats_.insert(key, TRY(make<Repeats>(Repeats{group, 0}))));
	++repeats->count;
	return {};
}

bool MulticastTable::remove_repeat(const Gid &group, QpNumber qp)
{
	unsigned long key = 0;
	Repeats *repeats = find_repeats(group, qp, key);
	if (repeats && --repeats->count == 0)
		repeats_.erase(key);
	return repeats != nullptr;
}

Result<bool> MulticastTable::remove_member(const Match &match, QpNumber qp, Entry &entry)
{
	const Position position = TRY(find(match, entry));
	GroupMember *member = position.found ? entry.find(qp) : nullptr;
	if (!member)
		return false;
	entry.remove(*member);
	TRY(entry.size() > 0 ? write(position.index, entry) : remove_entry(position, entry));
	return true;
}

Result<MulticastTable::Position> MulticastTable::find(const Match &match, Entry &entry)
{
	lock_.assert_held();
	const MgidHash hash{.modifier = protocol_of(match)};
	Position position{.index = static_cast<u16>(TRY(firmware_.run(hash, match.group)))};
	// The bound only matters if the card's table has gone bad.
	for (u32 steps = 0; steps < capabilities_.entries; ++steps) {
		TRY(read(position.index, entry));
		if (entry.size() == 0)
			return position;
		position.found = entry.is_for(match);
		if (position.found || entry.next() == 0)
			return position;
		position.previous = std::exchange(position.index, entry.next());
		TRY(require(position.index >= capabilities_.entries / 2, EIO));
	}
	return Error{EIO};
}

// The new entry is complete before the card can reach it.
Status MulticastTable::extend_chain(u32 last, Entry &entry)
{
	auto index = overflow_.take();
	if (!index)
		return shortage_.explain(log_, "multicast", index.error());
	TRY(write(**index, entry));
	TRY(link(last, **index, entry));
	index->forget();
	return {};
}

Status MulticastTable::remove_entry(const Position &position, Entry &entry)
{
	const u32 next = entry.next();
	if (position.previous) {
		TRY(link(*position.previous, next, entry));
		overflow_.take_back(position.index);
		return {};
	}

	// A bucket cannot be unlinked. It is emptied, or its successor moves into it.
	if (next == 0) {
		entry.reset({});
		return write(position.index, entry);
	}
	TRY(read(next, entry));
	TRY(write(position.index, entry));
	overflow_.take_back(next);
	return {};
}

Status MulticastTable::link(u32 from, u32 to, Entry &scratch)
{
	TRY(read(from, scratch));
	scratch.stored.header.set(GroupHeader::next_index, to);
	return write(from, scratch);
}

Status MulticastTable::read(u32 index, Entry &entry)
{
	TRY(require(index < capabilities_.entries, EIO));
	TRY(firmware_.execute(ReadMgm{index}.request({}), {}, entry.bytes));
	return {};
}

Status MulticastTable::write(u32 index, const Entry &entry)
{
	return firmware_.run(WriteMgm{index}, entry.in_use());
}

} // namespace ridge::inline core
