// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The bytes that a work request's segments name, as one sequence.
#pragma once

#include "model/transport/work_queue.hpp"

namespace ridge::model {

u64 total_length(std::span<const Segment> segments);

struct ScatterList {
	Host &host;
	QpNumber qp;
	PdNumber pd;
	bool reserved_lkey_allowed;
	std::span<const Segment> segments;
	std::span<const u8> inline_data{};

	// Each fails with local_length past the list's end, and with local_protection on a bad key.
	Syndrome read(u64 offset, std::span<u8> into) const;
	Syndrome write(u64 offset, std::span<const u8> from) const;

private:
	MemoryAccess access_to(const Segment &segment, u64 address, Right right) const
	{
		return {segment.key, address, pd, right, reserved_lkey_allowed, qp};
	}
};

} // namespace ridge::model
