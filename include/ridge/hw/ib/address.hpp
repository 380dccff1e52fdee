// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// InfiniBand addresses and keys.
// Source: the InfiniBand specification, as Linux and rdma-core have it.
#pragma once

#include <array>

#include "ridge/hw/types.hpp"

namespace ridge::hw::ib {

using Gid = std::array<u8, 16>;

inline constexpr u16 first_multicast_lid = 0xc000;
inline constexpr u16 permissive_lid = 0xffff;
inline constexpr u64 default_gid_prefix = 0xfe80ULL << 48;

constexpr bool is_multicast(u16 lid)
{
	return lid >= first_multicast_lid && lid != permissive_lid;
}

// QP numbers as the wire shows them.
inline constexpr QpNumber smi_qp{0};
inline constexpr QpNumber gsi_qp{1};
inline constexpr QpNumber multicast_qp{0xffffff};

inline constexpr u16 default_pkey = 0xffff;
inline constexpr u16 pkey_full_member = 0x8000;

// Two P_Keys match if they name one valid partition and at least one is a full member of it.
constexpr bool pkeys_match(u16 one, u16 other)
{
	constexpr u16 partition = pkey_full_member - 1;
	return (one & partition) != 0 && (one & partition) == (other & partition) &&
	       ((one | other) & pkey_full_member) != 0;
}

inline constexpr u32 gsi_qkey = 0x80010000;
// In a work request's Q_Key, this bit asks for the QP's own.
inline constexpr u32 qkey_use_own = 0x80000000;

} // namespace ridge::hw::ib
