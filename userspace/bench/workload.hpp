// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// One row of the benchmark: a round posts requests, has the card check and complete them, and polls.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "card.hpp"

namespace ridge::bench {

struct Row {
	enum Step : u8 { post = 1, poll = 2, empty_poll = 4 };
	enum Work : u8 { write, inline_write, datagram, receive, shared_receive };

	std::string_view name;
	u32 measured; // steps
	Work work = write;
	u32 list_length = 1;
	bool polls_16 = false;
	// With the ibv_wr_* API and extended polling, if the provider has thread domains.
	bool is_extended = false;
	bool batches_16 = false; // in that API alone
	bool has_thread_domain = false;
	// If not 0, the requests go to so many QPs in turn.
	u32 qp_count = 0;
};

class alignas(64) Workload {
public:
	static constexpr u32 round_length = 128;

	Workload(ibv_context *context, const Row &row);
	Workload(const Workload &) = delete;

	// Returns the nanoseconds that the measured steps took. Callgrind counts only those steps.
	double run_round();

private:
	bool is_receiving() const { return row_.work == Row::receive || row_.work == Row::shared_receive; }
	void create_queues(ibv_context *context);
	void prepare_requests();
	template <class Action> double measure(Row::Step step, Action action);
	double post();
	void run_card();
	double poll();

	const Row row_;
	bool is_extended_ = false;
	u64 serial_ = 0;
	ibv_ah *address_ = nullptr;
	ibv_cq *cq_ = nullptr;
	std::vector<ibv_qp *> qps_;
	std::array<ibv_qp *, round_length> targets_{};
	std::array<u64, round_length> payloads_{};
	std::array<ibv_sge, round_length> entries_{};
	std::array<ibv_send_wr, round_length> sends_{};
	std::array<ibv_recv_wr, round_length> receives_{};
	std::array<ibv_wc, round_length> completions_{};
};

} // namespace ridge::bench
