// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "verbs/ah.hpp"

namespace ridge::verbs {

Status Ah::start(const rdma_ah_init_attr &init)
{
	const Pd &pd = Pd::of(core().pd);
	TRY(require(pd.client() != Client::direct));
	TRY(check(*init.ah_attr));

	const gfp_t flags = init.flags & RDMA_CREATE_AH_SLEEPABLE ? GFP_KERNEL : GFP_ATOMIC;
	copy_ = TRY(Device::of(core().device).adapter().chip.place_vector(pd.has_special_qps.load(), flags));
	handle_.address = raw(copy_.address);
	handle_.key = core().pd->local_dma_lkey;
	encode(*init.ah_attr);
	return {};
}

Status Ah::modify(const rdma_ah_attr &address)
{
	TRY(check(address));
	encode(address);
	return {};
}

Status Ah::check(const rdma_ah_attr &address) const
{
	const Device &device = Device::of(core().device);
	TRY(require(device.capabilities().has_port(address.port_num)));
	return device.port(address.port_num).check(address);
}

void Ah::encode(const rdma_ah_attr &address)
{
	const Device &device = Device::of(core().device);
	const Capabilities &capabilities = device.capabilities();
	const Port &port = device.port(address.port_num);
	address_ = address;

	const ib_global_route &grh = address_.grh;
	const queue::Path path{
		.pd = Pd::of(core().pd).number(),
		.port = static_cast<u8>(address_.port_num),
		.dlid = address_.ib.dlid,
		.source_path_bits = address_.ib.src_path_bits,
		.service_level = address_.sl,
		.rate_code = port.encode_rate(address_.static_rate),
		.has_grh = (address_.ah_flags & IB_AH_GRH) != 0,
		.gid_index = grh.sgid_index,
		.gids_per_port = capabilities.port(1).gids,
		.hop_limit = grh.hop_limit,
		.traffic_class = grh.traffic_class,
		.flow_label = grh.flow_label,
		.dgid = std::bit_cast<hw::ib::Gid>(grh.dgid),
	};
	handle_.vector = queue::encode_address_vector(capabilities.format(), path);
	device.adapter().chip.write_vector(copy_, handle_.vector);
	if (path.has_grh && grh.sgid_attr)
		source_gid_ = std::bit_cast<hw::ib::Gid>(grh.sgid_attr->gid);
	// The reference is the caller's.
	address_.grh.sgid_attr = nullptr;
}

void Ah::query(rdma_ah_attr &address) const
{
	address = address_;
}

} // namespace ridge::verbs
