// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rdma/port.hpp"

namespace ridge::rdma {
namespace {

using hw::ib::PortInfo;

// By PortEvent.
constexpr std::array event_types{IB_EVENT_PORT_ACTIVE, IB_EVENT_PORT_ERR,    IB_EVENT_LID_CHANGE,
				 IB_EVENT_GID_CHANGE,  IB_EVENT_PKEY_CHANGE, IB_EVENT_CLIENT_REREGISTER};
static_assert(event_types.size() == raw(PortEvent::clients_must_register) + 1);
static_assert(raw(LinkSpeed::qdr) == IB_SPEED_QDR && raw(LinkSpeed::fdr10) == IB_SPEED_FDR10 &&
	      raw(LinkSpeed::fdr) == IB_SPEED_FDR && raw(LinkSpeed::edr) == IB_SPEED_EDR);

constexpr u16 default_pkey = 0xffff;

} // namespace

Status Port::listen()
{
	if (ethernet_)
		return ethernet_->listen();
	if (!subscription_)
		subscription_ = TRY(port_.listen(*this));
	return {};
}

void Port::stop_listening()
{
	subscription_ = {};
	if (ethernet_)
		ethernet_->stop_listening();
}

// On InfiniBand it is IPoIB's, if there is one.
net_device *Port::hold_interface() const
{
	return ethernet_ ? ethernet_->hold_interface()
			 : hold_netdev_of(device_.dev.parent, port_.number() - 1);
}

Status Port::query(ib_port_attr &attributes)
{
	if (ethernet_) {
		ethernet_->query(attributes);
		return {};
	}
	const auto [info, speed] = TRY(port_.query());
	attributes.state = static_cast<ib_port_state>(info.get(PortInfo::state));
	attributes.phys_state = raw(info.get(PortInfo::physical_state));
	attributes.lid = info.get(PortInfo::lid);
	attributes.lmc = info.get(PortInfo::lmc);
	attributes.sm_lid = info.get(PortInfo::sm_lid);
	attributes.sm_sl = info.get(PortInfo::sm_sl);
	attributes.port_cap_flags = info.get(PortInfo::capability_mask);
	attributes.bad_pkey_cntr = info.get(PortInfo::pkey_violations);
	attributes.qkey_viol_cntr = info.get(PortInfo::qkey_violations);
	attributes.max_mtu = static_cast<ib_mtu>(info.get(PortInfo::mtu_capability));
	attributes.active_mtu = static_cast<ib_mtu>(info.get(PortInfo::neighbor_mtu));
	attributes.max_vl_num = info.get(PortInfo::vl_capability);
	attributes.subnet_timeout = info.get(PortInfo::subnet_timeout);
	attributes.init_type_reply = info.get(PortInfo::init_type_reply);
	attributes.active_width = info.get(PortInfo::width_active);
	attributes.active_speed = raw(speed);
	attributes.max_msg_sz = capabilities_.max_message_size;
	attributes.gid_tbl_len = static_cast<int>(port_.capabilities().gids);
	attributes.pkey_tbl_len = port_.capabilities().pkeys;
	return {};
}

void Port::describe(ib_port_immutable &immutable) const
{
	if (ethernet_)
		return ethernet_->describe(immutable);

	immutable.gid_tbl_len = static_cast<int>(port_.capabilities().gids);
	immutable.pkey_tbl_len = static_cast<int>(port_.capabilities().pkeys);
	immutable.core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	immutable.max_mad_size = IB_MGMT_MAD_SIZE;
}

Result<ib_gid> Port::gid(int index) const
{
	return is_ethernet() ? ib_gid{} : std::bit_cast<ib_gid>(TRY(port_.gid(index)));
}

Result<u16> Port::pkey(u16 index) const
{
	return is_ethernet() ? default_pkey : port_.pkey(index);
}

Status Port::modify(int mask, const ib_port_modify &change)
{
	// Nobody could ask an Ethernet port for its capabilities.
	if (ethernet_)
		return {};
	TRY(require((mask & ~IB_PORT_RESET_QKEY_CNTR) == 0, EOPNOTSUPP, "a port cannot change by mask %#x",
		    mask));
	return port_.change_capabilities(change.set_port_cap_mask, change.clr_port_cap_mask,
					 mask & IB_PORT_RESET_QKEY_CNTR);
}

void Port::on_port_event(PortNumber port, PortEvent event)
{
	const ib_event news{
		.device = &device_, .element = {.port_num = port}, .event = event_types[raw(event)]};
	ib_dispatch_event(&news);
}

} // namespace ridge::rdma
