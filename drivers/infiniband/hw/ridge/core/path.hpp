// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Where a packet goes, how fast, and where a chip keeps that for datagrams.
#pragma once

#include "core/memory/numbers.hpp"
#include "ridge/queue/address.hpp"
#include "runtime/dma.hpp"

namespace ridge::inline core {

// The provider checks and translates it by the same code.
using queue::Path;

// A static rate, by InfiniBand's code for it.
enum class Rate : u8 { of_the_port = 0, sdr_1x = 2, sdr_4x = 3, ddr_1x = 5 };

// In multiples of 2.5 Gb/s, to the nearest. A code that stands for no rate has 0.
inline constexpr std::array<u8, 23> rate_multiples{0,  0,  1,  4,  12, 2,  8,	16, 24, 32,  48, 6,
						   22, 45, 67, 10, 40, 80, 120, 11, 20, 160, 240};

constexpr u32 multiple_of(Rate rate)
{
	return raw(rate) < rate_multiples.size() ? rate_multiples[raw(rate)] : 0;
}

constexpr Rate rate_of(u32 multiple)
{
	for (u32 code = 0; code < rate_multiples.size(); ++code)
		if (rate_multiples[code] == multiple)
			return static_cast<Rate>(code);
	return Rate::of_the_port;
}

// A copy of an address vector, for a chip that fetches it at each send. It works in any context.
struct VectorCopy {
	BusAddress address{};
	NumberPool::Number on_card;
	DmaPool::Piece in_host;
};

// What a chip contributes to paths. `link_rate` is the port's own, in multiples of 2.5 Gb/s.
class PathFormat {
public:
	virtual u8 encode_rate(Rate rate, u32 link_rate) const = 0;
	virtual Rate decode_rate(u8 code, u32 link_rate) const = 0;

	// The card does not read the vectors of QP0 and QP1, so those need no fast place.
	virtual Result<VectorCopy> place_vector(bool /* for_special_qps */, gfp_t) { return VectorCopy{}; }
	virtual void write_vector(const VectorCopy &, const hw::AddressVector &) {}

protected:
	~PathFormat() = default;
};

} // namespace ridge::inline core
