// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/receive_queue.hpp"

namespace ridge::net {
namespace {

using eth::Cqe;
using hw::DataSegment;

constexpr u32 least_buffer_size = 2048;
constexpr gfp_t in_a_poll = GFP_ATOMIC | __GFP_NOWARN;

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
	prepare_entries();
	fill_gaps(GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN);
	TRY(require(!has_gaps_, ENOMEM));
	announce();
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
	for (; uncut_ > 0; uncut_ -= layout_.size)
		page_pool_give(pool_.get(), page_.cpu);
}

// Only the addresses ever change.
void ReceiveQueue::prepare_entries() const
{
	const PagedBuffer::View ring = qp_.buffer();
	static_cast<cx::ControlSegment *>(ring.at(0))->set(cx::ControlSegment::owner, true);
	for (u32 counter = 0; counter < depth_; ++counter) {
		auto *entries =
			static_cast<DataSegment *>(ring.at(RawQp::receive_offset + counter * stride_));
		u32 left = layout_.frame_size;
		for (u32 piece = 0; piece < stride_ / sizeof(DataSegment); ++piece) {
			const u32 size = min(piece == 0 ? layout_.first_capacity : layout_.size, left);
			entries[piece]
				.set(DataSegment::byte_count, size)
				.set(DataSegment::lkey, size > 0 ? parts_.nic.key() : hw::end_of_list_key);
			left -= size;
		}
		for (u32 piece = 0; piece < layout_.pieces; ++piece)
			buffers_of(counter)[piece].entry =
				reinterpret_cast<Be64 *>(&entries[piece].dword_of(DataSegment::address));
	}
}

inline bool ReceiveQueue::renew(Buffer &buffer, u32 headroom, gfp_t flags)
{
	if (uncut_ == 0) {
		page_ = page_pool_take(pool_.get(), buffers_per_page_, flags);
		if (!page_.cpu) [[unlikely]] {
			buffer.cpu = nullptr;
			has_gaps_ = true;
			return false;
		}
		uncut_ = page_size;
		++counts_.allocations;
	}
	const u32 offset = uncut_ -= layout_.size;
	const dma_addr_t bus = page_.bus + offset + headroom;
	buffer.cpu = static_cast<u8 *>(page_.cpu) + offset;
	buffer.bus = bus;
	*buffer.entry = Be64{bus};
	return true;
}

// The card gets no WQE beyond one that lacks a buffer.
[[gnu::noinline]] void ReceiveQueue::fill_gaps(gfp_t flags)
{
	for (const u32 full = completions_.consumed() + depth_; posted_ != full; ++posted_)
		for (u32 piece = 0; piece < layout_.pieces; ++piece)
			if (Buffer &buffer = buffers_of(posted_)[piece];
			    !buffer.cpu && !renew(buffer, piece == 0 ? layout_.headroom : 0, flags)) {
				++counts_.failed_allocations;
				return;
			}
	has_gaps_ = false;
}

inline void ReceiveQueue::announce() const
{
	barrier::store_then_store();
	store(qp_.record().dword_of(cx::ReceiveRecord::counter), cx::ReceiveRecord::counter.encode(posted_));
}

[[gnu::flatten]] int ReceiveQueue::take_completions(int budget)
{
	bpf_prog *program = parts_.settings.runs_xdp ? parts_.program.load() : nullptr;
	int done = 0;
	for (; done < budget && completions_.has_any(); ++done) {
		if (completions_.consumed() == posted_) [[unlikely]] {
			completions_.fail();
			break;
		}
		const cx::Cqe &completion = completions_.oldest();
		Buffer *buffers = buffers_of(completions_.consumed());
		completions_.pop();
		const u32 length = length_of(completion), first_length = min(length, layout_.first_capacity);
		if (length == 0) [[unlikely]]
			continue;
		__builtin_prefetch(buffers->cpu + layout_.headroom);
		dma_sync_for_cpu(device_, buffers->bus, first_length, direction_);
		if (program)
			run(program, completion, *buffers, length);
		else
			deliver(completion,
				skb_around(buffers->cpu, layout_.size, layout_.headroom, first_length),
				buffers, length - first_length);
	}

	if (reflected_count_ > 0)
		reflect();
	if (std::exchange(has_redirected_, false))
		xdp_do_flush();
	// The CQ is only as deep as the ring, so it must have room before the ring has buffers.
	completions_.publish();
	if (completions_.has_failed()) [[unlikely]]
		return done;
	if (has_gaps_) [[unlikely]]
		fill_gaps(in_a_poll);
	else
		posted_ += done;
	announce();
	return done;
}

// Counts the frame. Returns 0 for one that is refused.
inline u32 ReceiveQueue::length_of(const cx::Cqe &completion)
{
	const u32 length = completion.get(Cqe::byte_count) - unwanted_fcs_;
	if (completion.get(Cqe::opcode) == Cqe::error_opcode || length < ETH_HLEN ||
	    length > layout_.frame_size || (completion.get(Cqe::bad_fcs) && !parts_.settings.takes_bad_fcs))
		[[unlikely]] {
		refuse(completion);
		return 0;
	}
	++counts_.packets;
	counts_.bytes += length;
	return length;
}

// `skb` is built around the first buffer, or is null. `left` bytes are in the others.
inline void ReceiveQueue::deliver(const cx::Cqe &completion, sk_buff *skb, Buffer *buffers, u32 left)
{
	if (!skb) [[unlikely]] {
		++counts_.dropped;
		return keep(*buffers);
	}
	if (left > 0)
		append(*skb, buffers + 1, left);
	describe(completion, *skb);
	napi_deliver(&napi_, skb, index_);
	renew(*buffers, layout_.headroom, in_a_poll);
}

[[gnu::noinline]] void ReceiveQueue::append(sk_buff &skb, Buffer *buffers, u32 left)
{
	for (; left > 0; ++buffers) {
		const u32 size = min(left, layout_.size);
		dma_sync_for_cpu(device_, buffers->bus, size, direction_);
		skb_append(&skb, buffers->cpu, layout_.size, size);
		renew(*buffers, 0, in_a_poll);
		left -= size;
	}
}

// Any error but a frame that is too long stops the QP.
[[gnu::noinline]] void ReceiveQueue::refuse(const cx::Cqe &completion)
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
	dma_sync_for_device(device_, buffer.bus, layout_.first_capacity, direction_);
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

inline void ReceiveQueue::run(bpf_prog *program, const cx::Cqe &completion, Buffer &buffer, u32 length)
{
	const u32 action = run_xdp(program, &xdp_, &frame_, buffer.cpu, length);
	if (action == XDP_DROP) {
		++counts_.xdp_dropped;
		keep(buffer);
	} else if (action == XDP_TX) {
		const u8 *data = static_cast<u8 *>(frame_.data);
		const Reflection frame{buffer.cpu, buffer.bus + (data - buffer.cpu - XDP_PACKET_HEADROOM),
				       static_cast<u32>(static_cast<u8 *>(frame_.data_end) - data)};
		reflected_[reflected_count_++] = frame;
		dma_sync_for_device(device_, frame.address, frame.size, DMA_BIDIRECTIONAL);
		renew(buffer, XDP_PACKET_HEADROOM, in_a_poll);
		if (reflected_count_ == reflected_.size())
			reflect();
	} else {
		act_on(action, program, completion, buffer);
	}
}

[[gnu::noinline]] void ReceiveQueue::act_on(u32 action, bpf_prog *program, const cx::Cqe &completion,
					    Buffer &buffer)
{
	if (action == XDP_PASS) {
		const auto offset_of = [&](void *place) {
			return static_cast<u32>(static_cast<u8 *>(place) - buffer.cpu);
		};
		const u32 start = offset_of(frame_.data), metadata = start - offset_of(frame_.data_meta);
		sk_buff *skb =
			skb_around(buffer.cpu, layout_.size, start, offset_of(frame_.data_end) - start);
		if (skb && metadata > 0)
			skb_metadata_set(skb, metadata);
		return deliver(completion, skb, &buffer, 0);
	}
	if (action == XDP_REDIRECT && xdp_do_redirect(&parts_.netdev, &frame_, program) == 0) {
		has_redirected_ = true;
		++counts_.xdp_redirected;
		renew(buffer, XDP_PACKET_HEADROOM, in_a_poll);
		return;
	}
	++(action == XDP_REDIRECT ? counts_.xdp_not_redirected : counts_.xdp_dropped);
	report_xdp_failure(&parts_.netdev, program, action);
	keep(buffer);
}

// In batches, since each takes the send queue's lock and rings its doorbell.
[[gnu::noinline]] void ReceiveQueue::reflect()
{
	const auto frames = std::span{reflected_}.first(std::exchange(reflected_count_, 0));
	const u32 sent = reflector_->send(frames, pool_.get());
	counts_.xdp_sent += sent;
	counts_.xdp_not_sent += frames.size() - sent;
	for (const Reflection &frame : frames.subspan(sent))
		page_pool_give(pool_.get(), frame.buffer);
}

} // namespace ridge::net
