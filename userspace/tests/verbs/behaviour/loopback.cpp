// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "loopback.hpp"

#include <algorithm>
#include <cstring>
#include <thread>

namespace ridge::test {

std::string device_under_test()
{
	const char *name = std::getenv("RIDGE_TEST_DEVICE");
	return name ? name : "";
}

End::End(const Port &port, ibv_qp_type type, ibv_srq *srq, ibv_cq *shared_cq, ibv_qp_cap wanted)
	: memory(port.pd.get(), memory_size),
	  cq(port, std::min<int>(2 * (wanted.max_send_wr + wanted.max_recv_wr) + 128, port.limits.max_cqe))
{
	ibv_cq *completions = shared_cq ? shared_cq : cq.cq.get();
	ibv_qp_init_attr attributes{
		.send_cq = completions, .recv_cq = completions, .srq = srq, .cap = wanted, .qp_type = type};
	qp = own(ibv_create_qp(port.pd.get(), &attributes), "create a QP");
	capacities = attributes.cap;
}

int End::post(ibv_send_wr request) const
{
	ibv_send_wr *refused = nullptr;
	const int error = ibv_post_send(qp.get(), &request, &refused);
	EXPECT_EQ(refused != nullptr, error != 0);
	return error;
}

int End::post(ibv_recv_wr request) const
{
	ibv_recv_wr *refused = nullptr;
	const int error = qp->srq ? ibv_post_srq_recv(qp->srq, &request, &refused)
				  : ibv_post_recv(qp.get(), &request, &refused);
	EXPECT_EQ(refused != nullptr, error != 0);
	return error;
}

ibv_send_wr End::request(ibv_wr_opcode opcode, u64 id, u32 length)
{
	entry = memory.entry(0, length);
	return {.wr_id = id,
		.sg_list = &entry,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED};
}

ibv_send_wr End::request(ibv_wr_opcode opcode, u64 id, const Memory &remote, u32 offset, u32 length)
{
	ibv_send_wr made = request(opcode, id, length);
	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		made.wr.atomic = {remote.address() + offset, 1, 0, remote.region->rkey};
	else
		made.wr.rdma = {remote.address() + offset, remote.region->rkey};
	return made;
}

ibv_recv_wr End::receive(u64 id, u32 length)
{
	entry = memory.entry(0, length);
	return {.wr_id = id, .sg_list = &entry, .num_sge = 1};
}

ibv_qp_state End::state() const
{
	return query().qp_state;
}

ibv_qp_attr End::query() const
{
	constexpr int everything = 2 * IBV_QP_DEST_QPN - 1;
	ibv_qp_attr attributes{};
	ibv_qp_init_attr creation{};
	check(ibv_query_qp(qp.get(), &attributes, everything, &creation), "query a QP");
	return attributes;
}

int End::modify(ibv_qp_attr attributes, int mask) const
{
	return ibv_modify_qp(qp.get(), &attributes, mask);
}

testing::AssertionResult completes(const Cq &cq, u64 id, ibv_wc_status status)
{
	const ibv_wc completion = cq.wait();
	if (completion.wr_id == id && completion.status == status)
		return testing::AssertionSuccess();
	return testing::AssertionFailure()
	       << "request " << completion.wr_id << " completed with " << ibv_wc_status_str(completion.status)
	       << ", not request " << id << " with " << ibv_wc_status_str(status);
}

testing::AssertionResult stays_empty(const Cq &cq)
{
	std::this_thread::sleep_for(quiet_time);
	if (const auto completion = cq.poll())
		return testing::AssertionFailure() << "request " << completion->wr_id << " completed with "
						   << ibv_wc_status_str(completion->status);
	return testing::AssertionSuccess();
}

bool is_zero(std::span<const u8> bytes)
{
	return std::ranges::all_of(bytes, [](u8 byte) { return byte == 0; });
}

void fill(std::span<u8> bytes, u64 seed)
{
	constexpr u64 odd_noise = 0x9e3779b97f4a7c15;
	u64 word = seed;
	for (std::size_t offset = 0; offset < bytes.size(); offset += sizeof(word)) {
		word = (word + 1) * odd_noise;
		std::memcpy(&bytes[offset], &word, std::min(sizeof(word), bytes.size() - offset));
	}
}

bool is_same(std::span<const u8> one, std::span<const u8> other)
{
	return one.size() == other.size() && std::memcmp(one.data(), other.data(), one.size()) == 0;
}

void Loopback::join(const End &one, const End &other) const
{
	connect(one.qp.get(), to(other));
	connect(other.qp.get(), to(one));
}

Owned<ibv_ah> Loopback::create_ah(ibv_ah_attr path) const
{
	return own(ibv_create_ah(port.pd.get(), &path), "create an address handle");
}

ibv_send_wr Loopback::datagram(End &from, ibv_ah *ah, u32 qp, u64 id, u32 length, u32 qkey)
{
	ibv_send_wr request = from.request(IBV_WR_SEND, id, length);
	request.wr.ud = {ah, qp, qkey};
	return request;
}

} // namespace ridge::test
