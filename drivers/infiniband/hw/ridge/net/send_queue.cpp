// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/send_queue.hpp"

#include "net/offloads.hpp"

namespace ridge::net {
namespace {

using Control = eth::ControlSegment;
using cx::Cqe;
using hw::DataSegment;
using hw::InlineSegment;

constexpr u32 block_size = cx::wqe_block_size, unit = hw::wqe_unit;
constexpr u32 completions_per_poll = 256;
constexpr u32 single_entry_units = (sizeof(Control) + sizeof(DataSegment)) / unit;

// An inline segment stays within its block (rule 33), and a frame takes at most two.
constexpr u32 first_inline_size = block_size - sizeof(Control) - sizeof(InlineSegment);
constexpr u32 max_inline_size = first_inline_size + block_size - sizeof(InlineSegment);

constexpr u32 units_before_payload(u32 header_size)
{
	return divide_up<u32>(sizeof(Control) + sizeof(cx::LsoSegment) + header_size, unit);
}

// MAX_SKB_FRAGS depends on the kernel's configuration.
constexpr u32 largest_wqe = (units_before_payload(max_header_size) + 1 + MAX_SKB_FRAGS) * unit;
constexpr u32 largest_blocks = divide_up(largest_wqe, block_size);
constexpr u32 spare_blocks = cx::send_prefetch_size / block_size + 1 + largest_blocks;
static_assert(largest_wqe <= hw::max_wqe_size && spare_blocks + largest_blocks <= SendQueue::least_depth);

constexpr u32 inline_header(u32 size)
{
	return InlineSegment::is_inline.encode(true) | InlineSegment::byte_count.encode(size);
}

u32 tag_of(const sk_buff &skb)
{
	const bool is_service_tag = Be16::from_stored(raw(skb.vlan_proto)).value() == ETH_P_8021AD;
	return (is_service_tag ? Control::insert_service_tag.mask : Control::insert_customer_tag.mask) |
	       Control::tag.encode(skb.vlan_tci);
}

constexpr u32 plain_send = Control::opcode.encode(hw::SendOpcode::send);
constexpr u32 large_send = Control::opcode.encode(hw::SendOpcode::lso) | Control::big_lso_header.mask;

} // namespace

SendQueue::SendQueue(const QueueParts &parts, napi_struct &napi, u32 index)
	: parts_(parts), index_(index), stack_(netdev_get_tx_queue(&parts.netdev, index)),
	  device_(parts.nic.adapter.pci.dma().owner()), card_(parts.nic.adapter.firmware),
	  counts_(parts.counts[index].sent), depth_(parts.settings.send_depth), block_mask_(depth_ - 1),
	  most_in_use_(depth_ - spare_blocks), key_{parts.nic.key()},
	  flags_(Control::completion.encode(Control::signaled) | Control::no_icrc.encode(true) |
		 Control::force_loopback.encode(parts.settings.loops_back)),
	  completions_(parts, napi), qp_(parts)
{
}

Status SendQueue::start(QpNumber number, const SendRegisters &registers)
{
	registers_ = registers;
	if (registers.blueflame)
		blueflame_half_ = parts_.nic.adapter.capabilities.uar.blueflame_size / 2;
	slots_ = TRY(Array<Slot>::create(depth_));
	TRY(completions_.start(index_, depth_, parts_.settings.stamps_sends));
	TRY(qp_.prepare(std::size_t{depth_} * block_size));
	for (u32 block = 0; block < depth_; ++block)
		slots_[block].block = static_cast<u8 *>(qp_.buffer().at(block * block_size));
	stamp(-depth_, 0);
	return qp_.start(
		{.number = number, .cq = completions_.number(), .uar = registers.uar, .send_depth = depth_});
}

SendQueue::~SendQueue()
{
	qp_.stop();
	for (u32 block = tail_.load(); block != head_.load(); block += slot_at(block).blocks())
		release(block, slot_at(block), 0);
}

// Returns false if a completion has made room meanwhile. It may have seen the queue still running.
[[gnu::noinline]] bool SendQueue::stop_stack()
{
	netif_tx_stop_queue(stack_);
	++counts_.stops;
	smp_mb();
	if (!has_room())
		return true;
	netif_tx_start_queue(stack_);
	return false;
}

[[gnu::flatten]] netdev_tx SendQueue::send(sk_buff &skb, bool more)
{
	// XDP may have taken the room that the last frame left.
	if (!has_room() && stop_stack()) [[unlikely]]
		return NETDEV_TX_BUSY;
	return shared_info_of(skb).gso_size != 0 ? post<true>(skb, more) : post<false>(skb, more);
}

template <bool is_segmented> inline netdev_tx SendQueue::post(sk_buff &skb, bool more)
{
	const u32 block = head_.load();
	Slot &slot = slot_at(block);
	if (!(is_segmented ? write_segmented(skb, block, slot) : write_frame(skb, block, slot)))
		[[unlikely]] {
		++counts_.dropped;
		dev_kfree_skb_any(&skb);
		ring_doorbell();
		return NETDEV_TX_OK;
	}
	counts_.bytes += slot.bytes;
	slot.frame = &skb;
	slot.kind = Kind::packet;
	if (auto &wishes = shared_info_of(skb).tx_flags;
	    (wishes & SKBTX_HW_TSTAMP) && parts_.settings.stamps_sends) [[unlikely]] {
		wishes |= SKBTX_IN_PROGRESS;
		slot.kind = Kind::timed_packet;
	}

	const u32 blocks = slot.blocks();
	head_.store(block + blocks);
	if (!has_room()) [[unlikely]]
		stop_stack();
	const bool rings = netdev_tx_sent(stack_, &skb, slot.bytes, more);

	u32 first_dword = 0, second_dword = Control::size.encode(slot.units), flags = flags_;
	if (skb.ip_summed == CHECKSUM_PARTIAL) {
		flags |= Control::ip_checksum.mask;
		if (skb.encapsulation) [[unlikely]]
			first_dword |= Control::inner_ip_checksum.mask | Control::inner_l4_checksum.mask;
		else
			flags |= Control::l4_checksum.mask;
		++counts_.checksummed;
	}

	// From the hand-over on, the frame may be complete and gone. BlueFlame needs the tag's place, and
	// saves a large send no time that matters.
	if (!is_segmented && rings && !has_tag(skb) && blocks * block_size <= blueflame_half_) {
		hand_over(block, slot, first_dword | plain_send | Control::blueflame_counter.encode(block),
			  second_dword | Control::blueflame_qp.encode(qp_.number()), flags);
		write_blueflame(block, blocks);
		return NETDEV_TX_OK;
	}
	if (has_tag(skb))
		second_dword |= tag_of(skb);
	hand_over(block, slot, first_dword | (is_segmented ? large_send : plain_send), second_dword, flags);
	if (rings)
		ring_doorbell();
	else
		++counts_.batched;
	return NETDEV_TX_OK;
}

inline bool SendQueue::write_frame(const sk_buff &skb, u32 block, Slot &slot)
{
	slot.bytes = max<u32>(skb.len, ETH_ZLEN);
	if (skb.len <= max_inline_size && skb.data_len == 0)
		write_inline(skb, block, slot);
	else if (!gather(skb, 0, sizeof(Control) / unit, block, slot)) [[unlikely]]
		return false;
	++counts_.packets;
	return true;
}

// The card repeats the headers, which it takes from the WQE.
inline bool SendQueue::write_segmented(const sk_buff &skb, u32 block, Slot &slot)
{
	using cx::LsoSegment;
	const u32 header_size = header_size_of(skb), mss = shared_info_of(skb).gso_size;
	if (header_size == 0 || header_size > max_header_size || header_size == skb.len) [[unlikely]]
		return false;
	if (!gather(skb, header_size, units_before_payload(header_size), block, slot)) [[unlikely]]
		return false;

	const u32 segments = divide_up<u32>(skb.len - header_size, mss);
	slot.bytes = skb.len + (segments - 1) * header_size;
	counts_.packets += segments;
	++counts_.segmented;

	constexpr u32 headers = sizeof(Control) + sizeof(LsoSegment);
	store(*reinterpret_cast<Be32 *>(slot.block + sizeof(Control)),
	      LsoSegment::mss.encode(mss) | LsoSegment::header_size.encode(header_size));
	// The ring may end, or go on in another page, at any multiple of the smallest page.
	const u32 start = block * block_size + headers;
	const u32 before_break = min(header_size, hw::icm_page_size - start % hw::icm_page_size);
	__builtin_memcpy(slot.block + headers, skb.data, before_break);
	if (before_break < header_size) [[unlikely]]
		__builtin_memcpy(&at<u8>(start + before_break), skb.data + before_break,
				 header_size - before_break);
	return true;
}

inline void SendQueue::write_inline(const sk_buff &skb, u32 block, Slot &slot)
{
	auto *header = reinterpret_cast<Be32 *>(slot.block + sizeof(Control));
	const u8 *data = skb.data;
	const u32 length = skb.len;
	if (length > first_inline_size) {
		const u32 rest = length - first_inline_size;
		auto *second = reinterpret_cast<Be32 *>(slot_at(block + 1).block);
		slot.first_entry = slot.units =
			divide_up<u32>(block_size + sizeof(InlineSegment) + rest, unit);
		store(*header, inline_header(first_inline_size));
		__builtin_memcpy(header + 1, data, first_inline_size);
		__builtin_memcpy(second + 1, data + first_inline_size, rest);
		barrier::store_then_store();
		store(*second, inline_header(rest));
	} else {
		const u32 size = max(length, eth::min_inline_frame);
		slot.first_entry = slot.units =
			divide_up<u32>(sizeof(Control) + sizeof(InlineSegment) + size, unit);
		store(*header, inline_header(size));
		__builtin_memset(static_cast<void *>(header + 1), 0, eth::min_inline_frame);
		__builtin_memcpy(header + 1, data, length);
	}
}

// From the last entry to the first, so that each block's stamp goes last.
inline bool SendQueue::gather(const sk_buff &skb, u32 skipped, u32 first_entry, u32 block, Slot &slot)
{
	const skb_shared_info &shared = shared_info_of(skb);
	const u32 linear_size = linear_size_of(skb) - skipped, fragments = shared.nr_frags;
	const u32 units = first_entry + (linear_size > 0) + fragments;
	slot.first_entry = first_entry;
	slot.units = units;
	u32 written = block * block_size + units * unit;

	const auto add = [&](dma_addr_t address, u32 size) {
		if (address == DMA_MAPPING_ERROR) [[unlikely]] {
			abandon(block, written);
			return false;
		}
		DataSegment &entry = at<DataSegment>(written -= unit);
		// To the card, a gather entry of no bytes has 2 GiB.
		write_entry(entry, address, size > 0 ? size : inline_header(0));
		return true;
	};
	for (u32 index = fragments; index-- > 0;)
		if (const auto [address, size] = skb_map_fragment(device_, &shared, index);
		    !add(address, size))
			return false;
	return linear_size == 0 ||
	       add(dma_map_to_device(device_, skb.data + skipped, linear_size), linear_size);
}

// Takes back the end of a WQE, from `written` on.
[[gnu::noinline]] void SendQueue::abandon(u32 block, u32 written) const
{
	const Slot &slot = slot_at(block);
	unmap(written, block * block_size + slot.units * unit);
	stamp(block - depth_, block - depth_ + slot.blocks());
}

inline void SendQueue::write_entry(DataSegment &entry, dma_addr_t address, u32 size) const
{
	entry.dword_of(DataSegment::lkey) = key_;
	reinterpret_cast<Be64 &>(entry.dword_of(DataSegment::address)) = Be64{address};
	barrier::store_then_store();
	store(entry.dword_of(DataSegment::byte_count), size);
}

inline void SendQueue::hand_over(u32 block, const Slot &slot, u32 first_dword, u32 second_dword,
				 u32 flags) const
{
	auto &control = *reinterpret_cast<Control *>(slot.block);
	control.dword_of(Control::size) = Be32{second_dword};
	control.dword_of(Control::completion) = Be32{flags};
	control.dword_of(Control::immediate) = Be32{0};
	barrier::store_then_store();
	store(control.dword_of(Control::owner), first_dword | Control::owner.encode((block & depth_) != 0));
}

// No register is written once the chip may be resetting (rule 1).
inline void SendQueue::write_blueflame(u32 block, u32 blocks)
{
	if (card_.is_stopping()) [[unlikely]]
		return;
	auto *to = reinterpret_cast<volatile u64 *>(registers_.blueflame + blueflame_offset_);
	blueflame_offset_ ^= blueflame_half_;
	wmb();
	for (const u32 end = block + blocks; block != end; ++block) {
		const u64 *from = reinterpret_cast<const u64 *>(slot_at(block).block);
#pragma GCC unroll 8
		for (u32 index = 0; index < block_size / sizeof(u64); ++index)
			*to++ = from[index];
	}
	wmb();
}

inline void SendQueue::ring_doorbell() const
{
	using cx::SendDoorbell;
	if (card_.is_stopping()) [[unlikely]]
		return;
	barrier::store_then_register();
	registers_.doorbells.write(SendDoorbell::uar_offset, Be32{SendDoorbell::qp.encode(qp_.number())});
}

// XDP's frames take a block each, and the stack's byte limit does not count them.
template <class Frame> u32 SendQueue::send_each(std::span<Frame> frames, auto describe)
{
	netif_tx_lock_queue(stack_);
	const u32 first = head_.load(), in_use = first - stamped_.load();
	const u32 room = in_use <= most_in_use_ ? most_in_use_ - in_use + 1 : 0;
	u32 block = first;
	for (Frame &frame : frames.first(min<std::size_t>(frames.size(), room))) {
		Slot &slot = slot_at(block);
		const auto [address, size] = describe(frame, slot);
		if (address == DMA_MAPPING_ERROR) [[unlikely]]
			break;
		slot.bytes = 0;
		slot.units = single_entry_units;
		counts_.bytes += max<u32>(size, ETH_ZLEN);
		write_entry(*reinterpret_cast<DataSegment *>(slot.block + sizeof(Control)), address, size);
		head_.store(block + 1);
		hand_over(block++, slot, plain_send, Control::size.encode(single_entry_units), flags_);
	}
	if (block != first) {
		counts_.packets += block - first;
		txq_trans_cond_update(stack_);
		ring_doorbell();
	}
	netif_tx_unlock_queue(stack_);
	return block - first;
}

[[gnu::flatten]] u32 SendQueue::send(std::span<xdp_frame *const> frames)
{
	return send_each(frames, [this](xdp_frame *frame, Slot &slot) {
		const dma_addr_t address = dma_map_to_device(device_, frame->data, frame->len);
		slot.frame = frame;
		slot.first_entry = single_entry_units - 1;
		slot.kind = address == DMA_MAPPING_ERROR ? Kind::none : Kind::redirected;
		return mapping{address, frame->len};
	});
}

[[gnu::flatten]] u32 SendQueue::send(std::span<const Reflection> frames, page_pool *pool)
{
	return send_each(frames, [pool](const Reflection &frame, Slot &slot) {
		slot.frame = frame.buffer;
		slot.pool = pool;
		slot.kind = Kind::reflected;
		return mapping{frame.address, frame.size};
	});
}

// Each WQE has a completion of its own, in order.
[[gnu::flatten]] bool SendQueue::take_completions(int budget)
{
	u32 tail = tail_.load(), newest = tail, done = 0, bytes = 0;
	for (; done < completions_per_poll && completions_.has_any(); ++done) {
		const Cqe &completion = completions_.oldest();
		Slot &slot = slot_at(tail);
		if (slot.kind != Kind::packet && !may_release(slot, completion, budget)) [[unlikely]]
			break;
		if (completion.get(Cqe::opcode) == Cqe::error_opcode) [[unlikely]]
			note_error(completion);
		completions_.pop();
		bytes += slot.bytes;
		newest = std::exchange(tail, tail + slot.blocks());
		release(newest, slot, budget);
	}
	if (done == 0) [[unlikely]]
		return false;

	// A WQE can be complete while it is still being copied to BlueFlame, so stamping stays one behind
	// (rule 47).
	stamp(stamped_.load(), newest);
	completions_.publish();
	tail_.store(tail);
	stamped_.store(newest);
	netdev_tx_completed_queue(stack_, done, bytes);
	smp_mb();
	if (netif_tx_queue_stopped(stack_) && has_room() && is_in_charge_.load()) {
		++counts_.wakes;
		netif_tx_wake_queue(stack_);
	}
	return done == completions_per_poll;
}

inline bool SendQueue::may_release(const Slot &slot, const Cqe &completion, int budget)
{
	// Netpoll may run in an interrupt, where no page goes back to its pool.
	if (slot.kind == Kind::reflected || slot.kind == Kind::redirected)
		return budget != 0;
	if (slot.kind == Kind::none)
		completions_.fail();
	else if (completion.get(Cqe::opcode) != Cqe::error_opcode)
		skb_report_sent_at(static_cast<sk_buff *>(slot.frame),
				   parts_.clock.nanoseconds_of(completion));
	return slot.kind != Kind::none;
}

inline void SendQueue::release(u32 block, Slot &slot, int budget)
{
	const Kind kind = std::exchange(slot.kind, Kind::none);
	if (kind == Kind::reflected)
		return page_pool_give(slot.pool, slot.frame);
	if (slot.first_entry != slot.units)
		unmap(block * block_size + slot.first_entry * unit, block * block_size + slot.units * unit);
	if (kind == Kind::redirected)
		xdp_return_frame(static_cast<xdp_frame *>(slot.frame));
	else
		napi_consume_skb(static_cast<sk_buff *>(slot.frame), budget);
}

inline void SendQueue::unmap(u32 from, u32 to) const
{
	for (; from != to; from += unit) {
		const DataSegment &entry = at<DataSegment>(from);
		const auto &address = reinterpret_cast<const Be64 &>(entry.dword_of(DataSegment::address));
		if (!entry.get(DataSegment::is_inline)) [[likely]]
			dma_unmap_to_device(device_, address.value(), entry.get(DataSegment::byte_count));
	}
}

// A stamp keeps the owner bit of the lap that is over.
inline void SendQueue::stamp(u32 from, u32 to) const
{
	for (; from != to; ++from)
		store(*reinterpret_cast<Be32 *>(slot_at(from).block),
		      from & depth_ ? eth::block_stamp | Control::owner.mask : eth::block_stamp);
}

// The QP flushes all that follows, and sends no more.
[[gnu::noinline]] void SendQueue::note_error(const Cqe &completion)
{
	if (!completions_.has_failed())
		netdev_warn(&parts_.netdev,
			    "send queue %u has failed, with syndrome %#x (vendor syndrome %#x)\n", index_,
			    raw(completion.get(Cqe::syndrome)), completion.get(Cqe::vendor_syndrome));
	completions_.fail();
}

} // namespace ridge::net
