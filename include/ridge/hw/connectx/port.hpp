// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The port commands that only ConnectX has.
// Sources: mlx4's fw.c and port.c; iPXE. Only mlx4 has the counters and the hints for sensing.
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
	static constexpr Field<0x00, 3, 0> mode{}; // the rest is valid if this is 0
	static constexpr Wide<0x10> received_packets{};
	static constexpr Wide<0x18> received_bytes{};
	static constexpr Wide<0x20> sent_packets{};
	static constexpr Wide<0x28> sent_bytes{};
};

// Output of DIAG_RPRT: counts of the transport's errors. The input modifier is a port, or 0 for the whole
// card.
struct Diagnostics : Layout<Diagnostics, 512> {
	static constexpr u8 transport_errors = 2; // the opcode modifier

	static constexpr Field<0x000> receive_length_errors{};
	static constexpr Field<0x004> send_length_errors{};
	static constexpr Field<0x008> receive_qp_operation_errors{};
	static constexpr Field<0x00c> send_qp_operation_errors{};
	static constexpr Field<0x018> receive_protection_errors{};
	static constexpr Field<0x01c> send_protection_errors{};
	static constexpr Field<0x020> receives_flushed{};
	static constexpr Field<0x024> sends_flushed{};
	static constexpr Field<0x02c> window_bind_errors{};
	static constexpr Field<0x034> bad_responses{};
	static constexpr Field<0x044> send_invalid_requests{};
	static constexpr Field<0x048> receive_invalid_requests{};
	static constexpr Field<0x04c> send_access_errors{};
	static constexpr Field<0x050> receive_access_errors{};
	static constexpr Field<0x054> remote_operation_errors{};
	static constexpr Field<0x05c> retries_exceeded{};
	static constexpr Field<0x064> rnr_retries_exceeded{};
	static constexpr Field<0x068> rnr_naks_sent{};
	static constexpr Field<0x06c> rnr_naks_received{};
	static constexpr Field<0x100> requests_out_of_sequence{};
	static constexpr Field<0x104> sequence_naks_received{};
	static constexpr Field<0x118> datagrams_dropped{};  // the whole card only
	static constexpr Field<0x130> duplicate_requests{}; // with port_diagnostics
	static constexpr Field<0x134> ack_timeouts{};	    // with port_diagnostics
	static constexpr Field<0x1a0> cq_overruns{};	    // the whole card only
};

} // namespace ridge::hw::connectx
