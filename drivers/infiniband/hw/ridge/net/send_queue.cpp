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

constexpr u32 opcode_of(bool is_segmented)
{
	return Control::opcode.encode(is_segmented ? hw::SendOpcode::lso : hw::SendOpcode::send) |
	       Control::big_lso_header.encode(is_segmented);
}

} // namespace

SendQueue::SendQueue(const QueueParts &parts, napi_struct &napi, u32 index)
	: parts_(parts), index_(index), stack_(netdev_get_tx_queue(&parts.netdev, index)),
	  device_(parts.nic.adapter.pci.dma().owner()), card_(parts.nic.adapter.firmware),
	  counts_(parts.counts[index].sent), depth_(parts.settings.send_depth),
	  offset_mask_(depth_ * block_size - 1), most_in_use_(depth_ - spare_blocks), key_(parts.nic.key()),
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
	sent_ = TRY(Array<Sent>::create(depth_));
	TRY(completions_.start(index_, depth_, parts_.settings.stamps_sends));
	TRY(qp_.prepare(std::size_t{depth_} * block_size));
	ring_ = qp_.buffer();
	stamp(-depth_, 0);
	return qp_.start(
		{.number = number, .cq = completions_.number(), .uar = registers.uar, .send_depth = depth_});
}

SendQueue::~SendQueue()
{
	qp_.stop();
	for (u32 block = tail_.load(); block != head_.load(); block += sent_at(block).blocks())
		release(block, 0);
}

// Returns false if a completion has made room meanwhile. It may have seen the queue still running.
bool SendQueue::stop_stack()
{
	netif_tx_stop_queue(stack_);
	++counts_.stops;
	smp_mb();
	if (!has_room())
		return true;
	netif_tx_start_queue(stack_);
	return false;
}

netdev_tx SendQueue::send(sk_buff &skb, bool more)
{
	// XDP may have taken the room that the last frame left.
	if (!has_room() && stop_stack()) [[unlikely]]
		return NETDEV_TX_BUSY;

	const u32 block = head_.load();
	skb_shared_info &shared = shared_info_of(skb);
	const bool is_segmented = shared.gso_size != 0;
	Sent sent{.frame = &skb, .kind = Kind::packet};
	if (!(is_segmented ? write_segmented(skb, sent) : write_frame(skb, sent))) [[unlikely]] {
		++counts_.dropped;
		dev_kfree_skb_any(&skb);
		ring_doorbell();
		return NETDEV_TX_OK;
	}
	counts_.bytes += sent.bytes;

	u32 first_dword = opcode_of(is_segmented), second_dword = Control::size.encode(sent.units),
	    flags = flags_;
	if (skb.ip_summed == CHECKSUM_PARTIAL) {
		flags |= Control::ip_checksum.mask;
		if (skb.encapsulation) [[unlikely]]
			first_dword |= Control::inner_ip_checksum.mask | Control::inner_l4_checksum.mask;
		else
			flags |= Control::l4_checksum.mask;
		++counts_.checksummed;
	}
	const bool is_tagged = skb_vlan_tag_present(&skb);
	if (is_tagged)
		second_dword |= tag_of(skb);
	if ((shared.tx_flags & SKBTX_HW_TSTAMP) && parts_.settings.stamps_sends) [[unlikely]] {
		shared.tx_flags |= SKBTX_IN_PROGRESS;
		sent.kind = Kind::timed_packet;
	}

	const u32 blocks = sent.blocks();
	sent_at(block) = sent;
	head_.store(block + blocks);
	if (!has_room()) [[unlikely]]
		stop_stack();
	const bool rings = netdev_tx_sent(stack_, &skb, sent.bytes, more);

	// From the hand-over on, the frame may be complete and gone. BlueFlame needs the tag's place.
	if (rings && !is_tagged && blocks * block_size <= blueflame_half_) {
		hand_over(block, first_dword | Control::blueflame_counter.encode(block),
			  second_dword | Control::blueflame_qp.encode(qp_.number()), flags);
		write_blueflame(block, blocks);
		return NETDEV_TX_OK;
	}
	hand_over(block, first_dword, second_dword, flags);
	if (rings)
		ring_doorbell();
	else
		++counts_.batched;
	return NETDEV_TX_OK;
}

inline bool SendQueue::write_frame(const sk_buff &skb, Sent &sent)
{
	sent.bytes = max<u32>(skb.len, ETH_ZLEN);
	sent.first_entry = sizeof(Control) / unit;
	if (skb.len <= max_inline_size && skb.data_len == 0)
		write_inline(skb, sent);
	else if (!gather(skb, 0, sent))
		return false;
	++counts_.packets;
	return true;
}

// The card repeats the headers, which it takes from the WQE.
inline bool SendQueue::write_segmented(const sk_buff &skb, Sent &sent)
{
	using cx::LsoSegment;
	const skb_shared_info &shared = shared_info_of(skb);
	const u32 header_size = header_size_of(skb);
	if (header_size == 0 || header_size > max_header_size || header_size == skb.len)
		return false;
	sent.first_entry = units_before_payload(header_size);
	if (!gather(skb, header_size, sent))
		return false;

	const u32 start = head_.load() * block_size + sizeof(Control);
	store(at<Be32>(start),
	      LsoSegment::mss.encode(shared.gso_size) | LsoSegment::header_size.encode(header_size));
	// The ring may end, or go on in another page, at any multiple of the smallest page.
	const u32 headers = start + sizeof(LsoSegment);
	const u32 before_break = min(header_size, hw::icm_page_size - headers % hw::icm_page_size);
	__builtin_memcpy(&at<u8>(headers), skb.data, before_break);
	if (before_break < header_size)
		__builtin_memcpy(&at<u8>(headers + before_break), skb.data + before_break,
				 header_size - before_break);

	const u32 segments = divide_up<u32>(skb.len - header_size, shared.gso_size);
	sent.bytes = skb.len + (segments - 1) * header_size;
	counts_.packets += segments;
	++counts_.segmented;
	return true;
}

inline void SendQueue::write_inline(const sk_buff &skb, Sent &sent)
{
	const u32 start = head_.load() * block_size;
	Be32 *header = &at<Be32>(start + sizeof(Control));
	u32 end = 0;
	if (skb.len > first_inline_size) {
		const u32 rest = skb.len - first_inline_size;
		Be32 *second = &at<Be32>(start + block_size);
		__builtin_memcpy(header + 1, skb.data, first_inline_size);
		__builtin_memcpy(second + 1, skb.data + first_inline_size, rest);
		store(*header, inline_header(first_inline_size));
		barrier::store_then_store();
		store(*second, inline_header(rest));
		end = block_size + sizeof(InlineSegment) + rest;
	} else {
		const u32 size = max(skb.len, eth::min_inline_frame);
		__builtin_memset(static_cast<void *>(header + 1), 0, eth::min_inline_frame);
		__builtin_memcpy(header + 1, skb.data, skb.len);
		store(*header, inline_header(size));
		end = sizeof(Control) + sizeof(InlineSegment) + size;
	}
	sent.first_entry = sent.units = divide_up(end, unit);
}

// From the last entry to the first, so that each block's stamp goes last.
inline bool SendQueue::gather(const sk_buff &skb, u32 skipped, Sent &sent)
{
	const u32 block = head_.load(), fragments = shared_info_of(skb).nr_frags;
	const u32 linear_size = linear_size_of(skb) - skipped;
	sent.units = sent.first_entry + (linear_size > 0) + fragments;
	const u32 end = block * block_size + sent.units * unit;
	u32 written = end;

	const auto add = [&](dma_addr_t address, u32 size) {
		if (address != DMA_MAPPING_ERROR) [[likely]] {
			write_entry(written -= unit, address, size);
			return true;
		}
		unmap(written, end);
		stamp(block - depth_, block - depth_ + sent.blocks());
		return false;
	};
	for (u32 index = fragments; index-- > 0;) {
		const u32 size = skb_fragment_size(&skb, index);
		// To the card, a gather entry of no bytes has 2 GiB.
		if (size == 0) [[unlikely]]
			store(at<Be32>(written -= unit), inline_header(0));
		else if (!add(skb_map_fragment(device_, &skb, index, size), size))
			return false;
	}
	return linear_size == 0 ||
	       add(dma_map_to_device(device_, skb.data + skipped, linear_size), linear_size);
}

inline void SendQueue::write_entry(u32 offset, dma_addr_t address, u32 size) const
{
	DataSegment &entry = at<DataSegment>(offset);
	entry.dword_of(DataSegment::lkey) = Be32{key_};
	reinterpret_cast<Be64 &>(entry.dword_of(DataSegment::address)) = Be64{address};
	barrier::store_then_store();
	store(entry.dword_of(DataSegment::byte_count), size);
}

inline void SendQueue::hand_over(u32 block, u32 first_dword, u32 second_dword, u32 flags) const
{
	Control &control = at<Control>(block * block_size);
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
		const u64 *from = &at<u64>(block * block_size);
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

// The stack's byte limit does not count these frames.
u32 SendQueue::send(std::span<xdp_frame *const> frames, bool are_mapped)
{
	constexpr u8 first_entry = sizeof(Control) / unit, units = first_entry + 1;
	u32 count = 0;
	netif_tx_lock_queue(stack_);
	for (; count < frames.size() && has_room(); ++count) {
		xdp_frame &frame = *frames[count];
		const dma_addr_t address = are_mapped ? page_pool_address_of(frame.data)
						      : dma_map_to_device(device_, frame.data, frame.len);
		if (address == DMA_MAPPING_ERROR)
			break;
		if (are_mapped)
			dma_sync_for_device(device_, address, frame.len, DMA_BIDIRECTIONAL);

		const u32 block = head_.load();
		sent_at(block) = {&frame, 0, units, are_mapped ? units : first_entry, Kind::xdp};
		counts_.bytes += max<u32>(frame.len, ETH_ZLEN);
		write_entry(block * block_size + sizeof(Control), address, frame.len);
		head_.store(block + 1);
		hand_over(block, opcode_of(false), Control::size.encode(units), flags_);
	}
	if (count > 0) {
		counts_.packets += count;
		txq_trans_cond_update(stack_);
		ring_doorbell();
	}
	netif_tx_unlock_queue(stack_);
	return count;
}

// Each WQE has a completion of its own, in order.
bool SendQueue::complete(int budget)
{
	u32 tail = tail_.load(), stamped = stamped_.load(), done = 0, bytes = 0;
	for (const Cqe *completion; done < completions_per_poll && (completion = completions_.peek());
	     ++done) {
		const Sent sent = sent_at(tail);
		if (!sent.frame) [[unlikely]] {
			completions_.fail();
			break;
		}
		// Netpoll may run in an interrupt, where no page goes back to its pool.
		if (sent.kind == Kind::xdp && budget == 0) [[unlikely]]
			break;
		if (completion->get(Cqe::opcode) == Cqe::error_opcode) [[unlikely]]
			note_error(*completion);
		else if (sent.kind == Kind::timed_packet) [[unlikely]]
			skb_report_sent_at(static_cast<sk_buff *>(sent.frame),
					   parts_.clock.nanoseconds_of(*completion));
		completions_.pop();
		release(tail, budget);
		bytes += sent.bytes;

		// A WQE can be complete while it is still being copied to BlueFlame, so stamping stays one
		// behind (rule 47).
		stamp(stamped, tail);
		stamped = std::exchange(tail, tail + sent.blocks());
	}
	if (done == 0)
		return false;

	completions_.publish();
	tail_.store(tail);
	stamped_.store(stamped);
	netdev_tx_completed_queue(stack_, done, bytes);
	smp_mb();
	if (netif_tx_queue_stopped(stack_) && has_room() && is_in_charge_.load()) {
		++counts_.wakes;
		netif_tx_wake_queue(stack_);
	}
	return done == completions_per_poll;
}

inline void SendQueue::release(u32 block, int budget)
{
	Sent &sent = sent_at(block);
	unmap(block * block_size + sent.first_entry * unit, block * block_size + sent.units * unit);
	void *frame = std::exchange(sent.frame, nullptr);
	if (sent.kind == Kind::xdp)
		xdp_return_frame(static_cast<xdp_frame *>(frame));
	else
		napi_consume_skb(static_cast<sk_buff *>(frame), budget);
}

inline void SendQueue::unmap(u32 from, u32 to) const
{
	for (; from != to; from += unit)
		if (const DataSegment &entry = at<DataSegment>(from); !entry.get(DataSegment::is_inline))
			dma_unmap_to_device(device_, entry.get(DataSegment::address),
					    entry.get(DataSegment::byte_count));
}

// A stamp keeps the owner bit of the lap that is over.
inline void SendQueue::stamp(u32 from, u32 to) const
{
	for (; from != to; ++from)
		store(at<Be32>(from * block_size),
		      eth::block_stamp | Control::owner.encode((from & depth_) != 0));
}

// The QP flushes all that follows, and sends no more.
void SendQueue::note_error(const Cqe &completion)
{
	if (!completions_.has_failed())
		netdev_warn(&parts_.netdev,
			    "send queue %u has failed, with syndrome %#x (vendor syndrome %#x)\n", index_,
			    raw(completion.get(Cqe::syndrome)), completion.get(Cqe::vendor_syndrome));
	completions_.fail();
}

} // namespace ridge::net
