// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The work requests that change what a key stands for.
#pragma once

#include <variant>

#include "ridge/hw/types.hpp"

namespace ridge::model {

struct Rights {
	bool local_read = false;
	bool local_write = false;
	bool remote_read = false;
	bool remote_write = false;
	bool remote_atomic = false;
};

struct Invalidation {
	u32 key = 0;
	bool by_peer = false;
};

// In this and the next, the key is the one that the entry has from then on.
struct Binding {
	u32 key = 0;
	u32 region_key = 0;
	u64 start = 0;
	u64 length = 0;
	Rights rights{};
	bool type_2 = false;
	bool zero_based = false;
};

struct FastRegistration {
	u32 key = 0;
	BusAddress page_list{};
	u32 log_page_size = 0;
	u64 start = 0;
	u64 length = 0;
	Rights rights{};
};

using KeyChange = std::variant<Invalidation, Binding, FastRegistration>;

// The QP that makes a change.
struct KeyUser {
	PdNumber pd;
	QpNumber qp;
};

} // namespace ridge::model
