// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Queue sizes, which the uverbs ABIs fix, and address vectors.
#include <gmock/gmock.h>

#include "ridge/queue/address.hpp"
#include "ridge/queue/geometry.hpp"

namespace ridge::test {
namespace {

using namespace ridge::queue;
using testing::FieldsAre;

constexpr Limits connectx{Format::connectx, 16351, 32};
constexpr Limits arbel{Format::arbel, 16384, 27, 496};
constexpr Limits tavor{Format::tavor, 65535, 59};

// The fields of a ring are its depth, log_stride, offset, capacity, max_entries and is_shared.

TEST(Geometry, ConnectxKeepsHeadroomAndPutsTheLargerStrideFirst)
{
	const auto small = *plan_qp(connectx, {Transport::rc, 100, 100, 1, 1, 0, false});
	EXPECT_THAT(small.send, FieldsAre(256, 6, 0, 223, 2, false));
	EXPECT_THAT(small.receive, FieldsAre(128, 4, 16384, 128, 1, false));
	EXPECT_EQ(small.max_inline, 28U);
	EXPECT_EQ(small.bytes, 18432U);

	const auto wide = *plan_qp(connectx, {Transport::ud, 1, 2, 1, 9, 0, false});
	EXPECT_THAT(wide.receive, FieldsAre(2, 8, 0, 2, 16, false));
	EXPECT_THAT(wide.send, FieldsAre(32, 7, 512, 15, 4, false));
}

TEST(Geometry, ConnectxHasOneReceiveWqeUnlessThereIsAnSrq)
{
	EXPECT_THAT(plan_qp(connectx, {Transport::rc, 1, 0, 1, 0, 0, false})->receive,
		    FieldsAre(1, 4, 4096, 1, 1, false));
	EXPECT_EQ(plan_qp(connectx, {Transport::rc, 1, 9, 1, 9, 0, true})->receive.bytes(), 0U);
}

TEST(Geometry, ConnectxTakesPerftestsInlineSizes)
{
	EXPECT_EQ(plan_qp(connectx, {Transport::rc, 1, 1, 1, 1, 236, false})->max_inline, 448U);
	EXPECT_EQ(plan_qp(connectx, {Transport::rc, 1, 1, 1, 1, 208, false})->max_inline, 208U);
	EXPECT_EQ(plan_qp(connectx, {Transport::ud, 1, 1, 1, 1, 188, false})->max_inline, 420U);
}

TEST(Geometry, InfiniHostPutsReceivesFirst)
{
	const auto mem_free = *plan_qp(arbel, {Transport::ud, 5, 3, 27, 1, 0, false});
	EXPECT_THAT(mem_free.receive, FieldsAre(4, 6, 0, 4, 3, false));
	EXPECT_THAT(mem_free.send, FieldsAre(8, 9, 512, 8, 27, false));
	EXPECT_EQ(mem_free.max_inline, 428U);

	const auto with_ddr = *plan_qp(tavor, {Transport::rc, 5, 0, 1, 0, 29, false});
	EXPECT_THAT(with_ddr.send, FieldsAre(8, 7, 0, 5, 6, false));
	EXPECT_EQ(with_ddr.receive.capacity, 0U);
}

TEST(Geometry, InfiniHostHasRoomForAnEntryThatWasNotWanted)
{
	EXPECT_EQ(plan_qp(arbel, {Transport::ud, 1, 1, 0, 1, 0, false})->send.log_stride, 7U);
}

TEST(Geometry, GrantsAtLeastTheDemandAndAcceptsWhatItGranted)
{
	for (const Limits &limits : {connectx, arbel, tavor}) {
		for (const Transport transport : {Transport::rc, Transport::uc, Transport::ud}) {
			for (u32 step = 0; step <= 27; ++step) {
				const u32 requests = limits.max_requests * step / 27;
				const auto qp = plan_qp(limits, {transport, requests, requests, step, step,
								 15 * step, false});
				ASSERT_TRUE(qp);
				EXPECT_GE(std::min(qp->send.capacity, qp->receive.capacity), requests);
				EXPECT_GE(std::min(qp->send.max_entries, qp->receive.max_entries), step);
				EXPECT_GE(qp->max_inline, 15 * step);

				const auto again =
					plan_qp(limits, {transport, qp->send.capacity, qp->receive.capacity,
							 qp->send.max_entries, qp->receive.max_entries,
							 qp->max_inline, false});
				ASSERT_TRUE(again);
				EXPECT_EQ(again->bytes, qp->bytes);
			}
		}
	}
}

TEST(Geometry, RefusesWhatIsBeyondTheLimits)
{
	for (const Limits &limits : {connectx, arbel, tavor}) {
		for (const u32 requests : {limits.max_requests + 1, 1U << 31, ~0U}) {
			EXPECT_FALSE(plan_qp(limits, {Transport::rc, requests, 1, 1, 1, 0, false}));
			EXPECT_FALSE(plan_qp(limits, {Transport::rc, 1, requests, 1, 1, 0, false}));
			EXPECT_FALSE(plan_srq(limits, requests, 1));
		}
		for (const u32 entries : {limits.max_entries + 1, 1U << 28, ~0U}) {
			EXPECT_FALSE(plan_qp(limits, {Transport::rc, 1, 1, entries, 1, 0, false}));
			EXPECT_FALSE(plan_qp(limits, {Transport::rc, 1, 1, 1, entries, 0, false}));
			EXPECT_FALSE(plan_srq(limits, 1, entries));
		}
		for (const u32 bytes : {973U, ~0U})
			EXPECT_FALSE(plan_qp(limits, {Transport::rc, 1, 1, 1, 1, bytes, false}));
	}
}

TEST(Geometry, ChecksAProvidersShifts)
{
	const QpDemand demand{Transport::rc, 0, 4, 0, 1, 0, false};
	EXPECT_THAT(adopt_connectx_qp(connectx, demand, 14, 10)->receive,
		    FieldsAre(4, 4, 1 << 24, 4, 1, false));
	for (const u32 depth : {15, 31, 32, 255})
		EXPECT_FALSE(adopt_connectx_qp(connectx, demand, depth, 6));
	for (const u32 stride : {0, 5, 11, 31, 32, 255})
		EXPECT_FALSE(adopt_connectx_qp(connectx, demand, 6, stride));
}

TEST(Geometry, SrqsAndCqsKeepOneEntrySpare)
{
	EXPECT_THAT(*plan_srq(connectx, 8, 1), FieldsAre(16, 5, 0, 15, 1, true));
	EXPECT_THAT(*plan_srq(arbel, 7, 4), FieldsAre(8, 7, 0, 7, 4, true));
	EXPECT_THAT(*plan_srq(tavor, 8, 1), FieldsAre(9, 6, 0, 8, 1, true));
	EXPECT_FALSE(plan_srq(tavor, 8, 32));

	EXPECT_EQ(plan_cq(1023, 1023, 32)->depth, 1024U);
	EXPECT_EQ(plan_cq(1023, 512, 64)->bytes(), 65536U);
	EXPECT_FALSE(plan_cq(1023, 1024, 32));
	EXPECT_FALSE(plan_cq(1023, 0, 32));
}

TEST(StaticRate, NeverExceedsTheRequest)
{
	const auto codes = [](Format format) {
		std::vector<u32> found;
		for (const u32 rate : {1, 2, 4, 8, 16})
			found.push_back(infinihost_rate_code(format, rate, 8));
		return found;
	};
	EXPECT_THAT(codes(Format::tavor), testing::ElementsAre(1, 3, 2, 0, 0));
	EXPECT_THAT(codes(Format::arbel), testing::ElementsAre(2, 1, 3, 0, 0));
}

} // namespace
} // namespace ridge::test
