// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Management datagrams.
// Source: the InfiniBand specification, as Linux and rdma-core have it.
#pragma once

#include "ridge/hw/layout.hpp"

namespace ridge::hw::ib {

enum class ManagementClass : u8 {
	subnet = 0x01,
	subnet_administration = 0x03,
	performance = 0x04,
	mellanox_vendor_1 = 0x09,
	mellanox_vendor_2 = 0x0a,
	congestion = 0x21,
	subnet_directed = 0x81,
};

enum class Method : u8 { get = 0x01, set = 0x02, trap = 0x05, trap_repress = 0x07, get_response = 0x81 };

enum class MadStatus : u16 {
	ok = 0x00,
	bad_version = 0x04,
	unsupported_method = 0x08,
	unsupported_attribute = 0x0c,
	invalid_value = 0x1c,
};

// Each class numbers its own attributes.
enum class Attribute : u16 {
	class_port_info = 0x0001,
	notice = 0x0002,

	node_description = 0x0010,
	node_info = 0x0011,
	switch_info = 0x0012,
	guid_info = 0x0014,
	port_info = 0x0015,
	pkey_table = 0x0016,
	sl_to_vl_table = 0x0017,
	vl_arbitration_table = 0x0018,
	linear_forwarding_table = 0x0019,
	multicast_forwarding_table = 0x001b,
	sm_info = 0x0020,
	led_info = 0x0031,
	first_vendor = 0xff00,
	mellanox_port_info = 0xff90,

	port_counters = 0x0012,
	port_counters_extended = 0x001d,
};

struct Mad : Layout<Mad, 256> {
	static constexpr u8 current_version = 1;
	static constexpr std::size_t data_offset = 0x40;

	static constexpr Field<0x00, 31, 24, u8> base_version{};
	static constexpr Field<0x00, 23, 16, ManagementClass> management_class{};
	static constexpr Field<0x00, 15, 8, u8> class_version{};
	static constexpr Field<0x00, 7, 0, Method> method{};
	static constexpr Field<0x04, 30, 16, MadStatus> status{};
	static constexpr Wide<0x08> transaction{};
	static constexpr Field<0x10, 31, 16, Attribute> attribute{};
	static constexpr Field<0x14> modifier{};

	// Subnet management.
	static constexpr Wide<0x18> mkey{};

	// Directed routes.
	static constexpr Flag<0x04, 31> returning{};
	static constexpr Field<0x04, 15, 8, u8> hop_pointer{};
	static constexpr Field<0x04, 7, 0, u8> hop_count{};
	static constexpr Field<0x20, 31, 16, u16> directed_slid{};
	static constexpr Field<0x20, 15, 0, u16> directed_dlid{};
	static constexpr Bytes<0x80, 64> initial_path{};
	static constexpr Bytes<0xc0, 64> return_path{};

	// The attribute of a subnet or performance MAD: `mad.get(Mad::data<PortInfo>)`.
	template <class T> static constexpr Part<data_offset, T> data{};

	constexpr bool is_subnet_management() const
	{
		return get(management_class) == ManagementClass::subnet ||
		       get(management_class) == ManagementClass::subnet_directed;
	}
};

// A Get request.
constexpr Mad query(ManagementClass management_class, Attribute attribute, u32 modifier = 0)
{
	return Mad{}
		.set(Mad::base_version, Mad::current_version)
		.set(Mad::management_class, management_class)
		.set(Mad::class_version, Mad::current_version)
		.set(Mad::method, Method::get)
		.set(Mad::attribute, attribute)
		.set(Mad::modifier, modifier);
}

} // namespace ridge::hw::ib
