// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Hands send WQEs to a ConnectX.
//
// The card reads up to 2 KiB ahead in the ring, in blocks of 64 bytes, whether or not a doorbell has rung.
// Two marks keep it from trusting what it finds there (rules 30 to 32):
//  - A WQE's first block has an owner bit, whose valid sense flips on each lap. It is written last.
//  - Each later block starts with a *stamp* until its content is whole. A WQE that has been used has lost its
//    stamps, so they are renewed just before it comes within the card's reach again.
// The WQEs within that reach are the ring's *headroom*, and are never in use.
#pragma once

#include "ridge/hw/connectx/doorbell.hpp"
#include "ridge/queue/bodies.hpp"
#include "ridge/queue/connectx/blueflame.hpp"

namespace ridge::queue::connectx {

template <class Env> class Sender {
	using Control = hw::connectx::ControlSegment;
	using Doorbell = hw::connectx::SendDoorbell;

public:
	explicit Sender(SendQueue<Env> &queue) : queue_(queue) {}

	static constexpr Be32 checksum_flags{Control::ip_checksum.mask | Control::l4_checksum.mask};

	// Byte for byte as it is written.
	static u32 doorbell_of(QpNumber qp) { return as_word(Doorbell{}.set(Doorbell::qp, qp)).stored(); }

	static Be32 flag_word(bool signaled, bool solicited, bool signal_all)
	{
		return Control{}
			.set(Control::completion, signaled || signal_all ? Control::signaled : 0)
			.set(Control::solicited, solicited)
			.dword_of(Control::completion);
	}

	// Makes every WQE invalid for the first lap.
	static void rewind(SendQueue<Env> &queue)
	{
		const u32 stride = 1U << queue.geometry.log_stride;
		queue.prefetched = send_headroom(queue.geometry.log_stride) - 1;
		const auto invalid =
			Control{}.set(Control::owner, true).set(Control::size, queue.max_size / hw::wqe_unit);
		for (u32 index = 0; index < queue.geometry.depth; ++index) {
			put(queue.wqe(index), invalid);
			stamp(queue.wqe(index), block, stride);
		}
	}

	RIDGE_HOT void submit(const Draft &draft, u32 counter, u32, bool is_last)
	{
		Be32 opcode{Control::opcode.encode(draft.opcode) |
			    Control::big_lso_header.encode(draft.has_long_lso_header)};
		const bool is_odd_lap = counter & queue_.geometry.depth;
		constexpr u32 odd_lap = Be32{Control::owner.mask}.stored();
		Be32 ownership = opcode | Be32::from_stored(is_odd_lap ? odd_lap : 0);
		Be32 size{Control::frame_priority.encode(draft.frame_priority) |
			  Control::fence.encode(draft.fence) | draft.size / hw::wqe_unit};
		if (std::exchange(is_first_, false) && is_last && suits_blueflame(draft)) {
			// A copy takes the place of the doorbell, so it names its QP and its own counter.
			static_assert(Control::blueflame_qp.mask == Doorbell::qp.mask);
			ownership = ownership | Be32{Control::blueflame_counter.encode(counter)};
			size = size | Be32::from_stored(queue_.doorbell);
			blueflame_wqe_ = draft.wqe;
			blueflame_size_ = draft.size;
		}

		put(draft.wqe + Control::size.offset, size);
		put(draft.wqe + Control::completion.offset, draft.flags);
		put(draft.wqe + Control::immediate.offset, draft.immediate);
		Env::Order::writes_before_writes();
		publish(draft.wqe, ownership);

		// The last one waits until the card is on its way.
		if (!is_last)
			renew_stamps(counter + 1);
	}

	RIDGE_HOT void finish()
	{
		if (blueflame_size_ == 0)
			ring<Env>(queue_.uar, std::bit_cast<Doorbell>(queue_.doorbell));
		else if constexpr (Env::is_user_space)
			queue_.blueflame->send(blueflame_wqe_, blueflame_size_);
		renew_stamps(queue_.head);
	}

private:
	static constexpr u32 block = hw::connectx::wqe_block_size;

	RIDGE_HOT bool suits_blueflame(const Draft &draft) const
	{
		if constexpr (Env::is_user_space)
			return draft.is_self_contained && queue_.blueflame &&
			       queue_.blueflame->holds(draft.size);
		return false;
	}

	// The owner bit guards the first block.
	RIDGE_HOT static void stamp(u8 *wqe, u32 start, u32 size)
	{
		for (u32 offset = start; offset < size; offset += block)
			put(wqe + offset, Be32{hw::connectx::wqe_stamp});
	}

	// Posting the WQE before `head` brings an old one within reach of the prefetcher.
	RIDGE_HOT void renew_stamps(u32 head) const
	{
		if (queue_.max_size <= block)
			return;
		u8 *old = queue_.wqe(queue_.slot(head + queue_.prefetched));
		// To stamp the second block again costs less than to ask whether it was used.
		stamp(old, block, 2 * block);
		if (queue_.max_size > 2 * block)
			stamp(old, 2 * block, get(old, Control::size) * hw::wqe_unit);
	}

	SendQueue<Env> &queue_;
	bool is_first_ = true;
	const u8 *blueflame_wqe_ = nullptr;
	u32 blueflame_size_ = 0;
};

} // namespace ridge::queue::connectx
