// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The verbs, as libibverbs calls them. It answers EOPNOTSUPP for those that are not offered.
#include "context.hpp"

namespace ridge::provider {

namespace {

Status query_clock(Context &context, ibv_values_ex &values)
{
	TRY(require(check_comp_mask(values.comp_mask, IBV_VALUES_MASK_RAW_CLOCK)));
	if (std::exchange(values.comp_mask, 0) == 0)
		return {};
	values.raw_clock = {.tv_sec = 0, .tv_nsec = static_cast<long>(TRY(context.read_clock()))};
	values.comp_mask = IBV_VALUES_MASK_RAW_CLOCK;
	return {};
}

void add_device_verbs(verbs_context_ops &verbs)
{
	verbs.free_context = Context::close;
	verbs.query_device_ex = [](ibv_context *context, const ibv_query_device_ex_input *input,
				   ibv_device_attr_ex *attributes, std::size_t size) {
		return Context::of(context).query_device(input, *attributes, size).error().number;
	};
	verbs.query_port = [](ibv_context *context, u8 port, ibv_port_attr *attributes) {
		return to_errno(Context::of(context).query_port(port, *attributes));
	};
	verbs.alloc_pd = create<Pd>;
	verbs.alloc_parent_domain = create<Pd>;
	verbs.dealloc_pd = destroy<Pd>;
	verbs.alloc_td = create<ThreadDomain>;
	verbs.dealloc_td = destroy<ThreadDomain>;
	verbs.reg_mr = create<Mr>;
	verbs.reg_dmabuf_mr = create<Mr>;
	verbs.dereg_mr = destroy<Mr>;
}

// The plain verbs that create a queue go by way of the extended ones.
void add_plain_creators(verbs_context_ops &verbs)
{
	verbs.create_cq = [](ibv_context *context, int completions, ibv_comp_channel *channel, int vector) {
		ibv_cq_init_attr_ex attributes{.cqe = static_cast<u32>(completions),
					       .channel = channel,
					       .comp_vector = static_cast<u32>(vector)};
		return create<Cq, ibv_cq>(context, &attributes);
	};
	verbs.create_srq = [](ibv_pd *pd, ibv_srq_init_attr *plain) {
		ibv_srq_init_attr_ex attributes{
			.srq_context = plain->srq_context, .attr = plain->attr, .pd = pd};
		ibv_srq *srq = create<Srq, ibv_srq>(pd->context, &attributes);
		plain->attr = attributes.attr;
		return srq;
	};
	verbs.create_qp = [](ibv_pd *pd, ibv_qp_init_attr *plain) {
		ibv_qp_init_attr_ex attributes{plain->qp_context, plain->send_cq,      plain->recv_cq,
					       plain->srq,	  plain->cap,	       plain->qp_type,
					       plain->sq_sig_all, IBV_QP_INIT_ATTR_PD, pd};
		ibv_qp *qp = create<Qp, ibv_qp>(pd->context, &attributes);
		plain->cap = attributes.cap;
		return qp;
	};
}

void add_cq_verbs(verbs_context_ops &verbs)
{
	verbs.create_cq_ex = create<Cq>;
	verbs.destroy_cq = destroy<Cq>;
	verbs.resize_cq = [](ibv_cq *cq, int completions) {
		return to_errno(as<Cq>(cq).resize(completions));
	};
	verbs.req_notify_cq = [](ibv_cq *cq, int solicited_only) {
		as<Cq>(cq).data_path.arm(solicited_only != 0);
		return 0;
	};
	verbs.cq_event = [](ibv_cq *cq) { as<Cq>(cq).data_path.note_event(); };
}

void add_work_queue_verbs(verbs_context_ops &verbs)
{
	verbs.create_ah = create_ah;
	verbs.destroy_ah = destroy_ah;
	verbs.create_srq_ex = create<Srq>;
	verbs.destroy_srq = destroy<Srq>;
	verbs.create_qp_ex = create<Qp>;
	verbs.destroy_qp = destroy<Qp>;
	verbs.modify_qp = [](ibv_qp *qp, ibv_qp_attr *attributes, int mask) {
		return to_errno(as<Qp>(qp).modify(*attributes, mask));
	};
	verbs.query_qp = [](ibv_qp *qp, ibv_qp_attr *attributes, int mask, ibv_qp_init_attr *creation) {
		return to_errno(as<Qp>(qp).query(*attributes, mask, *creation));
	};
}

void add_connectx_verbs(verbs_context_ops &verbs)
{
	verbs.query_rt_values = [](ibv_context *context, ibv_values_ex *values) {
		return to_errno(query_clock(Context::of(context), *values));
	};
	verbs.alloc_mw = create<Window>;
	verbs.dealloc_mw = destroy<Window>;
	verbs.bind_mw = [](ibv_qp *qp, ibv_mw *window, ibv_mw_bind *binding) {
		return to_errno(as<Window>(window).bind(qp, *binding));
	};
	verbs.open_xrcd = create<XrcDomain>;
	verbs.close_xrcd = destroy<XrcDomain>;
	verbs.open_qp = create<Qp>;
	add_steering_verbs(verbs);
	verbs.get_srq_num = [](ibv_srq *srq, u32 *number) {
		if (as<Srq>(srq).srq_type != IBV_SRQT_XRC)
			return EOPNOTSUPP;
		*number = as<Srq>(srq).srq_num;
		return 0;
	};
}

} // namespace

void offer_common_verbs(verbs_context &context, queue::Format format)
{
	verbs_context_ops verbs{};
	add_device_verbs(verbs);
	verbs.modify_srq = [](ibv_srq *srq, ibv_srq_attr *attributes, int mask) {
		struct ibv_modify_srq command{};
		return ibv_cmd_modify_srq(srq, attributes, mask, &command, sizeof(command));
	};
	verbs.query_srq = [](ibv_srq *srq, ibv_srq_attr *attributes) {
		struct ibv_query_srq command{};
		return ibv_cmd_query_srq(srq, attributes, &command, sizeof(command));
	};
	verbs.attach_mcast = ibv_cmd_attach_mcast;
	verbs.detach_mcast = ibv_cmd_detach_mcast;
	if (format == queue::Format::connectx) {
		verbs.rereg_mr = [](verbs_mr *region, int what, ibv_pd *pd, void *start, std::size_t length,
				    int access) {
			return to_errno(as<Mr>(region).change(what, pd, start, length, access));
		};
		verbs.modify_cq = [](ibv_cq *cq, ibv_modify_cq_attr *attributes) {
			struct ibv_modify_cq command{};
			return ibv_cmd_modify_cq(cq, attributes, &command, sizeof(command));
		};
	}
	verbs_set_ops(&context, &verbs);
}

void offer_direct_path(verbs_context &context, queue::Format format, bool has_ethernet)
{
	verbs_context_ops verbs{};
	add_plain_creators(verbs);
	add_cq_verbs(verbs);
	add_posts_and_polls(verbs, format, has_ethernet);
	add_work_queue_verbs(verbs);
	if (format == queue::Format::connectx)
		add_connectx_verbs(verbs);
	verbs_set_ops(&context, &verbs);
}

} // namespace ridge::provider
