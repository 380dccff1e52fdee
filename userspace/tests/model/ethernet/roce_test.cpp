// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What a verbs QP on an Ethernet port needs from the port's tables.
#include "ridge/hw/connectx/ethernet/roce.hpp"
#include "tests/model/ethernet/fixture.hpp"

namespace ridge::model::card_test {
namespace {

using eth::PortSetting;
using eth::RoceContext;
using eth::TypedGid;
using Version = hw::roce::Version;

constexpr Gid ipv4_gid{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 10, 0, 0, 1};

class RoceTest : public EthernetTest {
protected:
	template <class Entry> Status set_table(PortSetting setting, const Entry &first)
	{
		return set_port(setting, std::array<Entry, eth::address_table_size>{first});
	}

	void SetUp() override
	{
		using eth::MacEntry;
		boot_in(Mode::b0);
		open_port();
		must(set_table(PortSetting::macs,
			       MacEntry{}.set(MacEntry::valid, true).set(MacEntry::mac, own_mac)));
		must(set_table(PortSetting::gids, ipv4_gid));
		context = describe_qp(create_cq());
		context.set(RoceContext::link_type, eth::LinkType::ethernet);
	}

	Status connect(const hw::QpContext &wanted)
	{
		must(modify_qp(Opcode::rst2init_qp, wanted));
		const Status status = modify_qp(Opcode::init2rtr_qp, wanted);
		must(run({Opcode::to_reset_qp, 0, raw(qp), hw::from_any_state}));
		return status;
	}

	template <class Field, class Value> hw::QpContext with(Field field, Value value) const
	{
		return hw::QpContext{context}.set(field, value);
	}

	hw::QpContext context;
};

SUITE(Roce, RoceTest, "connectx3-pro,eth-only", "connectx3,eth-only", "connectx2,eth-only");
SUITE(RoceV1Only, RoceTest, "connectx3,eth-only");
SUITE(RoceV2, RoceTest, "connectx3-pro,eth-only");

TEST_P(Roce, Rule42AnInfinibandPathIsNotTaken)
{
	EXPECT_EQ(connect(context), Status::ok);
	EXPECT_NE(connect(with(RoceContext::link_type, eth::LinkType{})), Status::ok);
	EXPECT_TRUE(broke(Rule::link_type));
}

TEST_P(Roce, Rule43APathsIndicesAreInUse)
{
	EXPECT_NE(connect(with(RoceContext::mac_index, 1U)), Status::ok);
	EXPECT_TRUE(broke(Rule::path_indices));

	EXPECT_NE(connect(with(RoceContext::is_tagged, true).set(RoceContext::forces_vlan, true)),
		  Status::ok);
	EXPECT_TRUE(broke(Rule::path_indices));

	must(set_table(PortSetting::gids, Gid{}));
	EXPECT_EQ(connect(context), Status::ok);
	EXPECT_TRUE(broke(Rule::path_indices));
}

TEST_P(RoceV1Only, Rule44OnlyAProHasVersion2)
{
	EXPECT_NE(set_table(PortSetting::typed_gids, TypedGid{}), Status::ok);
	EXPECT_TRUE(broke(Rule::roce_v2));
	EXPECT_NE(connect(with(RoceContext::version, Version::v2)), Status::ok);
	EXPECT_TRUE(broke(Rule::roce_v2));
}

TEST_P(RoceV2, Rule44AGidSaysItsVersionOfIp)
{
	auto entry = TypedGid{}.set(TypedGid::gid, ipv4_gid).set(TypedGid::version, Version::v2);
	must(set_table(PortSetting::typed_gids, entry));
	EXPECT_EQ(connect(with(RoceContext::version, Version::v2)), Status::ok);
	EXPECT_NE(set_table(PortSetting::typed_gids, entry.set(TypedGid::is_ipv6, true)), Status::ok);
	EXPECT_TRUE(broke(Rule::roce_v2));
}

} // namespace
} // namespace ridge::model::card_test
