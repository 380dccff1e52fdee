// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The two uverbs ABIs and Ridge's extension. A request or an answer is given as the host's 32-bit words, with
// the low half of an address first.
#include "stand_ins.hpp"

#include "rdma/abi/abi.hpp"

namespace ridge::test {
namespace {

using Words = std::vector<u32>;
using queue::Format;
using queue::Transport;

constexpr u32 untouched = 0xdeadbeef;

// Both buffers are exactly as long as the provider says, so that ASan sees any access beyond them.
struct Call {
	Call(Words given, std::size_t room = 0) : request(std::move(given)), answer(room, untouched) {}
	Call(std::initializer_list<u32> given) : request(given) {}

	operator ib_udata &()
	{
		udata = {request.data(), answer.data(), request.size() * sizeof(u32),
			 answer.size() * sizeof(u32)};
		return udata;
	}

	Words request, answer;
	ib_udata udata{};
};

Call with_room(std::size_t words)
{
	return {Words{}, words};
}

Words changed(Words words, std::size_t index, u32 value)
{
	words.resize(std::max(words.size(), index + 1));
	words[index] = value;
	return words;
}

Words words_of(const ib_qp_cap &sizes)
{
	return {sizes.max_send_wr, sizes.max_recv_wr, sizes.max_send_sge, sizes.max_recv_sge,
		sizes.max_inline_data};
}

template <class T> testing::AssertionResult is_refused(const Result<T> &result, int error, const char *reason)
{
	const std::string said = std::exchange(last_refusal, {});
	if (result.error().number == error && said.find(reason) != std::string::npos)
		return testing::AssertionSuccess();
	return testing::AssertionFailure() << "errno " << result.error().number << ": " << said;
}

constexpr queue::QpDemand usual_demand{.transport = Transport::rc,
				       .send_requests = 100,
				       .receive_requests = 50,
				       .send_entries = 2,
				       .receive_entries = 3};

class Mlx4 : public testing::Test {
protected:
	Mlx4()
	{
		can.qps.end = 0x40000;
		can.qp_limits = {Format::connectx, 16351, 32, 1008};
		can.cqe_size = 32;
		can.uar.blueflame_size = 512;
		can.uar.blueflames_per_page = 8;
	}

	Result<abi::UserQp> decode_qp(const Words &request, const queue::QpDemand &demand = usual_demand)
	{
		return decoder.decode_qp(Call{request}, can, demand);
	}

	// A buffer and a record. A QP adds 2^8 sends of 2^6 bytes, no prefetching, and no inline receives.
	const Words queue_request{0x12345000, 0x7f01, 0x6789a018, 0x7f02};
	const Words qp_request{0x12345000, 0x7f01, 0x6789a014, 0x7f02, 0x00'01'06'08, 0};
	const abi::Abi &decoder = abi::mlx4();
	Capabilities can{};
};

TEST_F(Mlx4, SmallCqesAreVersion3)
{
	const abi::Binding binding = decoder.binding(can);
	EXPECT_STREQ(binding.name_pattern, "mlx4_%d");
	EXPECT_EQ(binding.driver_id, 2);
	EXPECT_EQ(binding.version, 3U);
	EXPECT_FALSE(binding.ignores_driver_id);

	Call call = with_room(3);
	ASSERT_TRUE(decoder.answer_open(call, can));
	EXPECT_EQ(call.answer, (Words{0x40000, 8 << 16 | 512, untouched}));
}

TEST_F(Mlx4, LargeCqesAreVersion4)
{
	can.cqe_size = 64;
	EXPECT_EQ(decoder.binding(can).version, 4U);
	Call call = with_room(4);
	ASSERT_TRUE(decoder.answer_open(call, can));
	EXPECT_EQ(call.answer, (Words{1, 0x40000, 8 << 16 | 512, 64}));
	EXPECT_TRUE(is_refused(decoder.answer_open(with_room(2), can), EINVAL, "room for 8 bytes"));
}

TEST_F(Mlx4, AQueryOffersTheClockAndFitsTheProvidersRoom)
{
	Call older = with_room(2), newer = with_room(13);
	ASSERT_TRUE(decoder.answer_query(older, can));
	EXPECT_EQ(older.answer, (Words{0, 8}));

	can.clock.for_processes = MmioAddress{0xfe078f50};
	ASSERT_TRUE(decoder.answer_query(newer, can));
	EXPECT_EQ(newer.answer, (Words{1, 48, 0xf50, 0, 0, 0, 0, 0, 0, 0, 0, 0, untouched}));
	EXPECT_TRUE(is_refused(decoder.answer_query(Call{1, 0}, can), EOPNOTSUPP, "asks for something"));
}

TEST_F(Mlx4, MapsOnlyThePagesThatTheCardHas)
{
	EXPECT_EQ(decoder.decode_mapping(0, can).take(), abi::Mapping::doorbells);
	EXPECT_EQ(decoder.decode_mapping(1, can).take(), abi::Mapping::blueflame);
	for (const u64 page : {2ULL, 3ULL, 4ULL, 1ULL << 32})
		EXPECT_TRUE(is_refused(decoder.decode_mapping(page, can), EINVAL, "no page")) << page;

	can.uar.blueflame_size = 0;
	can.clock.for_processes = MmioAddress{0xfe078f50};
	EXPECT_TRUE(is_refused(decoder.decode_mapping(1, can), EINVAL, "no page 1"));
	EXPECT_EQ(decoder.decode_mapping(3, can).take(), abi::Mapping::clock);
}

TEST_F(Mlx4, QueuesAreNamedByAddress)
{
	const abi::UserCq cq = decoder.decode_cq(Call{queue_request}, can).take();
	EXPECT_EQ(raw(cq.ring.address), 0x7f01'12345000U);
	EXPECT_EQ(raw(cq.index_record.address), 0x7f02'6789a018U);
	EXPECT_FALSE(cq.pd);

	const abi::UserSrq srq = decoder.decode_srq(Call{queue_request}, can).take();
	EXPECT_EQ(raw(srq.ring.address), 0x7f01'12345000U);
	EXPECT_EQ(raw(srq.record.address), 0x7f02'6789a018U);
	EXPECT_EQ(raw(decoder.decode_resize(Call{0xabcde000, 0x7f03})->address), 0x7f03'abcde000U);
}

TEST_F(Mlx4, MisalignedAddressesAreRefused)
{
	const Words inside_a_page = changed(queue_request, 0, 0x12345040);
	EXPECT_TRUE(is_refused(decoder.decode_cq(Call{inside_a_page}, can), EINVAL, "64 bytes into a page"));
	EXPECT_TRUE(is_refused(decoder.decode_srq(Call{inside_a_page}, can), EINVAL, "64 bytes into a page"));
	EXPECT_TRUE(is_refused(decoder.decode_resize(Call{0x1800, 0}), EINVAL, "2048 bytes into a page"));
	EXPECT_TRUE(is_refused(decode_qp(changed(qp_request, 0, 1)), EINVAL, "into a page"));

	// A CQ's record has two dwords, and would cross into a page that is not pinned.
	const Words at_the_end = changed(queue_request, 2, 0xffc);
	EXPECT_TRUE(is_refused(decoder.decode_cq(Call{at_the_end}, can), EINVAL, "aligned to 8"));
	EXPECT_TRUE(decoder.decode_srq(Call{at_the_end}, can));
	EXPECT_TRUE(is_refused(decoder.decode_srq(Call{changed(queue_request, 2, 0xffe)}, can), EINVAL,
			       "aligned to 4"));
	EXPECT_TRUE(is_refused(decode_qp(changed(qp_request, 2, 0xffe)), EINVAL, "aligned to 4"));
}

TEST_F(Mlx4, ARequestMayBeLongerIfItAsksForNothingNew)
{
	EXPECT_TRUE(decoder.decode_cq(Call{changed(queue_request, 9, 0)}, can));
	EXPECT_TRUE(is_refused(decoder.decode_cq(Call{changed(queue_request, 9, 1 << 24)}, can), EOPNOTSUPP,
			       "after byte 16"));
	EXPECT_TRUE(is_refused(decoder.decode_cq(Call{0x1000, 0, 0x2000}, can), EINVAL, "12 bytes of 16"));
}

TEST_F(Mlx4, ABadBufferIsAFault)
{
	ib_udata nowhere{nullptr, nullptr, 16, 16};
	EXPECT_EQ(decoder.decode_cq(nowhere, can).error().number, EFAULT);
	EXPECT_EQ(decoder.answer_open(nowhere, can).error().number, EFAULT);
}

TEST_F(Mlx4, TheProviderSizesTheSendQueueAndTheKernelTheReceiveQueue)
{
	const abi::UserQp qp = decode_qp(qp_request).take();
	EXPECT_EQ(raw(qp.ring.address), 0x7f01'12345000U);
	EXPECT_EQ(raw(qp.receive_record.address), 0x7f02'6789a014U);
	EXPECT_TRUE(qp.no_prefetch);
	EXPECT_EQ(words_of(qp.granted), (Words{100, 64, 2, 4, 0}));

	// The strides are equal, so the send queue is first.
	const auto &[send, receive] = std::pair{qp.geometry.send, qp.geometry.receive};
	EXPECT_EQ((Words{send.depth, send.log_stride, send.offset}), (Words{256, 6, 0}));
	EXPECT_EQ((Words{receive.depth, receive.log_stride, receive.offset}), (Words{64, 6, 0x4000}));
	EXPECT_EQ(qp.geometry.bytes, 0x5000U);
}

TEST_F(Mlx4, TheQueueWithTheLargerStrideIsFirst)
{
	queue::QpDemand demand = usual_demand;
	demand.receive_entries = 5;
	const queue::QpGeometry geometry = decode_qp(qp_request, demand)->geometry;
	EXPECT_EQ((Words{geometry.receive.offset, geometry.send.offset, geometry.bytes}),
		  (Words{0, 0x2000, 0x6000}));
}

TEST_F(Mlx4, OnlyAQpWithAnSrqLacksAReceiveQueue)
{
	queue::QpDemand demand{.transport = Transport::rc, .send_requests = 1};
	EXPECT_TRUE(is_refused(decode_qp(qp_request, demand), EINVAL, "without an SRQ"));

	demand.uses_srq = true;
	const abi::UserQp qp = decode_qp(changed(qp_request, 2, 0xfff), demand).take();
	EXPECT_EQ(raw(qp.receive_record.address), 0U);
	EXPECT_EQ(qp.geometry.bytes, 0x4000U);
}

TEST_F(Mlx4, ASendQueueIsWithinTheCardsLimits)
{
	for (u32 log_depth = 0; log_depth < 256; ++log_depth)
		for (u32 log_stride = 0; log_stride < 256; log_stride += log_stride < 40 ? 1 : 43) {
			const bool fits = log_depth <= 14 && log_stride >= 6 && log_stride <= 10;
			ASSERT_EQ(
				decode_qp(changed(qp_request, 4, log_stride << 8 | log_depth)).error().number,
				fits ? 0 : EINVAL)
				<< log_depth << ' ' << log_stride;
		}
}

TEST_F(Mlx4, UnknownFeaturesOfAQpAreRefused)
{
	EXPECT_TRUE(is_refused(decode_qp(changed(qp_request, 4, 0x00'02'06'08)), EINVAL, "sq_no_prefetch"));
	EXPECT_TRUE(is_refused(decode_qp(changed(qp_request, 4, 0x01'00'06'08)), EOPNOTSUPP, "reserved"));
	EXPECT_TRUE(is_refused(decode_qp(changed(qp_request, 5, 32)), EOPNOTSUPP, "inline receives"));
}

class Mthca : public testing::Test {
protected:
	Mthca()
	{
		can.qps.end = 0x10000;
		can.qp_limits = {Format::arbel, 16384, 27, 496};
		can.uar.context_size = 0x40000;
	}

	void become_tavor()
	{
		can.qp_limits = {Format::tavor, 65535, 59, 1008};
		can.uar.context_size = 0;
	}

	Result<abi::UserQp> decode_qp(const Words &request, const queue::QpDemand &demand = usual_demand)
	{
		return decoder.decode_qp(Call{request}, can, demand);
	}

	// A key and a PD; the pages of the arm and index records; their indices.
	const Words cq_request{0x1234500, 7, 0xa000, 0x7f01, 0xb000, 0x7f02, 3, 32767};
	// A key; the pages of the send and receive records; their indices.
	const Words qp_request{0x1234500, 0, 0xa000, 0x7f01, 0xb000, 0x7f02, 3, 32767};
	const abi::Abi &decoder = abi::mthca();
	Capabilities can{};
};

TEST_F(Mthca, OpensWithTheSizesOfTheQpTableAndOfTheRecords)
{
	const abi::Binding binding = decoder.binding(can);
	EXPECT_STREQ(binding.name_pattern, "mthca%d");
	EXPECT_EQ(binding.driver_id, 5);
	EXPECT_EQ(binding.version, 1U);
	EXPECT_TRUE(binding.ignores_driver_id);

	Call call = with_room(3);
	ASSERT_TRUE(decoder.answer_open(call, can));
	EXPECT_EQ(call.answer, (Words{0x10000, 0x40000, untouched}));
}

TEST_F(Mthca, HasOnePageToMapAndNothingToQuery)
{
	EXPECT_EQ(decoder.decode_mapping(0, can).take(), abi::Mapping::doorbells);
	EXPECT_TRUE(is_refused(decoder.decode_mapping(1, can), EINVAL, "no page 1"));
	EXPECT_TRUE(decoder.answer_query(with_room(0), can));
	EXPECT_TRUE(is_refused(decoder.answer_query(with_room(2), can), EINVAL, "provider's part"));
}

TEST_F(Mthca, QueuesAreNamedByKeyAndRecordsByIndex)
{
	const abi::UserCq cq = decoder.decode_cq(Call{cq_request}, can).take();
	EXPECT_EQ((Words{cq.ring.key, cq.arm_record.index, cq.index_record.index}),
		  (Words{0x1234500, 3, 32767}));
	EXPECT_EQ(cq.pd, PdNumber{7});
	EXPECT_EQ(raw(cq.arm_record.address), 0x7f01'0000a000U);
	EXPECT_EQ(raw(cq.index_record.address), 0x7f02'0000b000U);

	const abi::UserSrq srq = decoder.decode_srq(Call{0x1234500, 9, 0xc000, 0x7f03}, can).take();
	EXPECT_EQ((Words{srq.ring.key, srq.record.index}), (Words{0x1234500, 9}));
	EXPECT_EQ(raw(srq.record.address), 0x7f03'0000c000U);
	EXPECT_EQ(decoder.decode_resize(Call{0x6789a00, 0})->key, 0x6789a00U);

	const abi::UserQp qp = decode_qp(qp_request).take();
	EXPECT_EQ((Words{qp.ring.key, qp.send_record.index, qp.receive_record.index}),
		  (Words{0x1234500, 3, 32767}));
	EXPECT_EQ(raw(qp.send_record.address), 0x7f01'0000a000U);
	EXPECT_EQ(raw(qp.receive_record.address), 0x7f02'0000b000U);
}

TEST_F(Mthca, AQpMayNameItsBufferByAddress)
{
	EXPECT_EQ(raw(decode_qp(qp_request)->ring.address), 0U);
	const Words request = changed(changed(qp_request, 8, 0x5000), 9, 0x7f04);
	EXPECT_EQ(raw(decode_qp(request)->ring.address), 0x7f04'00005000U);
	EXPECT_TRUE(is_refused(decode_qp(changed(request, 8, 0x5040)), EINVAL, "does not start a page"));
	EXPECT_TRUE(is_refused(decode_qp(changed(request, 10, 1)), EOPNOTSUPP, "after byte 40"));
}

TEST_F(Mthca, ARecordLiesInItsContextAndItsPageIsAligned)
{
	for (const std::size_t index : {6, 7}) {
		EXPECT_TRUE(is_refused(decoder.decode_cq(Call{changed(cq_request, index, 32768)}, can),
				       EINVAL, "beyond"));
		EXPECT_TRUE(is_refused(decode_qp(changed(qp_request, index, ~0U)), EINVAL, "beyond"));
	}
	for (const std::size_t page : {2, 4}) {
		EXPECT_TRUE(is_refused(decoder.decode_cq(Call{changed(cq_request, page, 0x800)}, can), EINVAL,
				       "not aligned"));
		EXPECT_TRUE(is_refused(decode_qp(changed(qp_request, page, 8)), EINVAL, "not aligned"));
	}
	EXPECT_TRUE(is_refused(decoder.decode_srq(Call{1, 32768, 0, 0}, can), EINVAL, "beyond"));
}

TEST_F(Mthca, TavorIgnoresWhatItIsToldOfRecords)
{
	become_tavor();
	const abi::UserCq cq = decoder.decode_cq(Call{1, 2, ~0U, ~0U, ~0U, ~0U, ~0U, ~0U}, can).take();
	EXPECT_EQ(raw(cq.index_record.address) | raw(cq.arm_record.address), 0U);
	EXPECT_EQ(cq.index_record.index | cq.arm_record.index, 0U);
}

// A WQE of 64 bytes holds two entries behind a remote address, 28 bytes inline, or three entries to receive.
TEST_F(Mthca, OnlyArbelRoundsDepthsUp)
{
	const abi::UserQp qp = decode_qp(qp_request).take();
	EXPECT_EQ(words_of(qp.granted), (Words{128, 64, 2, 3, 28}));
	EXPECT_EQ((Words{qp.geometry.receive.offset, qp.geometry.send.offset}), (Words{0, 0x1000}));

	become_tavor();
	EXPECT_EQ(words_of(decode_qp(qp_request)->granted), (Words{100, 50, 2, 3, 28}));
}

TEST_F(Mthca, AQpBeyondTheLimitsIsRefused)
{
	using Demand = queue::QpDemand;
	const std::pair<u32 Demand::*, u32> limits[] = {{&Demand::send_requests, 16384},
							{&Demand::receive_requests, 16384},
							{&Demand::send_entries, 27},
							{&Demand::receive_entries, 27},
							{&Demand::inline_bytes, 460}};
	for (const auto &[size, most] : limits) {
		Demand demand = usual_demand;
		demand.*size = most;
		EXPECT_TRUE(decode_qp(qp_request, demand)) << most;
		++(demand.*size);
		EXPECT_TRUE(is_refused(decode_qp(qp_request, demand), EINVAL, "the limits are")) << most;
	}
	EXPECT_TRUE(is_refused(decode_qp(changed(qp_request, 1, 1)), EOPNOTSUPP, "reserved"));
}

TEST(BothAbis, ANumberNeedsOnlyItsOwnRoom)
{
	Call least = with_room(1), more = with_room(3);
	ASSERT_TRUE(abi::answer_number(least, 0x82));
	ASSERT_TRUE(abi::answer_number(more, 0x82));
	EXPECT_EQ(least.answer, Words{0x82});
	EXPECT_EQ(more.answer, (Words{0x82, 0, untouched}));
	EXPECT_TRUE(is_refused(abi::answer_number(with_room(0), 0x82), EINVAL, "room for 0 bytes"));
}

constexpr u32 magic = 0x52494447;

TEST(Extension, AStockProviderIsToldNothing)
{
	for (const Words &request : {Words{}, Words{0, 0}}) {
		Call call{request, 8};
		EXPECT_EQ(abi::negotiate(call, 3).take(), 0U);
		EXPECT_EQ(call.answer, Words(8, untouched));
	}
}

TEST(Extension, GrantsWhatBothSidesKnow)
{
	for (const Words &offer : {Words{magic, 1, 0xfe, 0}, Words{magic, 9, 0xfe, 5, 6}}) {
		Call call{offer, 8};
		EXPECT_EQ(abi::negotiate(call, 3).take(), 2U);
		EXPECT_EQ(call.answer, (Words{0, 0, 0, 0, magic, 1, 2, 0}));
	}
}

TEST(Extension, AMalformedOfferIsRefused)
{
	const auto offer = [](const Words &words, std::size_t room = 8) {
		return abi::negotiate(Call{words, room}, 3);
	};
	EXPECT_TRUE(is_refused(offer({magic, 1, 1}), EOPNOTSUPP, "too few"));
	EXPECT_TRUE(is_refused(offer({magic + 1, 1, 1, 0}), EOPNOTSUPP, "magic"));
	EXPECT_TRUE(is_refused(offer({magic, 0, 1, 0}), EINVAL, "version 0"));
	EXPECT_TRUE(is_refused(offer({magic, 1, 1, 1}), EINVAL, "reserved"));
	EXPECT_TRUE(is_refused(offer({magic, 1, 1, 0}, 7), EINVAL, "room for 28 bytes"));
}

} // namespace
} // namespace ridge::test
