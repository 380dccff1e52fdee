// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Domains, and the memory regions and windows in them.
#include <rdma/mlx4-abi.h>
#include <rdma/mthca-abi.h>

#include "context.hpp"

namespace ridge::provider {

Status Pd::create(ibv_context *owner)
{
	static_assert(sizeof(mlx4_ib_alloc_pd_resp) == sizeof(mthca_alloc_pd_resp),
		      "the two ABIs answer alike");

	struct ibv_alloc_pd command{};
	Message<ib_uverbs_alloc_pd_resp, mlx4_ib_alloc_pd_resp> response{};
	TRY(from_errno(
		ibv_cmd_alloc_pd(owner, this, &command, sizeof(command), &response.core, sizeof(response))));
	number = PdNumber{response.driver.pdn};
	return {};
}

Status Pd::create(ibv_context *owner, const ibv_parent_domain_init_attr *attributes)
{
	constexpr u32 known = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT;
	const bool has_allocator = attributes->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS;
	auto *base = static_cast<Pd *>(attributes->pd);
	TRY(require(check_comp_mask(attributes->comp_mask, known)));
	TRY(require(belongs_to(base, owner) && !base->is_parent()));
	TRY(require(!attributes->td || belongs_to(attributes->td, owner)));
	TRY(require(!has_allocator || (attributes->alloc && attributes->free)));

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
	return {};
}

Status Pd::destroy()
{
	TRY(require(users == 0, EBUSY));
	if (is_parent())
		return {};
	TRY(address_vectors.drain());
	return from_errno(ibv_cmd_dealloc_pd(this));
}

Status ThreadDomain::create(ibv_context *owner, const ibv_td_init_attr *attributes)
{
	TRY(require(attributes->comp_mask == 0));
	TRY(Context::of(owner).map_pages());
	context = owner;
	register_index_ = Context::of(owner).take_blueflame(blueflame_);
	return {};
}

Status ThreadDomain::destroy()
{
	TRY(require(users == 0, EBUSY));
	if (register_index_ != 0)
		Context::of(context).give_back_blueflame(register_index_);
	return {};
}

Status XrcDomain::create(ibv_context *owner, ibv_xrcd_init_attr *attributes)
{
	struct ibv_open_xrcd command{};
	ib_uverbs_open_xrcd_resp response{};
	return from_errno(ibv_cmd_open_xrcd(owner, this, sizeof(verbs_xrcd), attributes, &command,
					    sizeof(command), &response, sizeof(response)));
}

Status Mr::create(ibv_pd *pd, void *start, std::size_t length, u64 address, int access_flags)
{
	return Context::of(pd->context).register_memory(*pd, start, length, address, access_flags, *this);
}

Status Mr::create(ibv_pd *pd, u64 offset, std::size_t length, u64 address, int dma_buffer, int access_flags)
{
	return from_errno(
		ibv_cmd_reg_dmabuf_mr(pd, offset, length, address, dma_buffer, access_flags, this, nullptr));
}

Status Mr::change(int what, ibv_pd *pd, void *start, std::size_t length, int access_flags)
{
	struct ibv_rereg_mr command{};
	ib_uverbs_rereg_mr_resp response{};
	return from_errno(ibv_cmd_rereg_mr(this, what, start, length, reinterpret_cast<u64>(start),
					   access_flags, pd, &command, sizeof(command), &response,
					   sizeof(response)));
}

Status Window::create(ibv_pd *owner, ibv_mw_type kind)
{
	struct ibv_alloc_mw command{};
	ib_uverbs_alloc_mw_resp response{};
	return from_errno(
		ibv_cmd_alloc_mw(owner, kind, this, &command, sizeof(command), &response, sizeof(response)));
}

Status Window::bind(ibv_qp *qp, const ibv_mw_bind &binding)
{
	ibv_send_wr request{
		.wr_id = binding.wr_id, .opcode = IBV_WR_BIND_MW, .send_flags = binding.send_flags};
	request.bind_mw = {this, ibv_inc_rkey(rkey), binding.bind_info};
	ibv_send_wr *refused = nullptr;
	TRY(from_errno(ibv_post_send(qp, &request, &refused)));
	rkey = request.bind_mw.rkey;
	return {};
}

} // namespace ridge::provider
