// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/firmware/multicast.hpp"

#include <algorithm>

#include "ridge/hw/multicast.hpp"

namespace ridge::model {

namespace {

using hw::GroupHeader;
using hw::GroupMember;

// So few that groups collide, and the driver has to chain them.
constexpr u32 hostile_buckets = 8;

GroupHeader header_of(std::span<const u8> entry)
{
	return *record_from<GroupHeader>(entry.first(sizeof(GroupHeader)));
}

} // namespace

MulticastGroups::MulticastGroups(const Platform &platform, const HcaLayout &layout, MemberList form)
	: platform_(platform), table_(layout.groups), buckets_(layout.group_buckets), form_(form),
	  pin_(platform.memory, "multicast table", table_.base, table_.size())
{
	if (buckets_ == 0 || buckets_ > table_.entries)
		refuse(Status::bad_parameter, "%u multicast buckets in %llu entries", buckets_,
		       table_.entries);
	if (platform.monitor.hostility().enabled())
		buckets_ = std::min(buckets_, hostile_buckets);
}

// FNV-1a. The hash is the firmware's choice, and a driver may not rely on it.
u32 MulticastGroups::bucket_of(const Gid &group) const
{
	u32 hash = 0x811c9dc5;
	for (const u8 byte : group)
		hash = (hash ^ byte) * 0x01000193;
	return hash % buckets_;
}

void MulticastGroups::hash(Command &command) const
{
	command.set_output(bucket_of(command.read_mailbox<Gid>()));
}

u32 MulticastGroups::index_in(const Command &command) const
{
	if (command.modifier() >= table_.entries)
		refuse(Status::bad_index, "entry %#x is outside the multicast table", command.modifier());
	return command.modifier();
}

std::vector<u8> MulticastGroups::load(u32 index) const
{
	std::vector<u8> entry(table_.entry_size);
	if (written_.contains(index))
		platform_.memory.read(table_.entry(index), entry);
	return entry;
}

void MulticastGroups::read(Command &command) const
{
	command.write_mailbox(load(index_in(command)));
}

void MulticastGroups::write(Command &command)
{
	const u32 index = index_in(command);
	platform_.memory.write(table_.entry(index), command.read_mailbox(table_.entry_size));
	if (written_.insert(index).second && index >= buckets_)
		++platform_.monitor.counter("chained_groups");
}

std::vector<MulticastMember> MulticastGroups::members_in(std::span<const u8> entry) const
{
	const u32 count = header_of(entry).get(GroupHeader::member_count);
	std::vector<MulticastMember> members;
	for (auto rest = entry.subspan(sizeof(GroupHeader)); !rest.empty();
	     rest = rest.subspan(sizeof(GroupMember))) {
		const auto member = *record_from<GroupMember>(rest.first(sizeof(GroupMember)));
		if (form_ == MemberList::counted ? members.size() == count : !member.get(GroupMember::valid))
			break;
		members.push_back({member.get(GroupMember::qp), member.get(GroupMember::block_loopback)});
	}
	return members;
}

// A chain that is longer than the entries ever written has a loop in it.
std::vector<MulticastMember> MulticastGroups::members(const Gid &group, u32 protocol) const
{
	u32 index = bucket_of(group);
	for (std::size_t steps = 0; steps < written_.size(); ++steps) {
		const std::vector<u8> entry = load(index);
		const GroupHeader header = header_of(entry);
		if (header.get(GroupHeader::mgid) == group && header.get(GroupHeader::protocol) == protocol)
			return members_in(entry);
		index = header.get(GroupHeader::next_index);
		if (index == 0)
			break;
	}
	return {};
}

std::vector<MulticastMember> MulticastGroups::members_given(Command &command) const
{
	return members_in(command.read_mailbox(table_.entry_size));
}

// A driver leaves an entry as it is when it moves it up a chain, so only those within reach count.
std::vector<std::vector<MulticastMember>> MulticastGroups::reachable_entries() const
{
	std::set<u32> reached;
	std::vector<std::vector<MulticastMember>> entries;
	for (const u32 bucket : written_) {
		for (u32 index = bucket; bucket < buckets_ && reached.insert(index).second;) {
			const std::vector<u8> entry = load(index);
			entries.push_back(members_in(entry));
			index = header_of(entry).get(GroupHeader::next_index);
		}
	}
	return entries;
}

std::size_t MulticastGroups::count() const
{
	return std::ranges::count_if(reachable_entries(),
				     [](const auto &members) { return !members.empty(); });
}

bool MulticastGroups::has_member(QpNumber qp) const
{
	return std::ranges::any_of(reachable_entries(), [&](const auto &members) {
		return std::ranges::count(members, qp, &MulticastMember::qp) > 0;
	});
}

} // namespace ridge::model
