// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// One queue of buffers that wait for frames. A NAPI poll serialises all but its creation.
//
// A frame takes one WQE, which names as many buffers as the MTU needs. The first has room around the frame
// for the stack's own data, so nothing is copied. Completions come in the WQEs' order, so one index serves
// both.
#pragma once

#include "net/send_queue.hpp"

namespace ridge::net {

// How a frame is spread over buffers.
struct BufferLayout {
	static constexpr u32 max_pieces = 4;

	static BufferLayout of(u32 mtu, bool runs_xdp);
	static u32 max_mtu(bool runs_xdp);

	u32 size; // Of each buffer.
	u32 headroom;
	u32 first_capacity;
	u32 frame_size;
	u32 pieces;
};

class ReceiveQueue : Pinned {
public:
	static constexpr u32 least_depth = 64;

	ReceiveQueue(const QueueParts &parts, napi_struct &napi, u32 index);
	~ReceiveQueue();
	// An XDP program's answers leave by `reflector`.
	Status start(QpNumber number, SendQueue &reflector);

	// Returns how many completions it took.
	int poll(int budget) { return completions_.has_any() || has_gaps_ ? take_completions(budget) : 0; }
	// Then the poll has to be repeated, since a queue with no buffer never interrupts.
	bool lacks_memory() const { return has_gaps_ && !completions_.has_failed(); }

	Completions &completions() { return completions_; }
	const ReceiveCounts &counts() const { return counts_; }

private:
	// A frame that is dropped leaves it for the next. One that goes on is replaced at once, if memory
	// allows.
	struct Buffer {
		u8 *cpu;
		dma_addr_t bus; // Where the card writes.
		Be64 *entry;	// That address in the WQE.
	};

	Buffer *buffers_of(u32 counter) const { return &buffers_[(counter & (depth_ - 1)) * layout_.pieces]; }
	void prepare_entries() const;
	bool renew(Buffer &buffer, u32 headroom, gfp_t flags);
	void fill_gaps(gfp_t flags);
	void announce() const;

	int take_completions(int budget);
	u32 length_of(const cx::Cqe &completion);
	void refuse(const cx::Cqe &completion);
	void deliver(const cx::Cqe &completion, sk_buff *skb, Buffer *buffers, u32 left);
	void append(sk_buff &skb, Buffer *buffers, u32 left);
	void describe(const cx::Cqe &completion, sk_buff &skb);
	void keep(const Buffer &buffer) const;

	void run(bpf_prog *program, const cx::Cqe &completion, Buffer &buffer, u32 length);
	void act_on(u32 action, bpf_prog *program, const cx::Cqe &completion, Buffer &buffer);
	void reflect();

	const QueueParts &parts_;
	napi_struct &napi_;
	const u32 index_;
	device *const device_;
	ReceiveCounts &counts_;
	const BufferLayout layout_;
	const u32 depth_;
	const u32 stride_;
	const dma_data_direction direction_;
	u32 unwanted_fcs_ = 0; // Its size, if the card delivers it.
	u32 tag_bits_ = 0;     // Those of a completion's that say that a tag was stripped.

	u32 tunnel_bit_ = 0;
	u32 posted_ = 0;
	bool has_gaps_ = false;
	Handle<page_pool, page_pool_destroy> pool_;
	Array<Buffer> buffers_;
	pool_buffer page_{}; // The newest. Its first `uncut_` bytes are no buffer yet.
	u32 uncut_ = 0;
	const u32 buffers_per_page_ = page_size / layout_.size;

	xdp_rxq_info xdp_{};
	Handle<xdp_rxq_info, xdp_rxq_info_unreg> xdp_registered_;
	SendQueue *reflector_ = nullptr;
	xdp_buff frame_{};
	std::array<Reflection, 32> reflected_{};
	u32 reflected_count_ = 0;
	bool has_redirected_ = false;

	Completions completions_;
	RawQp qp_;
};

} // namespace ridge::net
