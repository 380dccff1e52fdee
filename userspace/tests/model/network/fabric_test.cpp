// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Packets on the wire, port states, the agents, and the switch as a subnet manager meets it.
#include "ridge/hw/ib/performance.hpp"
#include "tests/model/network/bench.hpp"

namespace ridge::model::bench {
namespace {

using ib::Attribute;
using ib::Mad;
using ib::MadStatus;
using ib::ManagementClass;
using ib::NodeInfo;
using ib::PortCounters;
using ib::PortInfo;
using ib::PortState;
using ib::SwitchInfo;
using testing::ElementsAre;
using testing::IsEmpty;

Mad get_request(Attribute attribute, u32 modifier = 0)
{
	return ib::query(ManagementClass::subnet, attribute, modifier);
}

// An RDMA write of 14 bytes, with both CRCs.
const Bytes example_frame = {
	0x70, 0x12, 0x37, 0x5c, 0x00, 0x0e, 0x17, 0xd2, 0x0a, 0x20, 0x24, 0x87, 0x00, 0x87, 0xb1,
	0xb3, 0x00, 0x0d, 0xec, 0x2a, 0x01, 0x71, 0x0a, 0x1c, 0x01, 0x5d, 0x40, 0x02, 0x38, 0xf2,
	0x7a, 0x05, 0x00, 0x00, 0x00, 0x0e, 0xbb, 0x88, 0x4d, 0x85, 0xfd, 0x5c, 0xfb, 0xa4, 0x72,
	0x8b, 0xc0, 0x69, 0x0e, 0xd4, 0x00, 0x00, 0x96, 0x25, 0xb7, 0x5a, 0x45, 0xfa,
};

TEST(Wire, EncodesAKnownPacket)
{
	const auto packet =
		decode_unchecked(std::span{example_frame}.first(example_frame.size() - ib::vcrc_size));
	ASSERT_TRUE(packet);
	EXPECT_EQ(packet->bth.get(ib::Bth::kind), ib::PacketKind::write_only);
	EXPECT_EQ(packet->payload.size(), packet->reth.get(ib::Reth::length));
	EXPECT_EQ(encode(*packet), example_frame);
}

TEST(Wire, RefusesEveryTruncatedOrDamagedFrame)
{
	EXPECT_TRUE(decode(example_frame));
	for (std::size_t i = 0; i < example_frame.size(); ++i) {
		Bytes damaged = example_frame;
		damaged[i] ^= 0x10;
		EXPECT_FALSE(decode(damaged));
		EXPECT_FALSE(decode(std::span{example_frame}.first(i)));
	}
}

using Agents = Bench;

TEST_F(Agents, ALinkTrainsWhenBothEndsAreOpen)
{
	EXPECT_EQ(a.port_info().get(PortInfo::state), PortState::init);
	EXPECT_EQ(a.port_info().get(PortInfo::speed_active), ib::link_speed::ddr);
	EXPECT_THAT(a.host.port_events, IsEmpty());
	a.adapter.open_port(2);
	EXPECT_FALSE(a.adapter.link_is_up(2));

	activate();
	b.adapter.reset();
	EXPECT_EQ(a.port_info().get(PortInfo::physical_state), ib::PhysicalState::polling);
	const auto kind = [](PortEvent::Kind wanted) { return testing::Field(&PortEvent::kind, wanted); };
	using enum PortEvent::Kind;
	EXPECT_THAT(a.host.port_events, ElementsAre(kind(port_info), kind(active), kind(down)));
	EXPECT_EQ(b.host.port_events.back().kind, active);
	EXPECT_EQ(b.port_info().get(PortInfo::lid), 0);
}

TEST_F(Agents, RefuseWhatMakesNoSense)
{
	EXPECT_EQ(a.set_port_info(a.port_info(), PortState::active), MadStatus::invalid_value);
	EXPECT_EQ(a.set_port_info(a.port_info().set(PortInfo::lid, 0xc000)), MadStatus::invalid_value);
	for (const Mad &bad :
	     {get_request(Attribute::port_info, 3), get_request(Attribute::pkey_table, 2),
	      get_request(Attribute::guid_info, ~0U), get_request(Attribute::vl_arbitration_table)})
		EXPECT_EQ(a.ask(bad).get(Mad::status), MadStatus::invalid_value);
	EXPECT_EQ(a.ask(get_request(Attribute::switch_info)).get(Mad::status),
		  MadStatus::unsupported_attribute);
	EXPECT_EQ(a.ask(get_request(Attribute::node_info).set(Mad::class_version, 9)).get(Mad::status),
		  MadStatus::bad_version);
	EXPECT_FALSE(a.adapter.process_mad(3, std::bit_cast<MadBytes>(get_request(Attribute::node_info))));
}

TEST_F(Agents, ATableChangeNamesItsEntries)
{
	const auto reply =
		a.ask(set_request(Attribute::guid_info, 0, ib::GuidBlock{Be64{1}, Be64{0}, Be64{2}}));
	EXPECT_EQ(reply.get(Mad::data<ib::GuidBlock>)[0].value(), 0x0002c903'00001001U);
	a.ask(set_request(Attribute::pkey_table, 1, ib::PkeyBlock{Be16{0}, Be16{0x8002}}));
	a.ask(set_request(Attribute::pkey_table, 1, ib::PkeyBlock{Be16{0}, Be16{0x8002}}));

	ASSERT_EQ(a.host.port_events.size(), 2U);
	EXPECT_EQ(a.host.port_events[0].changed_entries, 0b100U);
	EXPECT_EQ(a.host.port_events[1].block, 1U);
	EXPECT_EQ(a.host.port_events[1].changed_entries, 0b10U);
}

TEST_F(Agents, TheMkeyGuardsSets)
{
	a.set_port_info(a.port_info().set(PortInfo::mkey, 42).set(PortInfo::mkey_protection, 1));
	Mad set = set_request(Attribute::pkey_table, 0, ib::PkeyBlock{});
	EXPECT_FALSE(a.adapter.process_mad(1, std::bit_cast<MadBytes>(set)));
	EXPECT_EQ(a.port_info().get(PortInfo::mkey), 0U);
	EXPECT_EQ(a.port_info().get(PortInfo::mkey_violations), 1);
	EXPECT_TRUE(a.adapter.process_mad(1, std::bit_cast<MadBytes>(set), {.check_mkey = false}));
	EXPECT_EQ(a.ask(set.set(Mad::mkey, 42)).get(Mad::status), MadStatus::ok);
}

TEST_F(Agents, CountTrafficAndClearWhatIsSelected)
{
	activate();
	a.create_qp(qp, attributes_to(b));
	b.create_qp(qp, attributes_to(a));
	a.post(request(Operation::write, 0, 2048));
	run();

	Mad query = ib::query(ManagementClass::performance, Attribute::port_counters)
			    .set(Mad::method, ib::Method::set)
			    .set(Mad::data<PortCounters>,
				 PortCounters{}
					 .set(PortCounters::port, 1)
					 .set(PortCounters::select_receive_packets, true));
	const PortCounters counters = a.ask(query).get(Mad::data<PortCounters>);
	EXPECT_EQ(counters.get(PortCounters::transmit_packets), 2U);
	EXPECT_EQ(counters.get(PortCounters::transmit_data), (2 * (8 + 12 + 1024 + 4) + 16) / 4U);
	EXPECT_EQ(counters.get(PortCounters::receive_packets), 0U);
	EXPECT_GT(counters.get(PortCounters::receive_data), 0U);
}

// Side a plays the subnet manager. It is on the switch's port 1, and b on port 3.
class Switched : public Bench {
protected:
	static constexpr QpNumber smi{8}, gsi{10};
	static constexpr u16 switch_lid = 2;
	static constexpr u32 inbox = 0x1000;

	Switched() : Bench(Topology::switched)
	{
		for (Side *side : {&a, &b}) {
			side->adapter.set_special_qps(SpecialQp::smi, smi);
			side->adapter.set_special_qps(SpecialQp::gsi, gsi);
			for (const QpNumber number : {smi, gsi})
				side->create_qp(number,
						{.service = Service::mlx, .pd = pd, .qkey = ib::gsi_qkey});
		}
	}

	static SendRequest prebuilt(Side &from, const Mad &mad, u16 dlid)
	{
		const bool directed = dlid == ib::permissive_lid;
		const Bytes frame = encode(packet_of(mad, directed ? dlid : 0, dlid));
		from.host.put(0, frame);
		SendRequest send = request(Operation::send, 0, frame.size() - ib::vcrc_size);
		send.path.dlid = dlid;
		send.vl15 = mad.is_subnet_management();
		send.keep_source_lid = directed;
		return send;
	}

	std::optional<Mad> arrival(Side &side, Duration patience = {})
	{
		run(patience);
		if (std::exchange(side.host.received, {}).empty())
			return std::nullopt;
		Mad mad;
		std::ranges::copy(side.host.get(inbox + sizeof(ib::Grh), sizeof(mad)),
				  writable_bytes_of(mad).begin());
		return mad;
	}

	std::optional<Mad> send(Side &from, const Mad &mad, u16 dlid, Side &to)
	{
		const QpNumber number = mad.is_subnet_management() ? smi : gsi;
		if (to.adapter.receive_queue(number)->available() == 0)
			to.post_receive(inbox, 512, number);
		from.post(prebuilt(from, mad, dlid), number);
		return arrival(to);
	}

	static Mad directed(Mad mad, std::array<u8, 64> path, u8 hops)
	{
		return mad.set(Mad::management_class, ManagementClass::subnet_directed)
			.set(Mad::hop_pointer, 1)
			.set(Mad::hop_count, hops)
			.set(Mad::directed_slid, ib::permissive_lid)
			.set(Mad::directed_dlid, ib::permissive_lid)
			.set(Mad::initial_path, path);
	}

	Mad ask_switch(const Mad &mad)
	{
		return send(a, directed(mad, {0, 1}, 1), ib::permissive_lid, a).value();
	}

	void configure()
	{
		ib::LinearForwardingBlock routes{};
		routes.fill(0xff);
		routes[a.lid] = 1;
		routes[b.lid] = 3;
		ask_switch(set_request(Attribute::linear_forwarding_table, 0, routes));
		ask_switch(set_request(Attribute::switch_info, 0,
				       SwitchInfo{}
					       .set(SwitchInfo::linear_top, b.lid)
					       .set(SwitchInfo::port_state_changed, true)));
		ask_switch(
			set_request(Attribute::port_info, 0,
				    PortInfo{}.set(PortInfo::lid, switch_lid).set(PortInfo::sm_lid, a.lid)));
		for (const PortState state : {PortState::armed, PortState::active})
			for (const u32 port : {1, 3})
				ask_switch(set_request(Attribute::port_info, port,
						       PortInfo{}.set(PortInfo::state, state)));
		activate();
	}
};

TEST_F(Switched, AnswersByDirectedRoute)
{
	const Mad reply = ask_switch(get_request(Attribute::node_info));
	EXPECT_TRUE(reply.get(Mad::returning));
	EXPECT_EQ(reply.get(Mad::hop_pointer), 1);
	EXPECT_EQ(reply.get(Mad::data<NodeInfo>).get(NodeInfo::type), ib::NodeType::switch_node);
	EXPECT_EQ(reply.get(Mad::data<NodeInfo>).get(NodeInfo::local_port), 1);
}

TEST_F(Switched, PassesADirectedRouteThereAndBack)
{
	auto there =
		send(a, directed(get_request(Attribute::node_info), {0, 1, 3}, 2), ib::permissive_lid, b);
	ASSERT_TRUE(there);
	EXPECT_EQ(there->get(Mad::hop_pointer), 2);
	EXPECT_EQ(there->get(Mad::return_path)[1], 1);

	const auto back = send(b, there->set(Mad::returning, true), ib::permissive_lid, a);
	ASSERT_TRUE(back);
	EXPECT_EQ(back->get(Mad::hop_pointer), 1);
}

TEST_F(Switched, DropsRoutesThatLeadNowhere)
{
	const Mad query = get_request(Attribute::node_info);
	for (const Mad &bad :
	     {directed(query, {0, 1, 200}, 2), directed(query, {0, 1, 0}, 2), directed(query, {0, 1, 3}, 255),
	      directed(query, {0, 1, 3}, 2).set(Mad::hop_pointer, 200)})
		EXPECT_FALSE(send(a, bad, ib::permissive_lid, b));
}

TEST_F(Switched, RoutesByLidOnlyOnceConfigured)
{
	const Mad query = ib::query(ManagementClass::performance, Attribute::port_counters)
				  .set(Mad::data<PortCounters>, PortCounters{}.set(PortCounters::port, 1));
	EXPECT_FALSE(send(a, query, b.lid, b));
	configure();
	EXPECT_TRUE(send(a, query, b.lid, b));
	EXPECT_FALSE(send(a, query, b.lid + 1, b));

	const auto reply = send(a, query, switch_lid, a);
	ASSERT_TRUE(reply);
	EXPECT_EQ(reply->get(Mad::data<PortCounters>).get(PortCounters::relay_errors), 1U);
}

TEST_F(Switched, ReplicatesMulticastByItsTable)
{
	configure();
	for (Side *side : {&a, &b}) {
		side->create_qp(qp, attributes_to(b, Service::ud));
		side->host.members = {{qp, true}};
		side->post_receive(0, 100);
	}
	SendRequest send = request(Operation::send, 0, 8);
	send.path = {.dlid = ib::first_multicast_lid + 33, .global = true};
	send.path_pd = pd;
	send.remote_qp = ib::multicast_qp;
	send.qkey = qkey;
	a.post(send);
	EXPECT_FALSE(arrival(b));

	ask_switch(set_request(Attribute::multicast_forwarding_table, 1,
			       ib::MulticastForwardingBlock{Be16{0}, Be16{0b1010}}));
	const u64 before = a.monitor.counter("packets_received");
	a.post(send);
	EXPECT_TRUE(arrival(b));
	EXPECT_EQ(a.monitor.counter("packets_received"), before + 1) << "only the adapter's own loopback";
}

TEST_F(Switched, RepeatsATrapUntilItIsRepressed)
{
	configure();
	b.adapter.close_port(1);
	std::optional<Mad> trap;
	for (const Duration wait : {0ms, 500ms}) {
		a.post_receive(inbox, 512, smi);
		trap = arrival(a, wait);
		ASSERT_TRUE(trap);
		EXPECT_EQ(trap->get(Mad::data<ib::Notice>).get(ib::Notice::trap),
			  ib::TrapNumber::link_state_changed);
	}
	EXPECT_FALSE(send(a, trap->set(Mad::method, ib::Method::trap_repress), switch_lid, a));
	EXPECT_FALSE(arrival(a, 10s));
}

TEST_F(Switched, Rule39TheMlxSegmentMatchesTheHeader)
{
	SendRequest send = prebuilt(a, get_request(Attribute::node_info), 5);
	send.path.dlid = 0x500;
	a.post(send, smi);
	run();
	EXPECT_EQ(breaches(Rule::special_qps), 1U);
}

TEST_F(Switched, AnMlxSendNeedsRoomForTheIcrc)
{
	SendRequest send = prebuilt(a, get_request(Attribute::node_info), 5);
	send.segments[0].length -= ib::icrc_size;
	a.post(send, smi);
	run();
	EXPECT_THAT(syndromes(a.host.sent), ElementsAre(Syndrome::local_qp_operation));
}

} // namespace
} // namespace ridge::model::bench
