// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rdma/ethernet_port.hpp"

namespace ridge::rdma {

Status EthernetPort::listen()
{
	for (PortNumber port = number_; port <= last_; ++port)
		if (!subscriptions_[port - 1])
			subscriptions_[port - 1] = TRY(adapter_.port(port).listen(*this));
	const auto held = state_lock_.hold();
	was_up_ = state().is_up;
	return {};
}

InterfaceState EthernetPort::state() const
{
	const InterfaceState own = adapter_.port(number_).interface();
	return own.is_up ? own : adapter_.port(last_).interface();
}

void EthernetPort::on_port_event(PortNumber, PortEvent event)
{
	if (event != PortEvent::interface_changed)
		return;
	const auto held = state_lock_.hold();
	const bool is_up = state().is_up;
	const ib_event news{.device = &device_,
			    .element = {.port_num = number_},
			    .event = is_up ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR};
	if (std::exchange(was_up_, is_up) != is_up)
		ib_dispatch_event(&news);
}

// Programs know speeds only as InfiniBand's, so 10, 40 and 56 GbE are 1X QDR, 4X QDR and 4X FDR.
void EthernetPort::query(ib_port_attr &attributes) const
{
	using hw::ib::PhysicalState;
	constexpr u32 four_lanes = 40'000, fastest = 56'000;
	const InterfaceState now = state();
	ib_port_immutable sizes{};
	describe(sizes);

	attributes.state = now.is_up ? IB_PORT_ACTIVE : IB_PORT_DOWN;
	attributes.phys_state = raw(now.is_up ? PhysicalState::link_up : PhysicalState::disabled);
	attributes.max_mtu = IB_MTU_4096;
	attributes.active_mtu = max(iboe_get_mtu(static_cast<int>(now.mtu)), IB_MTU_256);
	attributes.active_width = now.megabits >= four_lanes ? IB_WIDTH_4X : IB_WIDTH_1X;
	attributes.active_speed = now.megabits >= fastest ? IB_SPEED_FDR : IB_SPEED_QDR;
	attributes.port_cap_flags = IB_PORT_CM_SUP;
	attributes.ip_gids = true;
	attributes.max_vl_num = 2;
	attributes.max_msg_sz = adapter_.capabilities.max_message_size;
	attributes.gid_tbl_len = sizes.gid_tbl_len;
	attributes.pkey_tbl_len = sizes.pkey_tbl_len;
}

void EthernetPort::describe(ib_port_immutable &immutable) const
{
	const EthernetCapabilities &can = adapter_.capabilities.ethernet;
	immutable.pkey_tbl_len = 1;
	immutable.gid_tbl_len =
		static_cast<int>(min(adapter_.capabilities.port(number_).gids, address_table_size));
	immutable.core_cap_flags = RDMA_CORE_PORT_RAW_PACKET | (can.has_roce ? RDMA_CORE_PORT_IBA_ROCE : 0) |
				   (can.has_roce_v2 ? RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP : 0);
	immutable.max_mad_size = can.has_roce ? IB_MGMT_MAD_SIZE : 0;
}

// The core takes a bond's addresses only from its active interface.
net_device *EthernetPort::hold_interface() const
{
	return hold_netdev(interfaces_[number_ - 1], last_ != number_);
}

// The card has each GID at the core's index, since that is what providers put in their WQEs.
Status EthernetPort::add_gid(const ib_gid_attr &gid) const
{
	using hw::roce::Version;
	const GidEntry entry{std::bit_cast<hw::ib::Gid>(gid.gid),
			     gid.gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP ? Version::v2 : Version::v1};
	for (PortNumber port = number_; port <= last_; ++port) {
		if (const Status added = adapter_.port(port).addresses().add_gid(gid.index, entry); !added) {
			if (port != number_)
				remove_gid(gid.index);
			return added;
		}
	}
	return {};
}

void EthernetPort::remove_gid(u32 index) const
{
	for (PortNumber port = number_; port <= last_; ++port)
		adapter_.port(port).addresses().remove_gid(index);
}

} // namespace ridge::rdma
