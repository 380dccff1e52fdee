// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/connectx/ethernet/equipment.hpp"

#include "ridge/hw/connectx/ethernet/port.hpp"

namespace ridge::model::connectx {

namespace {

using Limits = hw::connectx::eth::DeviceLimits;

// From the log of a ConnectX-2 that ran Ethernet.
void upgrade_to_2_9(CardSpec &spec)
{
	spec.firmware.set(hw::FirmwareInfo::minor, 9).set(hw::FirmwareInfo::subminor, 1200);
	hw::DeviceLimits &limits = spec.limits;
	limits.set(Limits::unicast_steering, true).set(Limits::multicast_steering, true);
	limits.set(Limits::rss_xor, true).set(Limits::rss_toeplitz, true).set(Limits::log_max_rss_table, 8);
	limits.set(Limits::unicast_loopback, true).set(Limits::udp_rss, true).set(Limits::roce, true);
	limits.set(Limits::counters, true).set(Limits::max_counters, 256);
}

} // namespace

Equipment equip_for_ethernet(CardSpec &spec, const Variants &variants)
{
	Equipment equipment{
		.only_ethernet = variants.contains("eth-only"),
		.senses_ethernet = {variants.contains("sense-eth-1"), variants.contains("sense-eth")},
		.module = variants.contains("sfp") ? ethernet::Module::sfp : ethernet::Module::qsfp,
	};
	hw::DeviceLimits &limits = spec.limits;
	const bool is_connectx2 = !limits.get(Limits::port_sensing);
	if (is_connectx2 || equipment.module == ethernet::Module::sfp)
		equipment.speeds = ethernet::speed::gbe_1 | ethernet::speed::gbe_10;

	if (equipment.expects_ethernet()) {
		if (is_connectx2)
			upgrade_to_2_9(spec);
		// No published log shows this bit. It came to Linux after the link modes did.
		limits.set(Limits::beacon, limits.get(Limits::link_modes));
	}
	if (variants.contains("a0-steering"))
		limits.set(Limits::unicast_steering, false).set(Limits::multicast_steering, false);
	if (variants.contains("wake-on-lan"))
		limits.set(Limits::wake_on_lan, Limits::wake_on_lan.max);
	return equipment;
}

} // namespace ridge::model::connectx
