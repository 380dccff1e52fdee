// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Keys, translations and the multicast table.
#include "ridge/hw/connectx/firmware.hpp"
#include "ridge/hw/infinihost/registers.hpp"
#include "ridge/hw/multicast.hpp"
#include "tests/model/card/fixture.hpp"

namespace ridge::model::card_test {
namespace {

using hw::InitHca;
using hw::Mpt;
using hw::Mtt;

// A region of one page's length that starts in the middle of one page and ends in an earlier one.
class RegionTest : public BootedTest {
protected:
	static constexpr u64 start = 0x7f0000000800;

	void SetUp() override
	{
		boot();
		second_page = allocate(page);
		first_page = allocate(page);
		mpt = describe_region(write_mtt({first_page, second_page}), start, page);
	}

	MemoryAccess access(u64 offset = 0, Right right = Right::local_write) const
	{
		return {key_of(mpt), start + offset, pd, right};
	}
	Mpt &mpt_in_icm()
	{
		return at<Mpt>(behind(tables().get(InitHca::mpt_base)) + index_of(mpt) * sizeof(Mpt));
	}
	Mtt &mtt_in_icm(u64 address)
	{
		return at<Mtt>(behind(tables().get(InitHca::mtt_base)) + (address - mtt_address(0)));
	}

	BusAddress first_page{};
	BusAddress second_page{};
	Mpt mpt{};
};

SUITE(Keys, RegionTest, EACH_FAMILY);
SUITE(MemFreeKeys, RegionTest, "connectx3", "sinai");
SUITE(ConnectXKeys, RegionTest, "connectx3", "connectx2");
SUITE(SinaiKeys, RegionTest, "sinai");
SUITE(TavorKeys, RegionTest, "tavor");
SUITE(Multicast, BootedTest, EACH_FAMILY);

TEST_P(Keys, DataFollowsTheMttAcrossPages)
{
	must(hand_over(mpt));
	const std::array<u8, 4> data = {1, 2, 3, 4};
	std::array<u8, 4> found{};

	ASSERT_TRUE(host().write(access(0x7fe), data));
	ASSERT_TRUE(host().read(access(0x7fe, Right::local_read), found));

	EXPECT_EQ(found, data);
	EXPECT_EQ(at<u8>(first_page + (page - 1)), 2);
	EXPECT_EQ(at<u8>(second_page), 3);
}

TEST_P(Keys, Rule17KeyPdBoundsAndRightsAllCount)
{
	must(hand_over(mpt.set(Mpt::remote_read, true)));
	const u32 other_key = key_of(Mpt{mpt}.set(Mpt::key, mpt.get(Mpt::key) ^ 0x10000));

	EXPECT_TRUE(host().permits(access(), page));
	EXPECT_TRUE(host().permits(access(0, Right::remote_read), 1));
	EXPECT_FALSE(host().permits({other_key, start, pd, Right::local_read}, 1));
	EXPECT_FALSE(host().permits({key_of(mpt), start, PdNumber{8}, Right::local_read}, 1));
	EXPECT_FALSE(host().permits(access(1), page));
	EXPECT_FALSE(host().permits(access(~0ULL), 2));
	EXPECT_FALSE(host().permits(access(8), ~0ULL));
	EXPECT_FALSE(host().permits(access(0, Right::remote_write), 1));
	EXPECT_FALSE(host().permits(access(0, Right::remote_atomic), 8));

	must(run({Opcode::hw2sw_mpt, 0, index_of(mpt), hw::no_output_mailbox}));
	EXPECT_FALSE(host().permits(access(), 1));
}

TEST_P(Keys, Rule17AKeyBelongsAtItsIndex)
{
	EXPECT_EQ(give(Opcode::sw2hw_mpt, mpt, index_of(mpt) + 1), Status::bad_parameter);
	EXPECT_TRUE(broke(Rule::key_match));
}

TEST_P(Keys, AnEntryIsHandedOverAndTakenBackOnce)
{
	must(hand_over(mpt));
	EXPECT_EQ(hand_over(mpt), Status::bad_resource_state);
	EXPECT_EQ(fetch<Mpt>(Opcode::hw2sw_mpt, index_of(mpt)).get(Mpt::start), start);
	EXPECT_EQ(run({Opcode::hw2sw_mpt, 0, index_of(mpt), hw::no_output_mailbox}),
		  Status::bad_resource_state);
}

TEST_P(Keys, Rule12OnConnectXAPdBeyondTheCountIsALapse)
{
	EXPECT_EQ(hand_over(mpt.set(Mpt::pd, PdNumber{0xffffff})), Status::ok);
	EXPECT_EQ(take_breaches().size(), family == Family::connectx);
}

TEST_P(Keys, Rule15PagesStayMappedUntilTheRegionIsTakenBack)
{
	const Mpt lost = describe_region(write_mtt({unmapped}), 0, page);
	must(hand_over(lost));
	must(run({Opcode::hw2sw_mpt, 0, index_of(lost), hw::no_output_mailbox}));
	EXPECT_TRUE(broke(Rule::mtt_present));
}

TEST_P(Keys, AHugeRegionIsRefused)
{
	EXPECT_EQ(hand_over(mpt.set(Mpt::length, ~0ULL)), Status::exceeds_limit);
	EXPECT_EQ(hand_over(mpt.set(Mpt::length, 1ULL << 30)), Status::bad_index);
}

TEST_P(Keys, Rule12ReservedEntriesAreTheFirmwares)
{
	EXPECT_EQ(hand_over(Mpt{mpt}.set(Mpt::key, 1)), Status::bad_resource);
	EXPECT_TRUE(broke(Rule::reserved_objects));
	EXPECT_EQ(hand_over(Mpt{mpt}.set(Mpt::mtt_address, mtt_address(8))), Status::bad_resource);
	EXPECT_TRUE(broke(Rule::reserved_objects));
}

TEST_P(MemFreeKeys, Rule12ReservedPdsAndMttsAreLeftAlone)
{
	EXPECT_EQ(hand_over(mpt.set(Mpt::pd, PdNumber{3})), Status::bad_resource);
	EXPECT_TRUE(broke(Rule::reserved_objects));

	mtt_in_icm(mtt_address(15)) = {};
	shut_down();
	EXPECT_TRUE(broke(Rule::reserved_objects));
}

TEST_P(MemFreeKeys, Rule14AnEditedEntryCountsAfterSyncTpt)
{
	must(hand_over(mpt));
	mpt_in_icm().set(Mpt::remote_write, true);

	EXPECT_FALSE(host().permits(access(0, Right::remote_write), 1));
	EXPECT_TRUE(broke(Rule::translation_cache));
	must(run({Opcode::sync_tpt}));
	EXPECT_TRUE(host().permits(access(0, Right::remote_write), 1));
}

TEST_P(MemFreeKeys, Rule14AReturnedEntryComesBackByEditAndSyncTpt)
{
	must(hand_over(mpt));
	must(run({Opcode::hw2sw_mpt, 0, index_of(mpt), hw::no_output_mailbox}));
	must(run({Opcode::sync_tpt}));
	mpt_in_icm().set(Mpt::status, hw::MptStatus::valid);

	EXPECT_FALSE(host().permits(access(), 1));
	must(run({Opcode::sync_tpt}));
	EXPECT_TRUE(host().permits(access(), 1));
}

TEST_P(Keys, Rule15EveryMttEntryIsPresentAtHandOver)
{
	EXPECT_EQ(hand_over(mpt.set(Mpt::length, 2 * page)), Status::bad_parameter);
	EXPECT_TRUE(broke(Rule::mtt_present));
}

TEST_P(MemFreeKeys, Rule15MttEntriesStayAsTheyWereHandedOver)
{
	must(hand_over(mpt));
	mtt_in_icm(mpt.get(Mpt::mtt_address)).set(Mtt::address, second_page);

	EXPECT_FALSE(host().write(access(), bytes_of(u32{})));
	EXPECT_TRUE(broke(Rule::mtt_present));
}

TEST_P(Keys, Rule15PagesAreMappedForTheCard)
{
	must(hand_over(mpt.set(Mpt::mtt_address, write_mtt({unmapped, second_page}))));

	EXPECT_FALSE(host().write(access(), bytes_of(u32{})));
	EXPECT_TRUE(broke(Rule::mtt_present));
	EXPECT_EQ(counter("dma_faults"), 1U);
}

TEST_P(SinaiKeys, Rule16KeysHaveSinaisForm)
{
	for (const u32 key : {0x108, 0x800101, 0x1000101}) {
		EXPECT_EQ(hand_over(mpt.set(Mpt::key, key)), Status::bad_parameter);
		EXPECT_TRUE(broke(Rule::sinai_key));
	}
	EXPECT_EQ(hand_over(mpt.set(Mpt::key, 0x800108)), Status::ok);
}

TEST_P(ConnectXKeys, Rule18TheReservedKeyNeedsTheQpsLeave)
{
	const u32 key = fetch<hw::DeviceLimits>(Opcode::query_dev_cap).get(hw::DeviceLimits::reserved_lkey);

	EXPECT_FALSE(host().write({key, raw(first_page), pd, Right::local_write, false}, bytes_of(u8{1})));
	EXPECT_FALSE(host().write({key, raw(first_page), pd, Right::remote_write, true}, bytes_of(u8{1})));
	EXPECT_EQ(at<u8>(first_page), 0);
	EXPECT_TRUE(host().write({key, raw(first_page), pd, Right::local_write, true}, bytes_of(u8{1})));
	EXPECT_EQ(at<u8>(first_page), 1);
}

TEST_P(TavorKeys, DmaReachesTheCardsOwnDdr)
{
	constexpr u32 offset = 64 << 20;
	must(hand_over(mpt.set(Mpt::physical, true).set(Mpt::start, 0).set(Mpt::length, ~0ULL)));
	card->write_bar(ih::ddr_bar, offset, bytes_of(u32{0x12345678}));

	u32 found = 0;
	const u64 address = raw(card->config().bar_address(ih::ddr_bar) + offset);
	ASSERT_TRUE(host().read({key_of(mpt), address, pd, Right::local_read}, writable_bytes_of(found)));
	EXPECT_EQ(found, 0x12345678U);
}

struct GroupEntry {
	hw::GroupHeader header;
	hw::GroupMember members[hw::members_per_group(Driver::log_group_entry_size)];
};

GroupEntry group_entry(const Gid &group, QpNumber member, u32 next)
{
	using hw::GroupHeader;
	GroupEntry entry{};
	entry.header.set(GroupHeader::mgid, group)
		.set(GroupHeader::member_count, 1)
		.set(GroupHeader::next_index, next);
	entry.members[0].set(hw::GroupMember::valid, true).set(hw::GroupMember::qp, member);
	return entry;
}

TEST_P(Multicast, MembersAreFoundAlongAChainThatLoops)
{
	const Gid group = {0xff, 0x12, 1};
	must(give(Opcode::mgid_hash, group));
	const u32 bucket = wait().get(hw::Hcr::output);
	must(give(Opcode::write_mgm, group_entry({0xff, 2}, QpNumber{1}, 9), bucket));
	must(give(Opcode::write_mgm, group_entry({0xff, 3}, QpNumber{2}, 9), 9));
	EXPECT_TRUE(host().multicast_members(1, group).empty());

	must(give(Opcode::write_mgm, group_entry(group, qp, 9), 9));
	const auto members = host().multicast_members(1, group);

	ASSERT_EQ(members.size(), 1U);
	EXPECT_EQ(members[0].qp, qp);
	shut_down();
	EXPECT_EQ(counter("leaked_groups"), 2U);
}

TEST_P(MemFreeKeys, ANewMulticastTableIsEmptyWhateverItsMemoryHeld)
{
	at<GroupEntry>(behind(tables().get(InitHca::group_base))) = group_entry({0xff}, qp, 3);
	EXPECT_EQ(fetch<GroupEntry>(Opcode::read_mgm, 0).header.get(hw::GroupHeader::mgid), Gid{});
}

} // namespace
} // namespace ridge::model::card_test
