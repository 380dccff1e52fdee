// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// One queue of frames on their way out.
//
// The ring is made of 64-byte blocks. A WQE takes as many as it needs, and wraps at the ring's end. The card
// prefetches ahead of the last WQE, and trusts any block that does not start with a stamp. So a block's first
// dword is written last, the WQE's own first dword last of all, and every block is stamped again once it is
// free.
//
// The stack's lock for the queue serialises the senders, XDP's among them. A NAPI poll completes.
#pragma once

#include "net/completions.hpp"
#include "net/raw_qp.hpp"

namespace ridge::net {

// Where a send queue rings.
struct SendRegisters {
	UarIndex uar;
	Mmio::Unordered doorbells;
	u8 *blueflame; // A register of its own, or null.
};

// A received frame that goes out again. Its buffer is mapped already.
struct Reflection {
	void *buffer;
	dma_addr_t address;
	u32 size;
};

class SendQueue : Pinned {
public:
	static constexpr u32 least_depth = 64;

	SendQueue(const QueueParts &parts, napi_struct &napi, u32 index);
	~SendQueue();
	Status start(QpNumber number, const SendRegisters &registers);

	// The caller holds the queue's lock. With `more`, another frame follows at once.
	netdev_tx send(sk_buff &skb, bool more);
	// These take the lock, and as many frames as fit.
	u32 send(std::span<xdp_frame *const> frames);
	u32 send(std::span<const Reflection> frames, page_pool *pool);

	// Returns whether completions are left. A budget of 0 is netpoll's.
	bool complete(int budget) { return completions_.has_any() && take_completions(budget); }
	bool is_idle() const { return head_.load() == tail_.load(); }
	// Two generations of queues share the stack's, and only the one in charge may wake it.
	void set_in_charge(bool is_in_charge) { is_in_charge_.store(is_in_charge); }

	Completions &completions() { return completions_; }

private:
	enum class Kind : u8 { none, packet, timed_packet, redirected, reflected };

	// One block, and the WQE that starts there. The gather entries that need unmapping are in the WQE.
	struct Slot {
		u8 *block;
		void *frame;
		page_pool *pool; // Of a reflected frame.
		u32 bytes;
		u8 units;	// The WQE's size, in hw::wqe_unit.
		u8 first_entry; // Likewise. It equals `units` if there are none.
		Kind kind;

		u32 blocks() const { return divide_up<u32>(units, cx::wqe_block_size / hw::wqe_unit); }
	};

	Slot &slot_at(u32 block) const { return slots_[block & block_mask_]; }
	template <class T> T &at(u32 offset) const
	{
		return *reinterpret_cast<T *>(slot_at(offset / cx::wqe_block_size).block +
					      offset % cx::wqe_block_size);
	}
	bool has_room() const { return head_.load() - stamped_.load() <= most_in_use_; }
	bool stop_stack();

	template <bool is_segmented> netdev_tx post(sk_buff &skb, bool more);
	bool write_frame(const sk_buff &skb, u32 block, Slot &slot);
	bool write_segmented(const sk_buff &skb, u32 block, Slot &slot);
	void write_inline(const sk_buff &skb, u32 block, Slot &slot);
	bool gather(const sk_buff &skb, u32 skipped, u32 first_entry, u32 block, Slot &slot);
	void abandon(u32 block, u32 written) const;
	void write_entry(hw::DataSegment &entry, dma_addr_t address, u32 size) const;
	void hand_over(u32 block, const Slot &slot, u32 first_dword, u32 second_dword, u32 flags) const;
	void write_blueflame(u32 block, u32 blocks);
	void ring_doorbell() const;
	template <class Frame> u32 send_each(std::span<Frame> frames, auto describe);

	bool take_completions(int budget);
	void unmap(u32 from, u32 to) const;
	void stamp(u32 from, u32 to) const;
	bool may_release(const Slot &slot, const cx::Cqe &completion, int budget);
	void release(u32 block, Slot &slot, int budget);
	void note_error(const cx::Cqe &completion);

	const QueueParts &parts_;
	const u32 index_;
	netdev_queue *const stack_;
	device *const device_;
	const CommandEngine &card_;
	SendCounts &counts_;
	const u32 depth_;
	const u32 block_mask_;
	const u32 most_in_use_;
	const Be32 key_;
	const u32 flags_;
	Array<Slot> slots_;
	Relaxed<bool> is_in_charge_;

	// The senders'. Positions count blocks.
	Relaxed<u32> head_;
	SendRegisters registers_{};
	u32 blueflame_half_ = 0; // The size of each, or 0.
	u32 blueflame_offset_ = 0;

	// The poll's.
	alignas(64) Relaxed<u32> tail_;
	Relaxed<u32> stamped_;
	Completions completions_;
	RawQp qp_;
};

} // namespace ridge::net
