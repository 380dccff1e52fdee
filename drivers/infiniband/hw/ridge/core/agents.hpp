// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The firmware's management agents, which answer MADs on the driver's behalf.
#pragma once

#include "core/capabilities.hpp"
#include "ridge/hw/ib/subnet.hpp"

namespace ridge::inline core {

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

// How a MAD came in by the wire.
struct MadArrival {
	QpNumber local_qp;
	QpNumber source_qp;
	u16 slid;
	u16 pkey_index;
	u8 service_level;
	u8 dlid_path_bits;
	bool has_grh;
	const decltype(hw::mad_ifc::Input::grh)::Value *grh;
};

struct MadOrigin {
	PortNumber port;
	bool ignores_mkey;
	bool ignores_bkey;
	std::optional<MadArrival> arrival; // A local consumer's may have none.
};

Status pass_to_agent(Firmware &firmware, const Capabilities &capabilities, const MadOrigin &origin,
		     const hw::ib::Mad &mad, hw::ib::Mad &answer);

} // namespace ridge::inline core
