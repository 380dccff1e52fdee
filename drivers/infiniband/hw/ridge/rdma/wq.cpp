// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rdma/wq.hpp"

#include "rdma/cq.hpp"

namespace ridge::rdma {

Result<ib_wq *> Wq::add(ib_pd &pd, ib_wq_init_attr &init, ib_udata *udata)
{
	TRY(require(udata && Context::of(*udata).client().has_own_queues(), EOPNOTSUPP,
		    "a WQ needs a process that posts for itself"));
	return allocate(pd.device, Pd::of(&pd), init, *udata);
}

Status Wq::check_table(const ib_device &device, const ib_rwq_ind_table_init_attr &table)
{
	const u32 size = 1U << table.log_ind_tbl_size, first = table.ind_tbl[0]->wq_num;
	const u32 most = Device::of(&device).capabilities().ethernet.max_spread;
	TRY(require(size <= most, EINVAL, "a table of %u WQs; the limit is %u", size, most));
	for (u32 index = 0; index < size; ++index)
		TRY(require(first % size == 0 && table.ind_tbl[index]->wq_num == first + index, EINVAL,
			    "a table's WQs must have consecutive numbers, from a multiple of its size"));
	return {};
}

Status Wq::start(const Pd &pd, ib_wq_init_attr &init, ib_udata &udata)
{
	const Capabilities &can = device_.capabilities();
	Context &context = Context::of(udata);
	Client &client = context.client();
	const Cq &cq = Cq::of(init.cq);
	const u32 known_flags = can.ethernet.keeps_fcs ? u32{IB_WQ_FLAGS_SCATTER_FCS} : 0;
	TRY(require(init.wq_type == IB_WQT_RQ && (init.create_flags & ~known_flags) == 0, EOPNOTSUPP,
		    "there are no WQs of type %u with flags %#x", init.wq_type, init.create_flags));
	TRY(require(&pd.client() == &client && &cq.client() == &client, EINVAL,
		    "a WQ's PD or CQ is another client's"));

	const abi::UserWq user = TRY(abi::decode_wq(udata, can, init.max_wr, init.max_sge));
	number_ = TRY(context.wq_numbers().take(user.range_size));
	RequestedMemory memory{client, user.ring, user.record};
	TRY(qp_.prepare({.kind = QpKind::raw,
			 .no_prefetch = true,
			 .keeps_fcs = init.create_flags != 0,
			 .chosen_number = number_->number,
			 .geometry = user.geometry,
			 .pd = pd.number(),
			 .uar = client.uar(),
			 .send_cq = cq.number(),
			 .receive_cq = cq.number()},
			memory));
	ib().wq_num = raw(qp_.number());
	ib().state = IB_WQS_RESET;
	ib().event_handler = init.event_handler;
	return qp_.start();
}

Status Wq::modify(const ib_wq_attr &attributes, u32 mask, ib_udata &udata)
{
	TRY(abi::decode_nothing(udata));
	TRY(require(!(mask & IB_WQ_FLAGS), EOPNOTSUPP, "WQ %#x: its flags cannot change", ib().wq_num));

	const auto held = lock_.hold();
	const ib_wq_state from = ib().state, to = mask & IB_WQ_STATE ? attributes.wq_state : from;
	const bool skips_a_state =
		(from == IB_WQS_ERR && to == IB_WQS_RDY) || (from == IB_WQS_RESET && to == IB_WQS_ERR);
	TRY(require(to <= IB_WQS_ERR && !skips_a_state, EINVAL, "WQ %#x cannot go from state %u to %u",
		    ib().wq_num, from, to));
	TRY(tell_card(to, port_));
	ib().state = to;
	return {};
}

Result<Wq::Use> Wq::use_on(PortNumber port)
{
	const auto held = lock_.hold();
	TRY(require(users_ == 0 || port == port_, EINVAL, "WQ %#x is in use on port %u", ib().wq_num, port_));
	if (port != port_)
		TRY(tell_card(IB_WQS_RESET, port_));
	TRY(tell_card(ib().state, port));
	port_ = port;
	++users_;
	return Use{*this, {}};
}

// The WQ runs on, since a reset would lose the card's place in its ring.
void Wq::take_back(User)
{
	const auto held = lock_.hold();
	--users_;
}

Status Wq::tell_card(ib_wq_state state, PortNumber port)
{
	using enum QpState;
	lock_.assert_held();
	const QpState now = qp_.state();
	if (state == IB_WQS_RESET || port == 0)
		return qp_.move(now, reset, {});
	if (state == IB_WQS_ERR)
		return now == ready_to_receive ? qp_.move(now, error, {}) : Status{};
	if (now == ready_to_receive)
		return {};

	TRY(qp_.move(reset, init, {.port = port}));
	const Status started = qp_.move(init, ready_to_receive, {});
	if (!started)
		(void)qp_.move(init, reset, {});
	return started;
}

void Wq::on_qp_event(QpEvent event)
{
	ib_event news{.device = ib().device, .element = {.wq = &ib()}, .event = IB_EVENT_WQ_FATAL};
	if (event >= QpEvent::invalid_request && ib().event_handler)
		ib().event_handler(&news, ib().wq_context);
}

} // namespace ridge::rdma
