// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The transfers to make. Both sides draw the same plan from one seed, and so each knows what every byte of
// both memories must be afterwards.
#pragma once

#include <array>
#include <random>

#include "support/verbs.hpp"

namespace ridge::test {

// A side's memory: random bytes that are only read, then the area that transfers write to.
inline constexpr u32 source_size = 16 * page_size;
inline constexpr u32 memory_size = 128 * page_size;
inline constexpr u32 requests_per_round = 16;

// A verb that a group of reliable transfers uses as well, if both sides have it.
enum class Extra : u8 { none, xrc, window, reregistration, resize, wr_api };

// One QP on each side, and what they can do.
struct Group {
	ibv_qp_type transport;
	bool uses_srq;
	bool has_grh;
	u32 max_entries;
	u32 max_inline;
	u32 mtu;
	bool has_atomics;
	Extra extra = Extra::none;
};

struct Piece {
	u32 offset;
	u32 length;
};

using Pieces = std::vector<Piece>;

struct Transfer {
	bool needs_receive() const;
	std::string describe() const;

	ibv_wr_opcode opcode;
	unsigned flags;
	bool ends_list; // the requests up to this one are posted together
	u32 length;
	u32 immediate;
	u64 compare_or_add;
	u64 swap;
	Pieces local;
	Piece remote;	// of an RDMA or atomic request
	Pieces receive; // on the other side
};

struct Round {
	std::array<std::vector<Transfer>, 2> from;
	u32 end; // of what it touches in either memory
};

class Plan {
public:
	explicit Plan(u64 seed);

	// Enough for every operation to meet every length.
	static u32 rounds();
	// Also brings the expected memories up to the end of that round.
	Round draw(const Group &group, u32 round);

	std::span<u8> expected(u32 side) { return memories_[side]; }

private:
	Transfer draw_transfer(const Group &group, u32 side, u32 sequence);
	Transfer draw_closing_send(const Group &group, u32 side);
	void place(const Group &group, u32 side, Transfer &transfer);
	void place_atomic(u32 side, Transfer &transfer);
	std::vector<u32> split(u32 length, u32 max_pieces);
	Piece source_piece(u32 length);
	Pieces source_pieces(u32 length, u32 max_pieces);
	Pieces sink_pieces(u32 side, u32 length, u32 max_pieces, u32 alignment = 1);
	void copy(u32 from_side, const Pieces &from, u32 to_side, const Pieces &to, u32 skip = 0);
	u32 below(u32 limit) { return random_() % limit; }

	std::mt19937_64 random_;
	std::array<std::vector<u8>, 2> memories_;
	std::array<u32, 2> sink_end_{};
};

// The bytes of a list, joined, and the reverse from `skip` bytes into the list.
std::vector<u8> gather(std::span<const u8> memory, const Pieces &pieces);
void scatter(std::span<const u8> bytes, std::span<u8> memory, const Pieces &pieces, u32 skip = 0);

} // namespace ridge::test
