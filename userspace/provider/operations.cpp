// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The verbs, as libibverbs calls them.
#include "context.hpp"

namespace ridge::provider {

namespace {

static_assert(raw(queue::Error::full) == ENOMEM && raw(queue::Error::invalid) == EINVAL);
static_assert(raw(queue::QpState::error) == IBV_QPS_ERR);
static_assert(raw(queue::Operation::fetch_add) == IBV_WR_ATOMIC_FETCH_AND_ADD);
static_assert(raw(queue::Status::general_error) == IBV_WC_GENERAL_ERR);

template <class Object, class... Arguments> Object *create(Arguments... arguments)
{
	std::unique_ptr<Object> object{new Object{}};
	const int error = object ? object->create(arguments...) : ENOMEM;
	if (!error)
		return object.release();
	// Freeing may change errno.
	object.reset();
	errno = error;
	return nullptr;
}

template <class Object, class Verbs> int destroy(Verbs *verbs)
{
	auto *object = static_cast<Object *>(verbs);
	const int error = object->destroy();
	if (!error)
		delete object;
	return error;
}

ibv_cq *create_cq(ibv_context *context, int completions, ibv_comp_channel *channel, int vector)
{
	Cq *cq = create<Cq>(context, ibv_cq_init_attr_ex{.cqe = static_cast<u32>(completions),
							 .channel = channel,
							 .comp_vector = static_cast<u32>(vector)});
	return cq ? cq->plain() : nullptr;
}

ibv_mr *register_memory(ibv_pd *pd, void *start, std::size_t length, uint64_t address, int access)
{
	Mr *region = create<Mr>(pd, start, length, address, access);
	return region ? &region->ibv_mr : nullptr;
}

// The data path holds the caller's requests const, which the API does not.
template <class Request> const Request **as_read_only(Request **refused)
{
	return const_cast<const Request **>(refused);
}

constexpr void add_device_verbs(verbs_context_ops &verbs)
{
	verbs.free_context = Context::close;
	verbs.query_device_ex = [](ibv_context *context, const ibv_query_device_ex_input *input,
				   ibv_device_attr_ex *attributes, std::size_t size) {
		return Context::of(context).query_device(input, *attributes, size);
	};
	verbs.query_port = [](ibv_context *context, u8 port, ibv_port_attr *attributes) {
		return Context::of(context).query_port(port, *attributes);
	};
}

constexpr void add_pd_verbs(verbs_context_ops &verbs)
{
	verbs.alloc_pd = [](ibv_context *context) -> ibv_pd * { return create<Pd>(context); };
	verbs.dealloc_pd = destroy<Pd>;
	verbs.reg_mr = register_memory;
	verbs.dereg_mr = destroy<Mr>;
	verbs.create_ah = [](ibv_pd *pd, ibv_ah_attr *attributes) -> ibv_ah * {
		return create<Ah>(pd, attributes);
	};
	verbs.destroy_ah = destroy<Ah>;
}

constexpr void add_cq_verbs(verbs_context_ops &verbs)
{
	verbs.create_cq = create_cq;
	verbs.create_cq_ex = [](ibv_context *context, ibv_cq_init_attr_ex *attributes) -> ibv_cq_ex * {
		return create<Cq>(context, *attributes);
	};
	verbs.destroy_cq = [](ibv_cq *cq) { return destroy<Cq>(&Cq::of(cq)); };
	verbs.poll_cq = [](ibv_cq *cq, int wanted, ibv_wc *completions) {
		return Cq::of(cq).data_path.poll(wanted, completions);
	};
	verbs.req_notify_cq = [](ibv_cq *cq, int solicited_only) {
		Cq::of(cq).data_path.arm(solicited_only != 0);
		return 0;
	};
	verbs.cq_event = [](ibv_cq *cq) { Cq::of(cq).data_path.note_event(); };
}

constexpr void add_srq_verbs(verbs_context_ops &verbs)
{
	verbs.create_srq = [](ibv_pd *pd, ibv_srq_init_attr *attributes) -> ibv_srq * {
		return create<Srq>(pd, attributes);
	};
	verbs.destroy_srq = destroy<Srq>;
	verbs.modify_srq = [](ibv_srq *srq, ibv_srq_attr *attributes, int mask) {
		struct ibv_modify_srq command{};
		return ibv_cmd_modify_srq(srq, attributes, mask, &command, sizeof(command));
	};
	verbs.query_srq = [](ibv_srq *srq, ibv_srq_attr *attributes) {
		struct ibv_query_srq command{};
		return ibv_cmd_query_srq(srq, attributes, &command, sizeof(command));
	};
	verbs.post_srq_recv = [](ibv_srq *srq, ibv_recv_wr *requests, ibv_recv_wr **refused) {
		return raw(static_cast<Srq *>(srq)->data_path.post(requests, as_read_only(refused)));
	};
}

constexpr void add_qp_verbs(verbs_context_ops &verbs)
{
	verbs.create_qp = [](ibv_pd *pd, ibv_qp_init_attr *attributes) -> ibv_qp * {
		return create<Qp>(pd, attributes);
	};
	verbs.destroy_qp = destroy<Qp>;
	verbs.modify_qp = [](ibv_qp *qp, ibv_qp_attr *attributes, int mask) {
		return static_cast<Qp *>(qp)->modify(*attributes, mask);
	};
	verbs.query_qp = [](ibv_qp *qp, ibv_qp_attr *attributes, int mask, ibv_qp_init_attr *creation) {
		return static_cast<Qp *>(qp)->query(*attributes, mask, *creation);
	};
	verbs.post_send = [](ibv_qp *qp, ibv_send_wr *requests, ibv_send_wr **refused) {
		return raw(static_cast<Qp *>(qp)->data_path.post_send(requests, as_read_only(refused)));
	};
	verbs.post_recv = [](ibv_qp *qp, ibv_recv_wr *requests, ibv_recv_wr **refused) {
		return raw(static_cast<Qp *>(qp)->data_path.post_receive(requests, as_read_only(refused)));
	};
	verbs.attach_mcast = ibv_cmd_attach_mcast;
	verbs.detach_mcast = ibv_cmd_detach_mcast;
}

// libibverbs answers EOPNOTSUPP for the rest.
constexpr verbs_context_ops operations = [] {
	verbs_context_ops verbs{};
	add_device_verbs(verbs);
	add_pd_verbs(verbs);
	add_cq_verbs(verbs);
	add_srq_verbs(verbs);
	add_qp_verbs(verbs);
	return verbs;
}();

} // namespace

const verbs_context_ops &context_operations()
{
	return operations;
}

} // namespace ridge::provider
