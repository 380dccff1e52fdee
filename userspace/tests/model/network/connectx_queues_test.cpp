// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ConnectX's work queues, driven by hand: good descriptors, bad ones, and each rule broken on purpose.
#include "model/connectx/queues/work_queues.hpp"
#include "ridge/hw/connectx/doorbell.hpp"
#include "ridge/hw/connectx/wqe.hpp"
#include "tests/model/network/bench.hpp"

namespace ridge::model::bench {
namespace {

using namespace hw::connectx;
using enum Syndrome;
using hw::DataSegment;
using hw::InlineSegment;
using hw::SendOpcode;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr RingShape send_shape{5, 7}, receive_shape{2, 6};
constexpr u32 spare = send_prefetch_size / 128 + 1;
constexpr u32 half_register = 256;

DataSegment entry(u64 address, u32 length, u32 key = good_key)
{
	return DataSegment{}
		.set(DataSegment::byte_count, length)
		.set(DataSegment::lkey, key)
		.set(DataSegment::address, address);
}

// Side a has the queues under test, and side b scripted ones.
class ConnectxQueues : public Bench {
protected:
	explicit ConnectxQueues(std::optional<u64> seed = {}) : Bench(Topology::direct, seed) {}

	void SetUp() override
	{
		activate();
		prepare_ring();
		create();
	}

	void prepare_ring()
	{
		for (u32 i = 0; i < send_shape.entries(); ++i) {
			control(i).set(ControlSegment::owner, true);
			second_block(i) = Be32{wqe_stamp};
		}
		head = 0;
	}

	void create()
	{
		ASSERT_TRUE(queues.create_qp(
			qp, attributes,
			{buffer.view(), record.view(), send_shape, receive_shape, false, uar}));
		a.start_qp(qp, attributes);
		b.create_qp(qp, attributes_to(a));
	}

	template <class T> T &in_wqe(u32 counter, u32 offset)
	{
		return buffer.at<T>(send_shape.offset_of(counter) + offset);
	}
	ControlSegment &control(u32 counter) { return in_wqe<ControlSegment>(counter, 0); }
	Be32 &second_block(u32 counter) { return in_wqe<Be32>(counter, wqe_block_size); }

	// Hands over the next WQE, whose body is in place.
	void publish(SendOpcode opcode, u32 units)
	{
		control(head) = ControlSegment{}
					.set(ControlSegment::owner, head & send_shape.entries())
					.set(ControlSegment::opcode, opcode)
					.set(ControlSegment::size, units)
					.set(ControlSegment::completion, ControlSegment::signaled);
		second_block(head++ + spare) = Be32{wqe_stamp};
	}

	void post_send(u32 length)
	{
		in_wqe<DataSegment>(head, 16) = entry(0, length);
		publish(SendOpcode::send, 2);
	}

	void put_inline(u32 offset, const Bytes &data)
	{
		std::ranges::copy(data, &in_wqe<u8>(head, offset + sizeof(InlineSegment)));
		in_wqe<InlineSegment>(head, offset) = InlineSegment{}
							      .set(InlineSegment::is_inline, true)
							      .set(InlineSegment::byte_count, data.size());
	}

	void ring(UarIndex page = uar)
	{
		queues.write_send_doorbell(page, SendDoorbell::uar_offset,
					   bytes_of(SendDoorbell{}.set(SendDoorbell::qp, qp)));
		run();
	}

	Bytes copy_of(u32 counter)
	{
		control(counter)
			.set(ControlSegment::blueflame_counter, counter)
			.set(ControlSegment::blueflame_qp, qp);
		return {&in_wqe<u8>(counter, 0), &in_wqe<u8>(counter, wqe_block_size)};
	}

	// The parts go last first, as write combining may send them.
	void write_copy(const Bytes &copy, u32 half)
	{
		for (u32 end = copy.size(); end > 0; end -= 8)
			queues.write_blueflame(uar, half * half_register + end - 8,
					       std::span{copy}.subspan(end - 8, 8));
		run();
	}

	DataSegment *receive_wqe(u32 counter)
	{
		return &buffer.at<DataSegment>(send_shape.size() + receive_shape.offset_of(counter));
	}
	void set_record(u16 counter) { record.at<ReceiveRecord>(0).set(ReceiveRecord::counter, counter); }

	void receive(u32 length)
	{
		b.post(request(Operation::send, 0, length));
		run();
	}

	// Four WQEs of one entry each, linked 0, 2, 1, 3.
	void use_srq()
	{
		for (const auto &[index, next] : {std::pair{0U, 2U}, {2, 1}, {1, 3}}) {
			shared.at<SrqLinkSegment>(index * 32).set(SrqLinkSegment::next_index, next);
			shared.at<DataSegment>(index * 32 + 16) = entry(0x100, 8);
		}
		attributes.srq = SrqNumber{5};
		ASSERT_TRUE(queues.create_srq(*attributes.srq, pd, {shared.view(), record.view(), {2, 5}}));
		create();
	}

	connectx::WorkQueues queues{a.monitor, a.adapter};
	QpAttributes attributes = attributes_to(b);
	SharedBytes buffer{send_shape.size() + receive_shape.size()}, record{4}, shared{128};
	u32 head = 0;
};

class HostileConnectxQueues : public ConnectxQueues {
protected:
	HostileConnectxQueues() : ConnectxQueues(3) {}

	// A doorbell starts the card's eager reads.
	void arouse()
	{
		publish(SendOpcode::nop, 1);
		ring();
	}
};

TEST_F(ConnectxQueues, SendsForSeveralLapsByDoorbellAndByBlueFlame)
{
	for (u32 i = 0; i < 100; ++i) {
		b.post_receive(0, 100);
		post_send(i + 1);
		if (i % 2)
			write_copy(copy_of(i), i / 2 % 2);
		else
			ring();
		ASSERT_EQ(a.host.sent.size(), i + 1);
		EXPECT_EQ(a.host.sent[i].wqe, i);
		EXPECT_EQ(b.host.received[i].byte_count, i + 1);
	}
	EXPECT_EQ(a.monitor.counter("blueflame_sends"), 50U);
	EXPECT_EQ(a.monitor.counter("doorbell_sends"), 50U);
}

TEST_F(ConnectxQueues, JoinsInlineSegments)
{
	const Bytes data = pattern(64);
	put_inline(16, {data.begin(), data.begin() + 44});
	put_inline(64, {data.begin() + 44, data.end()});
	publish(SendOpcode::send, 6);
	b.post_receive(0, 64);
	ring();
	EXPECT_EQ(b.host.get(0, 64), data);
}

TEST_F(ConnectxQueues, ACopyThatComesAfterItsWqeRanIsIgnored)
{
	publish(SendOpcode::nop, 1);
	publish(SendOpcode::nop, 1);
	const Bytes late = copy_of(1);
	ring();
	write_copy(late, 0);
	EXPECT_EQ(a.host.sent.size(), 2U);
}

TEST_F(ConnectxQueues, ScattersUpToTheEndMark)
{
	b.host.put(0, pattern(30));
	std::ranges::copy(std::array{entry(0x100, 10), entry(0x200, 20), entry(0, 0, hw::end_of_list_key)},
			  receive_wqe(0));
	set_record(1);
	receive(30);
	EXPECT_THAT(syndromes(a.host.received), ElementsAre(none));
	EXPECT_EQ(a.host.get(0x200, 20), b.host.get(10, 20));
}

TEST_F(ConnectxQueues, AnSrqFollowsItsLinks)
{
	use_srq();
	set_record(3);
	for (const u32 index : {0, 2, 1}) {
		receive(8);
		EXPECT_EQ(a.host.received.back().wqe, index);
	}
}

TEST_F(ConnectxQueues, ABadDescriptorGivesAnErrorCompletion)
{
	const auto outcome = [&](SendOpcode opcode, u32 units) {
		publish(opcode, units);
		ring();
		prepare_ring();
		create();
		return std::exchange(a.host.sent, {}).at(0).syndrome;
	};
	EXPECT_EQ(outcome(SendOpcode{0x1f}, 1), local_qp_operation);
	EXPECT_EQ(outcome(SendOpcode::send, 0), local_qp_operation);
	EXPECT_EQ(outcome(SendOpcode::send, 9), local_qp_operation);
	EXPECT_EQ(outcome(SendOpcode::fetch_add, 2), local_qp_operation);
	put_inline(16, Bytes(40));
	EXPECT_EQ(outcome(SendOpcode::send, 2), local_qp_operation);
	in_wqe<DataSegment>(0, 16) = in_wqe<DataSegment>(0, 32) = entry(0, 0);
	EXPECT_EQ(outcome(SendOpcode::send, 3), local_length) << "a count of zero is 2 GiB";
}

TEST_F(ConnectxQueues, MaskedAtomicsKeepToTheirMasks)
{
	using Operands = MaskedAtomicSegment;
	const auto apply = [&](SendOpcode opcode, u32 size, std::array<u64, 4> values) {
		in_wqe<hw::RemoteAddressSegment>(head, 16).set(hw::RemoteAddressSegment::rkey, good_key);
		in_wqe<Operands>(head, 32)
			.set(Operands::swap, values[0])
			.set(Operands::compare, values[1])
			.set(Operands::swap_mask, values[2])
			.set(Operands::compare_mask, values[3]);
		in_wqe<DataSegment>(head, 32 + size) = entry(0, 8);
		publish(opcode, 3 + size / hw::wqe_unit);
		ring();
		return *record_from<u64>(b.host.get(0, 8));
	};
	EXPECT_EQ(apply(SendOpcode::masked_compare_swap, 32, {0xabcdef, 0xff00, 0xffff, 0xff}), 0xcdefU);
	EXPECT_EQ(apply(SendOpcode::masked_compare_swap, 32, {0, 0xcd00, 0xffff, 0xff}), 0xcdefU);
	EXPECT_EQ(apply(SendOpcode::masked_fetch_add, 16, {0x4011, 0x80}), 0x10d00U)
		<< "no carry leaves bit 7";
	EXPECT_EQ(*record_from<u64>(a.host.get(0, 8)), 0xcdefU);
	EXPECT_EQ(a.monitor.counter("masked_atomics"), 3U);
}

TEST_F(ConnectxQueues, DecodesChangesToKeys)
{
	attributes.may_fast_register = true;
	create();
	const auto post = [&](SendOpcode opcode, const auto &segment) {
		std::ranges::copy(bytes_of(segment), &in_wqe<u8>(head, 16));
		publish(opcode, 1 + sizeof(segment) / hw::wqe_unit);
		control(head - 1).set(ControlSegment::strong_order, true);
	};
	using Fast = FastRegisterSegment;
	post(SendOpcode::bind_window, BindSegment{}
					      .set(BindSegment::window_key, good_key)
					      .set(BindSegment::type_2, true)
					      .set(BindSegment::remote_read, true)
					      .set(BindSegment::length, 5));
	post(SendOpcode::fast_register,
	     Fast{}.set(Fast::key, good_key).set(Fast::local_write, true).set(Fast::log_page_size, 12));
	post(SendOpcode::local_invalidate,
	     LocalInvalidateSegment{}.set(LocalInvalidateSegment::key, good_key));
	ring();

	ASSERT_THAT(syndromes(a.host.sent), ElementsAre(none, none, none));
	const auto binding = std::get<Binding>(a.host.key_changes.at(0));
	EXPECT_TRUE(binding.type_2 && binding.rights.remote_read && !binding.rights.remote_write &&
		    binding.length == 5);
	const auto registration = std::get<FastRegistration>(a.host.key_changes.at(1));
	EXPECT_TRUE(registration.rights.local_write && registration.log_page_size == 12);
	EXPECT_FALSE(std::get<Invalidation>(a.host.key_changes.at(2)).by_peer);
}

TEST_F(ConnectxQueues, CountersCrossTwoToThe16)
{
	constexpr u32 batch = 4, total = (1 << 16) + batch;
	for (u32 i = 0; i < batch; ++i)
		receive_wqe(i)[0] = entry(0, 0, hw::end_of_list_key);
	// The QP talks to itself, so both of its queues count.
	attributes.path.dlid = a.lid;
	create();
	while (head < total) {
		a.host.sent.clear();
		a.host.received.clear();
		set_record(head + batch);
		for (u32 i = 0; i < batch; ++i)
			publish(SendOpcode::send, 1);
		ring();
	}
	EXPECT_EQ(a.monitor.counter("sends"), total);
	EXPECT_EQ(a.host.sent.at(batch - 1).wqe, batch - 1);
	EXPECT_EQ(a.host.received.at(batch - 1).wqe, batch - 1);
}

TEST_F(ConnectxQueues, RefusesImpossibleRings)
{
	EXPECT_FALSE(
		queues.create_qp(qp, attributes, {buffer.view(), record.view(), {31, 6}, receive_shape}));
	EXPECT_FALSE(queues.create_qp(qp, attributes, {buffer.view(), record.view(), send_shape, {2, 11}}));
	EXPECT_FALSE(queues.create_srq({}, pd, {buffer.view(), record.view(), {255, 5}}));
}

TEST_F(ConnectxQueues, CompletesEveryRandomDescriptorOnce)
{
	for (u32 seed = 1; seed <= 400; ++seed) {
		attributes.service = Service(seed % 4);
		prepare_ring();
		create();
		std::ranges::copy(pattern(send_shape.stride(), seed), &in_wqe<u8>(0, 0));
		publish(SendOpcode(8 + seed / 4 % 12), seed % 9);
		ring();
		run(10ms);
		a.adapter.modify_qp(qp, QpState::error, attributes);
		run();
		EXPECT_EQ(a.host.sent.size(), seed);
	}
	environment.breaches.clear();
}

TEST_F(ConnectxQueues, Rule6TheSendDoorbellIsOneDword)
{
	queues.write_send_doorbell(uar, SendDoorbell::uar_offset, Bytes(2));
	EXPECT_EQ(breaches(Rule::doorbell_halves), 1U);
}

TEST_F(ConnectxQueues, Rule7ADoorbellComesByTheQpsOwnPage)
{
	publish(SendOpcode::nop, 1);
	ring(UarIndex{131});
	EXPECT_EQ(breaches(Rule::doorbell_page), 1U);
	EXPECT_THAT(a.host.sent, IsEmpty());
}

TEST_F(ConnectxQueues, Rules18And40GuardFastRegistration)
{
	publish(SendOpcode::fast_register, 4);
	ring();
	EXPECT_EQ(breaches(Rule::privileged_keys), 1U);
	EXPECT_EQ(breaches(Rule::qp_transition), 1U);
	EXPECT_THAT(syndromes(a.host.sent), ElementsAre(local_protection));
}

TEST_F(ConnectxQueues, Rule28TheRecordStartsAtZero)
{
	set_record(1);
	create();
	EXPECT_EQ(breaches(Rule::qp_cleanup), 1U);
}

TEST_F(ConnectxQueues, Rule30TheHeadroomStaysUnused)
{
	for (u32 i = 0; i < send_shape.entries() - spare; ++i)
		post_send(8);
	ring();
	EXPECT_EQ(breaches(Rule::send_headroom), 0U);
	post_send(8);
	ring();
	EXPECT_EQ(breaches(Rule::send_headroom), 1U);
}

TEST_F(ConnectxQueues, Rule31AFreshRingIsOwnedAndStamped)
{
	control(31).set(ControlSegment::owner, false);
	create();
	EXPECT_EQ(breaches(Rule::send_stamps), 1U);
	prepare_ring();
	second_block(31) = Be32{0};
	create();
	EXPECT_EQ(breaches(Rule::send_stamps), 1U);
}

TEST_F(ConnectxQueues, Rule31StampsAreRenewedAheadOfTheProducer)
{
	publish(SendOpcode::nop, 1);
	second_block(1) = Be32{0}; // the WQE being written
	second_block(9) = Be32{0};
	ring();
	EXPECT_EQ(breaches(Rule::send_stamps), 1U);
}

TEST_F(HostileConnectxQueues, Rule32TheOwnerBitGoesLast)
{
	for (u32 i = 0; i < 8; ++i) {
		arouse();
		b.post_receive(0, 100);
		post_send(8);
		run(400us);
		in_wqe<DataSegment>(head - 1, 16) = entry(0, 9);
		ring();
	}
	// Each WQE either ran before it was finished, or was seen to change.
	const u64 ran_early = std::ranges::count(b.host.received, 8U, &Completion::byte_count);
	const u64 seen = breaches(Rule::wqe_write_order);
	EXPECT_GT(seen, 0U);
	EXPECT_EQ(seen + ran_early, 8U);
}

TEST_F(HostileConnectxQueues, Rule32TheFirstDwordOfABlockGoesLast)
{
	arouse();
	second_block(head) = Be32{8};
	run(400us);
	for (u32 offset = 16; offset <= wqe_block_size; offset += 16)
		in_wqe<DataSegment>(head, offset) = entry(0, 8);
	publish(SendOpcode::send, 5);
	ring();
	EXPECT_EQ(breaches(Rule::wqe_write_order), 1U);
}

TEST_F(HostileConnectxQueues, ADiscardedCopyStillSends)
{
	for (u32 i = 0; i < 40; ++i) {
		publish(SendOpcode::nop, 1);
		write_copy(copy_of(i), i % 2);
	}
	EXPECT_EQ(a.host.sent.size(), 40U);
	EXPECT_GT(a.monitor.counter("blueflame_discards"), 0U);
}

TEST_F(ConnectxQueues, Rule33InlineDataStaysInItsBlock)
{
	put_inline(16, Bytes(45));
	publish(SendOpcode::send, 5);
	ring();
	EXPECT_EQ(breaches(Rule::inline_boundary), 1U);
}

TEST_F(ConnectxQueues, Rule34ACopyEqualsTheRing)
{
	post_send(8);
	Bytes copy = copy_of(0);
	copy[20] ^= 1;
	write_copy(copy, 0);
	EXPECT_EQ(breaches(Rule::blueflame_copy), 1U);
}

TEST_F(ConnectxQueues, Rule34CopiesCountOnAndTakeTurns)
{
	const auto breaches_of = [&](u32 counter, u32 half, u32 size = wqe_block_size) {
		publish(SendOpcode::nop, 1);
		Bytes copy = copy_of(head - 1);
		copy[2] = counter;
		copy.resize(size);
		write_copy(copy, half);
		return breaches(Rule::blueflame_copy);
	};
	EXPECT_EQ(breaches_of(0, 0), 0U);
	EXPECT_EQ(breaches_of(1, 0), 1U) << "the same half";
	EXPECT_EQ(breaches_of(1, 1), 1U) << "the same counter";
	EXPECT_EQ(breaches_of(3, 0, 16), 0U);
	ring();
	EXPECT_EQ(breaches_of(4, 1), 1U) << "the copy before was short";
}

TEST_F(ConnectxQueues, Rule34SparesTheNextUserOfAPageWhoseProcessWasKilledInACopy)
{
	publish(SendOpcode::nop, 1);
	Bytes part = copy_of(0);
	part.resize(16);
	write_copy(part, 1);
	a.adapter.destroy_qp(qp);

	prepare_ring();
	create();
	publish(SendOpcode::nop, 1);
	write_copy(copy_of(0), 0);
	EXPECT_EQ(a.monitor.counter("blueflame_sends"), 1U);
}

TEST_F(ConnectxQueues, Rule37AShortListHasAnEndMark)
{
	*receive_wqe(0) = entry(0x100, 8);
	set_record(1);
	receive(8);
	EXPECT_EQ(breaches(Rule::receive_list), 1U);
}

TEST_F(ConnectxQueues, Rule37AnSrqKeepsAFreeTail)
{
	use_srq();
	set_record(4);
	receive(8);
	EXPECT_EQ(breaches(Rule::receive_list), 1U);

	shared.at<SrqLinkSegment>(0).set(SrqLinkSegment::next_index, 0);
	set_record(1);
	run(1ms);
	EXPECT_EQ(breaches(Rule::receive_list), 1U);
}

} // namespace
} // namespace ridge::model::bench
