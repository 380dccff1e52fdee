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
	case IBV_QPT_RAW_PACKET:
		return context.has_ethernet() ? std::optional{queue::Transport::raw} : std::nullopt;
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

bool offloads_ipoib_checksums(const Context &context, ibv_qp_type type)
{
	return type == IBV_QPT_UD && context.has(IBV_DEVICE_UD_IP_CSUM);
}

bool has_its_objects(const ibv_qp_init_attr_ex &wanted, const ibv_context *context)
{
	return wanted.comp_mask & IBV_QP_INIT_ATTR_PD && belongs_to(wanted.pd, context) &&
	       belongs_to(wanted.send_cq, context) && belongs_to(wanted.recv_cq, context) &&
	       (!wanted.srq ||
		(belongs_to(wanted.srq, context) && as<Srq>(wanted.srq).srq_type == IBV_SRQT_BASIC));
}

} // namespace

Status Qp::create(ibv_context *owner, ibv_qp_init_attr_ex *attributes)
{
	constexpr u32 spreading = IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH;
	// No verb here asks for TSO, but the mlx4 provider takes a size for its headers on any QP.
	constexpr u32 known = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD | IBV_QP_INIT_ATTR_CREATE_FLAGS |
			      IBV_QP_INIT_ATTR_SEND_OPS_FLAGS | IBV_QP_INIT_ATTR_MAX_TSO_HEADER | spreading;
	Context &opened = Context::of(owner);
	const auto transport = transport_of(opened, attributes->qp_type);
	TRY(require(transport && check_comp_mask(attributes->comp_mask, known), EOPNOTSUPP));
	TRY(opened.map_pages());

	ibv_qp_init_attr_ex wanted = *attributes;
	wanted.comp_mask &= ~IBV_QP_INIT_ATTR_MAX_TSO_HEADER;
	spreads_ = wanted.comp_mask & spreading;
	if (spreads_) {
		TRY(require(transport == queue::Transport::raw &&
			    (wanted.comp_mask & spreading) == spreading &&
			    wanted.comp_mask & IBV_QP_INIT_ATTR_PD));
		TRY(require(belongs_to(wanted.pd, owner) && belongs_to(wanted.rwq_ind_tbl, owner)));
		TRY(create_spreader(*this, *owner, wanted));
	} else if (wanted.qp_type == IBV_QPT_XRC_RECV) {
		TRY(require(wanted.comp_mask & IBV_QP_INIT_ATTR_XRCD && belongs_to(wanted.xrcd, owner)));
		wanted.cap = {};
		TRY(opened.abi().create_qp(opened, *this, wanted));
	} else {
		TRY(create_with_queues(opened, *transport, wanted));
	}
	attributes->cap = capacities();
	return {};
}

Status Qp::create(ibv_context *owner, ibv_qp_open_attr *attributes)
{
	TRY(Context::of(owner).map_pages());
	struct ibv_open_qp command{};
	ib_uverbs_create_qp_resp response{};
	return from_errno(ibv_cmd_open_qp(owner, this, sizeof(verbs_qp), attributes, &command,
					  sizeof(command), &response, sizeof(response)));
}

Status Qp::create_with_queues(Context &context, queue::Transport transport, ibv_qp_init_attr_ex wanted)
{
	if (transport == queue::Transport::xrc) {
		wanted.recv_cq = wanted.send_cq;
		wanted.srq = nullptr;
	}
	const queue::QpDemand demand = demand_of(transport, wanted);
	geometry = TRY(valid(queue::plan_qp(context.qp_limits(), demand)));
	TRY(require(has_its_objects(wanted, &context.verbs())));
	wanted.cap.max_recv_wr = demand.receive_requests;
	wanted.cap.max_recv_sge = demand.receive_entries;

	const bool has_batches = wanted.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	parent.adopt(wanted.pd);
	if (has_batches)
		TRY(batch.allocate(context.format(), geometry, wanted.send_ops_flags));
	TRY(allocate(context));

	const Guard guard{context.qps().mutex};
	TRY(context.abi().create_qp(context, *this, wanted));
	start(context, wanted);
	if (has_batches)
		offer_batches(*this, context.format(), !parent.thread());
	context.qps()[QpNumber{qp.qp_num}] = &data_path;
	return {};
}

Status Qp::allocate(Context &context)
{
	TRY(memory.buffer.allocate(geometry.bytes, &context.arena(), parent.allocator(), BufferUse::qp));
	TRY(ids.allocate(geometry.id_count()));
	TRY(context.records().take(send_record, Records::Type::send, parent.thread()));
	// Arbel wants a receive record even beside an SRQ.
	if (geometry.receive.depth == 0 && !context.traits().labels_records)
		return {};
	return context.records().take(receive_record, Records::Type::receive, parent.thread());
}

void Qp::start(Context &context, const ibv_qp_init_attr_ex &wanted)
{
	ThreadDomain *const thread = parent.thread();
	data_path.init({.format = context.format(),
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
			.offloads_checksums = offloads_ipoib_checksums(context, wanted.qp_type)});
	data_path.send.lock.set_needed(!thread);
	data_path.receive.lock.set_needed(!thread);
	data_path.send.is_beyond_polls = thread && as<Cq>(wanted.send_cq).parent.thread() != thread;
	data_path.receive.is_beyond_polls = thread && as<Cq>(wanted.recv_cq).parent.thread() != thread;
	if (wanted.srq)
		as<Srq>(wanted.srq).complete_on(as<Cq>(wanted.recv_cq));
}

Status Qp::destroy()
{
	QpTable &table = Context::of(qp.context).qps();
	const Guard guard{table.mutex};
	TRY(from_errno(ibv_cmd_destroy_qp(&qp)));
	if (has_queues()) {
		data_path.discard_requests();
		table[QpNumber{qp.qp_num}] = nullptr;
	}
	return {};
}

// The data path cares only whether the QP is in RESET, of which the only way out is INIT, and about its port.
// So any other change takes no lock.
Status Qp::modify(ibv_qp_attr &attributes, int mask)
{
	const ibv_qp_state state = attributes.qp_state;
	const bool restarts = mask & IBV_QP_STATE && (state == IBV_QPS_RESET || state == IBV_QPS_INIT);
	if (!has_queues() || !(restarts || mask & IBV_QP_PORT))
		return send_change(attributes, mask);

	Context &opened = Context::of(qp.context);
	const Guard guard{transition_mutex_};
	TRY(send_change(attributes, mask));
	if (mask & IBV_QP_PORT && opened.has_ethernet()) {
		const bool is_ethernet = TRY(opened.port_facts(attributes.port_num)).is_ethernet();
		data_path.set_link(is_ethernet, is_ethernet ? qp.qp_type == IBV_QPT_RAW_PACKET
							    : offloads_ipoib_checksums(opened, qp.qp_type));
	}
	if (restarts)
		data_path.enter(static_cast<queue::QpState>(state));
	return {};
}

Status Qp::send_change(ibv_qp_attr &attributes, int mask)
{
	struct ibv_modify_qp command{};
	const int error = ibv_cmd_modify_qp(&qp, &attributes, mask, &command, sizeof(command));

	// A dead card has stopped already, and the kernel may no longer answer.
	const bool stops = mask == IBV_QP_STATE &&
			   (attributes.qp_state == IBV_QPS_RESET || attributes.qp_state == IBV_QPS_ERR);
	if (error == EIO && stops && Context::of(qp.context).is_dead())
		return {};
	return from_errno(error);
}

Status Qp::query(ibv_qp_attr &attributes, int mask, ibv_qp_init_attr &creation)
{
	struct ibv_query_qp command{};
	TRY(from_errno(ibv_cmd_query_qp(&qp, &attributes, mask, &creation, &command, sizeof(command))));
	attributes.cap = creation.cap = capacities();
	return {};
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
