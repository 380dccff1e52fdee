// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Queue pairs.
#include "context.hpp"

namespace ridge::provider {

namespace {

std::optional<queue::Transport> transport_of(ibv_qp_type type)
{
	switch (type) {
	case IBV_QPT_RC:
		return queue::Transport::rc;
	case IBV_QPT_UC:
		return queue::Transport::uc;
	case IBV_QPT_UD:
		return queue::Transport::ud;
	default:
		return std::nullopt;
	}
}

queue::QpDemand demand_of(queue::Transport transport, const ibv_qp_init_attr &attributes)
{
	return {.transport = transport,
		.send_requests = attributes.cap.max_send_wr,
		.receive_requests = attributes.cap.max_recv_wr,
		.send_entries = attributes.cap.max_send_sge,
		.receive_entries = attributes.cap.max_recv_sge,
		.inline_bytes = attributes.cap.max_inline_data,
		.uses_srq = attributes.srq != nullptr};
}

template <class Object> bool belongs_to(const Object *object, const ibv_context *context)
{
	return object && object->context == context;
}

} // namespace

int Qp::create(ibv_pd *owner, ibv_qp_init_attr *attributes)
{
	Context &opened = Context::of(owner->context);
	ibv_qp_init_attr wanted = *attributes;
	if (wanted.srq)
		wanted.cap.max_recv_wr = wanted.cap.max_recv_sge = 0;

	const auto transport = transport_of(wanted.qp_type);
	if (!transport)
		return EOPNOTSUPP;
	const auto planned = queue::plan_qp(opened.qp_limits(), demand_of(*transport, wanted));
	if (!planned || !belongs_to(wanted.send_cq, owner->context) ||
	    !belongs_to(wanted.recv_cq, owner->context) ||
	    (wanted.srq && !belongs_to(wanted.srq, owner->context)))
		return EINVAL;
	geometry = *planned;

	// InfiniHost wants a receive record even beside an SRQ.
	if (const int error =
		    allocate(opened.records(), !wanted.srq || opened.format() != queue::Format::connectx))
		return error;

	const Guard guard{opened.qps().mutex};
	if (const int error = opened.abi().create_qp(*owner, *this, wanted))
		return error;
	data_path.init({.format = opened.format(),
			.geometry = geometry,
			.number = QpNumber{qp_num},
			.owner = qp_num,
			.signal_all = wanted.sq_sig_all != 0,
			.buffer = {memory.buffer.data()},
			.uar = opened.uar(),
			.ids = ids.data(),
			.send_record = send_record.data(),
			.receive_record = receive_record.data(),
			.send_cq = &Cq::of(wanted.send_cq).data_path,
			.receive_cq = &Cq::of(wanted.recv_cq).data_path,
			.srq = wanted.srq ? &static_cast<Srq *>(wanted.srq)->data_path : nullptr,
			.blueflame = opened.blueflame()});
	opened.qps()[QpNumber{qp_num}] = &data_path;
	attributes->cap = capacities();
	return 0;
}

int Qp::allocate(Records &records, bool needs_receive_record)
{
	if (const int error = memory.buffer.allocate(geometry.bytes))
		return error;
	if (const int error = ids.allocate(geometry.id_count()))
		return error;
	if (const int error = records.take(send_record, Records::Type::send))
		return error;
	return needs_receive_record ? records.take(receive_record, Records::Type::receive) : 0;
}

int Qp::destroy()
{
	QpTable &table = Context::of(context).qps();
	const Guard guard{table.mutex};
	if (const int error = ibv_cmd_destroy_qp(this))
		return error;
	data_path.enter(queue::QpState::reset);
	table[QpNumber{qp_num}] = nullptr;
	return 0;
}

int Qp::modify(ibv_qp_attr &attributes, int mask)
{
	const Guard guard{transition_mutex_};
	struct ibv_modify_qp command{};
	const int error = ibv_cmd_modify_qp(this, &attributes, mask, &command, sizeof(command));
	if (!error && mask & IBV_QP_STATE)
		data_path.enter(static_cast<queue::QpState>(attributes.qp_state));
	return error;
}

int Qp::query(ibv_qp_attr &attributes, int mask, ibv_qp_init_attr &creation)
{
	struct ibv_query_qp command{};
	const int error = ibv_cmd_query_qp(this, &attributes, mask, &creation, &command, sizeof(command));
	if (!error)
		attributes.cap = creation.cap = capacities();
	return error;
}

ibv_qp_cap Qp::capacities() const
{
	return {.max_send_wr = geometry.send.capacity,
		.max_recv_wr = geometry.receive.capacity,
		.max_send_sge = geometry.send.max_entries,
		.max_recv_sge = srq ? 0 : geometry.receive.max_entries,
		.max_inline_data = geometry.max_inline};
}

} // namespace ridge::provider
