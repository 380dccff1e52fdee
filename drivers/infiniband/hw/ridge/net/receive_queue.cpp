// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/receive_queue.hpp"

namespace ridge::net {
namespace {

using eth::Cqe;
using hw::DataSegment;

constexpr u32 least_buffer_size = 2048;

constexpr u32 headroom_for(bool runs_xdp)
{
	return runs_xdp ? XDP_PACKET_HEADROOM : SKB_HEADROOM;
}

} // namespace

// A program gets a whole page, and all of its frame in it.
BufferLayout BufferLayout::of(u32 mtu, bool runs_xdp)
{
	const u32 frame_size = frame_size_of(mtu), headroom = headroom_for(runs_xdp);
	const u32 wanted = std::bit_ceil(max(headroom + frame_size + SKB_TAILROOM, least_buffer_size));
	const u32 size = runs_xdp ? page_size : min(wanted, page_size);
	const u32 first_capacity = min(size - headroom - SKB_TAILROOM, frame_size);
	return {size, headroom, first_capacity, frame_size, 1 + divide_up(frame_size - first_capacity, size)};
}

u32 BufferLayout::max_mtu(bool runs_xdp)
{
	return (runs_xdp ? 1 : max_pieces) * page_size - headroom_for(runs_xdp) - SKB_TAILROOM -
	       frame_size_of(0);
}

ReceiveQueue::ReceiveQueue(const QueueParts &parts, napi_struct &napi, u32 index)
	: parts_(parts), napi_(napi), index_(index), device_(parts.nic.adapter.pci.dma().owner()),
	  counts_(parts.counts[index].received),
	  layout_(BufferLayout::of(parts.settings.mtu, parts.settings.runs_xdp)),
	  depth_(parts.settings.receive_depth), stride_(std::bit_ceil(layout_.pieces) * sizeof(DataSegment)),
	  direction_(parts.settings.runs_xdp ? DMA_BIDIRECTIONAL : DMA_FROM_DEVICE),
	  completions_(parts, napi), qp_(parts)
{
	const EthernetCapabilities &can = parts.nic.adapter.capabilities.ethernet;
	if (can.keeps_fcs && !parts.settings.keeps_fcs)
		unwanted_fcs_ = ETH_FCS_LEN;
	tunnel_bit_ = Cqe::is_tunnelled.encode(can.offloads_vxlan);
	if (parts.settings.strips_tags)
		tag_bits_ = Cqe::has_customer_tag.mask | Cqe::has_service_tag.encode(can.strips_service_tags);
}

Status ReceiveQueue::start(QpNumber number, SendQueue &reflector)
{
	const u32 buffers = depth_ * layout_.pieces;
	reflector_ = &reflector;
	pool_ = decltype(pool_){
		TRY(from_error_pointer(page_pool_create(&napi_, buffers, layout_.size, direction_)))};
	buffers_ = TRY(Array<Buffer>::create(buffers));
	if (parts_.settings.runs_xdp) {
		TRY(from_errno(xdp_rxq_info_reg(&xdp_, &napi_, index_)));
		xdp_registered_ = decltype(xdp_registered_){&xdp_};
		TRY(from_errno(xdp_rxq_info_reg_mem_model(&xdp_, MEM_TYPE_PAGE_POOL, pool_.get())));
	}

	TRY(completions_.start(index_, depth_, parts_.settings.stamps_receives));
	TRY(qp_.prepare(RawQp::receive_offset + std::size_t{depth_} * stride_));
	ring_ = qp_.buffer();
	prepare_entries();
	TRY(require(refill(GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN), ENOMEM));
	return qp_.start({.number = number,
			  .cq = completions_.number(),
			  .uar = parts_.nic.adapter.kernel.uar(),
			  .receive_depth = depth_,
			  .receive_stride = stride_});
}

ReceiveQueue::~ReceiveQueue()
{
	qp_.stop();
	for (const Buffer &buffer : buffers_)
		if (buffer.cpu)
			page_pool_give(pool_.get(), buffer.cpu);
}

inline DataSegment *ReceiveQueue::entries_of(u32 counter) const
{
	return static_cast<DataSegment *>(
		ring_.at(RawQp::receive_offset + (counter & (depth_ - 1)) * stride_));
}

// Only the addresses ever change.
void ReceiveQueue::prepare_entries() const
{
	static_cast<cx::ControlSegment *>(ring_.at(0))->set(cx::ControlSegment::owner, true);
	for (u32 counter = 0; counter < depth_; ++counter) {
		DataSegment *entries = entries_of(counter);
		u32 left = layout_.frame_size;
		for (u32 piece = 0; piece < stride_ / sizeof(DataSegment); ++piece) {
			const u32 size = min(piece == 0 ? layout_.first_capacity : layout_.size, left);
			entries[piece]
				.set(DataSegment::byte_count, size)
				.set(DataSegment::lkey, size > 0 ? parts_.nic.key() : hw::end_of_list_key);
			left -= size;
		}
	}
}

// Returns whether the ring is full.
bool ReceiveQueue::refill(gfp_t flags)
{
	const auto fill = [&](Buffer *buffers) {
		for (u32 piece = 0; piece < layout_.pieces; ++piece) {
			Buffer &buffer = buffers[piece];
			if (buffer.cpu)
				continue;
			buffer.cpu = static_cast<u8 *>(
				page_pool_take(pool_.get(), layout_.size, flags, &buffer.bus));
			if (!buffer.cpu) [[unlikely]]
				return false;
			++counts_.allocations;
			reinterpret_cast<Be64 &>(entries_of(posted_)[piece].dword_of(DataSegment::address)) =
				Be64{buffer.bus + (piece == 0 ? layout_.headroom : 0)};
		}
		return true;
	};

	const u32 full = completions_.consumed() + depth_;
	while (posted_ != full && fill(buffers_of(posted_)))
		++posted_;
	barrier::store_then_store();
	store(qp_.record().dword_of(cx::ReceiveRecord::counter), cx::ReceiveRecord::counter.encode(posted_));
	return posted_ == full;
}

int ReceiveQueue::poll(int budget)
{
	bpf_prog *program = parts_.settings.runs_xdp ? parts_.program.load() : nullptr;
	int done = 0;
	for (const cx::Cqe *completion; done < budget && (completion = completions_.peek()); ++done) {
		if (completions_.consumed() == posted_) [[unlikely]] {
			completions_.fail();
			break;
		}
		receive(*completion, buffers_of(completions_.consumed()), program);
		completions_.pop();
	}

	if (reflected_count_ > 0)
		reflect();
	if (std::exchange(has_redirected_, false))
		xdp_do_flush();
	// The CQ is only as deep as the ring, so it must have room before the ring has buffers.
	if (done > 0)
		completions_.publish();
	if (lacks_memory() && !refill(GFP_ATOMIC | __GFP_NOWARN))
		++counts_.failed_allocations;
	return done;
}

inline void ReceiveQueue::receive(const cx::Cqe &completion, Buffer *buffers, bpf_prog *program)
{
	const u32 length = completion.get(Cqe::byte_count) - unwanted_fcs_;
	if (completion.get(Cqe::opcode) == Cqe::error_opcode || length < ETH_HLEN ||
	    length > layout_.frame_size || (completion.get(Cqe::bad_fcs) && !parts_.settings.takes_bad_fcs))
		[[unlikely]]
		return refuse(completion);
	++counts_.packets;
	counts_.bytes += length;

	Buffer &first = buffers[0];
	Extent extent{layout_.headroom, min(length, layout_.first_capacity)};
	u32 left = length - extent.length;
	dma_sync_for_cpu(device_, first.bus + extent.start, extent.length, direction_);
	__builtin_prefetch(first.cpu + extent.start);
	if (program && !passes(program, first, extent))
		return;

	sk_buff *skb = skb_around(first.cpu, layout_.size, extent.start, extent.length);
	if (!skb) [[unlikely]] {
		++counts_.dropped;
		return keep(first);
	}
	first.cpu = nullptr;
	for (Buffer *buffer = buffers + 1; left > 0; ++buffer) {
		const u32 size = min(left, layout_.size);
		dma_sync_for_cpu(device_, buffer->bus, size, direction_);
		skb_append(skb, std::exchange(buffer->cpu, nullptr), layout_.size, size);
		left -= size;
	}
	if (extent.metadata > 0)
		skb_metadata_set(skb, extent.metadata);
	describe(completion, *skb);
	napi_deliver(&napi_, skb, index_);
}

// Any error but a frame that is too long stops the QP.
void ReceiveQueue::refuse(const cx::Cqe &completion)
{
	++counts_.errors;
	const hw::Syndrome syndrome = completion.get(Cqe::syndrome);
	if (completion.get(Cqe::opcode) != Cqe::error_opcode || syndrome == hw::Syndrome::local_length)
		return;
	if (!completions_.has_failed())
		netdev_warn(&parts_.netdev,
			    "receive queue %u has failed, with syndrome %#x (vendor syndrome %#x)\n", index_,
			    raw(syndrome), completion.get(Cqe::vendor_syndrome));
	completions_.fail();
}

inline void ReceiveQueue::keep(const Buffer &buffer) const
{
	dma_sync_for_device(device_, buffer.bus + layout_.headroom, layout_.first_capacity, direction_);
}

// The card's sum of other packets leaves out padding and is wrong for SCTP (rule 55), so it is not passed on.
inline void ReceiveQueue::describe(const cx::Cqe &completion, sk_buff &skb)
{
	constexpr u32 transports = Cqe::tcp.mask | Cqe::udp.mask, networks = Cqe::ipv4.mask | Cqe::ipv6.mask;
	constexpr u32 flaws = Cqe::ipv4_fragment.mask | Cqe::bad_fcs.mask;
	const netdev_features_t features = parts_.netdev.features;
	const u32 found = completion.dword_of(Cqe::ip_ok).value();
	const bool has_ports = (found & transports) && !(found & flaws);

	if ((features & NETIF_F_RXCSUM) && has_ports && Cqe::ip_ok.decode(found) &&
	    completion.get(Cqe::checksum) == Cqe::good_checksum) {
		skb.ip_summed = CHECKSUM_UNNECESSARY;
		if (completion.dword_of(Cqe::is_tunnelled).value() & tunnel_bit_) [[unlikely]]
			skb.csum_level = 1;
		++counts_.checked;
	} else {
		++counts_.unchecked;
	}
	if ((features & NETIF_F_RXHASH) && (found & networks) && parts_.settings.receive_queues > 1)
		skb_set_hash(&skb, completion.get(Cqe::rss_hash),
			     has_ports && (Cqe::tcp.decode(found) ||
					   parts_.nic.adapter.capabilities.ethernet.hashes_udp));

	if (const u32 tags = completion.dword_of(Cqe::has_customer_tag).value() & tag_bits_)
		skb_set_tag(&skb, Cqe::has_customer_tag.decode(tags) ? ETH_P_8021Q : ETH_P_8021AD,
			    completion.get(Cqe::tag));
	if (parts_.settings.stamps_receives) [[unlikely]]
		skb_set_received_at(&skb, parts_.clock.nanoseconds_of(completion));
}

// Returns whether the frame goes on to the stack, perhaps with another extent.
inline bool ReceiveQueue::passes(bpf_prog *program, Buffer &buffer, Extent &extent)
{
	xdp_buff frame;
	const u32 action = run_xdp(program, &xdp_, &frame, buffer.cpu, extent.length);
	if (action == XDP_PASS) {
		const auto offset_of = [&](void *place) {
			return static_cast<u32>(static_cast<u8 *>(place) - buffer.cpu);
		};
		const u32 start = offset_of(frame.data);
		extent = {start, offset_of(frame.data_end) - start, start - offset_of(frame.data_meta)};
		return true;
	}

	if (action == XDP_TX) {
		if (xdp_frame *answer = xdp_convert_buff_to_frame(&frame)) {
			buffer.cpu = nullptr;
			reflected_[reflected_count_++] = answer;
			if (reflected_count_ == reflected_.size())
				reflect();
			return false;
		}
		++counts_.xdp_not_sent;
	} else if (action == XDP_REDIRECT) {
		if (xdp_do_redirect(&parts_.netdev, &frame, program) == 0) {
			buffer.cpu = nullptr;
			has_redirected_ = true;
			++counts_.xdp_redirected;
			return false;
		}
		++counts_.xdp_not_redirected;
	} else {
		++counts_.xdp_dropped;
	}
	if (action != XDP_DROP)
		report_xdp_failure(&parts_.netdev, program, action);
	keep(buffer);
	return false;
}

// In batches, since each takes the send queue's lock and rings its doorbell.
void ReceiveQueue::reflect()
{
	const auto frames = std::span{reflected_}.first(std::exchange(reflected_count_, 0));
	const u32 sent = reflector_->send(frames, true);
	counts_.xdp_sent += sent;
	counts_.xdp_not_sent += frames.size() - sent;
	for (xdp_frame *frame : frames.subspan(sent))
		xdp_return_frame(frame);
}

} // namespace ridge::net
