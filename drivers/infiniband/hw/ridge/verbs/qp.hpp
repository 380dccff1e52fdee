// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Queue pairs.
#pragma once

#include "ridge/queue/queue_pair.hpp"
#include "verbs/pd.hpp"

namespace ridge::verbs {

class Cq;

class Qp final : public Embedded<Qp, ib_qp>, public EventListener {
public:
	// qp.cpp
	explicit Qp(ib_qp &qp) : Embedded(qp), device_(Device::of(qp.device)) {}
	~Qp();
	Status start(ib_qp_init_attr &init, ib_udata *udata);

	Status attach(const ib_gid &group);
	Status detach(const ib_gid &group);

	int post_send(const ib_send_wr *requests, const ib_send_wr **refused)
	{
		if (spec_.is_kernel) [[likely]]
			return -raw(data_path_.post_send(requests, refused));
		return relay_sends(requests, refused);
	}
	int post_receive(const ib_recv_wr *requests, const ib_recv_wr **refused)
	{
		if (spec_.is_kernel) [[likely]]
			return -raw(data_path_.post_receive(requests, refused));
		return relay_receives(requests, refused);
	}
	const QpSpec &spec() const { return spec_; }
	Client client() const { return client_; }
	bool route(const ib_ud_wr &request, queue::ManagementRoute &route) const;

	void on_event(const hw::Eqe &event) override;
	void on_card_dead() override;

	// qp_state.cpp
	Status modify(const ib_qp_attr &attributes, int mask, ib_udata *udata);
	Status query(ib_qp_attr &attributes, ib_qp_init_attr &init);

private:
	Status check_creation(const ib_qp_init_attr &init) const;
	Status check_kind(const ib_qp_init_attr &init) const;
	Status start_xrc_target(const ib_qp_init_attr &init);
	Status start_queues(ib_qp_init_attr &init, ib_udata *udata);
	Status take_number(const ib_qp_init_attr &init);
	Status allocate_memory(Cq &send_cq, Cq &receive_cq, ib_srq *srq);
	Status adopt_memory(Context &context, const abi::UserQp &user);
	RecordUse receive_use() const
	{
		return spec_.has_receive_queue() ? RecordUse::receive : RecordUse::idle_receive;
	}

	// relay.cpp
	int relay_sends(const ib_send_wr *requests, const ib_send_wr **refused);
	int relay_receives(const ib_recv_wr *requests, const ib_recv_wr **refused);

	Result<QpChange> check_change(const ib_qp_attr &attributes, int mask) const;
	Status check_paths(QpChange &change) const;
	Status check_pkey(u32 port, u32 index) const;
	Status transition(const QpChange &change);
	void remember(const QpChange &change);
	Status follow_with_port(const QpChange &change);

	Device &device_;
	Client client_ = Client::kernel;
	QpSpec spec_{};
	ib_qp_cap granted_{};
	bool blocks_loopback_ = false;
	queue::QueuePair<Kernel> data_path_;

	// Serialises modify and query, and guards what follows. Posts and events read the relaxed members.
	Mutex<"ridge.qp"> lock_;
	ib_qp_state state_ = IB_QPS_RESET;
	int access_ = 0;
	u8 responder_reads_ = 0;
	Relaxed<PortNumber> port_;
	Relaxed<PortNumber> alternate_port_;
	Relaxed<u16> pkey_index_;
	Relaxed<u32> qkey_;
	Relaxed<bool> owes_last_wqe_event_;

	ObjectTable<QpNumber>::Entry number_;
	MemoryCharge charge_;
	Ring ring_;
	Record send_record_;
	Record receive_record_;
	Array<u64> request_ids_;
	Kernel::QpTable::Entry pollable_;
	EventRouter::Quarantine quarantine_;
	Undo live_;		 // Outside the reset state.
	Port::Opened open_port_; // QP0 keeps its port's link up.
	EventRouter::Subscription subscription_;
};

} // namespace ridge::verbs
