// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Event queues (EQs) and their entries.
#pragma once

#include "ridge/hw/command.hpp"

namespace ridge::hw {

enum class EventType : u8 {
	completion = 0x00,
	path_migrated = 0x01,
	communication_established = 0x02,
	send_queue_drained = 0x03,
	cq_error = 0x04,
	qp_fatal = 0x05,
	eec_fatal = 0x06,
	path_migration_failed = 0x07,
	card_fatal = 0x08,
	port_change = 0x09,
	command = 0x0a,
	ecc = 0x0e,
	eq_overflow = 0x0f,
	qp_invalid_request = 0x10,
	qp_access_error = 0x11,
	srq_fatal = 0x12,
	last_wqe_reached = 0x13,
	srq_limit = 0x14,
	// ConnectX
	communication_channel = 0x18,
	operation_required = 0x1a,
	fatal_warning = 0x1b,
	function_reset = 0x1c,
	port_management = 0x1d,
	recoverable_error = 0x3e,
};

// The input of MAP_EQ is a mask of these. Completions go to the EQ that their CQ names.
constexpr u64 event_bit(EventType type)
{
	return 1ULL << raw(type);
}

struct MapEqModifier : Layout<MapEqModifier, 4> {
	static constexpr Flag<0x00, 31> unmap{};
	static constexpr Field<0x00, 9, 0, EqNumber> eq{};
};

enum class PortChange : u8 { down = 1, active = 4 };
enum class CqError : u8 { overrun = 1, access_violation = 2 };
enum class Warning : u8 { overheating = 0 };
enum class CableFault : u8 { bad = 1, unsupported = 2 };
enum class PortManagement : u8 { guids = 0x14, port_info = 0x15, pkeys = 0x16, sl_to_vl = 0x17 };

inline constexpr u32 eqe_size = 32;
// A driver publishes its consumer index at least this often, and makes each EQ this much larger.
inline constexpr u32 spare_eqes = 128;

// In a 64-byte ConnectX entry this is the second half.
struct Eqe : Layout<Eqe, eqe_size> {
	static constexpr Field<0x00, 23, 16, EventType> type{};

	static constexpr Field<0x04, 23, 0> object{}; // the number of a CQ, a QP or an SRQ
	static constexpr Field<0x0c, 7, 0, CqError> cq_error{};

	static constexpr Field<0x04, 15, 0> token{};
	static constexpr Field<0x0c, 7, 0, Status> status{};
	static constexpr Wide<0x10> output{};

	static constexpr Field<0x00, 7, 0, PortChange> port_change{};
	static constexpr Field<0x0c, 29, 28> changed_port{};

	static constexpr Field<0x00, 7, 0, PortManagement> port_management{};
	static constexpr Field<0x04, 7, 0> managed_port{};
	// For PortManagement::port_info.
	static constexpr Field<0x08, 31, 16> sm_lid{};
	static constexpr Field<0x08, 15, 0> lid{};
	static constexpr Flag<0x0c, 4> sm_sl_changed{};
	static constexpr Flag<0x0c, 3> client_reregister{};
	static constexpr Flag<0x0c, 2> lid_changed{};
	static constexpr Flag<0x0c, 1> gid_prefix_changed{};
	static constexpr Flag<0x0c, 0> sm_lid_changed{};
	static constexpr Field<0x10, 3, 0> sm_sl{};
	static constexpr Wide<0x14> gid_prefix{};
	// For the tables.
	static constexpr Field<0x08> block{};
	static constexpr Field<0x0c> changed_entries{};
	// For PortManagement::sl_to_vl.
	static constexpr Wide<0x08> lanes{};

	// For fatal_warning. The temperatures are in degrees Celsius.
	static constexpr Field<0x00, 7, 0, Warning> warning{};
	static constexpr Field<0x04, 31, 16> temperature{};
	static constexpr Field<0x04, 15, 0> temperature_limit{};
	// For recoverable_error.
	static constexpr Field<0x00, 7, 0, CableFault> cable_fault{};
	static constexpr Field<0x04, 7, 0> cable_port{};

	// InfiniHost: set while the card owns the entry. ConnectX: the parity of the lap, 0 on the first.
	static constexpr Flag<0x1c, 7> owner{};
};

// Input of SW2HW_EQ, whose input modifier is the EQ's number. Each chip's contexts.hpp extends it.
struct EqContext : Layout<EqContext, 64> {
	static constexpr Field<0x00, 11, 8> state{};
	static constexpr Field<0x0c, 28, 24> log_size{};
	// ConnectX: the MSI-X vector. InfiniHost: msix_interrupt_base plus the vector, or the INTx pin.
	static constexpr Field<0x14, 9, 0> interrupt{};
	static constexpr Field<0x28> consumer_index{};
	static constexpr Field<0x2c> producer_index{};
};

} // namespace ridge::hw
