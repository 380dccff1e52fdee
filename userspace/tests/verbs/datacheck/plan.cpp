// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "plan.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace ridge::test {

namespace {

struct Operation {
	ibv_wr_opcode opcode;
	bool is_inline;
	const char *name;
};

// UD has the first four, and UC the first eight.
constexpr std::array<Operation, 11> operations{{
	{IBV_WR_SEND, false, "send"},
	{IBV_WR_SEND_WITH_IMM, false, "send with immediate"},
	{IBV_WR_SEND, true, "inline send"},
	{IBV_WR_SEND_WITH_IMM, true, "inline send with immediate"},
	{IBV_WR_RDMA_WRITE, false, "write"},
	{IBV_WR_RDMA_WRITE_WITH_IMM, false, "write with immediate"},
	{IBV_WR_RDMA_WRITE, true, "inline write"},
	{IBV_WR_RDMA_WRITE_WITH_IMM, true, "inline write with immediate"},
	{IBV_WR_RDMA_READ, false, "read"},
	{IBV_WR_ATOMIC_CMP_AND_SWP, false, "compare and swap"},
	{IBV_WR_ATOMIC_FETCH_AND_ADD, false, "fetch and add"},
}};

// A prime above the number of operations, so that the two cycles meet in every pairing.
constexpr u32 length_count = 13;
using Lengths = std::array<u32, length_count>;

u32 operation_count(const Group &group)
{
	if (group.transport == IBV_QPT_UD)
		return 4;
	if (group.transport == IBV_QPT_UC)
		return 8;
	return operations.size() - (group.has_atomics ? 0 : 2);
}

// Around the edges of packets and pages, or for inline data, of a WQE's 64-byte blocks.
Lengths lengths_for(const Group &group, bool is_inline, u32 any)
{
	const u32 mtu = group.mtu, most = group.max_inline;
	if (is_inline)
		return {0, 1, 12, 13, 28, 29, 44, 45, 60, 61, most - 1, most, any % most};
	if (group.transport == IBV_QPT_UD)
		return {0, 1, 2, 3, 4, 255, 256, 257, mtu - grh_size, mtu - 3, mtu - 1, mtu, any % mtu};
	return {0,
		1,
		3,
		255,
		mtu - 1,
		mtu,
		mtu + 1,
		2 * mtu,
		2 * mtu + 1,
		page_size - 1,
		page_size + 1,
		5 * page_size + 7,
		any % (2 * page_size)};
}

unsigned flag_if(bool condition, unsigned flag)
{
	return condition ? flag : 0;
}

bool is_atomic(ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

} // namespace

bool Transfer::needs_receive() const
{
	return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_SEND_WITH_INV ||
	       opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

std::string Transfer::describe() const
{
	if (opcode == IBV_WR_SEND_WITH_INV)
		return "send with invalidate";
	const auto *operation = std::ranges::find_if(operations, [this](const Operation &candidate) {
		return candidate.opcode == opcode && candidate.is_inline == ((flags & IBV_SEND_INLINE) != 0);
	});
	return operation->name + (" of " + std::to_string(length)) + " bytes from " +
	       std::to_string(local.size()) + " entries";
}

std::vector<u8> gather(std::span<const u8> memory, const Pieces &pieces)
{
	std::vector<u8> bytes;
	for (const Piece &piece : pieces)
		bytes.insert(bytes.end(), &memory[piece.offset], &memory[piece.offset] + piece.length);
	return bytes;
}

void scatter(std::span<const u8> bytes, std::span<u8> memory, const Pieces &pieces, u32 skip)
{
	for (const Piece &piece : pieces) {
		const u32 skipped = std::min(skip, piece.length);
		const auto count = std::min<std::size_t>(piece.length - skipped, bytes.size());
		std::ranges::copy(bytes.first(count), &memory[piece.offset + skipped]);
		bytes = bytes.subspan(count);
		skip -= skipped;
	}
}

Plan::Plan(u64 seed) : random_(seed)
{
	for (std::vector<u8> &memory : memories_) {
		memory.resize(memory_size);
		for (u32 offset = 0; offset < memory_size; offset += sizeof(u64)) {
			const u64 word = random_();
			std::memcpy(&memory[offset], &word, sizeof(word));
		}
	}
}

u32 Plan::rounds()
{
	return operations.size() * length_count / (requests_per_round - 1) + 1;
}

Round Plan::draw(const Group &group, u32 round)
{
	Round drawn{};
	sink_end_.fill(source_size);
	for (const u32 side : {0, 1}) {
		for (u32 i = 0; i < requests_per_round - 1; ++i)
			drawn.from[side].push_back(
				draw_transfer(group, side, round * (requests_per_round - 1) + i));
		drawn.from[side].push_back(draw_closing_send(group, side));
	}
	drawn.end = std::max(sink_end_[0], sink_end_[1]);
	return drawn;
}

Transfer Plan::draw_transfer(const Group &group, u32 side, u32 sequence)
{
	const Operation &operation = operations[sequence % operation_count(group)];
	const u32 length =
		lengths_for(group, operation.is_inline, below(memory_size))[sequence % length_count];

	Transfer transfer{.opcode = operation.opcode,
			  .flags = flag_if(operation.is_inline, IBV_SEND_INLINE) |
				   flag_if(below(3) != 0, IBV_SEND_SIGNALED),
			  .ends_list = below(2) == 0,
			  .length = operation.is_inline ? std::min(length, group.max_inline) : length,
			  .immediate = static_cast<u32>(random_())};
	if (is_atomic(transfer.opcode))
		place_atomic(side, transfer);
	else
		place(group, side, transfer);
	return transfer;
}

// Its two completions tell each side that everything before it is done.
Transfer Plan::draw_closing_send(const Group &group, u32 side)
{
	Transfer transfer{.opcode = group.extra == Extra::window ? IBV_WR_SEND_WITH_INV : IBV_WR_SEND,
			  .flags = IBV_SEND_SIGNALED | flag_if(group.transport == IBV_QPT_RC, IBV_SEND_FENCE),
			  .ends_list = true,
			  .length = 1};
	place(group, side, transfer);
	return transfer;
}

void Plan::place(const Group &group, u32 side, Transfer &transfer)
{
	const u32 other = 1 - side;
	if (transfer.opcode == IBV_WR_RDMA_READ) {
		transfer.remote = source_piece(transfer.length);
		transfer.local = sink_pieces(side, transfer.length, group.max_entries);
		copy(other, {transfer.remote}, side, transfer.local);
		return;
	}

	transfer.local = source_pieces(transfer.length, group.max_entries);
	if (transfer.opcode == IBV_WR_RDMA_WRITE || transfer.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
		transfer.remote = {sink_pieces(other, transfer.length + 1, 1)[0].offset, transfer.length};
		copy(side, transfer.local, other, {transfer.remote});
		// The receive that an immediate consumes must stay untouched.
		if (transfer.needs_receive())
			transfer.receive = sink_pieces(other, below(9), 1);
		return;
	}

	// Half of the receives fit exactly.
	const u32 skip = group.transport == IBV_QPT_UD ? grh_size : 0;
	const u32 spare = below(2) * below(100);
	transfer.receive = sink_pieces(other, skip + transfer.length + spare, group.max_entries);
	copy(side, transfer.local, other, transfer.receive, skip);
}

void Plan::place_atomic(u32 side, Transfer &transfer)
{
	const u32 other = 1 - side;
	transfer.length = sizeof(u64);
	transfer.remote = sink_pieces(other, sizeof(u64), 1, sizeof(u64))[0];
	transfer.local = sink_pieces(side, sizeof(u64), 1, sizeof(u64));
	copy(other, {transfer.remote}, side, transfer.local);

	u8 *target = &memories_[other][transfer.remote.offset];
	u64 value = 0;
	std::memcpy(&value, target, sizeof(value));
	transfer.swap = random_();
	if (transfer.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		transfer.compare_or_add = random_();
		value += transfer.compare_or_add;
	} else if (below(2) == 0) {
		transfer.compare_or_add = std::exchange(value, transfer.swap);
	} else {
		transfer.compare_or_add = value ^ 1ULL << below(64);
	}
	std::memcpy(target, &value, sizeof(value));
}

// No piece is empty: some stock drivers would hand that to the card, which reads it as 2 GiB.
std::vector<u32> Plan::split(u32 length, u32 max_pieces)
{
	std::vector<u32> lengths;
	const u32 wanted = std::array{1U, max_pieces, 1 + below(max_pieces)}[below(3)];
	for (u32 left = std::min(wanted, length); left != 0; --left) {
		lengths.push_back(left == 1 ? length
					    : 1 + below(std::min(length - left + 1, 2 * length / left)));
		length -= lengths.back();
	}
	return lengths;
}

Piece Plan::source_piece(u32 length)
{
	// Half of them cross or touch a page boundary.
	const u32 boundary = 8 * page_size;
	return {below(2) == 0 ? below(source_size - length) : boundary - below(length + 1), length};
}

Pieces Plan::source_pieces(u32 length, u32 max_pieces)
{
	Pieces pieces;
	for (const u32 part : split(length, max_pieces))
		pieces.push_back(source_piece(part));
	return pieces;
}

// Each has untouched bytes on both sides.
Pieces Plan::sink_pieces(u32 side, u32 length, u32 max_pieces, u32 alignment)
{
	Pieces pieces;
	u32 &end = sink_end_[side];
	for (const u32 part : split(length, max_pieces)) {
		end += 1 + below(16);
		if (pieces.empty() && below(2) == 0)
			end = (end + part + page_size) / page_size * page_size - below(part + 1);
		end = (end + alignment - 1) / alignment * alignment;
		pieces.push_back({end, part});
		end += part;
	}
	require(end + page_size <= memory_size, "the plan has outgrown its memory");
	return pieces;
}

void Plan::copy(u32 from_side, const Pieces &from, u32 to_side, const Pieces &to, u32 skip)
{
	scatter(gather(memories_[from_side], from), memories_[to_side], to, skip);
}

} // namespace ridge::test
