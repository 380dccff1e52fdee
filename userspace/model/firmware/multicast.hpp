// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The multicast group table.
#pragma once

#include "model/firmware/hca_layout.hpp"
#include "model/transport/host.hpp"

namespace ridge::model {

enum class MemberList {
	counted, // ConnectX
	flagged, // InfiniHost: each member has a valid bit
};

class MulticastGroups {
public:
	MulticastGroups(const Platform &platform, const HcaLayout &layout, MemberList form);

	void hash(Command &command) const;
	void read(Command &command) const;
	void write(Command &command);

	std::vector<MulticastMember> members(const Gid &group, u32 protocol = 0) const;
	// Those of the entry in a command's mailbox.
	std::vector<MulticastMember> members_given(Command &command) const;
	bool has_member(QpNumber qp) const;
	// How many entries have members.
	std::size_t count() const;

private:
	u32 index_in(const Command &command) const;
	u32 bucket_of(const Gid &group) const;
	std::vector<std::vector<MulticastMember>> reachable_entries() const;
	std::vector<u8> load(u32 index) const;
	std::vector<MulticastMember> members_in(std::span<const u8> entry) const;

	Platform platform_;
	Table table_;
	u32 buckets_;
	MemberList form_;
	ContextMemory::Pin pin_;
	std::set<u32> written_; // the others are empty, whatever their memory held
};

} // namespace ridge::model
