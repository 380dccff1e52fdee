// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Flows, and the WQs and indirection tables of RSS.
#include "context.hpp"

namespace ridge::provider {

namespace {

struct Flow : ibv_flow, OnHeap {
	Status create(ibv_qp *qp, ibv_flow_attr *attributes)
	{
		return from_errno(ibv_cmd_create_flow(qp, this, attributes, nullptr, 0));
	}
	Status destroy() { return from_errno(ibv_cmd_destroy_flow(this)); }
};

struct IndirectionTable : ibv_rwq_ind_table, OnHeap {
	Status create(ibv_context *owner, ibv_rwq_ind_table_init_attr *attributes)
	{
		// libibverbs builds the command on its stack.
		constexpr u32 most_log_size = 15;
		TRY(require(attributes->log_ind_tbl_size <= most_log_size));
		ib_uverbs_ex_create_rwq_ind_table_resp response{};
		return from_errno(
			ibv_cmd_create_rwq_ind_table(owner, attributes, this, &response, sizeof(response)));
	}
	Status destroy() { return from_errno(ibv_cmd_destroy_rwq_ind_table(this)); }
};

struct ReceiveQueueOf {
	RIDGE_HOT operator queue::ReceiveQueue<Env> &() const { return as<Wq>(wq).data_path.receive; }

	ibv_wq *wq;
};

int post(ibv_wq *wq, ibv_recv_wr *requests, ibv_recv_wr **refused)
{
	using Poster = queue::Poster<Env, queue::connectx::Hardware<Env>::Receiver, ReceiveQueueOf>;
	return raw(Poster::post({wq}, requests, as_read_only(refused)));
}

} // namespace

Status Wq::create(ibv_context *owner, ibv_wq_init_attr *attributes)
{
	Context &opened = Context::of(owner);
	TRY(require(opened.has_ethernet() && attributes->wq_type == IBV_WQT_RQ &&
			    check_comp_mask(attributes->comp_mask, IBV_WQ_INIT_ATTR_FLAGS),
		    EOPNOTSUPP));
	TRY(require(belongs_to(attributes->pd, owner) && belongs_to(attributes->cq, owner)));
	geometry = TRY(valid(queue::plan_wq(opened.qp_limits(), std::max(attributes->max_wr, 1U),
					    std::max(attributes->max_sge, 1U))));

	parent.adopt(attributes->pd);
	TRY(buffer.allocate(geometry.bytes, &opened.arena(), parent.allocator(), BufferUse::qp));
	TRY(ids.allocate(geometry.id_count()));
	TRY(opened.records().take(record, Records::Type::receive, parent.thread()));

	const Guard guard{opened.qps().mutex};
	TRY(create_wq(*this, *owner, *attributes));
	start(opened);
	opened.qps()[QpNumber{wq_num}] = &data_path;
	attributes->max_wr = geometry.receive.capacity;
	attributes->max_sge = geometry.receive.max_entries;
	return {};
}

// Unlike a QP's, its receives are posted in any state. The card reads none until the WQ is ready.
void Wq::start(Context &opened)
{
	auto &completions = as<Cq>(cq).data_path;
	data_path.init({.format = opened.format(),
			.geometry = geometry,
			.number = QpNumber{wq_num},
			.owner = wq_num,
			.buffer = {buffer.data()},
			.uar = opened.uar(),
			.ids = ids.data(),
			.receive_record = record.data(),
			.send_cq = &completions,
			.receive_cq = &completions});
	data_path.set_link(true, true);
	data_path.enter(queue::QpState::init);
	state = IBV_WQS_RESET;
	post_recv = post;
}

Status Wq::modify(ibv_wq_attr &attributes)
{
	const Guard guard{transition_mutex_};
	TRY(modify_wq(*this, attributes));
	if (attributes.attr_mask & IBV_WQ_ATTR_STATE && attributes.wq_state == IBV_WQS_RESET) {
		data_path.enter(queue::QpState::reset);
		data_path.enter(queue::QpState::init);
	}
	return {};
}

Status Wq::destroy()
{
	QpTable &table = Context::of(context).qps();
	const Guard guard{table.mutex};
	TRY(from_errno(ibv_cmd_destroy_wq(this)));
	data_path.discard_requests();
	table[QpNumber{wq_num}] = nullptr;
	return {};
}

void add_steering_verbs(verbs_context_ops &verbs)
{
	verbs.create_flow = create<Flow>;
	verbs.destroy_flow = destroy<Flow>;
	verbs.create_wq = create<Wq>;
	verbs.modify_wq = [](ibv_wq *wq, ibv_wq_attr *attributes) {
		return to_errno(as<Wq>(wq).modify(*attributes));
	};
	verbs.destroy_wq = destroy<Wq>;
	verbs.create_rwq_ind_table = create<IndirectionTable>;
	verbs.destroy_rwq_ind_table = destroy<IndirectionTable>;
}

} // namespace ridge::provider
