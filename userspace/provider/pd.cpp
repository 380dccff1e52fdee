// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Domains, and the memory regions, windows and address handles in them.
#include <limits>

#include <rdma/mlx4-abi.h>
#include <rdma/mthca-abi.h>

#include "context.hpp"

namespace ridge::provider {

int Pd::create(ibv_context *owner)
{
	static_assert(sizeof(mlx4_ib_alloc_pd_resp) == sizeof(mthca_alloc_pd_resp),
		      "the two ABIs answer alike");

	struct ibv_alloc_pd command{};
	Message<ib_uverbs_alloc_pd_resp, mlx4_ib_alloc_pd_resp> response{};
	const int error =
		ibv_cmd_alloc_pd(owner, this, &command, sizeof(command), &response.core, sizeof(response));
	number = PdNumber{response.driver.pdn};
	return error;
}

int Pd::create(ibv_context *owner, const ibv_parent_domain_init_attr *attributes)
{
	constexpr u32 known = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT;
	const bool has_allocator = attributes->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS;
	auto *base = static_cast<Pd *>(attributes->pd);
	if (!check_comp_mask(attributes->comp_mask, known) || !belongs_to(base, owner) || base->is_parent() ||
	    (attributes->td && !belongs_to(attributes->td, owner)) ||
	    (has_allocator && !(attributes->alloc && attributes->free)))
		return EINVAL;

	context = owner;
	handle = base->handle;
	number = base->number;
	base_.hold(base);
	thread.hold(static_cast<ThreadDomain *>(attributes->td));
	if (has_allocator)
		allocator_ = {this, attributes->alloc, attributes->free,
			      attributes->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT
				      ? attributes->pd_context
				      : nullptr};
	return 0;
}

int Pd::destroy()
{
	if (users != 0)
		return EBUSY;
	if (is_parent())
		return 0;
	if (const int error = address_vectors.drain())
		return error;
	return ibv_cmd_dealloc_pd(this);
}

int ThreadDomain::create(ibv_context *owner, const ibv_td_init_attr *attributes)
{
	if (attributes->comp_mask != 0)
		return EINVAL;
	context = owner;
	register_index_ = Context::of(owner).take_blueflame(blueflame_);
	return 0;
}

int ThreadDomain::destroy()
{
	if (users != 0)
		return EBUSY;
	if (register_index_ != 0)
		Context::of(context).give_back_blueflame(register_index_);
	return 0;
}

int XrcDomain::create(ibv_context *owner, ibv_xrcd_init_attr *attributes)
{
	struct ibv_open_xrcd command{};
	ib_uverbs_open_xrcd_resp response{};
	return ibv_cmd_open_xrcd(owner, this, sizeof(verbs_xrcd), attributes, &command, sizeof(command),
				 &response, sizeof(response));
}

int Mr::create(ibv_pd *pd, void *start, std::size_t length, u64 address, int access_flags)
{
	return Context::of(pd->context).register_memory(*pd, start, length, address, access_flags, *this);
}

int Mr::create(ibv_pd *pd, u64 offset, std::size_t length, u64 address, int dma_buffer, int access_flags)
{
	return ibv_cmd_reg_dmabuf_mr(pd, offset, length, address, dma_buffer, access_flags, this, nullptr);
}

int Mr::change(int what, ibv_pd *pd, void *start, std::size_t length, int access_flags)
{
	struct ibv_rereg_mr command{};
	ib_uverbs_rereg_mr_resp response{};
	return ibv_cmd_rereg_mr(this, what, start, length, reinterpret_cast<u64>(start), access_flags, pd,
				&command, sizeof(command), &response, sizeof(response));
}

int Window::create(ibv_pd *owner, ibv_mw_type kind)
{
	struct ibv_alloc_mw command{};
	ib_uverbs_alloc_mw_resp response{};
	return ibv_cmd_alloc_mw(owner, kind, this, &command, sizeof(command), &response, sizeof(response));
}

int Window::bind(ibv_qp *qp, const ibv_mw_bind &binding)
{
	ibv_send_wr request{
		.wr_id = binding.wr_id, .opcode = IBV_WR_BIND_MW, .send_flags = binding.send_flags};
	request.bind_mw = {this, ibv_inc_rkey(rkey), binding.bind_info};
	ibv_send_wr *refused = nullptr;
	const int error = ibv_post_send(qp, &request, &refused);
	if (!error)
		rkey = request.bind_mw.rkey;
	return error;
}

namespace {

int add_global_route(Context &context, const ibv_global_route &route, queue::Path &path)
{
	PortFacts port{};
	if (const int error = context.port_facts(path.port, port))
		return error;
	if (route.sgid_index >= port.gid_count || !hw::AddressVector::flow_label.fits(route.flow_label))
		return EINVAL;

	path.has_grh = true;
	path.gid_index = route.sgid_index;
	path.gids_per_port = port.gid_count;
	path.hop_limit = route.hop_limit;
	path.traffic_class = route.traffic_class;
	path.flow_label = route.flow_label;
	path.dgid = std::to_array(route.dgid.raw);
	return 0;
}

int find_path(Context &context, const ibv_ah_attr &attributes, queue::Path &path)
{
	if (!context.has_port(attributes.port_num) || !hw::AddressVector::service_level.fits(attributes.sl) ||
	    !hw::AddressVector::source_path_bits.fits(attributes.src_path_bits))
		return EINVAL;
	path.port = attributes.port_num;
	path.dlid = attributes.dlid;
	path.source_path_bits = attributes.src_path_bits;
	path.service_level = attributes.sl;

	if (attributes.static_rate != IBV_RATE_MAX) {
		const auto rate = static_cast<ibv_rate>(attributes.static_rate);
		if (ibv_rate_to_mbps(rate) < 0)
			return EINVAL;
		if (const int error = context.abi().encode_rate(context, path.port, rate, path.rate_code))
			return error;
	}
	return attributes.is_global ? add_global_route(context, attributes.grh, path) : 0;
}

} // namespace

int Ah::create(ibv_pd *owner, const ibv_ah_attr *attributes)
{
	Context &opened = Context::of(owner->context);
	Pd &domain = static_cast<Pd &>(*owner).protection();

	queue::Path path{.pd = domain.number};
	if (const int error = find_path(opened, *attributes, path))
		return error;
	address.vector = queue::encode_address_vector(opened.format(), path);
	if (opened.format() != queue::Format::tavor)
		return 0;

	if (const int error = domain.address_vectors.take(tavor_vector, std::numeric_limits<u32>::max(),
							  false, &domain))
		return error;
	queue::put(tavor_vector.data(), address.vector);
	address.key = tavor_vector.key();
	address.address = tavor_vector.address();
	return 0;
}

} // namespace ridge::provider
