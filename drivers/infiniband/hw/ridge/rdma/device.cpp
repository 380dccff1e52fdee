// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rdma/device.hpp"

#include "core/agents.hpp"

namespace ridge::rdma {
namespace {

using hw::ib::Attribute;
using hw::ib::NodeDescription;
using hw::ib::NodeInfo;

__be64 stored(u64 guid)
{
	return __be64{Be64{guid}.stored()};
}

// The core takes a device's name for a format.
std::array<char, 2 * IB_DEVICE_NAME_MAX> as_format(const char *text)
{
	std::array<char, 2 * IB_DEVICE_NAME_MAX> format{};
	for (char *next = format.data(); *text != '\0'; *next++ = *text++)
		if (*text == '%')
			*next++ = '%';
	return format;
}

int count_of(const Supply &supply)
{
	return static_cast<int>(supply.available());
}

u64 flags_of(const Capabilities &can)
{
	const Features &has = can.has;
	const std::pair<bool, ib_device_cap_flags> optional[] = {
		{has.counts_bad_pkeys, IB_DEVICE_BAD_PKEY_CNTR},
		{has.counts_bad_qkeys, IB_DEVICE_BAD_QKEY_CNTR},
		{has.migrates_paths && can.runs(LinkLayer::infiniband), IB_DEVICE_AUTO_PATH_MIG},
		{has.checks_vector_port, IB_DEVICE_UD_AV_PORT_ENFORCE},
		{has.memory_management, IB_DEVICE_MEM_MGT_EXTENSIONS},
		{has.ipoib_checksums, IB_DEVICE_UD_IP_CSUM},
		{has.xrc, IB_DEVICE_XRC},
		{has.type_1_windows, IB_DEVICE_MEM_WINDOW},
		{has.type_2a_windows, IB_DEVICE_MEM_WINDOW_TYPE_2A},
		{has.type_2b_windows, IB_DEVICE_MEM_WINDOW_TYPE_2B},
		{can.runs(LinkLayer::ethernet), IB_DEVICE_RAW_IP_CSUM},
		{can.rules.are_in_use && (can.rules.steer_ipoib || !can.runs(LinkLayer::infiniband)),
		 IB_DEVICE_MANAGED_FLOW_STEERING},
	};
	u64 flags = IB_DEVICE_CHANGE_PHY_PORT | IB_DEVICE_PORT_ACTIVE_EVENT | IB_DEVICE_SYS_IMAGE_GUID |
		    IB_DEVICE_RC_RNR_NAK_GEN;
	for (const auto &[is_there, flag] : optional)
		flags |= is_there ? u64{flag} : 0;
	return flags;
}

void report_features(const Capabilities &can, ib_device_attr &attributes)
{
	const Identity &identity = can.identity;
	attributes.fw_ver = u64{identity.firmware_major} << 32 | u64{identity.firmware_minor} << 16 |
			    identity.firmware_subminor;
	attributes.device_cap_flags = flags_of(can);
	if (can.reserved_lkey)
		attributes.kernel_cap_flags |= IBK_LOCAL_DMA_LKEY;
	if (can.multicast.blocks_loopback)
		attributes.kernel_cap_flags |= IBK_BLOCK_MULTICAST_LOOPBACK;
	if (can.log_max_lso_size > 0)
		attributes.kernel_cap_flags |= IBK_UD_TSO;
	attributes.atomic_cap = can.has.atomics ? IB_ATOMIC_HCA : IB_ATOMIC_NONE;
	attributes.masked_atomic_cap = can.has.masked_atomics ? IB_ATOMIC_HCA : IB_ATOMIC_NONE;
	attributes.hca_core_clock = can.clock.kilohertz;
	attributes.timestamp_mask = can.clock.timestamp_mask;
	attributes.local_ca_ack_delay = can.ack_delay;
	attributes.max_mr_size = ~0ULL;
	attributes.page_size_cap = ~(can.min_page_size - 1);
}

// NOLINTBEGIN(bugprone-narrowing-conversions): the core keeps these counts as int.
void report_limits(const Capabilities &can, ib_device_attr &attributes)
{
	attributes.max_pd = count_of(can.pds);
	attributes.max_mr = count_of(can.mpts);
	attributes.max_mw = can.has.windows() ? count_of(can.mpts) : 0;
	attributes.max_fast_reg_page_list_len = can.max_fast_pages;
	attributes.max_ah = __INT_MAX__;
	attributes.max_pkeys = can.port(1).pkeys;

	attributes.max_cq = count_of(can.cqs);
	attributes.max_cqe = can.max_completions;
	attributes.cq_caps = {can.max_cq_moderation, can.max_cq_moderation};

	// With each port's QP0 and QP1.
	attributes.max_qp = count_of(can.qps) + 2 * can.port_count;
	attributes.max_qp_wr = can.qp_limits.max_requests;
	attributes.max_send_sge = attributes.max_recv_sge = can.qp_limits.max_entries;
	attributes.max_sge_rd = can.max_read_entries;
	attributes.max_qp_init_rd_atom = can.max_initiator_reads;
	attributes.max_qp_rd_atom = can.max_responder_reads;
	attributes.max_res_rd_atom = attributes.max_qp_rd_atom * attributes.max_qp;

	attributes.max_srq = count_of(can.srqs);
	attributes.max_srq_wr = can.srq_limits.max_requests;
	attributes.max_srq_sge = can.srq_limits.max_entries;

	attributes.max_mcast_grp = can.multicast.entries;
	attributes.max_mcast_qp_attach = can.multicast.max_members;
	attributes.max_total_mcast_qp_attach = attributes.max_mcast_grp * attributes.max_mcast_qp_attach;
}

void report_ethernet(const EthernetCapabilities &can, ib_device_attr &attributes)
{
	attributes.raw_packet_caps = can.keeps_fcs ? u32{IB_RAW_PACKET_CAP_SCATTER_FCS} : 0;
	if (can.max_spread == 0)
		return;
	attributes.max_wq_type_rq = attributes.max_qp;
	attributes.rss_caps.supported_qpts = 1 << IB_QPT_RAW_PACKET;
	attributes.rss_caps.max_rwq_indirection_tables = attributes.max_qp;
	attributes.rss_caps.max_rwq_indirection_table_size = can.max_spread;
}
// NOLINTEND(bugprone-narrowing-conversions)

} // namespace

Result<Device::Registered> Device::add(Adapter &adapter, const abi::Abi &abi, const char *name,
				       const Interfaces &interfaces)
{
	Handle<ib_device, ib_dealloc_device> allocated{ib_alloc_device(allocation_size())};
	TRY(require(bool{allocated}, ENOMEM));
	TRY(create(allocated.get(), adapter, abi, name, interfaces));
	return Registered{allocated.leak()};
}

void Device::release(ib_device *device)
{
	destroy(device);
	ib_dealloc_device(device);
}

Status Device::start(Adapter &adapter, const abi::Abi &abi, const char *name, const Interfaces &interfaces)
{
	adapter_ = &adapter;
	abi_ = &abi;
	kernel_qps_.log = adapter.pci.log();
	kernel_client_.emplace(adapter, Client::Kind::kernel);
	xrc_target_client_.emplace(adapter, Client::Kind::xrc_target);
	TRY(name_counters(Counters::whole_card));
	TRY(name_counters(1));
	liveness_ = TRY(make_started<Liveness>(adapter));
	TRY(describe());
	for (PortNumber number = 1; has_port(number); ++number) {
		ports_[number - 1] = TRY(make<Port>(ib(), adapter, number, interfaces));
		if (!port(number).is_ethernet())
			adapter.port(number).read_lanes();
	}

	const abi::Binding binding = abi.binding(capabilities());
	set_operations(ib(), binding);
	ib().ops.get_link_layer = [](ib_device *device, u32 port) {
		return of(device).port(port).is_ethernet() ? IB_LINK_LAYER_ETHERNET
							   : IB_LINK_LAYER_INFINIBAND;
	};
	const auto literal = as_format(name);
	TRY(from_errno(ib_register_device(&ib(), *name ? literal.data() : binding.name_pattern,
					  adapter.pci.dma().owner())));
	registration_ = decltype(registration_){&ib()};
	return {};
}

Status Device::enable()
{
	liveness_->dismiss_processes();
	for (PortNumber number = 1; has_port(number); ++number)
		TRY(port(number).listen());
	return {};
}

// The ports must fall silent before the core forgets the device, but they answer it until it has.
Device::~Device()
{
	for (const auto &port : ports_)
		if (port)
			port->stop_listening();
}

Status Device::describe()
{
	ib_device &device = ib();
	device.dev.parent = adapter_->pci.dma().owner();
	device.node_type = RDMA_NODE_IB_CA;
	device.phys_port_cnt = adapter_->bond.is_on() ? 1 : capabilities().port_count;
	device.num_comp_vectors = static_cast<int>(adapter_->interrupts().completion_vectors());
	device.local_dma_lkey = capabilities().reserved_lkey.value_or(0);

	const auto text =
		TRY(query_agent<NodeDescription>(adapter_->firmware, 1, Attribute::node_description));
	__builtin_memcpy(device.node_desc, text.data(), sizeof(device.node_desc));
	node_ = TRY(query_agent<NodeInfo>(adapter_->firmware, 1, Attribute::node_info));
	device.node_guid = stored(node_.get(NodeInfo::node_guid));
	return {};
}

// Every port has the same counters.
Status Device::name_counters(PortNumber port)
{
	const auto names = adapter_->chip.counters.names(port);
	auto &described = counters_[port != Counters::whole_card];
	if (!names.empty())
		described = TRY(Array<rdma_stat_desc>::create(names.size()));
	for (std::size_t index = 0; index < names.size(); ++index)
		described[index].name = names[index];
	return {};
}

Status Device::query(ib_device_attr &attributes, ib_udata *udata) const
{
	if (udata && (udata->inlen > 0 || udata->outlen > 0))
		TRY(abi_->answer_query(*udata, capabilities()));

	attributes = {};
	attributes.sys_image_guid = stored(node_.get(NodeInfo::system_image_guid));
	attributes.vendor_id = node_.get(NodeInfo::vendor);
	attributes.vendor_part_id = adapter_->pci.raw_device().device;
	attributes.hw_ver = node_.get(NodeInfo::revision);
	report_features(capabilities(), attributes);
	report_limits(capabilities(), attributes);
	if (capabilities().runs(LinkLayer::ethernet))
		report_ethernet(capabilities().ethernet, attributes);
	return {};
}

Status Device::modify(int mask, const ib_device_modify &change)
{
	TRY(require((mask & ~IB_DEVICE_MODIFY_NODE_DESC) == 0, EOPNOTSUPP,
		    "of a device only the description can change, not mask %#x", mask));
	if (mask == 0)
		return {};
	{
		const auto held = description_lock_.hold();
		__builtin_memcpy(ib().node_desc, change.node_desc, sizeof(change.node_desc));
	}
	// Queries are answered from the copy above, so firmware that lacks the command does no harm.
	(void)adapter_->chip.ports.announce_description(description());
	return {};
}

NodeDescription Device::description()
{
	const auto held = description_lock_.hold();
	return std::bit_cast<NodeDescription>(ib().node_desc);
}

} // namespace ridge::rdma
