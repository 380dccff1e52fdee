// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A port's type and link, steering, RSS and the switch.
#include <netinet/in.h>

#include "tests/model/ethernet/fixture.hpp"

namespace ridge::model::card_test {
namespace {

using Context = eth::QpContext;
using eth::PortSetting;
using eth::ReceiveQps;
using eth::RssContext;

class SteeringTest : public EthernetTest {
protected:
	void start_in(Mode mode)
	{
		boot_in(mode);
		open_port();
		queues = {make_queue(1024), make_queue(1025)};
	}

	// The places of the queues that get the frame, as in "01".
	std::string receivers_of(const Frame &frame)
	{
		peer.transmit(frame);
		std::string places;
		for (std::size_t place = 0; place < queues.size(); ++place)
			places.append(arrivals(queues[place]).size(), "01"[place]);
		return places;
	}

	Status start_rss(const RssContext &rss)
	{
		Queue spreader = describe_queue(next_rss++);
		spreader.context.set(Context::is_rss, true).set(Context::rss, rss);
		return start(spreader);
	}

	static RssContext range(u32 first, u32 log_qps)
	{
		return RssContext{}
			.set(RssContext::first_qp, QpNumber{first})
			.set(RssContext::default_qp, QpNumber{1024})
			.set(RssContext::log_qps, log_qps);
	}

	std::vector<Queue> queues;
	u32 next_rss = 1100;
};

SUITE(EthernetPort, EthernetTest, "connectx3,sense-eth", "connectx2,sense-eth");
SUITE(EthernetOnly, EthernetTest, "connectx3,eth-only");
SUITE(EthernetSteering, SteeringTest, "connectx3,eth-only");

TEST_P(EthernetPort, TheLinkFollowsThePortAndTheCable)
{
	const auto changes = [&] {
		settle();
		std::vector<hw::PortChange> found;
		for (const hw::Eqe &event : take_events())
			found.push_back(event.get(hw::Eqe::port_change));
		return found;
	};
	boot_in(Mode::b0);
	open_port();
	must(run({Opcode::init_port, 0, 1}));
	EXPECT_EQ(changes(), std::vector{hw::PortChange::active});
	ask("unplug port=1");
	EXPECT_FALSE(link_is_up());
	ask("clear");
	EXPECT_EQ(changes(), (std::vector{hw::PortChange::down, hw::PortChange::active}));
	EXPECT_TRUE(link_is_up());
	boot_in(Mode::b0);
	EXPECT_EQ(ask("state ethernet_links"), " ethernet_links=0");
}

TEST_P(EthernetPort, Rule41APortChangesTypeOnlyWhileClosed)
{
	boot_in(Mode::b0);
	open_port();
	EXPECT_NE(give(Opcode::set_port, hw::SetPort{}, 1), Status::ok);
	EXPECT_TRUE(broke(Rule::port_type));

	must(run({Opcode::close_port, 0, 1}));
	must(give(Opcode::set_port, hw::SetPort{}, 1));
	must(run({Opcode::init_port, 0, 1}));
	EXPECT_NE(set_port(PortSetting::general, sized()), Status::ok);
	EXPECT_TRUE(broke(Rule::port_type));
}

TEST_P(EthernetOnly, Rule41APortHasASupportedTypeAndItsFrameSize)
{
	boot_in(Mode::b0);
	EXPECT_NE(give(Opcode::set_port, hw::SetPort{}, 1), Status::ok);
	EXPECT_TRUE(broke(Rule::port_type));
	EXPECT_NE(run({Opcode::init_port, 0, 1}), Status::ok);
	EXPECT_TRUE(broke(Rule::port_type));
}

TEST_P(EthernetPort, Rule42ARawQpNeedsAnEthernetPort)
{
	boot_in(Mode::b0);
	must(run({Opcode::init_port, 0, 1}));
	EXPECT_NE(start(describe_queue()), Status::ok);
	EXPECT_TRUE(broke(Rule::link_type));
}

TEST_P(EthernetOnly, Rule52APortPausesAsAWholeOrByPriority)
{
	using Settings = eth::GeneralSettings;
	boot_in(Mode::b0);
	auto settings =
		sized().set(Settings::change_send_pause, true).set(Settings::change_receive_pause, true);
	must(set_port(PortSetting::general,
		      settings.set(Settings::send_pause, true).set(Settings::receive_pause_priorities, 8)));
	EXPECT_NE(set_port(PortSetting::general, settings.set(Settings::receive_pause, true)), Status::ok);
	EXPECT_TRUE(broke(Rule::pause_modes));
}

TEST_P(EthernetSteering, A0AddsTheMacsIndexToTheBase)
{
	start_in(Mode::a0);
	std::array<eth::MacEntry, eth::address_table_size> macs{};
	macs[1].set(eth::MacEntry::valid, true).set(eth::MacEntry::mac, own_mac);
	must(set_port(PortSetting::macs, macs));
	auto qps = ReceiveQps{}.set(ReceiveQps::base_qp, queues[0].number).set(ReceiveQps::log_macs, 7);
	qps.set(ReceiveQps::promiscuous_qp, queues[0].number).set(ReceiveQps::multicast_qp, queues[0].number);
	must(set_port(PortSetting::receive_qps, qps.set(ReceiveQps::multicast_mode, 2)));
	EXPECT_EQ(receivers_of(plain_frame(own_mac)), "1");
	EXPECT_EQ(receivers_of(plain_frame(own_mac + 1)), "");
	EXPECT_EQ(receivers_of(plain_frame(group_mac)), "0");

	must(set_port(PortSetting::receive_qps, qps.set(ReceiveQps::promiscuous, true)));
	must(run({Opcode::set_mcast_fltr, group_mac + 1, 1, raw(eth::MulticastFilter::add)}));
	must(run({Opcode::set_mcast_fltr, 0, 1, raw(eth::MulticastFilter::enable)}));
	EXPECT_EQ(receivers_of(plain_frame(own_mac + 1)), "0");
	EXPECT_EQ(receivers_of(plain_frame(group_mac)), "");
	EXPECT_EQ(receivers_of(plain_frame(group_mac + 1)), "0");
}

TEST_P(EthernetSteering, AB0DefaultEntryGetsOnlyWhatMatchesNothing)
{
	using hw::GroupHeader;
	start_in(Mode::b0);
	join(own_mac, queues[0].number);
	EXPECT_EQ(receivers_of(plain_frame(own_mac + 1)), "");
	must(give(Opcode::write_mgm,
		  std::array{GroupHeader{}.set(GroupHeader::member_count, 1),
			     GroupHeader{}.set(GroupHeader::Field<0>{}, raw(queues[1].number))},
		  1 << 16 | eth::DefaultGroupModifier::unicast.mask,
		  eth::DefaultGroupModifier::opcode_modifier));
	EXPECT_EQ(receivers_of(plain_frame(own_mac)), "0");
	EXPECT_EQ(receivers_of(plain_frame(own_mac + 1)), "1");
	EXPECT_EQ(receivers_of(plain_frame(group_mac)), "");
}

TEST_P(EthernetSteering, TheRuleOfTheLowestPriorityWins)
{
	using eth::EndsSpec;
	using eth::SpecHeader;
	start_in(Mode::managed);
	const auto header =
		SpecHeader{}.set(SpecHeader::dwords_in_spec, 6).set(SpecHeader::kind, eth::SpecKind::udp);
	const auto port = EndsSpec{}
				  .set(EndsSpec::header, header)
				  .set(EndsSpec::destination, 1766)
				  .set(EndsSpec::destination_mask, 0xffff);
	must(attach(0x5000, queues[0].number, {}));
	must(attach(0x2000, queues[1].number, bytes_of(port)));
	const u64 handle = wait().get(hw::Hcr::output);
	EXPECT_EQ(receivers_of(ip_frame(IPPROTO_UDP, 30)), "1");
	EXPECT_EQ(receivers_of(ip_frame(IPPROTO_TCP, 30)), "0");

	EXPECT_NE(run({Opcode::detach_flow, static_cast<u32>(handle)}), Status::ok);
	must(run({Opcode::detach_flow, handle}));
	EXPECT_EQ(receivers_of(ip_frame(IPPROTO_UDP, 30)), "0");
	EXPECT_EQ(attach(0, queues[0].number, bytes_of(port).first(20)), Status::bad_parameter);
	must(run({Opcode::close_hca}));
	EXPECT_EQ(counter("leaked_groups"), 1U);
}

// The key and the hashes are the test values that Microsoft publishes for RSS.
TEST_P(EthernetSteering, ToeplitzGivesThePublishedHashes)
{
	start_in(Mode::b0);
	const std::array<u8, RssContext::key_size> key{0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2,
						       0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3, 0x8f, 0xb0};
	must(start_rss(range(1024, 1)
			       .set(RssContext::toeplitz, true)
			       .set(RssContext::ipv4, true)
			       .set(RssContext::tcp_ipv4, true)
			       .set(RssContext::key, key)));
	join(own_mac, QpNumber{1100});
	peer.transmit(ip_frame(IPPROTO_TCP, 30));
	peer.transmit(ip_frame(IPPROTO_UDP, 30));
	const auto found = arrivals(queues[0]);
	ASSERT_EQ(found.size(), 2U);
	EXPECT_EQ(found[0].cqe.get(eth::Cqe::rss_hash), 0x51ccc178U);
	EXPECT_EQ(found[1].cqe.get(eth::Cqe::rss_hash), 0x323e8fc2U);

	std::set<std::string> chosen;
	for (u8 port = 0; port < 4; ++port) {
		Frame frame = ip_frame(IPPROTO_TCP, 30);
		frame[35] = port;
		chosen.insert(receivers_of(frame));
	}
	EXPECT_EQ(chosen, (std::set<std::string>{"0", "1"}));
}

TEST_P(EthernetSteering, Rule50AnRssRangeIsAlignedAndMadeOfRawQps)
{
	start_in(Mode::b0);
	make_queue(1026);
	for (const RssContext &rss : {range(1024, 2), range(1024, 9), range(1025, 1)}) {
		start_rss(rss);
		EXPECT_TRUE(broke(Rule::rss_range));
	}
}

TEST_P(EthernetSteering, Rule51CommandsSuitTheMode)
{
	for (const Mode mode : {Mode::a0, Mode::b0, Mode::managed}) {
		boot_in(mode);
		EXPECT_EQ(set_port(PortSetting::receive_qps, ReceiveQps{}) == Status::ok, mode == Mode::a0);
		EXPECT_EQ(give(Opcode::mgid_hash, eth::GroupKey{}, 0, eth::GroupKey::protocol) == Status::ok,
			  mode == Mode::b0);
		EXPECT_EQ(attach(0, qp, {}) == Status::ok, mode == Mode::managed);
		EXPECT_TRUE(broke(Rule::steering_mode));
	}
}

TEST_P(EthernetSteering, Rule51AQpIsDetachedBeforeItsNumberIsUsedAgain)
{
	start_in(Mode::b0);
	join(own_mac, queues[0].number);
	must(run({Opcode::to_reset_qp, 0, 1024, hw::from_any_state | hw::no_output_mailbox}));
	make_queue(1024);
	EXPECT_TRUE(broke(Rule::steering_mode));
}

TEST(EthernetSwitch, LearnsEachVlanApartAndForgetsWithTheLink)
{
	Scheduler scheduler;
	ethernet::Network network{scheduler};
	Peer first{scheduler, network}, second{scheduler, network}, third{scheduler, network};
	scheduler.advance(1s);
	const auto floods = [&](const Frame &frame) {
		third.take();
		first.transmit(frame);
		return !third.take().empty();
	};

	const Frame frame = plain_frame(own_mac);
	EXPECT_TRUE(floods(frame));
	second.transmit(plain_frame(peer_mac, own_mac));
	EXPECT_FALSE(floods(frame));
	EXPECT_TRUE(floods(tagged(frame, 5)));
	EXPECT_FALSE(floods(plain_frame(0x0180'c200'000e)));
	EXPECT_EQ(second.take().size(), 3U);
	second.offer(0);
	EXPECT_TRUE(floods(frame));
}

} // namespace
} // namespace ridge::model::card_test
