// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The kernel data path: a process whose queues the kernel holds, and for which it posts and polls.
#pragma once

#include "rdma/client.hpp"
#include "runtime/table.hpp"

namespace ridge::rdma {

class RelayedClient final : public Client {
public:
	explicit RelayedClient(Adapter &adapter) : Client(adapter, Kind::relayed) {}

	Result<abi::UserQp> read_qp(ib_udata *udata, const queue::QpDemand &demand) const override;
	Result<AnyHandle> charge_for_queue(std::size_t bytes) override;
	Result<AnyHandle> charge_for_address() override;

	Status post(Qp &qp, const ib_send_wr *requests, const ib_send_wr **refused) override;
	Status post(Qp &qp, const ib_recv_wr *requests, const ib_recv_wr **refused) override;
	Status post(Srq &srq, const ib_recv_wr *requests, const ib_recv_wr **refused) override;
	int poll(Cq &cq, int wanted, ib_wc *completions) override;
	void wait_for_polls() override { const auto held = poll_lock_.hold(); }

private:
	// Bytes that count against the process's limit of locked memory.
	using Charge = Lease<RelayedClient, std::size_t>;
	friend Charge;
	Result<Charge> charge(std::size_t bytes);
	void take_back(std::size_t bytes);

	Result<ib_qp *> stand_in_of_this_thread();

	Handle<mm_struct, mmdrop> memory_{grab_current_mm()};
	Mutex<"ridge.relay.charge"> charge_lock_; // Guards charged_.
	std::size_t charged_ = 0;

	Mutex<"ridge.relay.poll"> poll_lock_; // Held throughout a poll, and guards stand_ins_.
	OwningTable<ib_qp> stand_ins_;	      // By thread.
};

} // namespace ridge::rdma
