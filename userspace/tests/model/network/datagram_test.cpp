// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// UD: keys, multicast and the IP offloads.
#include "tests/model/network/bench.hpp"

namespace ridge::model::bench {
namespace {

using enum Syndrome;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr u32 grh_size = sizeof(ib::Grh);

// The IPoIB, IPv4 and TCP headers of an empty segment with CWR, ACK, PSH and FIN, and no checksums.
const Bytes tcp_headers = {
	0x08, 0x00, 0, 0, 0x45, 0,   0,	   40,	 0x12, 0x34, 0x40, 0,	 64,   6, 0,
	0,    192,  0, 2, 1,	192, 0,	   2,	 2,    0x03, 0xe8, 0x07, 0xd0, 0, 0,
	0xff, 0,    0, 0, 0,	1,   0x50, 0x99, 0x10, 0,    0,	   0,	 0,    0,
};
constexpr std::size_t ip_length = 6, ip_id = 8, ip_checksum = 14, tcp_sequence = 28, tcp_flags = 37,
		      tcp_checksum = 40;

u32 number_at(const Bytes &bytes, std::size_t offset, std::size_t size)
{
	u32 value = 0;
	for (std::size_t i = 0; i < size; ++i)
		value = value << 8 | bytes.at(offset + i);
	return value;
}

class Datagram : public Bench {
protected:
	void SetUp() override
	{
		activate();
		a.create_qp(qp, attributes);
		b.create_qp(qp, attributes);
	}

	SendRequest datagram(u32 length, Operation operation = Operation::send) const
	{
		SendRequest send = request(operation, 0, length);
		send.path.dlid = b.lid;
		send.path_pd = pd;
		send.remote_qp = qp;
		send.qkey = qkey;
		return send;
	}

	QpAttributes attributes = attributes_to(b, Service::ud);
};

TEST_F(Datagram, ArrivesAfterRoomForAGrh)
{
	a.host.put(0, pattern(1024));
	b.host.put(0, pattern(grh_size, 9));
	b.post_receive(0, grh_size + 1024);
	a.post(datagram(1024));
	run();

	ASSERT_THAT(syndromes(b.host.received), ElementsAre(none));
	const Completion &completion = b.host.received[0];
	EXPECT_EQ(completion.byte_count, grh_size + 1024);
	EXPECT_EQ(completion.source_lid, a.lid);
	EXPECT_EQ(completion.source_qp, qp);
	EXPECT_FALSE(completion.has_grh);
	EXPECT_EQ(b.host.get(0, grh_size), pattern(grh_size, 9));
	EXPECT_EQ(b.host.get(grh_size, 1024), pattern(1024));
}

TEST_F(Datagram, AGrhMustNameThePort)
{
	SendRequest send = datagram(8);
	send.path.global = true;
	b.post_receive(0, 100);
	a.post(send);
	run();
	EXPECT_THAT(b.host.received, IsEmpty());

	send.path.dgid = {0xfe, 0x80, 0, 0, 0, 0, 0, 0, 0x00, 0x02, 0xc9, 0x03, 0, 0, 0x10, 0x11};
	a.post(send);
	run();
	ASSERT_EQ(b.host.received.size(), 1U);
	EXPECT_TRUE(b.host.received[0].has_grh);
	EXPECT_THAT(b.host.get(16, 8), ElementsAre(0x00, 0x02, 0xc9, 0x03, 0, 0, 0x10, 0x01));
}

TEST_F(Datagram, TheQkeyMustMatch)
{
	SendRequest send = datagram(8);
	b.post_receive(0, 100);
	b.post_receive(0, 100);
	for (const u32 key : {qkey + 1, ib::qkey_use_own}) {
		send.qkey = key;
		a.post(send);
	}
	run();
	EXPECT_EQ(b.host.received.size(), 1U);
	EXPECT_EQ(b.port_info().get(ib::PortInfo::qkey_violations), 1);
}

TEST_F(Datagram, ABadSendStopsTheSendQueue)
{
	SendRequest other_port = datagram(8), other_pd = datagram(8);
	other_port.path.port = 2;
	other_pd.path_pd = PdNumber{8};
	for (const SendRequest &bad : {datagram(1025), datagram(8, Operation::write), other_port, other_pd}) {
		a.post(bad);
		run();
		EXPECT_EQ(a.state(), QpState::send_error);
		a.adapter.modify_qp(qp, QpState::rts, attributes);
	}
	EXPECT_THAT(syndromes(a.host.sent),
		    ElementsAre(local_length, local_qp_operation, local_qp_operation, local_qp_operation));
}

TEST_F(Datagram, NeedsABufferThatIsLongEnough)
{
	a.post(datagram(8));
	run();
	EXPECT_EQ(b.monitor.counter("datagrams_dropped"), 1U);
	b.post_receive(0, grh_size + 7);
	a.post(datagram(8));
	run();
	EXPECT_THAT(b.host.received, IsEmpty());
	EXPECT_EQ(b.monitor.counter("datagrams_dropped"), 2U);

	a.post(datagram(7));
	run();
	EXPECT_THAT(syndromes(b.host.received), ElementsAre(none)) << "the same receive serves the next";
}

TEST_F(Datagram, AReceiveThatWasTooShortIsStillFlushed)
{
	b.post_receive(0, grh_size);
	a.post(datagram(8));
	run();
	b.adapter.modify_qp(qp, QpState::error, attributes);
	run();
	EXPECT_THAT(syndromes(b.host.received), ElementsAre(flushed));
}

TEST_F(Datagram, MulticastReachesLocalMembersUnlessTheSenderBlocksIt)
{
	constexpr QpNumber neighbour{0x41};
	a.create_qp(neighbour, attributes);
	a.host.members = {{qp, true}, {neighbour, true}};
	b.host.members = {{qp, true}};
	a.post_receive(0x100, 100);
	a.post_receive(0x200, 100, neighbour);
	b.post_receive(0, 100);

	SendRequest send = datagram(8);
	send.path = {.dlid = ib::first_multicast_lid, .global = true, .dgid = {0xff}};
	send.remote_qp = ib::multicast_qp;
	a.post(send);
	run();
	EXPECT_THAT(a.host.received, ElementsAre(testing::Field(&Completion::qp, neighbour)));
	EXPECT_EQ(b.host.received.size(), 1U);

	a.host.members = {{qp, false}};
	a.post(send);
	run();
	EXPECT_EQ(a.host.received.back().qp, qp);
}

TEST_F(Datagram, InsertsAndVerifiesChecksums)
{
	a.host.put(0, tcp_headers);
	SendRequest send = datagram(tcp_headers.size());
	for (const bool offload : {false, true}) {
		send.ip_checksum = send.transport_checksum = offload;
		b.post_receive(0, 100);
		a.post(send);
		run();
		const IpChecksums found = b.host.received.back().checksums;
		EXPECT_TRUE(found.ipv4 && found.tcp);
		EXPECT_EQ(found.valid, offload);
	}
	const Bytes arrived = b.host.get(grh_size, tcp_headers.size());
	EXPECT_EQ(number_at(arrived, ip_checksum, 2), 0xa498U);
	EXPECT_EQ(number_at(arrived, tcp_checksum, 2), 0x108eU);
}

TEST_F(Datagram, LeavesChecksumsAloneUnlessInitHcaAsked)
{
	SendRequest send = datagram(tcp_headers.size());
	send.ip_checksum = send.transport_checksum = true;
	a.adapter.offload_checksums(false);
	a.host.put(0, tcp_headers);
	b.post_receive(0, 200);
	a.post(send);
	run();
	EXPECT_EQ(b.host.get(grh_size, tcp_headers.size()), tcp_headers);
}

TEST_F(Datagram, CutsALargeSendIntoTcpSegments)
{
	constexpr u32 mss = 901, segments = 40, length = (segments - 1) * mss + 5, slot = 0x800;
	const Bytes data = pattern(length);
	a.host.put(0, data);
	SendRequest send = datagram(length, Operation::segmented_send);
	send.segment_size = mss;
	send.segment_header = tcp_headers;
	for (u64 i = 0; i <= segments; ++i)
		b.post_receive(i * slot, slot);
	a.post(send);
	run();

	ASSERT_EQ(b.host.received.size(), segments);
	Bytes joined;
	for (u32 i = 0; i < segments; ++i) {
		const Bytes packet =
			b.host.get(i * slot + grh_size, b.host.received[i].byte_count - grh_size);
		EXPECT_TRUE(b.host.received[i].checksums.valid);
		EXPECT_EQ(number_at(packet, ip_length, 2), packet.size() - 4);
		EXPECT_EQ(number_at(packet, ip_id, 2), 0x1234 + i);
		EXPECT_EQ(number_at(packet, tcp_sequence, 4), 0xff00 + i * mss);
		EXPECT_EQ(packet[tcp_flags], i == 0 ? 0x90 : i == segments - 1 ? 0x19 : 0x10);
		joined.insert(joined.end(), packet.data() + tcp_headers.size(),
			      packet.data() + packet.size());
	}
	EXPECT_EQ(joined, data);
	EXPECT_THAT(syndromes(a.host.sent), ElementsAre(none));
}

TEST(IpOffload, LeavesTruncatedHeadersAlone)
{
	for (std::size_t size = 0; size < tcp_headers.size(); ++size) {
		Bytes cut(tcp_headers.data(), tcp_headers.data() + size);
		insert_checksums(cut, false, true);
		EXPECT_FALSE(verify_checksums(cut).valid);
		EXPECT_FALSE(adapt_segment_headers(cut, {1, 1, false}));
		EXPECT_TRUE(std::equal(cut.begin(), cut.end(), tcp_headers.begin()));
	}
}

} // namespace
} // namespace ridge::model::bench
