// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Queue pairs. With the RDMA core's part, one just fits 512 bytes, so what few need is kept apart.
#pragma once

#include "rdma/wq.hpp"
#include "ridge/queue/queue_pair.hpp"
#include "runtime/slab.hpp"

namespace ridge::rdma {

class Cq;

class Qp final : public Embedded<Qp, ib_qp>, QpListener {
public:
	// qp.cpp
	explicit Qp(ib_qp &qp) : Embedded(qp), device_(Device::of(qp.device)) {}
	~Qp();
	Status start(ib_qp_init_attr &init, ib_udata *udata);

	Status attach(const ib_gid &group)
	{
		return device_.adapter().steering().attach(match(group), number());
	}
	Status detach(const ib_gid &group)
	{
		return device_.adapter().steering().detach(match(group), number());
	}

	int post_send(const ib_send_wr *requests, const ib_send_wr **refused)
	{
		if (sends_directly_) [[likely]]
			return -raw(data_path_->post_send(requests, refused));
		return send_indirectly(requests, refused);
	}
	int post_receive(const ib_recv_wr *requests, const ib_recv_wr **refused)
	{
		if (receives_directly_) [[likely]]
			return -raw(data_path_->post_receive(requests, refused));
		return to_errno(client_->post(*this, requests, refused));
	}
	bool route(const ib_ud_wr &request, queue::ManagementRoute &route) const;

	// The card's, which for QP0 and QP1 is not the one that consumers know.
	QpNumber number() const { return qp_->number(); }
	const QpSpec &spec() const { return qp_->spec(); }
	Client &client() const { return *client_; }
	queue::QueuePair<Kernel> &data_path() { return *data_path_; }

	// qp_state.cpp
	Status modify(const ib_qp_attr &attributes, int mask, ib_udata *udata);
	Status query(ib_qp_attr &attributes, ib_qp_init_attr &init);

private:
	// What only the QPs of Ethernet and of device-managed steering have.
	struct Extras {
		Spread spread;
		Array<Wq::Use> wqs; // Outside the reset state.
		Handle<ib_qp, ib_destroy_qp> roce_v2_twin;
		NumberPool::Number steered_number;
		Rule own_datagrams; // Of a QP with such a number, while it can receive.
	};

	Status check_kind(const ib_qp_init_attr &init, const QpSpec &spec) const;
	Status check_parts(const ib_qp_init_attr &init, const QpSpec &spec) const;
	Status prepare_queues(ib_qp_init_attr &init, QpSpec &spec, ib_udata *udata);
	Status prepare_xrc_target(const ib_qp_init_attr &init, QpSpec &spec);
	Status prepare_spreader(const ib_qp_init_attr &init, QpSpec &spec, ib_udata *udata);
	Status add_roce_v2_twin(const ib_qp_init_attr &init);
	Status start_data_path(Cq &send_cq, Cq &receive_cq, ib_srq *srq);
	Match match(const ib_gid &group) const
	{
		return {std::bit_cast<hw::ib::Gid>(group), spec().blocks_loopback, false, qp_->port()};
	}
	int send_indirectly(const ib_send_wr *requests, const ib_send_wr **refused);
	void on_qp_event(QpEvent event) override;

	Status modify_own(const ib_qp_attr &attributes, int mask, ib_udata *udata);
	Status move(QpState from, QpState to, const QpSettings &settings);
	Status check_port(u32 port) const;
	Status read_paths(const ib_qp_attr &attributes, int mask, QpSettings &settings) const;
	Status check_pkey(u32 port, u32 index) const;
	void follow(QpState state, const QpSettings &settings);

	Device &device_;
	Client *client_ = nullptr;
	ib_qp_cap granted_{};
	bool sends_directly_ = false;
	bool receives_directly_ = false;
	// For QP0's and QP1's posts.
	Relaxed<u16> pkey_index_;
	Relaxed<u32> qkey_;
	Box<queue::QueuePair<Kernel>> data_path_; // None if a process has the queues.

	Mutex<"ridge.qp"> lock_; // Serialises modify and query.

	AnyHandle charge_;
	Box<Extras> extras_;
	Slab<core::Qp>::Box qp_;
	Array<u64> request_ids_;
	Kernel::QpTable::Entry pollable_;
};

} // namespace ridge::rdma
