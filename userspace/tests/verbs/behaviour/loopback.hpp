// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Two QPs on one port of the first device, or of the one that RIDGE_TEST_DEVICE names.
#pragma once

#include "markers/markers.hpp"
#include "support/verbs.hpp"

namespace ridge::test {

// Long enough for the card to have done something that it should not.
inline constexpr std::chrono::milliseconds quiet_time{150};
inline constexpr std::chrono::milliseconds no_time{0};

std::string device_under_test();

// One QP with a CQ and memory of its own.
struct End {
	static constexpr u32 memory_size = 2 * page_size;
	static constexpr ibv_qp_cap usual_capacities{8, 8, 4, 4, 64};

	End(const Port &port, ibv_qp_type type, ibv_srq *srq = nullptr, ibv_cq *shared_cq = nullptr,
	    ibv_qp_cap wanted = usual_capacities);

	// These return the verb's result.
	int post(ibv_send_wr request) const;
	int post(ibv_recv_wr request) const;

	// Signaled, on the first `length` bytes of this end's memory. Valid until the next call.
	ibv_send_wr request(ibv_wr_opcode opcode, u64 id, u32 length = 8);
	ibv_send_wr request(ibv_wr_opcode opcode, u64 id, const Memory &remote, u32 offset = 0,
			    u32 length = 8);
	ibv_recv_wr receive(u64 id, u32 length = page_size);

	ibv_qp_state state() const;
	ibv_qp_attr query() const;
	int modify(ibv_qp_attr attributes, int mask) const;

	Memory memory;
	Cq cq;
	ibv_qp_cap capacities;
	Owned<ibv_qp> qp;
	ibv_sge entry{};
};

// Waits for the next completion.
testing::AssertionResult completes(const Cq &cq, u64 id, ibv_wc_status status = IBV_WC_SUCCESS);
testing::AssertionResult stays_empty(const Cq &cq);
bool is_zero(std::span<const u8> bytes);
// Bytes that differ for each seed and each place.
void fill(std::span<u8> bytes, u64 seed);
bool is_same(std::span<const u8> one, std::span<const u8> other);

class Loopback : public testing::Test {
protected:
	Connection to(const End &peer) const
	{
		return {.path = port.path_to(port.address), .peer_qp = peer.qp->qp_num};
	}
	void join(const End &one, const End &other) const;
	Owned<ibv_ah> create_ah(ibv_ah_attr path) const;
	static ibv_send_wr datagram(End &from, ibv_ah *ah, u32 qp, u64 id, u32 length = 8,
				    u32 qkey = test_qkey);

	Port port{device_under_test()};
};

// With a connected pair of RC QPs.
class Connected : public Loopback {
protected:
	Connected() { join(client, server); }

	End client{port, IBV_QPT_RC};
	End server{port, IBV_QPT_RC};
};

} // namespace ridge::test
