// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The port commands that only ConnectX has.
#pragma once

#include "ridge/hw/port.hpp"

namespace ridge::hw::connectx {

// Also the immediate output of SENSE_PORT, where `none` means that nothing was sensed.
enum class PortType : u8 { none = 0, infiniband = 1, ethernet = 2, either = 3 };

// Output of QUERY_PORT.
struct PortLimits : Layout<PortLimits, 256> {
	static constexpr Flag<0x00, 31> link_up{};
	static constexpr Flag<0x00, 28> sense_by_default{};
	static constexpr Flag<0x00, 27> suggests_ethernet{};
	static constexpr Field<0x00, 25, 24, PortType> supported{};
	static constexpr Field<0x00, 19, 16> max_mtu{};
	static constexpr Field<0x00, 15, 0> ethernet_mtu{};
	static constexpr Field<0x04, 11, 8> max_width{};
	static constexpr Field<0x04, 7, 4> log_max_gids{};
	static constexpr Field<0x04, 3, 0> log_max_pkeys{};
	static constexpr Field<0x08, 15, 12> log_max_vlans{};
	static constexpr Field<0x08, 11, 8> log_max_macs{};
	static constexpr Field<0x08, 3, 0> max_vls{};
	static constexpr Wide<0x10, u64, 47, 0> mac{};
};

// Input of SET_PORT before interface revision 3.
struct OldSetPort : Layout<OldSetPort, 64> {
	static constexpr Flag<0x00, 30> reset_qkey_violations{};
	static constexpr Field<0x08> capability_mask{};
};

struct CounterModifier : Layout<CounterModifier, 4> {
	static constexpr Flag<0x00, 31> clear{};
	static constexpr Field<0x00, 7, 0> index{};
};

// Output of QUERY_IF_STAT.
struct CounterSet : Layout<CounterSet, 48> {
	static constexpr Wide<0x10> received_packets{};
	static constexpr Wide<0x18> received_bytes{};
	static constexpr Wide<0x20> sent_packets{};
	static constexpr Wide<0x28> sent_bytes{};
};

// Output of DIAG_RPRT: counts of the transport's errors.
struct Diagnostics : Layout<Diagnostics, 512> {};

} // namespace ridge::hw::connectx
