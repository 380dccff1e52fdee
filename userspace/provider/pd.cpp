// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Protection domains, and the memory regions and address handles in them.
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

int Pd::destroy()
{
	if (const int error = address_vectors.drain())
		return error;
	return ibv_cmd_dealloc_pd(this);
}

int Mr::create(ibv_pd *pd, void *start, std::size_t length, u64 address, int access_flags)
{
	return Context::of(pd->context).register_memory(*pd, start, length, address, access_flags, *this);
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
	Pd &domain = static_cast<Pd &>(*owner);

	queue::Path path{.pd = domain.number};
	if (const int error = find_path(opened, *attributes, path))
		return error;
	address.vector = queue::encode_address_vector(opened.format(), path);
	if (opened.format() != queue::Format::tavor)
		return 0;

	if (const int error =
		    domain.address_vectors.take(tavor_vector, std::numeric_limits<u32>::max(), owner))
		return error;
	queue::put(tavor_vector.data(), address.vector);
	address.key = tavor_vector.key();
	address.address = tavor_vector.address();
	return 0;
}

} // namespace ridge::provider
