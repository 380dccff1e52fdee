// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Raw QPs and flows.
#include <fstream>

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "frames.hpp"

namespace ridge::test {

namespace {

MARK_SUITE(Frames, ethernet, rules);

TEST_F(Frames, ArriveOnlyWhileAFlowAsksForThem)
{
	const Receiver receiver{port};
	send({});
	EXPECT_TRUE(stays_empty(receiver.cq));

	auto flow = FlowOf{1}.to(own_mac).on(receiver.qp.get());
	for (const unsigned flags : {0U, unsigned{IBV_SEND_INLINE}}) {
		send({.destination = {2, 0, 0, 0, 0, 9}}, flags);
		send({.from_port = static_cast<u16>(flags)}, flags);
		EXPECT_TRUE(receiver.has({.from_port = static_cast<u16>(flags)}));
	}

	flow.reset();
	send({});
	EXPECT_TRUE(stays_empty(receiver.cq));
}

TEST_F(Frames, ReachAnotherQpOfTheirOwnPort)
{
	const Receiver receiver{port};
	Receiver neighbour{port};
	const auto flow = FlowOf{1}.to(own_mac).on(receiver.qp.get());
	send_by(neighbour, {});
	EXPECT_TRUE(receiver.has({}));
}

TEST_F(Frames, GetTheirChecksumsMadeAndChecked)
{
	const Receiver receiver{port};
	const auto flow = FlowOf{1}.to(own_mac).on(receiver.qp.get());
	send({});
	EXPECT_FALSE(receiver.cq.wait().wc_flags & IBV_WC_IP_CSUM_OK);
	send({}, IBV_SEND_IP_CSUM);
	EXPECT_TRUE(receiver.cq.wait().wc_flags & IBV_WC_IP_CSUM_OK);
	EXPECT_FALSE(is_zero(receiver.memory.bytes.subspan(Frame::udp_start + 6, 2)));
}

TEST_F(Frames, GoToTheFlowWithTheLowestPriority)
{
	const Receiver all{port}, one{port};
	const auto wide = FlowOf{1, IBV_FLOW_ATTR_NORMAL, 2}.to(own_mac).on(all.qp.get());
	const auto narrow =
		FlowOf{1, IBV_FLOW_ATTR_NORMAL, 1}.to(own_mac).to_udp(Frame{}.to, 7).on(one.qp.get());
	for (const Frame &frame : {Frame{}, Frame{.to = 5, .to_port = 7}}) {
		send(frame);
		EXPECT_TRUE(all.has(frame));
	}
	send({.to_port = 7});
	EXPECT_TRUE(one.has({.to_port = 7}));
	EXPECT_TRUE(stays_empty(all.cq));
}

TEST_F(Frames, ThatMatchNothingGoToTheDefaultFlows)
{
	const Receiver named{port}, rest{port};
	const auto flow = FlowOf{1}.to(own_mac).on(named.qp.get());
	for (const auto &[type, stranger] :
	     {std::pair{IBV_FLOW_ATTR_MC_DEFAULT, group_mac}, {IBV_FLOW_ATTR_ALL_DEFAULT, Mac{2, 9}}}) {
		const auto fallback = FlowOf{1, type}.on(rest.qp.get());
		send({});
		EXPECT_TRUE(named.has({}));
		send({.destination = stranger});
		EXPECT_TRUE(rest.has({.destination = stranger}));
	}
}

TEST_F(Frames, AreCopiedToFlowsThatTakeNothing)
{
	const Receiver taker{port};
	const auto flow = FlowOf{1}.to(own_mac).on(taker.qp.get());
	for (FlowOf copies :
	     {FlowOf{1, IBV_FLOW_ATTR_SNIFFER},
	      FlowOf{1, IBV_FLOW_ATTR_NORMAL, 0, IBV_FLOW_ATTR_FLAGS_DONT_TRAP}.to({}, {1})}) {
		const Receiver watcher{port};
		const auto copying = copies.on(watcher.qp.get());
		send({});
		EXPECT_TRUE(taker.has({}));
		EXPECT_TRUE(watcher.has({}));
	}
}

// The stock module takes these fields, and ignores them.
MARKED_TEST_F(Frames, AreMatchedBySourceAndType, ridge_module)
{
	const Receiver receiver{port};
	ibv_flow_spec_eth spec{.type = IBV_FLOW_SPEC_ETH,
			       .val = {.ether_type = htons(0x88b5)},
			       .mask = {.ether_type = 0xffff}};
	std::ranges::copy(other_mac, spec.val.src_mac);
	std::ranges::fill(spec.mask.src_mac, 0xff);
	const auto flow = FlowOf{1}.with(spec).on(receiver.qp.get());
	send({});
	send({.source = {2, 9}, .type = 0x88b5});
	send({.type = 0x88b5});
	EXPECT_TRUE(receiver.has({.type = 0x88b5}));
	EXPECT_TRUE(stays_empty(receiver.cq));
}

MARKED_TEST_F(Frames, KeepTheirFcsOnRequest, ridge_module, ridge_provider)
{
	End end{port, IBV_QPT_RAW_PACKET};
	ibv_qp_init_attr_ex attributes{.send_cq = end.cq.cq.get(),
				       .recv_cq = end.cq.cq.get(),
				       .cap = End::usual_capacities,
				       .qp_type = IBV_QPT_RAW_PACKET,
				       .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS,
				       .pd = port.pd.get(),
				       .create_flags = IBV_QP_CREATE_SCATTER_FCS};
	end.qp = own(ibv_create_qp_ex(port.context.get(), &attributes), "create a raw QP");
	start_raw(end.qp.get(), 1);
	ASSERT_EQ(end.post(end.receive(1)), 0);
	const auto flow = FlowOf{1}.to(own_mac).on(end.qp.get());
	send({});
	EXPECT_EQ(end.cq.wait().byte_len, Frame::size + 4);
}

TEST_F(Frames, NeverGetAQpWhoseNumberBlueFlameTakesForATag)
{
	std::vector<End> ends;
	while (ends.size() < 70)
		EXPECT_EQ(ends.emplace_back(port, IBV_QPT_RAW_PACKET).qp->qp_num & 0xc0, 0U);
}

TEST_F(Frames, HaveNoFlowThatTheCardCannotMatch)
{
	const Receiver receiver{port};
	const ibv_flow_spec_ipv4_ext by_ttl{.type = IBV_FLOW_SPEC_IPV4_EXT, .mask = {.ttl = 0xff}};
	for (FlowOf flow :
	     {FlowOf{1, IBV_FLOW_ATTR_NORMAL, 4096}.to(own_mac), FlowOf{1}.to(own_mac).with(by_ttl),
	      FlowOf{1}.to(own_mac).with(ibv_flow_spec_ipv6{.type = IBV_FLOW_SPEC_IPV6}),
	      FlowOf{1, IBV_FLOW_ATTR_NORMAL, 0, IBV_FLOW_ATTR_FLAGS_DONT_TRAP}.to(own_mac),
	      FlowOf{3}.to(own_mac)})
		EXPECT_FALSE(flow.attempt(receiver.qp.get()));
}

// For this thread, and for as long as it lasts.
class WithoutNetRaw {
public:
	WithoutNetRaw() { set(0); }
	~WithoutNetRaw() { set(CAP_TO_MASK(CAP_NET_RAW)); }

private:
	static void set(u32 bit)
	{
		__user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
		std::array<__user_cap_data_struct, 2> sets{};
		syscall(SYS_capget, &header, sets.data());
		sets[0].effective = (sets[0].effective & ~CAP_TO_MASK(CAP_NET_RAW)) | bit;
		syscall(SYS_capset, &header, sets.data());
	}
};

MARKED_TEST_F(Loopback, AnUnprivilegedProcessGetsNoFrames, ethernet)
{
	End frames{port, IBV_QPT_RAW_PACKET};
	start_raw(frames.qp.get(), 1);
	const WithoutNetRaw unprivileged;
	EXPECT_THROW(End(port, IBV_QPT_RAW_PACKET), std::system_error);

	End datagrams{port, IBV_QPT_UD};
	connect(datagrams.qp.get(), to(datagrams));
	ASSERT_EQ(datagrams.post(datagrams.receive(1)), 0);
	EXPECT_FALSE(FlowOf{1}.to(own_mac).attempt(datagrams.qp.get()));
	EXPECT_EQ(errno, EPERM);

	// In the multicast table a MAC's entry has such a key, but for the first byte.
	const Frame frame{.destination = group_mac};
	ibv_gid group{{0xff, 0, 0, 0, 0, 1}};
	std::ranges::copy(group_mac, &group.raw[10]);
	ASSERT_EQ(ibv_attach_mcast(datagrams.qp.get(), &group, 0), 0);
	std::ranges::copy(frame.bytes(), frames.memory.bytes.begin());
	ASSERT_EQ(frames.post(frames.request(IBV_WR_SEND, 1, Frame::size)), 0);
	EXPECT_TRUE(completes(frames.cq, 1));
	EXPECT_TRUE(stays_empty(datagrams.cq));
	EXPECT_EQ(ibv_detach_mcast(datagrams.qp.get(), &group, 0), 0);
}

MARKED_TEST_F(Loopback, AFlowTakesDatagramsFromIpoib, infiniband, rules)
{
	constexpr u32 ipoib_qkey = 0x0b1b, ipoib_start = Frame::ip_start - 4;
	std::string address; // A byte of flags, and then three of the QP's number.
	std::ifstream{"/sys/class/net/ib0/address"} >> address;
	std::erase(address, ':');
	const u32 ipoib_qp = std::stoul(address.substr(2, 6), nullptr, 16);

	End sender{port, IBV_QPT_UD}, receiver{port, IBV_QPT_UD};
	join(sender, receiver);
	ASSERT_EQ(receiver.modify({.qkey = ipoib_qkey}, IBV_QP_QKEY), 0);
	ASSERT_EQ(receiver.post(receiver.receive(1)), 0);
	const auto flow = FlowOf{1}.to_udp(Frame{}.to, 7).on(receiver.qp.get());

	const auto ah = create_ah(port.path_to(port.address));
	for (const u16 udp_port : {8, 7}) {
		std::ranges::copy(
			std::span<const u8>{Frame{.to_port = udp_port}.bytes()}.subspan(ipoib_start),
			sender.memory.bytes.begin());
		std::ranges::copy(std::array<u8, 4>{8, 0, 0, 0}, sender.memory.bytes.begin());
		ASSERT_EQ(sender.post(datagram(sender, ah.get(), ipoib_qp, 1, Frame::size - ipoib_start,
					       ipoib_qkey)),
			  0);
		ASSERT_TRUE(completes(sender.cq, 1));
		EXPECT_TRUE(udp_port == 7 ? completes(receiver.cq, 1) : stays_empty(receiver.cq));
	}
}

} // namespace

} // namespace ridge::test
