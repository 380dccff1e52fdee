// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rdma/ah.hpp"

namespace ridge::rdma {

namespace {

rdma_ah_attr_type address_type_of(const Device &device, u32 port)
{
	return device.has_port(port) && device.port(port).is_ethernet() ? RDMA_AH_ATTR_TYPE_ROCE
									: RDMA_AH_ATTR_TYPE_IB;
}

// The core has resolved the destination. The source is the interface that has the source GID.
Result<queue::EthernetRoute> route_of(const rdma_ah_attr &address)
{
	using hw::roce::Version;
	const ib_gid_attr *source = address.grh.sgid_attr;
	TRY(require((address.ah_flags & IB_AH_GRH) && source, EINVAL, "an address on Ethernet needs a GRH"));

	u16 vlan = 0;
	u8 mac[hw::roce::mac_size];
	TRY(require(rdma_read_gid_l2_fields(source, &vlan, mac) == 0, ENODEV, "GID %u has lost its interface",
		    source->index));
	return queue::EthernetRoute{.destination = hw::roce::mac_at(address.roce.dmac),
				    .vlan = vlan <= hw::roce::vlan_mask ? std::optional{vlan} : std::nullopt,
				    .source = hw::roce::mac_at(mac),
				    .version = source->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP ? Version::v2
											      : Version::v1};
}

} // namespace

Result<Path> path_of(const Device &device, u32 port, const rdma_ah_attr &address)
{
	const Capabilities &can = device.capabilities();
	TRY(require(device.has_port(port), EINVAL, "there is no port %u", port));
	TRY(require(address.type == address_type_of(device, port), EINVAL,
		    "an address of type %u does not suit port %u", address.type, port));
	std::optional<queue::EthernetRoute> ethernet;
	if (address.type == RDMA_AH_ATTR_TYPE_ROCE)
		ethernet = TRY(route_of(address));

	const ib_global_route &grh = address.grh;
	Path path{
		.port = static_cast<u8>(port),
		.dlid = address.ib.dlid,
		.source_path_bits = address.ib.src_path_bits,
		.service_level = address.sl,
		.rate_code = device.adapter().port(port).encode_rate(Rate{address.static_rate}),
		.has_grh = (address.ah_flags & IB_AH_GRH) != 0,
		.gid_index = grh.sgid_index,
		.gids_per_port = can.port(port).gids,
		.hop_limit = grh.hop_limit,
		.traffic_class = grh.traffic_class,
		.flow_label = grh.flow_label,
		.dgid = std::bit_cast<hw::ib::Gid>(grh.dgid),
		.ethernet = ethernet,
	};
	TRY(require(queue::check_and_trim(path), EINVAL, "GID index %u is beyond port %u's table of %u",
		    grh.sgid_index, port, can.port(port).gids));
	return path;
}

rdma_ah_attr address_of(const Device &device, const Path &path)
{
	rdma_ah_attr address{
		.sl = path.service_level, .port_num = path.port, .type = address_type_of(device, path.port)};
	if (address.type == RDMA_AH_ATTR_TYPE_ROCE)
		address.sl = queue::priority_of(path.service_level);
	else
		address.ib = {.dlid = path.dlid, .src_path_bits = path.source_path_bits};
	if (device.has_port(path.port))
		address.static_rate = raw(device.adapter().port(path.port).decode_rate(path.rate_code));
	if (!path.has_grh)
		return address;
	address.ah_flags = IB_AH_GRH;
	address.grh = {.dgid = std::bit_cast<ib_gid>(path.dgid),
		       .flow_label = path.flow_label,
		       .sgid_index = path.gid_index,
		       .hop_limit = path.hop_limit,
		       .traffic_class = path.traffic_class};
	return address;
}

Status Ah::start(const rdma_ah_init_attr &init)
{
	const Device &device = Device::of(ib().device);
	const Pd &pd = Pd::of(ib().pd);
	charge_ = TRY(pd.client().charge_for_address());
	const Path path = TRY(path_of(device, init.ah_attr->port_num, *init.ah_attr));

	const gfp_t flags = init.flags & RDMA_CREATE_AH_SLEEPABLE ? GFP_KERNEL : GFP_ATOMIC;
	copy_ = TRY(device.adapter().chip.paths.place_vector(pd.has_special_qps.load(), flags));
	handle_.address = raw(copy_.address);
	handle_.key = ib().pd->local_dma_lkey;
	adopt(*init.ah_attr, path);
	return {};
}

Status Ah::modify(const rdma_ah_attr &address)
{
	adopt(address, TRY(path_of(Device::of(ib().device), address.port_num, address)));
	return {};
}

void Ah::adopt(const rdma_ah_attr &address, Path path)
{
	const Device &device = Device::of(ib().device);
	address_ = address;
	path.pd = Pd::of(ib().pd).number();
	handle_.vector = queue::encode_address_vector(device.capabilities().format(), path);
	handle_.link = queue::encode_link(path);
	ethernet_ = path.ethernet;
	device.adapter().chip.paths.write_vector(copy_, handle_.vector);
	if (path.has_grh && address.grh.sgid_attr)
		source_gid_ = std::bit_cast<hw::ib::Gid>(address.grh.sgid_attr->gid);
	// The reference is the caller's.
	address_.grh.sgid_attr = nullptr;
}

void Ah::query(rdma_ah_attr &address) const
{
	address = address_;
}

} // namespace ridge::rdma
