// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The attributes of performance management.
// Source: the InfiniBand specification, as Linux and rdma-core have it.
#pragma once

#include "ridge/hw/layout.hpp"

namespace ridge::hw::ib {

struct ClassPortInfo : Layout<ClassPortInfo, 72> {
	static constexpr Field<0x00, 31, 24, u8> base_version{};
	static constexpr Field<0x00, 23, 16, u8> class_version{};
	static constexpr Flag<0x00, 9> extended_counters{};
	static constexpr Field<0x04, 4, 0, u8> response_time{};
};

// Data is counted in dwords. A Set clears each counter whose bit is set in the selection.
struct PortCounters : Layout<PortCounters, 44> {
	static constexpr Field<0x00, 23, 16, u8> port{};
	static constexpr Flag<0x00, 2> select_link_downed{};
	static constexpr Flag<0x00, 3> select_receive_errors{};
	static constexpr Flag<0x00, 5> select_relay_errors{};
	static constexpr Flag<0x00, 6> select_transmit_discards{};
	static constexpr Flag<0x00, 11> select_vl15_dropped{};
	static constexpr Flag<0x00, 12> select_transmit_data{};
	static constexpr Flag<0x00, 13> select_receive_data{};
	static constexpr Flag<0x00, 14> select_transmit_packets{};
	static constexpr Flag<0x00, 15> select_receive_packets{};
	static constexpr Field<0x04, 7, 0> link_downed{};
	static constexpr Field<0x08, 31, 16> receive_errors{};
	static constexpr Field<0x0c, 31, 16> relay_errors{};
	static constexpr Field<0x0c, 15, 0> transmit_discards{};
	static constexpr Field<0x14, 15, 0> vl15_dropped{};
	static constexpr Field<0x18> transmit_data{};
	static constexpr Field<0x1c> receive_data{};
	static constexpr Field<0x20> transmit_packets{};
	static constexpr Field<0x24> receive_packets{};
};

struct ExtendedPortCounters : Layout<ExtendedPortCounters, 72> {
	static constexpr Field<0x00, 23, 16, u8> port{};
	static constexpr Flag<0x00, 0> select_transmit_data{};
	static constexpr Flag<0x00, 1> select_receive_data{};
	static constexpr Flag<0x00, 2> select_transmit_packets{};
	static constexpr Flag<0x00, 3> select_receive_packets{};
	static constexpr Flag<0x00, 4> select_transmit_unicast{};
	static constexpr Flag<0x00, 5> select_receive_unicast{};
	static constexpr Flag<0x00, 6> select_transmit_multicast{};
	static constexpr Flag<0x00, 7> select_receive_multicast{};
	static constexpr Wide<0x08> transmit_data{};
	static constexpr Wide<0x10> receive_data{};
	static constexpr Wide<0x18> transmit_packets{};
	static constexpr Wide<0x20> receive_packets{};
	static constexpr Wide<0x28> transmit_unicast{};
	static constexpr Wide<0x30> receive_unicast{};
	static constexpr Wide<0x38> transmit_multicast{};
	static constexpr Wide<0x40> receive_multicast{};
};

} // namespace ridge::hw::ib
