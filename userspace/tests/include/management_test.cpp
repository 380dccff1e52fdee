// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What only the kernel posts: packets on QP0 and QP1, and drain markers.
#include "bench.hpp"

namespace ridge::test {
namespace {

struct Management : testing::Test {
	Management() { KernelEnv::management_route = gsi_route; }

	const ManagementRoute gsi_route{
		false, 2, 0x8001, 0x80010000, {0xfe, 0x80, 0, 0, 0, 0, 0, 0, 9, 9, 9, 9, 8, 8, 8, 8}};
	TestCq<KernelEnv> cq{Format::connectx};
	AddressHandle handle{encode_address_vector(Format::connectx, sample_path(false)), 0, 0};
};

TEST_F(Management, DirectedRouteOnConnectx)
{
	TestQp qp{cq, demand_of(Transport::management)};
	KernelEnv::management_route->is_smi = true;
	handle.vector.set(hw::AddressVector::dlid, 0xffff).set(hw::AddressVector::service_level, 0);
	qp.qp.set_next_psn(0x1ffffff);
	qp.post(datagram_request(handle), 2);
	EXPECT_THAT(qp.send_wqe(0, 18),
		    ElementsAre(0x0a, 5, 0x3000c, 0xffff0000, 0x8000001c, 0xf002ffff, 0x0048ffff, 0x64008001,
				0x777, 0xffffff, 0x11223344, 0, 0x100, 0xaaaa0001, 0x11111111, 0x22222222,
				0x80000004, 0));
	EXPECT_EQ(qp.send_wqe(1, 10)[9], 0U);
}

TEST_F(Management, GlobalRouteSpillsIntoASecondBlock)
{
	TestQp qp{cq, demand_of(Transport::management)};
	handle.vector = encode_address_vector(Format::connectx, sample_path(true));
	ibv_send_wr request = datagram_request(handle, IBV_WR_SEND_WITH_IMM, 0x80000000);
	request.send_flags = IBV_SEND_SOLICITED;
	qp.post(request);
	EXPECT_THAT(
		qp.send_wqe(0, 30),
		ElementsAreArray<u32>({0x0b,	   8,	       0x500,	   0x12340000, 0x8000002c, 0x20531234,
				       0x00530003, 0x69abcdef, 0x011c1b40, 0xfe800000, 0,	   0x09090909,
				       0x08080808, 0xfe800000, 0,	   0x01020304, 0x8000001c, 0x05060708,
				       0x65808001, 0x777,      0,	   0x80010000, 1,	   0x1234abcd,
				       0x100,	   0xaaaa0001, 0x11111111, 0x22222222, 0x80000004, 0}));
}

TEST_F(Management, InfiniHostGathersTheHeadersFromItsBuffer)
{
	TestCq<KernelEnv> arbel{Format::arbel};
	TestQp qp{arbel, demand_of(Transport::management, 4, 1)};
	qp.post(datagram_request(handle), 2);
	EXPECT_THAT(qp.send_wqe(1, 14),
		    ElementsAre(0x180, 0, 0x508, 0x12340000, 28, 0xb0ffe400, 0, 0x280, 0x100, 0xaaaa0001,
				0x11111111, 0x22222222, 0x80000004, 0));
	EXPECT_THAT(dwords_at(qp.pages.at(0x280), 7),
		    ElementsAre(0x20521234, 0x00480003, 0x64008001, 0x777, 1, 0x11223344, 1));
}

TEST_F(Management, RefusesAPacketWithNoRoute)
{
	TestQp qp{cq, demand_of(Transport::management)};
	KernelEnv::management_route->virtual_lane = 15;
	EXPECT_EQ(qp.post(datagram_request(handle)), Error::invalid);
	KernelEnv::management_route.reset();
	EXPECT_EQ(qp.post(datagram_request(handle)), Error::invalid);
	EXPECT_THAT(Recorder::take(), IsEmpty());
}

TEST_F(Management, AnyQpInErrorTakesTheKernelsDrainMarker)
{
	for (const Transport transport : {Transport::ud, Transport::management}) {
		TestQp qp{cq, demand_of(transport)};
		const ibv_send_wr marker = send_request(IBV_WR_RDMA_WRITE, {}, 0);
		EXPECT_EQ(qp.post(marker), Error::invalid);
		qp.qp.enter(QpState::error);
		EXPECT_EQ(qp.post(marker), Error::none);
		EXPECT_THAT(qp.send_wqe(0, 2), ElementsAre(0x0a, 4));
	}
}

TEST_F(Management, TheKernelHasNoInlineData)
{
	TestQp qp{cq, demand_of(Transport::rc, 4, 1, 512)};
	EXPECT_EQ(qp.post(send_request(IBV_WR_SEND, {&first_entry, 1}, IBV_SEND_INLINE)), Error::invalid);
}

} // namespace
} // namespace ridge::test
