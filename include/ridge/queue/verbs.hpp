// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The numbers of the verbs API that the kernel and libibverbs have in common.
#pragma once

#include "ridge/hw/types.hpp"

namespace ridge::queue {

// Positive errno values.
enum class Error : int { none = 0, full = 12, invalid = 22 };

enum class QpState : u8 { reset, init, ready_to_receive, ready_to_send, draining, send_error, error };

enum class Operation : u32 {
	rdma_write,
	rdma_write_immediate,
	send,
	send_immediate,
	rdma_read,
	compare_swap,
	fetch_add,
	local_invalidate,
	bind_window,
	send_invalidate,
	// The rest are the kernel's alone.
	large_send,
	masked_compare_swap = 12,
	masked_fetch_add,
	fast_register = 32,
};

namespace access {
inline constexpr u32 local_write = 1;
inline constexpr u32 remote_write = 2;
inline constexpr u32 remote_read = 4;
inline constexpr u32 remote_atomic = 8;
inline constexpr u32 zero_based = 32;
} // namespace access

namespace send_flag {
inline constexpr u32 fence = 1;
inline constexpr u32 signaled = 2;
inline constexpr u32 solicited = 4;
inline constexpr u32 inline_data = 8;
inline constexpr u32 ip_checksum = 16;
} // namespace send_flag

enum class Status : u8 {
	success = 0,
	local_length = 1,
	local_qp_operation = 2,
	local_protection = 4,
	flushed = 5,
	window_bind = 6,
	bad_response = 7,
	local_access = 8,
	remote_invalid_request = 9,
	remote_access = 10,
	remote_operation = 11,
	retry_exceeded = 12,
	rnr_retry_exceeded = 13,
	remote_aborted = 16,
	general_error = 21,
};

enum class Completed : u8 {
	send = 0,
	rdma_write = 1,
	rdma_read = 2,
	compare_swap = 3,
	fetch_add = 4,
	bind_window = 5,
	local_invalidate = 6,
	large_send = 7,
	receive = 128,
	receive_rdma_immediate = 129,
};

namespace completion_flag {
inline constexpr u32 grh = 1;
inline constexpr u32 immediate = 2;
// The two APIs have these the other way round.
template <class Env> inline constexpr u32 invalidated = Env::is_user_space ? 8 : 4;
template <class Env> inline constexpr u32 checksum_ok = Env::is_user_space ? 4 : 8;
// The kernel's alone.
inline constexpr u32 source_mac = 16, vlan = 32;
} // namespace completion_flag

} // namespace ridge::queue
