// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Domains, and the memory regions, windows and address handles in them.
#include <limits>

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

namespace {

// It may have to wait for the neighbour's answer. The card finds the source MAC and the version by itself.
Result<queue::EthernetRoute> route_of(Context &context, ibv_ah_attr address)
{
	u8 mac[hw::roce::mac_size];
	u16 vlan = 0;
	TRY(require(address.is_global));
	if (const int error = ibv_resolve_eth_l2_from_gid(&context.verbs(), &address, mac, &vlan))
		return Error{error == -EHOSTUNREACH ? EHOSTUNREACH : EINVAL};
	return queue::EthernetRoute{hw::roce::mac_at(mac),
				    vlan <= hw::roce::vlan_mask ? std::optional{vlan} : std::nullopt};
}

Result<queue::Path> path_of(Context &context, PdNumber pd, const ibv_ah_attr &address)
{
	const u8 port = address.port_num;
	TRY(require(context.has_port(port)));
	const u8 rate_code = TRY(context.abi().encode_rate(context, port, address.static_rate));
	const u32 gids = address.is_global ? TRY(context.port_facts(port)).gid_count : 0;
	std::optional<queue::EthernetRoute> ethernet;
	if (context.has_ethernet() && TRY(context.port_facts(port)).is_ethernet())
		ethernet = TRY(route_of(context, address));
	return valid(queue::checked({.pd = pd,
				     .port = port,
				     .dlid = address.dlid,
				     .source_path_bits = address.src_path_bits,
				     .service_level = address.sl,
				     .rate_code = rate_code,
				     .has_grh = address.is_global != 0,
				     .gid_index = address.grh.sgid_index,
				     .gids_per_port = gids,
				     .hop_limit = address.grh.hop_limit,
				     .traffic_class = address.grh.traffic_class,
				     .flow_label = address.grh.flow_label,
				     .dgid = std::to_array(address.grh.dgid.raw),
				     .ethernet = ethernet}));
}

} // namespace

Status Ah::create(ibv_pd *owner, const ibv_ah_attr *attributes)
{
	Context &opened = Context::of(owner->context);
	Pd &domain = static_cast<Pd &>(*owner).protection();

	const queue::Path path = TRY(path_of(opened, domain.number, *attributes));
	address.vector = queue::encode_address_vector(opened.format(), path);
	address.link = queue::encode_link(path);
	if (!opened.traits().fetches_address_vectors)
		return {};

	TRY(domain.address_vectors.take(tavor_vector, std::numeric_limits<u32>::max(), false, &domain));
	queue::put(tavor_vector.data(), address.vector);
	address.key = tavor_vector.key();
	address.address = tavor_vector.address();
	return {};
}

} // namespace ridge::provider
