// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Queue pairs.
#include "context.hpp"

namespace ridge::provider {

namespace {

std::optional<queue::Transport> transport_of(const Context &context, ibv_qp_type type)
{
	switch (type) {
	case IBV_QPT_RC:
		return queue::Transport::rc;
	case IBV_QPT_UC:
		return queue::Transport::uc;
	case IBV_QPT_UD:
		return queue::Transport::ud;
	case IBV_QPT_XRC_SEND:
	case IBV_QPT_XRC_RECV:
		return context.has(IBV_DEVICE_XRC) ? std::optional{queue::Transport::xrc} : std::nullopt;
	default:
		return std::nullopt;
	}
}

queue::QpDemand demand_of(queue::Transport transport, const ibv_qp_init_attr_ex &attributes)
{
	const bool receives = !attributes.srq && transport != queue::Transport::xrc;
	return {.transport = transport,
		.send_requests = attributes.cap.max_send_wr,
		.receive_requests = receives ? attributes.cap.max_recv_wr : 0,
		.send_entries = attributes.cap.max_send_sge,
		.receive_entries = receives ? attributes.cap.max_recv_sge : 0,
		.inline_bytes = attributes.cap.max_inline_data,
		.uses_srq = !receives};
}

bool has_its_objects(const ibv_qp_init_attr_ex &wanted, const ibv_context *context)
{
	return wanted.comp_mask & IBV_QP_INIT_ATTR_PD && belongs_to(wanted.pd, context) &&
	       belongs_to(wanted.send_cq, context) && belongs_to(wanted.recv_cq, context) &&
	       (!wanted.srq ||
		(belongs_to(wanted.srq, context) && as<Srq>(wanted.srq).srq_type == IBV_SRQT_BASIC));
}

} // namespace

int Qp::create(ibv_context *owner, ibv_qp_init_attr_ex *attributes)
{
	constexpr u32 known = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD | IBV_QP_INIT_ATTR_CREATE_FLAGS |
			      IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	Context &opened = Context::of(owner);
	const auto transport = transport_of(opened, attributes->qp_type);
	if (!transport || !check_comp_mask(attributes->comp_mask, known))
		return EOPNOTSUPP;

	int error;
	if (attributes->qp_type == IBV_QPT_XRC_RECV) {
		ibv_qp_init_attr_ex wanted = *attributes;
		wanted.cap = {};
		error = wanted.comp_mask & IBV_QP_INIT_ATTR_XRCD && belongs_to(wanted.xrcd, owner)
				? opened.abi().create_qp(opened, *this, wanted)
				: EINVAL;
	} else {
		error = create_with_queues(opened, *transport, *attributes);
	}
	if (!error)
		attributes->cap = capacities();
	return error;
}

int Qp::create(ibv_context *owner, ibv_qp_open_attr *attributes)
{
	struct ibv_open_qp command{};
	ib_uverbs_create_qp_resp response{};
	return ibv_cmd_open_qp(owner, this, sizeof(verbs_qp), attributes, &command, sizeof(command),
			       &response, sizeof(response));
}

int Qp::create_with_queues(Context &context, queue::Transport transport, ibv_qp_init_attr_ex wanted)
{
	if (transport == queue::Transport::xrc) {
		wanted.recv_cq = wanted.send_cq;
		wanted.srq = nullptr;
	}
	const queue::QpDemand demand = demand_of(transport, wanted);
	const auto planned = queue::plan_qp(context.qp_limits(), demand);
	if (!planned || !has_its_objects(wanted, &context.verbs()))
		return EINVAL;
	geometry = *planned;
	wanted.cap.max_recv_wr = demand.receive_requests;
	wanted.cap.max_recv_sge = demand.receive_entries;

	const bool has_batches = wanted.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	parent.adopt(wanted.pd);
	if (const int error =
		    has_batches ? batch.allocate(context.format(), geometry, wanted.send_ops_flags) : 0)
		return error;
	if (const int error = allocate(context))
		return error;

	const Guard guard{context.qps().mutex};
	if (const int error = context.abi().create_qp(context, *this, wanted))
		return error;
	start(context, wanted);
	if (has_batches)
		offer_batches(*this, context.format(), !parent.thread());
	context.qps()[QpNumber{qp.qp_num}] = &data_path;
	return 0;
}

int Qp::allocate(Context &context)
{
	if (const int error = memory.buffer.allocate(geometry.bytes, parent.allocator(), BufferUse::qp))
		return error;
	if (const int error = ids.allocate(geometry.id_count()))
		return error;
	if (const int error = context.records().take(send_record, Records::Type::send, parent.thread()))
		return error;
	// InfiniHost wants a receive record even beside an SRQ.
	if (geometry.receive.depth == 0 && context.format() == queue::Format::connectx)
		return 0;
	return context.records().take(receive_record, Records::Type::receive, parent.thread());
}

void Qp::start(Context &context, const ibv_qp_init_attr_ex &wanted)
{
	ThreadDomain *const thread = parent.thread();
	data_path.init(
		{.format = context.format(),
		 .geometry = geometry,
		 .number = QpNumber{qp.qp_num},
		 .owner = qp.qp_num,
		 .signal_all = wanted.sq_sig_all != 0,
		 .buffer = {memory.buffer.data()},
		 .uar = context.uar(),
		 .ids = ids.data(),
		 .send_record = send_record.data(),
		 .receive_record = receive_record.data(),
		 .send_cq = &as<Cq>(wanted.send_cq).data_path,
		 .receive_cq = &as<Cq>(wanted.recv_cq).data_path,
		 .srq = wanted.srq ? &as<Srq>(wanted.srq).data_path : nullptr,
		 .blueflame = thread ? thread->blueflame() : context.blueflame(),
		 .offloads_checksums = wanted.qp_type == IBV_QPT_UD && context.has(IBV_DEVICE_UD_IP_CSUM)});
	data_path.send.lock.set_needed(!thread);
	data_path.receive.lock.set_needed(!thread);
	if (wanted.srq)
		as<Srq>(wanted.srq).complete_on(as<Cq>(wanted.recv_cq));
}

int Qp::destroy()
{
	QpTable &table = Context::of(qp.context).qps();
	const Guard guard{table.mutex};
	if (const int error = ibv_cmd_destroy_qp(&qp))
		return error;
	if (has_queues()) {
		data_path.enter(queue::QpState::reset);
		table[QpNumber{qp.qp_num}] = nullptr;
	}
	return 0;
}

int Qp::modify(ibv_qp_attr &attributes, int mask)
{
	const Guard guard{transition_mutex_};
	struct ibv_modify_qp command{};
	int error = ibv_cmd_modify_qp(&qp, &attributes, mask, &command, sizeof(command));

	// A dead card has stopped already, and the kernel may no longer answer.
	const bool stops = attributes.qp_state == IBV_QPS_RESET || attributes.qp_state == IBV_QPS_ERR;
	if (error == EIO && mask == IBV_QP_STATE && stops && Context::of(qp.context).is_dead())
		error = 0;
	if (!error && mask & IBV_QP_STATE && has_queues())
		data_path.enter(static_cast<queue::QpState>(attributes.qp_state));
	return error;
}

int Qp::query(ibv_qp_attr &attributes, int mask, ibv_qp_init_attr &creation)
{
	struct ibv_query_qp command{};
	const int error = ibv_cmd_query_qp(&qp, &attributes, mask, &creation, &command, sizeof(command));
	if (!error)
		attributes.cap = creation.cap = capacities();
	return error;
}

ibv_qp_cap Qp::capacities() const
{
	return {.max_send_wr = geometry.send.capacity,
		.max_recv_wr = geometry.receive.capacity,
		.max_send_sge = geometry.send.max_entries,
		.max_recv_sge = qp.srq ? 0 : geometry.receive.max_entries,
		.max_inline_data = geometry.max_inline};
}

} // namespace ridge::provider
