// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ConnectX send WQEs, against the bytes that the card expects.
#include <numeric>

#include "bench.hpp"

namespace ridge::test {
namespace {

constexpr u32 stamp = 0xffffffff;

struct ConnectxSend : testing::Test {
	TestCq<UserEnv> cq{Format::connectx};
	std::array<u8, 1024> data = counting_bytes();

	static std::array<u8, 1024> counting_bytes()
	{
		std::array<u8, 1024> bytes{};
		std::iota(bytes.begin(), bytes.end(), 0);
		return bytes;
	}
	ibv_sge piece(u32 offset, u32 length) { return {reinterpret_cast<u64>(&data[offset]), length, 0}; }
};

TEST_F(ConnectxSend, StartsWithEveryWqeInvalidAndStamped)
{
	TestQp qp{cq, demand_of(Transport::rc, 4, 10)};
	for (u32 index = 0; index < qp.geometry.send.depth; ++index) {
		const Dwords wqe = qp.send_wqe(index, 64);
		EXPECT_THAT((Dwords{wqe[0], wqe[16], wqe[32], wqe[48]}),
			    ElementsAre(0x80000000, stamp, stamp, stamp));
	}
}

TEST_F(ConnectxSend, WriteWithImmediate)
{
	TestQp qp{cq, demand_of(Transport::rc)};
	const unsigned flags = IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | IBV_SEND_FENCE;
	ASSERT_EQ(qp.post(send_request(IBV_WR_RDMA_WRITE_WITH_IMM, {&first_entry, 1}, flags)), Error::none);
	EXPECT_THAT(qp.send_wqe(0, 12),
		    ElementsAre(0x09, 0x43, 0x0e, 0x1234abcd, 0x55555555, 0x66666668, 0xbbbb0001, 0, 0x100,
				0xaaaa0001, 0x11111111, 0x22222222));
	EXPECT_THAT(Recorder::take(), ElementsAre("write-write", "write-doorbell", "14=abcdef00"));
}

TEST_F(ConnectxSend, Atomics)
{
	TestQp qp{cq, demand_of(Transport::rc)};
	qp.post(send_request(IBV_WR_ATOMIC_CMP_AND_SWP));
	qp.post(send_request(IBV_WR_ATOMIC_FETCH_AND_ADD));
	EXPECT_THAT(qp.send_wqe(0, 13), ElementsAre(0x11, 4, 0x0c, 0, 0x55555555, 0x66666668, 0xbbbb0001, 0,
						    0xd0d0d0d0, 0xd1d1d1d1, 0xc0c0c0c0, 0xc1c1c1c1, 0x100));
	EXPECT_THAT(qp.send_wqe(1, 13), ElementsAre(0x12, 4, 0x0c, 0, 0x55555555, 0x66666668, 0xbbbb0001, 0,
						    0xc0c0c0c0, 0xc1c1c1c1, 0, 0, 0x100));
}

TEST_F(ConnectxSend, Datagram)
{
	TestQp qp{cq, demand_of(Transport::ud)};
	AddressHandle handle{encode_address_vector(Format::connectx, sample_path(true)), 0, 0};
	qp.post(datagram_request(handle));
	EXPECT_THAT(qp.send_wqe(0, 20),
		    ElementsAre(0x0a, 5, 0x0c, 0, 0x02000042, 0x00831234, 0x00010040, 0x59abcdef, 0xfe800000,
				0, 0x01020304, 0x05060708, 0x777, 0x11223344, 0, 0, 0x100, 0xaaaa0001,
				0x11111111, 0x22222222));
}

TEST_F(ConnectxSend, SignalsEveryRequestIfAsked)
{
	TestQp qp{cq, demand_of(Transport::rc), {.signal_all = true}};
	qp.post(send_request(IBV_WR_SEND, {}, 0));
	EXPECT_THAT(qp.send_wqe(0, 4), ElementsAre(0x0a, 1, 0x0c, 0));
}

TEST_F(ConnectxSend, DropsEmptyEntries)
{
	TestQp qp{cq, demand_of(Transport::rc, 4, 5)};
	std::array entries{ibv_sge{}, first_entry, ibv_sge{}, second_entry, ibv_sge{}};
	qp.post(send_request(IBV_WR_SEND, entries, 0));
	EXPECT_THAT(qp.send_wqe(0, 12), ElementsAre(0x0a, 3, 0, 0, 0x100, 0xaaaa0001, 0x11111111, 0x22222222,
						    0x200, 0xaaaa0002, 0x33333333, 0x44444444));
}

// The count's top bit would mark inline data.
TEST_F(ConnectxSend, AnEntryOf2GiBHasACountOfZero)
{
	TestQp qp{cq, demand_of(Transport::rc)};
	ibv_sge entry{0x1111111122222222, 1U << 31, 0xaaaa0001};
	ASSERT_EQ(qp.post(send_request(IBV_WR_SEND, {&entry, 1}, 0)), Error::none);
	EXPECT_THAT(qp.send_wqe(0, 8), ElementsAre(0x0a, 2, 0, 0, 0, 0xaaaa0001, 0x11111111, 0x22222222));
}

TEST_F(ConnectxSend, SplitsInlineDataAtEachBlock)
{
	TestQp qp{cq, demand_of(Transport::rc, 4, 3, 200)};
	std::array entries{piece(0, 7), piece(7, 0), piece(7, 101)};
	qp.post(send_request(IBV_WR_SEND, entries, IBV_SEND_INLINE));
	const Dwords wqe = qp.send_wqe(0, 64);
	EXPECT_THAT((Dwords{wqe[1], wqe[4], wqe[5], wqe[15], wqe[16], wqe[17], wqe[32], wqe[33], wqe[48]}),
		    ElementsAre(9, 0x8000002c, 0x00010203, 0x28292a2b, 0x8000003c, 0x2c2d2e2f, 0x80000004,
				0x68696a6b, stamp));
}

TEST_F(ConnectxSend, WindowsInvalidationAndXrc)
{
	TestQp qp{cq, demand_of(Transport::xrc)};
	for (const ibv_wr_opcode opcode : {IBV_WR_BIND_MW, IBV_WR_LOCAL_INV, IBV_WR_SEND_WITH_INV}) {
		ibv_send_wr request = send_request(opcode, {});
		request.invalidate_rkey = 0xeeee0001;
		request.qp_type.xrc.remote_srqn = 0x123456;
		ASSERT_EQ(qp.post(request), Error::none);
	}
	EXPECT_THAT(qp.send_wqe(0, 12),
		    ElementsAre(0x18, 3, 0x1234568c, 0, 0xa0000000, 0xc0000000, 0xeeee0002, 0xaaaa0001,
				0x55555555, 0x66666668, 0, 0x1000));
	EXPECT_THAT(qp.send_wqe(1, 12), ElementsAre(0x1b, 3, 0x1234568c, 0, 0, 0, 0xeeee0001, 0, 0, 0, 0, 0));
	EXPECT_THAT(qp.send_wqe(2, 4), ElementsAre(0x01, 1, 0x1234560c, 0xeeee0001));
}

ibv_send_wr kernel_request(Operation operation, std::span<ibv_sge> entries = {&first_entry, 1})
{
	ibv_send_wr request = send_request(IBV_WR_ATOMIC_CMP_AND_SWP, entries);
	put(reinterpret_cast<u8 *>(&request.opcode), operation);
	return request;
}

QpDemand kernel_demand(Transport transport)
{
	QpDemand demand = demand_of(transport);
	demand.is_privileged = demand.uses_lso = true;
	return demand;
}

TEST_F(ConnectxSend, OnlyAPrivilegedQpRegistersAndMasks)
{
	TestCq<KernelEnv> kernel_cq{Format::connectx};
	TestQp plain{kernel_cq, demand_of(Transport::rc), {.number = 1}},
		qp{kernel_cq, kernel_demand(Transport::rc)};
	for (const ibv_send_wr &request :
	     {kernel_request(Operation::fast_register, {}), kernel_request(Operation::masked_compare_swap),
	      kernel_request(Operation::masked_fetch_add)}) {
		EXPECT_EQ(plain.post(request), Error::invalid);
		EXPECT_EQ(qp.post(request), Error::none);
	}
	EXPECT_THAT(qp.send_wqe(0, 16),
		    ElementsAre(0x19, 4, 0x8c, 0, 0x58000000, 0xeeee0001, 0x77777777, 0x88888880, 0x55555555,
				0x66666668, 0, 0x3000, 0, 12, 0, 0));
	EXPECT_THAT(qp.send_wqe(1, 17), ElementsAre(0x14, 5, 0x0c, 0, 0x55555555, 0x66666668, 0xbbbb0001, 0,
						    0xd0d0d0d0, 0xd1d1d1d1, 0xc0c0c0c0, 0xc1c1c1c1,
						    0xf0f0f0f0, 0xf1f1f1f1, 0xe0e0e0e0, 0xe1e1e1e1, 0x100));
	EXPECT_THAT(qp.send_wqe(2, 13), ElementsAre(0x15, 4, 0x0c, 0, 0x55555555, 0x66666668, 0xbbbb0001, 0,
						    0xc0c0c0c0, 0xc1c1c1c1, 0xe0e0e0e0, 0xe1e1e1e1, 0x100));

	kernel_cq.produce({0xabcdef, 0, 0, 0, 0, 0, 0, 0x59});
	kernel_cq.produce({0xabcdef, 0, 0, 0, 0, 0, 1 << 16, 0x54});
	const auto done = kernel_cq.poll();
	EXPECT_THAT((Dwords{done.at(0).opcode, done.at(1).opcode, done.at(1).byte_len}),
		    ElementsAre(10, 11, 8));
}

// A fence takes a request out of its shape, and changes one bit.
TEST_F(ConnectxSend, AStorageListIsWrittenAsByTheGeneralCode)
{
	TestCq<KernelEnv> kernel_cq{Format::connectx};
	TestQp plain{kernel_cq, demand_of(Transport::rc), {.number = 1}},
		shaped{kernel_cq, kernel_demand(Transport::rc), {.number = 2}},
		fenced{kernel_cq, kernel_demand(Transport::rc)};
	std::array list{kernel_request(Operation::fast_register, {}),
			kernel_request(Operation::send_invalidate)};
	list[0].next = &list[1];
	const ibv_send_wr *refused = nullptr;
	const auto post = [&](auto &qp) {
		return Calls<KernelEnv>::send(Format::connectx, &qp.qp, list.data(), &refused);
	};
	EXPECT_EQ(post(plain), Error::invalid);
	EXPECT_EQ(refused, list.data());
	ASSERT_EQ(post(shaped), Error::none);
	for (ibv_send_wr &request : list)
		request.send_flags |= IBV_SEND_FENCE;
	ASSERT_EQ(post(fenced), Error::none);

	for (const auto &[index, dwords] : {std::pair{0, 16}, {1, 8}}) {
		Dwords expected = fenced.send_wqe(index, dwords);
		expected[1] ^= 0x40;
		EXPECT_EQ(shaped.send_wqe(index, dwords), expected);
	}
	EXPECT_THAT(shaped.send_wqe(1, 4), ElementsAre(0x01, 2, 0x0c, testing::Ne(0U)));
}

TEST_F(ConnectxSend, ChecksumsNeedTheCapabilityInAProcess)
{
	AddressHandle handle{};
	ibv_send_wr request = datagram_request(handle);
	request.send_flags |= IBV_SEND_IP_CSUM;
	TestQp plain{cq, demand_of(Transport::ud)},
		able{cq, demand_of(Transport::ud), {.offloads_checksums = true}};
	EXPECT_EQ(plain.post(request), Error::invalid);
	EXPECT_EQ(able.post(request), Error::none);
	EXPECT_THAT(able.send_wqe(0, 3), ElementsAre(0x0a, 5, 0x3c));
}

// Reassembles the inline data of the first WQE, as the card does.
std::vector<u8> inline_data_of(TestQp<UserEnv> &qp, u32 offset)
{
	std::vector<u8> found;
	const u8 *wqe = qp.send_bytes(0);
	const u32 size = (qp.send_wqe(0, 2)[1] & 0x3f) * 16;
	while (offset < size) {
		const u32 count = dwords_at(wqe + offset, 1)[0] & 0x3ff;
		EXPECT_LE(offset % 64 + 4 + count, 64U);
		found.insert(found.end(), wqe + offset + 4, wqe + offset + 4 + count);
		offset = align_up(offset + 4 + count, 16);
	}
	return found;
}

// An RDMA write of as much would be 1024 bytes, whose size the control segment cannot state.
TEST_F(ConnectxSend, ASendCarries928BytesInline)
{
	for (const u32 demanded : {500, 928}) {
		TestQp qp{cq, demand_of(Transport::rc, 4, 1, demanded)};
		EXPECT_EQ(qp.geometry.max_inline, std::max(demanded, 912U));
		ibv_sge entry = piece(0, 928);
		EXPECT_EQ(qp.post(send_request(IBV_WR_RDMA_WRITE, {&entry, 1}, IBV_SEND_INLINE)),
			  Error::invalid);
		ASSERT_EQ(qp.post(send_request(IBV_WR_SEND, {&entry, 1}, IBV_SEND_INLINE)), Error::none);
		EXPECT_EQ(qp.send_wqe(0, 2)[1], 63U);
		EXPECT_EQ(inline_data_of(qp, 16), std::vector(data.begin(), data.begin() + 928));
	}
	EXPECT_FALSE(plan_qp(limits_of(Format::connectx), demand_of(Transport::rc, 4, 1, 929)));
}

TEST_F(ConnectxSend, CarriesEveryInlineLengthThatItPromises)
{
	for (u32 length = 0; length <= 912; ++length) {
		TestQp qp{cq, demand_of(Transport::rc, 1, 1, length)};
		ASSERT_GE(qp.geometry.max_inline, length);
		ibv_sge entry = piece(0, qp.geometry.max_inline + 1);
		ASSERT_EQ(qp.post(send_request(IBV_WR_RDMA_WRITE, {&entry, 1}, IBV_SEND_INLINE)),
			  Error::invalid);
		entry.length = length;
		ASSERT_EQ(qp.post(send_request(IBV_WR_RDMA_WRITE, {&entry, 1}, IBV_SEND_INLINE)),
			  Error::none);
		ASSERT_EQ(inline_data_of(qp, 32), std::vector(data.begin(), data.begin() + length));
	}
}

// The card may see any store made since the last barrier, and miss any other. So a block's first dword may
// change only if the rest of the block was final at that barrier, and the owner bit only if all else was.
template <class Env> void expect_safe_to_prefetch(TestQp<Env> &qp, const ibv_send_wr &request)
{
	const u32 count = (1U << qp.geometry.send.log_stride) / 4;
	std::vector<Dwords> views{qp.send_wqe(0, count)};
	Recorder::observer = [&](const std::string &) { views.push_back(qp.send_wqe(0, count)); };
	ASSERT_EQ(qp.post(request), Error::none);
	Recorder::observer = nullptr;

	const Dwords final = views.back();
	for (std::size_t step = 1; step < views.size(); ++step) {
		for (u32 first = 0; first < count; first += 16) {
			if (views[step][first] == views[0][first])
				continue;
			const u32 end = first == 0 ? count : first + 16;
			EXPECT_TRUE(std::equal(&final[first + 1], final.data() + end,
					       &views[step - 1][first + 1]))
				<< "the block at dword " << first << " was opened early";
		}
	}
}

TEST_F(ConnectxSend, OpensEachBlockLast)
{
	std::vector<ibv_sge> entries(12, first_entry);
	TestQp gathering{cq, demand_of(Transport::rc, 4, 12)};
	expect_safe_to_prefetch(gathering, send_request(IBV_WR_RDMA_WRITE, entries));

	ibv_sge entry = piece(1, 200);
	TestQp inlining{cq, demand_of(Transport::rc, 4, 1, 200)};
	expect_safe_to_prefetch(inlining, send_request(IBV_WR_SEND, {&entry, 1}, IBV_SEND_INLINE));

	AddressHandle handle{encode_address_vector(Format::connectx, sample_path(true)), 0, 0};
	TestQp datagram{cq, demand_of(Transport::ud)};
	expect_safe_to_prefetch(datagram, datagram_request(handle));

	TestCq<KernelEnv> kernel_cq{Format::connectx};
	TestQp management{kernel_cq, demand_of(Transport::management)};
	KernelEnv::management_route = ManagementRoute{};
	expect_safe_to_prefetch(management, datagram_request(handle));
}

TEST_F(ConnectxSend, CarriesLsoHeadersOfEveryLength)
{
	TestCq<KernelEnv> kernel_cq{Format::connectx};
	AddressHandle handle{};
	ibv_send_wr request = datagram_request(handle, IBV_WR_TSO);
	for (u16 length = 40; length <= 173; ++length) {
		TestQp qp{kernel_cq, kernel_demand(Transport::ud)};
		request.tso = {data.data(), length, 2004};
		const u32 end = align_up(68 + length, 16);
		if (end == 256) {
			EXPECT_EQ(qp.post(request), Error::invalid);
			continue;
		}
		expect_safe_to_prefetch(qp, request);
		const Dwords wqe = qp.send_wqe(0, 64);
		ASSERT_THAT((Dwords{wqe[0], wqe[1], wqe[16], wqe[end / 4]}),
			    ElementsAre(length > 60 ? 0x4e : 0x0e, end / 16 + 1, 2004 << 16 | length, 0x100));
		ASSERT_EQ(std::memcmp(qp.send_bytes(0) + 68, data.data(), length), 0);
	}
}

TEST_F(ConnectxSend, KeepsThePrefetchWindowStampedAndFlipsOwnersEachLap)
{
	// WQEs of two to four blocks, and of six.
	for (const u32 count : {6, 8, 14, 22}) {
		TestQp qp{cq, demand_of(Transport::rc, 4, count)};
		std::vector<ibv_sge> entries(count, first_entry);
		const u32 depth = qp.geometry.send.depth, stride = 1U << qp.geometry.send.log_stride;
		for (u32 counter = 0; counter < 3 * depth; counter += 2) {
			ASSERT_EQ(qp.post(send_request(IBV_WR_SEND, entries), 2), Error::none);
			EXPECT_EQ(qp.send_wqe(counter % depth, 1)[0], (counter / depth % 2) << 31 | 0x0a);
			for (u32 ahead = 2; ahead < 2 + 2048 / stride + 1; ++ahead) {
				const u8 *wqe = qp.send_bytes((counter + ahead) % depth);
				for (u32 offset = 64; offset < stride; offset += 64)
					ASSERT_EQ(dwords_at(wqe + offset, 1)[0], stamp) << count;
			}
			cq.produce({0xabcdef, 0, 0, 0, 0, 0, (counter + 1) << 16, 0x4a});
			ASSERT_THAT(cq.poll_ids(), ElementsAre(1));
		}
	}
}

TEST_F(ConnectxSend, ARefusedRequestLeavesItsStamps)
{
	TestQp qp{cq, demand_of(Transport::rc, 4, 6)};
	std::vector<ibv_sge> entries(6, first_entry);
	entries[0].length = 0x80000001;
	EXPECT_EQ(qp.post(send_request(IBV_WR_SEND, entries)), Error::invalid);
	EXPECT_EQ(qp.send_wqe(0, 17)[16], stamp);
}

TEST_F(ConnectxSend, BlueFlameUsesAlternateHalvesAndMatchesTheRing)
{
	TestQp qp{cq, demand_of(Transport::rc, 4, 1, 8), {.blueflame_size = 512}};
	ibv_sge entry = piece(0, 8);
	for (u32 counter = 0; counter < 3; ++counter) {
		qp.post(send_request(IBV_WR_SEND, {&entry, 1}, IBV_SEND_INLINE));
		EXPECT_THAT(Recorder::take(), ElementsAre("write-write", "lock-blueflame", "flush"));
		EXPECT_THAT(qp.send_wqe(counter, 7), ElementsAre(counter << 8 | 0x0a, 0xabcdef02, 0, 0,
								 0x80000008, 0x00010203, 0x04050607));
		EXPECT_EQ(dwords_at(&qp.blueflame_register[counter % 2 * 32], 16), qp.send_wqe(counter, 16));
	}
}

TEST_F(ConnectxSend, BlueFlameWithoutALockHasItsOwnBarrier)
{
	TestQp qp{cq, demand_of(Transport::rc), {.blueflame_size = 512}};
	qp.blueflame.init(qp.blueflame_register.data(), 512, false);
	Recorder::observer = [&](const std::string &step) {
		EXPECT_EQ(qp.blueflame_register[0] != 0, step == "flush");
	};
	qp.post(send_request(IBV_WR_RDMA_READ));
	EXPECT_THAT(Recorder::take(), ElementsAre("write-write", "write-blueflame", "flush"));
}

TEST_F(ConnectxSend, BlueFlameIsForOneSmallSelfContainedRequest)
{
	TestQp qp{cq, demand_of(Transport::rc, 16, 1, 400), {.blueflame_size = 512}};
	const auto uses_blueflame = [&](const ibv_send_wr &request, u32 count = 1) {
		EXPECT_EQ(qp.post(request, count), Error::none);
		return Recorder::take().back() == "flush";
	};
	ibv_sge fits = piece(0, 224), too_long = piece(0, 225);
	EXPECT_TRUE(uses_blueflame(send_request(IBV_WR_SEND, {&fits, 1}, IBV_SEND_INLINE)));
	EXPECT_TRUE(uses_blueflame(send_request(IBV_WR_RDMA_READ)));
	EXPECT_FALSE(uses_blueflame(send_request(IBV_WR_SEND, {&too_long, 1}, IBV_SEND_INLINE)));
	EXPECT_FALSE(uses_blueflame(send_request(IBV_WR_SEND, {&fits, 1}, IBV_SEND_INLINE), 2));
	EXPECT_FALSE(uses_blueflame(send_request(IBV_WR_SEND)));
}

} // namespace
} // namespace ridge::test
