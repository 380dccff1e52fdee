// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Tavor's and Arbel's work queues, driven by hand, with each rule broken on purpose.
#include "model/infinihost/queues/work_queues.hpp"
#include "ridge/hw/infinihost/wqe.hpp"
#include "tests/model/network/bench.hpp"

namespace ridge::model::bench {
namespace {

using namespace hw::infinihost;
using enum Syndrome;
using hw::AddressVector;
using hw::DataSegment;
using hw::SendOpcode;
using infinihost::QueueFormat;
using testing::ElementsAre;
using testing::Field;

constexpr RingShape send_shape{3, 7}, receive_shape{9, 6};
constexpr u32 send_base = 0x8000;
constexpr SrqNumber srq{9};

// Side a has the queues under test, and side b scripted ones.
class InfinihostQueues : public Bench {
protected:
	explicit InfinihostQueues(QueueFormat format) : queues(a.monitor, a.adapter, a.host, format) {}

	void SetUp() override
	{
		activate();
		for (u32 i = 0; i < receive_shape.entries(); ++i) {
			link(receive_shape.offset_of(i), receive_shape.offset_of(i + 1), 2, true);
			put_entry(receive_shape.offset_of(i) + 16, 8);
			buffer.at<DataSegment>(receive_shape.offset_of(i) + 32)
				.set(DataSegment::lkey, hw::end_of_list_key);
		}
		create();
	}

	void create()
	{
		ASSERT_TRUE(queues.create_qp(qp, attributes,
					     {buffer.view(), uar, send_shape, receive_shape, send_base, 0,
					      send_record.view(), receive_record.view()}));
		a.start_qp(qp, attributes);
		b.create_qp(qp, attributes_to(a, attributes.service));
	}

	void use_srq()
	{
		attributes.srq = srq;
		ASSERT_TRUE(queues.create_srq(srq, pd,
					      {buffer.view(), uar, receive_shape, receive_record.view()}));
		create();
	}

	static u32 address_of(u32 counter) { return send_base + send_shape.offset_of(counter); }
	NextSegment &next(u32 address) { return buffer.at<NextSegment>(address); }

	void link(u32 from, u32 to, u32 units, bool has_doorbell)
	{
		next(from)
			.set(NextSegment::next_address, to >> log_wqe_alignment)
			.set(NextSegment::next_opcode, SendOpcode::send)
			.set(NextSegment::next_has_doorbell, has_doorbell)
			.set(NextSegment::next_size, units);
	}

	void put_entry(u32 address, u32 length)
	{
		buffer.at<DataSegment>(address)
			.set(DataSegment::byte_count, length)
			.set(DataSegment::lkey, good_key);
	}

	// Writes a send of as many bytes as its counter plus one, and links it.
	void write_send(bool has_doorbell)
	{
		next(address_of(head)).set(NextSegment::signaled, true).set(NextSegment::next_size, 0);
		put_entry(address_of(head) + (units() - 1) * hw::wqe_unit, head + 1);
		link(address_of(head - 1), address_of(head), units(), has_doorbell);
		++head;
	}

	u32 units() const { return attributes.service == Service::ud ? 5 : 2; }

	SendDoorbell doorbell() const
	{
		return SendDoorbell{}
			.set(SendDoorbell::qp, qp)
			.set(SendDoorbell::opcode, SendOpcode::send)
			.set(SendDoorbell::size, units());
	}

	template <class Doorbell> void ring(const Doorbell &value, UarIndex page = uar)
	{
		queues.ring(page, value);
		run();
	}

	template <class Segment> Segment &start_datagram()
	{
		attributes.service = Service::ud;
		create();
		b.post_receive(0, 100);
		return buffer.at<Segment>(send_base + 16)
			.set(Segment::destination_qp, qp)
			.set(Segment::qkey, qkey);
	}

	AddressVector vector_to_b() const
	{
		return AddressVector{}
			.set(AddressVector::port, 1)
			.set(AddressVector::pd, pd)
			.set(AddressVector::dlid, b.lid);
	}

	void receive(u32 count = 1)
	{
		for (u32 i = 0; i < count; ++i)
			b.post(request(Operation::send, 0, 8));
		run();
	}

	// Three laps, in posts of three.
	void expect_sends_in_order(const std::function<void()> &post_three)
	{
		for (u32 i = 0; i < 24; ++i)
			b.post_receive(0, 100);
		while (head < 24)
			post_three();
		ASSERT_EQ(a.host.sent.size(), 24U);
		for (u32 i = 0; i < 24; ++i) {
			EXPECT_EQ(a.host.sent[i].wqe, address_of(i));
			EXPECT_EQ(b.host.received.at(i).byte_count, i + 1);
		}
	}

	infinihost::WorkQueues queues;
	QpAttributes attributes = attributes_to(b);
	SharedBytes buffer{send_base + send_shape.size()}, send_record{8}, receive_record{8};
	u32 head = 0;
};

class TavorQueues : public InfinihostQueues {
protected:
	TavorQueues() : InfinihostQueues(QueueFormat::tavor) {}

	SendDoorbell write_sends(u32 count)
	{
		const u32 first = address_of(head);
		for (u32 i = 0; i < count; ++i)
			write_send(i == 0);
		return doorbell().set(SendDoorbell::tavor_address, first >> log_wqe_alignment);
	}

	static TavorReceiveDoorbell receives(u32 count, u32 queue = raw(qp), u32 size = 2)
	{
		using Doorbell = TavorReceiveDoorbell;
		return Doorbell{}
			.set(Doorbell::queue, queue)
			.set(Doorbell::size, size)
			.set(Doorbell::count, count);
	}
};

class ArbelQueues : public InfinihostQueues {
protected:
	ArbelQueues() : InfinihostQueues(QueueFormat::arbel) {}

	static void set(const SharedBytes &record, u32 counter, RecordType type, u32 queue = raw(qp))
	{
		record.at<DoorbellRecord>(0)
			.set(DoorbellRecord::counter, counter)
			.set(DoorbellRecord::type, type)
			.set(DoorbellRecord::queue, queue);
	}

	SendDoorbell write_sends(u32 count)
	{
		const u32 first = head;
		for (u32 i = 0; i < count; ++i)
			write_send(true);
		set(send_record, head, RecordType::send);
		return doorbell()
			.set(SendDoorbell::arbel_count, count)
			.set(SendDoorbell::arbel_counter, first);
	}
};

TEST_F(TavorQueues, SendsChains)
{
	expect_sends_in_order([&] { ring(write_sends(3)); });
}

TEST_F(TavorQueues, StopsAtALinkThatAwaitsItsDoorbell)
{
	const SendDoorbell first = write_sends(2);
	write_sends(2);
	ring(first);
	EXPECT_EQ(a.monitor.counter("doorbell_sends"), 2U);
}

TEST_F(TavorQueues, FetchesTheAddressVectorByKey)
{
	const AddressVector vector = vector_to_b();
	a.host.put(0x400, {bytes_of(vector).begin(), bytes_of(vector).end()});
	for (const u32 key : {read_only_key, bad_key}) {
		head = 0;
		start_datagram<TavorDatagramSegment>()
			.set(TavorDatagramSegment::address_vector, 0x400)
			.set(TavorDatagramSegment::address_vector_key, key);
		ring(write_sends(1));
	}
	EXPECT_THAT(syndromes(a.host.sent), ElementsAre(none, local_protection));
	EXPECT_EQ(b.host.received.size(), 1U);
}

TEST_F(TavorQueues, AWqeOutsideTheBufferIsAnError)
{
	ring(doorbell().set(SendDoorbell::tavor_address, SendDoorbell::tavor_address.max));
	EXPECT_THAT(syndromes(a.host.sent), ElementsAre(local_protection));
}

TEST_F(TavorQueues, Rule7ADoorbellComesByTheQueuesOwnPage)
{
	ring(write_sends(1), UarIndex{1});
	ring(receives(1), UarIndex{1});
	EXPECT_EQ(breaches(Rule::doorbell_page), 2U);
}

TEST_F(TavorQueues, Rule27OneErrorStandsForTheChain)
{
	for (const u32 count : {2, 3, 1})
		ring(write_sends(count));
	ring(receives(5));
	a.adapter.modify_qp(qp, QpState::error, attributes);
	run();
	ring(write_sends(2));

	const auto error_at = [](u32 wqe, u32 doorbells) {
		return AllOf(Field(&Completion::wqe, wqe), Field(&Completion::doorbell_count, doorbells));
	};
	EXPECT_THAT(a.host.sent, ElementsAre(error_at(address_of(0), 2), error_at(address_of(6), 0)));
	EXPECT_THAT(a.host.received, ElementsAre(error_at(0, 4)));
}

TEST_F(TavorQueues, Rule35TheDoorbellAgreesWithTheLink)
{
	ring(write_sends(1));
	ring(write_sends(1).set(SendDoorbell::fence, true));
	EXPECT_EQ(breaches(Rule::wqe_links), 1U);
}

TEST_F(TavorQueues, Rule35ALinksAddressComesBeforeItsSize)
{
	b.post_receive(0, 100);
	const SendDoorbell first = write_sends(1);
	next(address_of(0)).set(NextSegment::next_has_doorbell, true).set(NextSegment::next_size, 2);
	ring(first);
	EXPECT_EQ(breaches(Rule::wqe_links), 1U);
}

TEST_F(TavorQueues, LackConnectXsOpcodes)
{
	ring(write_sends(1).set(SendDoorbell::opcode, SendOpcode::send_invalidate));
	EXPECT_THAT(syndromes(a.host.sent), ElementsAre(Syndrome::local_qp_operation));
}

TEST_F(TavorQueues, Rule35AChainEnds)
{
	const SendDoorbell first = write_sends(2);
	link(address_of(1), address_of(0), 2, false);
	ring(first);
	EXPECT_EQ(breaches(Rule::wqe_links), 1U);
}

TEST_F(TavorQueues, Rule36ACountOfZeroMeans256)
{
	ring(receives(0));
	receive(257);
	EXPECT_EQ(a.host.received.size(), 256U);
	EXPECT_EQ(a.host.received.back().wqe, 255U * 64);
}

TEST_F(TavorQueues, Rule36ReceiveLinksNeedTheDoorbellBit)
{
	next(64).set(NextSegment::next_has_doorbell, false);
	ring(receives(3));
	EXPECT_EQ(breaches(Rule::doorbell_count), 1U);
}

TEST_F(TavorQueues, ADoorbellWithoutASizeIsForAnSrq)
{
	use_srq();
	link(0, 0x140, 0, true);
	ring(receives(2, raw(srq), 0));
	receive(3);
	EXPECT_THAT(a.host.received, ElementsAre(Field(&Completion::wqe, 0), Field(&Completion::wqe, 0x140)));
}

TEST_F(ArbelQueues, SendsChains)
{
	expect_sends_in_order([&] { ring(write_sends(3)); });
}

TEST_F(ArbelQueues, FlushesEachWqeByItself)
{
	ring(write_sends(3));
	set(receive_record, 2, RecordType::receive);
	a.adapter.modify_qp(qp, QpState::error, attributes);
	run();
	EXPECT_THAT(syndromes(a.host.sent), ElementsAre(flushed, flushed, flushed));
	EXPECT_THAT(a.host.received, ElementsAre(Field(&Completion::wqe, 0), Field(&Completion::wqe, 64)));
}

TEST_F(ArbelQueues, Rule28RecordsStartAtZero)
{
	set(send_record, 1, RecordType::send);
	set(receive_record, 1, RecordType::receive);
	create();
	EXPECT_EQ(breaches(Rule::qp_cleanup), 2U);
}

TEST_F(ArbelQueues, Rule35TheRecordAndTheLinksComeBeforeTheDoorbell)
{
	SendDoorbell next_doorbell = write_sends(2);
	set(send_record, 1, RecordType::send);
	ring(next_doorbell);
	EXPECT_EQ(breaches(Rule::wqe_links), 1U);

	next_doorbell = write_sends(2);
	next(address_of(2)).set(NextSegment::next_size, 0);
	ring(next_doorbell);
	EXPECT_EQ(breaches(Rule::wqe_links), 1U);

	ring(write_sends(1).set(SendDoorbell::size, 3));
	EXPECT_EQ(breaches(Rule::wqe_links), 1U);
}

TEST_F(ArbelQueues, Rule35TheReceiveRingIsLinkedInAdvance)
{
	next(0).set(NextSegment::next_address, 0);
	set(receive_record, 1, RecordType::receive);
	receive();
	EXPECT_EQ(breaches(Rule::wqe_links), 1U);
}

TEST_F(ArbelQueues, Rule36TheDoorbellCountsItsSends)
{
	const SendDoorbell good = write_sends(1);
	ring(SendDoorbell{good}.set(SendDoorbell::arbel_count, 0));
	ring(SendDoorbell{good}.set(SendDoorbell::arbel_count, 9));
	ring(SendDoorbell{good}.set(SendDoorbell::arbel_counter, 1));
	EXPECT_EQ(breaches(Rule::doorbell_count), 3U);
}

TEST_F(ArbelQueues, Rule37AnSrqLinksToAFreeWqe)
{
	use_srq();
	link(0, 0x140, 0, false);
	link(0x140, 0x140, 0, false);
	set(receive_record, 2, RecordType::shared_receive, raw(srq));
	receive();
	EXPECT_EQ(breaches(Rule::receive_list), 0U);
	receive();
	EXPECT_EQ(a.host.received.back().wqe, 0x140U);
	EXPECT_EQ(breaches(Rule::receive_list), 1U);
}

TEST_F(ArbelQueues, Rule38ARecordCarriesItsLabel)
{
	set(receive_record, 1, RecordType::shared_receive);
	receive();
	EXPECT_EQ(breaches(Rule::arbel_records), 1U);
}

TEST_F(ArbelQueues, Rule38AnAddressVectorWithoutAGrhEndsInTwo)
{
	auto &datagram = start_datagram<hw::DatagramSegment>();
	datagram.set(hw::DatagramSegment::address_vector, vector_to_b());
	ring(write_sends(1));
	EXPECT_EQ(b.host.received.size(), 1U);
	EXPECT_EQ(breaches(Rule::arbel_records), 1U);
}

} // namespace
} // namespace ridge::model::bench
