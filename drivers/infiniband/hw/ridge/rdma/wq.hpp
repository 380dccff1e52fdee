// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// WQs: the receive queues that an RSS QP spreads frames over. To the card each is a raw QP. That needs a
// port, which a WQ learns only from its first RSS QP.
#pragma once

#include "core/qp.hpp"
#include "rdma/pd.hpp"

namespace ridge::rdma {

class Wq final : public Embedded<Wq, ib_wq>, QpListener {
public:
	// While there is one, the WQ stays on its port.
	struct User {};
	using Use = Lease<Wq, User>;

	static Result<ib_wq *> add(ib_pd &pd, ib_wq_init_attr &init, ib_udata *udata);
	static Status check_table(const ib_device &device, const ib_rwq_ind_table_init_attr &table);

	explicit Wq(ib_wq &wq) : Embedded(wq), device_(Device::of(wq.device)) {}
	Status start(const Pd &pd, ib_wq_init_attr &init, ib_udata &udata);

	Status modify(const ib_wq_attr &attributes, u32 mask, ib_udata &udata);
	Result<Use> use_on(PortNumber port);
	const QpSpec &spec() const { return qp_.spec(); }

private:
	friend Use;
	void take_back(User);
	Status tell_card(ib_wq_state state, PortNumber port);
	void on_qp_event(QpEvent event) override;

	Device &device_;
	Mutex<"ridge.wq"> lock_; // Guards what follows, and the state in the core's part.
	PortNumber port_ = 0;
	u32 users_ = 0;
	WqNumbers::Number number_;
	core::Qp qp_{device_.adapter(), *this};
};

} // namespace ridge::rdma
