// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/vxlan.hpp"

#include "net/interface.hpp"

namespace ridge::net {

Status Vxlan::attach(Nic &nic)
{
	const auto held = lock_.hold();
	nic_ = &nic;
	return udp_port() != 0 ? tell_card(udp_port()) : Status{};
}

void Vxlan::detach()
{
	const auto held = lock_.hold();
	nic_ = nullptr;
}

void Vxlan::offer(net_device &netdev)
{
	description_.sync_table = [](net_device *asked, unsigned) {
		return to_errno(Interface::of(asked).vxlan().change(udp_tunnel_first_port(asked)));
	};
	offer_one_vxlan_port(&netdev, &description_, &shared_);
}

Status Vxlan::prepare(EthernetPort &port)
{
	const auto held = lock_.hold();
	return port.adapter().capabilities.ethernet.offloads_vxlan ? port.parse_vxlan(udp_port() != 0)
								   : Status{};
}

// Software finishes the tunnels' frames while the card changes over.
Status Vxlan::change(u16 udp_port)
{
	const auto held = lock_.hold();
	udp_port_.store(0);
	if (nic_)
		TRY(tell_card(udp_port));
	udp_port_.store(udp_port);
	return {};
}

Status Vxlan::tell_card(u16 udp_port)
{
	using Config = eth::DeviceConfig;
	using ConfigDev = Command<hw::Opcode::config_dev, Nothing, cx::DeviceConfig>;
	lock_.assert_held();
	TRY(nic_->adapter.firmware.run(
		ConfigDev{.modifier = Config::change},
		Config{}.set(Config::change_vxlan_port, true).set(Config::vxlan_port, udp_port)));
	for (PortNumber number = 1; number <= max_ports; ++number)
		if (EthernetPort *port = nic_->port(number))
			TRY(port->parse_vxlan(udp_port != 0));
	return {};
}

} // namespace ridge::net
