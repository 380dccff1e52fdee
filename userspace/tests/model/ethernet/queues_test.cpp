// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Sending and receiving frames, with each offload.
#include <netinet/in.h>

#include "tests/model/ethernet/fixture.hpp"

namespace ridge::model::card_test {
namespace {

using Context = eth::QpContext;
using Control = eth::ControlSegment;
using eth::Cqe;
using Frames = std::vector<Frame>;

const Frame outgoing = plain_frame(peer_mac, own_mac);

class HostilePortTest : public OpenPortTest {
protected:
	HostilePortTest() : OpenPortTest(1) {}
};

SUITE(EthernetQueues, OpenPortTest, "connectx3,eth-only");
SUITE(HostileEthernet, HostilePortTest, "connectx3,eth-only");

TEST_P(EthernetQueues, WqesOfSeveralStridesWrapRoundTheRing)
{
	for (std::size_t size = 60; size < 200; ++size) {
		const Frame frame = plain_frame(peer_mac, own_mac, size);
		const u32 first = queue.sent;
		ASSERT_EQ(send(queue, inlining(frame)), Frames{frame});
		ASSERT_EQ(std::bit_cast<cx::Cqe>(drain(queue.cq).at(0)).get(Cqe::wqe_counter), first);
		stamp(queue, first, queue.sent - first);
	}
}

TEST_P(EthernetQueues, AShortFrameIsTaggedAndThenPadded)
{
	const Frame frame = plain_frame(peer_mac, own_mac, 20);
	Frame expected = tagged(frame, 0x6005);
	expected.resize(60);
	EXPECT_EQ(
		send(queue,
		     gathering(frame,
			       control().set(Control::insert_customer_tag, true).set(Control::tag, 0x6005))),
		Frames{expected});
}

TEST_P(EthernetQueues, ALargeSendBecomesSegmentsWithTheirOwnHeaders)
{
	const Frame large = ip_frame(IPPROTO_TCP, 2500, peer_mac + 1);
	const Frames segments = send(queue, segmenting(large, 54, 1000));
	ASSERT_EQ(segments.size(), 3U);
	Frame payload;
	for (u64 index = 0; const Frame &segment : segments) {
		EXPECT_EQ(segment, with_checksums(segment));
		EXPECT_EQ(ethernet::number_at(segment, 16, 2), segment.size() - 14);
		EXPECT_EQ(ethernet::number_at(segment, 38, 4), 1000 + 1000 * index);
		EXPECT_EQ(segment[47], ++index == 3 ? 0x18 : 0x10);
		payload.insert(payload.end(), segment.begin() + 54, segment.end());
	}
	EXPECT_EQ(payload, Frame(large.begin() + 54, large.end()));
}

TEST_P(EthernetQueues, ABlueFlameCopyEndsABatch)
{
	post(queue, gathering(outgoing));
	copy_to_blueflame(post(queue, inlining(outgoing), true));
	EXPECT_EQ(peer.take(), Frames(2, outgoing));
	EXPECT_EQ(ask("state doorbell_sends blueflame_sends"), " doorbell_sends=1 blueflame_sends=1");
}

TEST_P(EthernetQueues, TheTagIsStrippedUnlessTheQpKeepsIt)
{
	const Frame frame = with_checksums(ip_frame(IPPROTO_UDP, 30));
	const Arrival stripped = receive(tagged(frame, 0x2007));
	EXPECT_EQ(stripped.frame, frame);
	EXPECT_TRUE(stripped.cqe.get(Cqe::has_customer_tag));
	EXPECT_EQ(stripped.cqe.get(Cqe::tag), 0x2007U);
	EXPECT_TRUE(receive(tagged(frame, 7, ethernet::Tag::service)).cqe.get(Cqe::has_service_tag));

	must(give(Opcode::update_qp,
		  eth::QpUpdate{}
			  .set(eth::QpUpdate::keep_tag, true)
			  .set(eth::QpUpdate::context, hw::QpContext{}.set(Context::keep_tag, true)),
		  raw(queue.number)));
	const Arrival kept = receive(tagged(frame, 7));
	EXPECT_EQ(kept.frame, tagged(frame, 7));
	EXPECT_EQ(kept.cqe.get(Cqe::checksum), Cqe::good_checksum);
}

TEST_P(EthernetQueues, BadPacketsAreNeverMarkedAsChecked)
{
	const auto is_good = [&](const Frame &frame) {
		const cx::Cqe cqe = receive(frame).cqe;
		post_receives(queue, 1);
		return cqe.get(Cqe::ip_ok) && (cqe.get(Cqe::tcp) || cqe.get(Cqe::udp)) &&
		       cqe.get(Cqe::checksum) == Cqe::good_checksum;
	};
	const Frame good = with_checksums(ip_frame(IPPROTO_TCP, 30));
	EXPECT_TRUE(is_good(good));
	EXPECT_FALSE(is_good(tagged(tagged(good, 1), 2)));
	for (std::size_t at = 12; at < good.size(); ++at) {
		Frame bad = good;
		bad[at] ^= 0x11;
		EXPECT_FALSE(is_good(bad)) << at;
	}
}

TEST_P(EthernetQueues, TheFcsIsKeptAndABadOneLetInOnRequest)
{
	using Settings = eth::GeneralSettings;
	Queue keeper = describe_queue(1025);
	keeper.context.set(Context::keep_fcs, true);
	post_receives(keeper, 2);
	must(start(keeper));
	join(group_mac, keeper.number);
	must(set_port(eth::PortSetting::general,
		      Settings{}.set(Settings::change_ignore_fcs, true).set(Settings::ignore_fcs, true)));
	ask("damage");
	peer.transmit(plain_frame(group_mac));
	peer.transmit(plain_frame(group_mac));

	// The CRC of any frame with its right FCS.
	constexpr std::array<u8, 4> residue{0x1c, 0xdf, 0x44, 0x21};
	const auto found = arrivals(keeper);
	ASSERT_EQ(found.size(), 2U);
	EXPECT_TRUE(found[0].cqe.get(Cqe::bad_fcs));
	EXPECT_NE(ethernet::fcs_of(found[0].frame), residue);
	EXPECT_FALSE(found[1].cqe.get(Cqe::bad_fcs));
	EXPECT_EQ(ethernet::fcs_of(found[1].frame), residue);
}

TEST_P(EthernetQueues, Rule24AReceiveCqMayFillCompletely)
{
	post_receives(queue, Queue::strides - 8);
	for (u32 i = 0; i < Queue::strides; ++i)
		peer.transmit(plain_frame(own_mac));
	EXPECT_EQ(arrivals(queue).size(), Queue::strides);
}

TEST_P(EthernetQueues, Rule30ASendRingKeepsItsHeadroom)
{
	for (u32 i = 0; i < Queue::strides / 2; ++i)
		post(queue, gathering(outgoing));
	ring(queue);
	EXPECT_TRUE(broke(Rule::send_headroom));
}

TEST_P(EthernetQueues, Rule34ACopyEqualsTheRing)
{
	Wqe copy = post(queue, inlining(outgoing), true);
	copy[30] ^= 1;
	copy_to_blueflame(copy);
	EXPECT_TRUE(broke(Rule::blueflame_copy));
}

TEST_P(EthernetQueues, Rule45AFrameAsksForNoIcrc)
{
	send(queue, gathering(outgoing, control().set(Control::no_icrc, false)));
	EXPECT_TRUE(broke(Rule::raw_icrc));
}

TEST_P(EthernetQueues, Rule46BlueFlameTakesSomeQpNumbersForATag)
{
	Queue other = make_queue(1024 + 0x40);
	copy_to_blueflame(post(other, gathering(outgoing), true));
	EXPECT_EQ(peer.take(), Frames{tagged(outgoing, 1024 >> 8)});
	EXPECT_TRUE(broke(Rule::blueflame_qp_number));
}

TEST_P(EthernetQueues, Rule47EveryStrideIsStampedBeforeTheRingComesRound)
{
	send(queue, inlining(outgoing));
	while (queue.sent <= Queue::strides) {
		send(queue, gathering(outgoing));
		drain(queue.cq);
	}
	EXPECT_TRUE(broke(Rule::block_stamps));
}

TEST_P(HostileEthernet, Rule47AWqeMayCompleteBeforeItsCopyIsMade)
{
	send(queue, gathering(outgoing));
	Wqe copy = post(queue, gathering(outgoing), true);
	settle();
	ASSERT_EQ(drain(queue.cq).size(), 2U);
	copy_to_blueflame(copy);
	EXPECT_EQ(take_breaches(), std::vector<Rule>{});

	std::ranges::copy(bytes_of(Be32{eth::block_stamp}), copy.begin());
	copy_to_blueflame(copy);
	EXPECT_TRUE(broke(Rule::block_stamps));
}

TEST_P(EthernetQueues, Rule48AWqeSuitsItsFrame)
{
	send(queue, inlining(plain_frame(peer_mac, own_mac, 16)));
	EXPECT_TRUE(broke(Rule::frame_wqe));
	send(queue, gathering(outgoing, control().set(Control::l4_checksum, true)));
	EXPECT_TRUE(broke(Rule::frame_wqe));
	EXPECT_EQ(send(queue, segmenting(ip_frame(IPPROTO_TCP, 2500), 50, 1000)), Frames{});
	EXPECT_TRUE(broke(Rule::frame_wqe));
	EXPECT_EQ(std::bit_cast<cx::Cqe>(drain(queue.cq).back()).get(Cqe::syndrome),
		  Syndrome::local_qp_operation);
}

TEST_P(EthernetQueues, Rule49LongerFramesAreDroppedAndCounted)
{
	EXPECT_EQ(send(queue, gathering(plain_frame(peer_mac, own_mac, frame_size - 4))).size(), 1U);
	EXPECT_EQ(send(queue, gathering(plain_frame(peer_mac, own_mac, frame_size - 3))).size(), 0U);
	peer.transmit(plain_frame(own_mac, peer_mac, frame_size - 3));
	receive(plain_frame(own_mac, peer_mac, frame_size - 4));

	const auto counts = fetch<eth::PortStatistics>(Opcode::dump_eth_stats, 1);
	EXPECT_EQ(counts.sent.giants[eth::untagged_class].value(), 1U);
	EXPECT_EQ(counts.received.giants[eth::untagged_class].value(), 1U);
	EXPECT_EQ(counts.received.bytes[eth::untagged_class].good.value(), frame_size);
}

TEST_P(EthernetQueues, Rule49TheFrameSizeFitsEveryReceiveWqe)
{
	must(set_port(eth::PortSetting::general, sized(frame_size + 5)));
	receive(plain_frame(own_mac));
	EXPECT_TRUE(broke(Rule::frame_size));
}

TEST_P(EthernetQueues, Rule53AFrameWithoutAWqeIsOnlyCounted)
{
	take_events();
	for (u32 i = 0; i < 10; ++i)
		peer.transmit(plain_frame(own_mac));
	EXPECT_EQ(arrivals(queue).size(), 8U);
	EXPECT_EQ(take_events().size(), 0U);
	EXPECT_EQ(fetch<eth::PortStatistics>(Opcode::dump_eth_stats, 0x101).overflow_drops.value(), 2U);
	EXPECT_EQ(fetch<eth::PortStatistics>(Opcode::dump_eth_stats, 1).overflow_drops.value(), 0U);
}

TEST_P(EthernetQueues, Rule54BuffersAreTheCardsUntilTheQpIsReset)
{
	const Frame frame = plain_frame(own_mac);
	EXPECT_EQ(receive(frame).frame, frame);
	must(run({Opcode::to_reset_qp, 0, raw(queue.number), hw::from_any_state | hw::no_output_mailbox}));
	peer.transmit(frame);
	EXPECT_EQ(at<u64>(queue.buffers.at(1)), 0U);
}

TEST_P(EthernetQueues, Rule55TheChecksumIsTheCardsOwn)
{
	Frame icmp = with_checksums(ip_frame(IPPROTO_ICMP, 0));
	icmp.resize(60, 0xa5);
	// The addresses, the protocol, the length and the payload, and not the padding.
	constexpr u32 sum = 0x4209 + 0x95bb + 0xa18e + 0x6450 + 1 + 8 + 2794 + 1766 + 8;
	constexpr u32 folded = (sum & 0xffff) + (sum >> 16);
	EXPECT_EQ(receive(icmp).cqe.get(Cqe::checksum), folded);

	Frame sctp = with_checksums(ip_frame(IPPROTO_SCTP, 0));
	sctp.resize(60);
	EXPECT_NE(receive(sctp).cqe.get(Cqe::checksum), folded - 1 + IPPROTO_SCTP);
}

cx::ControlSegment naming(cx::ControlSegment control, Mac mac)
{
	return control.set(Control::loopback_mac_high, mac >> 32)
		.set(Control::loopback_mac_low, static_cast<u32>(mac));
}

TEST_P(EthernetQueues, Rule56AFrameLoopsBackOnlyByTheMacInItsWqe)
{
	const Frame frame = plain_frame(own_mac, 0);
	EXPECT_EQ(send(queue, gathering(frame)).size(), 1U);
	EXPECT_EQ(arrivals(queue).size(), 0U);
	EXPECT_EQ(send(queue, gathering(frame, naming(control(), own_mac))).size(), 0U);
	EXPECT_EQ(arrivals(queue).size(), 1U);
}

TEST_P(EthernetQueues, Rule56MulticastReturnsUnlessTheSourceIsChecked)
{
	Queue listener = describe_queue(1025);
	listener.context.set(Context::source_is_counter, true).set(Context::check_multicast_source, true);
	post_receives(listener, 8);
	must(start(listener));
	join(group_mac, listener.number);
	const Wqe wqe = gathering(plain_frame(group_mac, own_mac), naming(control(), group_mac));
	EXPECT_EQ(send(queue, wqe).size(), 1U);
	EXPECT_EQ(arrivals(listener).size(), 0U);

	using eth::QpUpdate;
	for (const bool checks : {false, true}) {
		const auto context = hw::QpContext{}.set(Context::check_multicast_source, checks);
		must(give(Opcode::update_qp,
			  QpUpdate{}
				  .set(QpUpdate::check_multicast_source, true)
				  .set(QpUpdate::context, context),
			  raw(listener.number)));
		EXPECT_EQ(send(queue, wqe).size(), 1U);
		EXPECT_EQ(arrivals(listener).size(), checks ? 0U : 1U);
	}
}

TEST_P(EthernetQueues, SlowSendsStartLateUntilCleared)
{
	ask("slow-sends ms=5");
	EXPECT_EQ(send(queue, gathering(outgoing)), Frames{});
	environment.scheduler.advance(5ms);
	EXPECT_EQ(peer.take(), Frames{outgoing});
	ask("clear");
	EXPECT_EQ(send(queue, gathering(outgoing)), Frames{outgoing});
}

TEST_P(EthernetQueues, FaultsLoseFramesOrHoldThemBack)
{
	ask("damage frames=2");
	ask("ring-full port=1");
	for (u32 i = 0; i < 4; ++i)
		peer.transmit(plain_frame(own_mac));
	EXPECT_EQ(arrivals(queue).size(), 1U);

	ask("stall-sends");
	EXPECT_EQ(send(queue, gathering(outgoing)), Frames{});
	ask("clear");
	settle();
	EXPECT_EQ(peer.take(), Frames{outgoing});
	EXPECT_THROW(ask("damage port=3"), std::invalid_argument);
	EXPECT_THROW(ask("unplug frames=1"), std::invalid_argument);
}

} // namespace
} // namespace ridge::model::card_test
