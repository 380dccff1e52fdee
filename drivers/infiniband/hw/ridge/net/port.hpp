// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// An Ethernet port's firmware commands. It knows nothing of the interface.
#pragma once

#include "core/adapter.hpp"
#include "net/settings.hpp"
#include "ridge/hw/connectx/ethernet/management.hpp"
#include "ridge/hw/connectx/ethernet/port.hpp"
#include "ridge/hw/connectx/ethernet/statistics.hpp"

namespace ridge::net {

struct Link {
	bool is_up;
	bool negotiates;
	bool has_negotiated;
	u32 megabits; // 0 if unknown.
	u8 transceiver;
};

// A place in the memory of the module that the cable ends in.
struct ModuleAddress {
	u8 i2c_address = eth::ModuleMad::usual_i2c_address;
	u8 page = 0;
	u16 offset = 0;
};

// Its user serialises the calls that change something.
class EthernetPort : Pinned {
public:
	EthernetPort(Adapter &adapter, PortNumber number) : adapter_(adapter), number_(number) {}
	~EthernetPort() { close(); }

	PortNumber number() const { return number_; }
	Adapter &adapter() const { return adapter_; }

	// This is what makes a port Ethernet (rule 41). An open port must keep its MTU.
	Status configure(u32 mtu, Pause pause);
	Status open();
	void close();
	Status ignore_fcs(bool ignores);
	Status allow_stacked_tags(bool allows);
	// For a management controller that shares the port.
	void announce_mtu(u32 mtu);
	void announce_mac(Mac mac);

	AddressTables &addresses() const { return adapter_.port(number_).addresses(); }
	Status set_classes(const Classes &classes);
	Status parse_vxlan(bool parses);

	// Where the frames go that match no group. Only with the multicast table.
	Status set_default_qp(bool for_unicast, std::optional<QpNumber> qp);
	// Where all frames go otherwise.
	Status set_only_qp(QpNumber qp, bool is_promiscuous);
	Status filter_multicast(eth::MulticastFilter action, u64 input = 0);
	Status filter_vlans(const eth::VlanFilter &filter);

	Result<Link> link();
	Result<eth::Ptys> link_modes();
	// They take effect when the port is next opened.
	Status set_link_modes(const eth::Ptys &modes);
	Result<u64> identity();

	Status read_statistics(eth::PortStatistics &statistics);
	Status read_statistics(eth::PauseStatistics &statistics);
	Result<Traffic> read_traffic();

	// At most ModuleMad::max_size bytes, within one page. Fails with ENXIO if nothing has the I2C
	// address.
	Status read_module(const ModuleAddress &address, std::span<u8> bytes);
	Status blink(bool blinks);
	Result<bool> wakes();
	Status set_waking(bool wakes);
	Status check_registers();

private:
	template <class Input> Status set(eth::PortSetting setting, const Input &input);
	Result<eth::Ptys> access(eth::RegisterAccess::Method method, const eth::Ptys &ptys);

	Adapter &adapter_;
	const PortNumber number_;
	bool is_open_ = false;
};

} // namespace ridge::net
