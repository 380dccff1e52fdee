// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The firmware's management agents, which answer MADs on the driver's behalf.
#pragma once

#include "firmware/capabilities.hpp"
#include "ridge/hw/ib/subnet.hpp"

namespace ridge {

// Asks a port's subnet management agent for one attribute.
template <class Attribute>
Result<Attribute> query_agent(Firmware &firmware, PortNumber port, hw::ib::Attribute attribute,
			      u32 modifier = 0)
{
	using hw::ib::Mad;
	using hw::mad_ifc::Modifier;
	const command::MadIfc command{Modifier{}.set(Modifier::port, port),
				      hw::mad_ifc::ignore_mkey | hw::mad_ifc::ignore_bkey};
	Mad mad = hw::ib::query(hw::ib::ManagementClass::subnet, attribute, modifier);
	TRY(firmware.read(command, mad, bytes_of(mad)));
	TRY(require(mad.get(Mad::status) == hw::ib::MadStatus::ok, EIO));
	return mad.get(Mad::data<Attribute>);
}

inline Result<hw::ib::PortInfo> query_port_info(Firmware &firmware, PortNumber port)
{
	return query_agent<hw::ib::PortInfo>(firmware, port, hw::ib::Attribute::port_info, port);
}

// Where a MAD came from. One that a local consumer sent may have no completion.
struct MadOrigin {
	PortNumber port;
	int process_flags; // ib_process_mad_flags
	const ib_wc *completion;
	const ib_grh *grh;
};

Status pass_to_agent(Firmware &firmware, const Capabilities &capabilities, const MadOrigin &origin,
		     const hw::ib::Mad &mad, hw::ib::Mad &answer);

} // namespace ridge
