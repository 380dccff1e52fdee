// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/connectx/ethernet/frame_ring.hpp"

#include "model/transport/scatter_list.hpp"
#include "ridge/hw/connectx/ethernet/queues.hpp"

namespace ridge::model::connectx {

namespace {

namespace eth = hw::connectx::eth;
using Control = eth::ControlSegment;
using hw::connectx::LsoSegment;

// A hostile card keeps reading the ring for a while after each doorbell.
constexpr unsigned eager_polls = 16;
constexpr Duration longest_eager_pause = 400us;

bool starts_with_stamp(std::span<const u8> bytes)
{
	return (ethernet::number_at(bytes, 0, sizeof(u32)) & eth::block_stamp) == eth::block_stamp;
}

std::optional<ethernet::Tag> tag_in(const ControlSegment &control)
{
	const auto tag = static_cast<u16>(control.get(Control::tag));
	if (control.get(Control::insert_service_tag))
		return ethernet::Tag{ethernet::Tag::service, tag};
	if (control.get(Control::insert_customer_tag))
		return ethernet::Tag{ethernet::Tag::customer, tag};
	return std::nullopt;
}

} // namespace

FrameRing::FrameRing(Monitor &monitor, Adapter &adapter, QpNumber qp, RingMemory memory, UarIndex uar,
		     bool prefetch)
	: DoorbellQueue(uar), monitor_(monitor), adapter_(adapter), qp_(qp), memory_(std::move(memory)),
	  checks_headroom_(prefetch), eager_poll_(monitor.scheduler(), [this] { poll_eagerly(); })
{
}

bool FrameRing::next_is_leftover()
{
	const auto leftover = leftovers_.extract(memory_.offset_of(next_));
	if (!leftover || starts_with_stamp(leftover.mapped()) ||
	    memory_.buffer->load<StrideStart>(leftover.key()) != leftover.mapped())
		return false;
	monitor_.broken(Rule::block_stamps,
			"QP %#x: the ring has come round to stride %llu, which has no stamp", raw(qp_),
			next_ % memory_.shape.entries());
	return true;
}

// A WQE whose size is impossible takes one stride, and fails when its turn comes.
std::optional<SendWqe> FrameRing::fetch_next()
{
	const u64 oldest = posted_.empty() ? next_ : posted_.front().counter;
	if (next_ - oldest >= memory_.shape.entries() || next_is_leftover() || !is_posted(memory_, next_))
		return std::nullopt;

	const auto control = memory_.buffer->load<ControlSegment>(memory_.offset_of(next_));
	std::vector<u8> bytes(control && size_of(*control) <= memory_.shape.size() ? size_of(*control) : 0);
	const std::size_t stride = memory_.shape.stride();
	std::size_t done = 0;
	do {
		const u64 offset = memory_.offset_of(next_++);
		const auto part = std::span{bytes}.subspan(done, std::min(stride, bytes.size() - done));
		if (part.empty() || !memory_.buffer->read(offset, part))
			return SendWqe{};
		if (done > 0)
			leftovers_[offset] = *record_from<StrideStart>(part.first(sizeof(StrideStart)));
		done += part.size();
	} while (done < bytes.size());
	return SendWqe{bytes};
}

u64 FrameRing::scan()
{
	const std::size_t before = posted_.size();
	for (u64 counter = next_; auto wqe = fetch_next(); counter = next_)
		posted_.push_back({counter, std::move(*wqe)});
	check_headroom();
	adapter_.wake(qp_);
	return posted_.size() - before;
}

void FrameRing::check_headroom()
{
	const u64 in_use = posted_.empty() ? 0 : next_ - posted_.front().counter;
	if (!checks_headroom_ || in_use == 0 ||
	    in_use * memory_.shape.stride() + hw::connectx::send_prefetch_size < memory_.shape.size())
		return;
	checks_headroom_ = false;
	monitor_.lapse(Rule::send_headroom, "QP %#x: %llu of %u strides are in use, leaving no headroom",
		       raw(qp_), in_use, memory_.shape.entries());
}

void FrameRing::ring_doorbell()
{
	doorbell_sends_ += scan();
	if (monitor_.hostility().enabled()) {
		eager_polls_left_ = eager_polls;
		eager_poll_.start_if_idle();
	}
}

void FrameRing::poll_eagerly()
{
	const u64 found = scan();
	doorbell_sends_ += found;
	monitor_.counter("early_starts") += found;
	if (--eager_polls_left_ > 0)
		eager_poll_.start(monitor_.hostility().delay_up_to(longest_eager_pause));
}

// A copy may end a batch, and so stands for the doorbell of the WQEs before it. It may also come after its
// WQE has left.
void FrameRing::receive_blueflame(const SendWqe &copy)
{
	if (raw(qp_) & eth::qp_bits_that_tag)
		monitor_.broken(Rule::blueflame_qp_number,
				"QP %#x uses BlueFlame, so its number reads as a tag", raw(qp_));
	const u64 first_new = next_;
	ring_doorbell();
	if (starts_with_stamp(copy.bytes()))
		return monitor_.broken(Rule::block_stamps,
				       "QP %#x: a WQE was stamped before its BlueFlame copy", raw(qp_));

	const u16 counter = copy.control().get(ControlSegment::blueflame_counter);
	const u16 behind = next_ - counter;
	const auto same = std::ranges::find(posted_, next_ - behind, &Posted::counter);
	const bool has_left = behind > 0 && behind <= std::min<u64>(next_, INT16_MAX) &&
			      (posted_.empty() || next_ - behind < posted_.front().counter);
	if (same != posted_.end() ? !copy.same_as(same->wqe) : !has_left) {
		monitor_.broken(Rule::blueflame_copy,
				"QP %#x: the BlueFlame copy of WQE %u is not what the ring holds", raw(qp_),
				counter);
	} else if (next_ - behind >= first_new) {
		--doorbell_sends_;
		++blueflame_sends_;
	}
}

std::optional<SendRequest> FrameRing::take()
{
	if (posted_.empty())
		return std::nullopt;
	const auto [counter, wqe] = std::move(posted_.front());
	posted_.pop_front();
	monitor_.trace("send_wqe").number("qp", qp_).number("counter", counter).bytes("data", wqe.bytes());

	largest_wqe_ = std::max<u64>(largest_wqe_, wqe.bytes().size());
	SendRequest request = decode(wqe);
	request.wqe = static_cast<u16>(counter);
	service_tags_ += request.tag && request.tag->type == ethernet::Tag::service;
	return request;
}

SendRequest FrameRing::decode(const SendWqe &wqe) const
{
	SendRequest request;
	WqeReader reader{wqe.bytes()};
	const auto control = reader.next<ControlSegment>();
	set_operation(request, control.get(Control::opcode));
	request.signaled = control.get(Control::completion) != 0;
	request.force_loopback = control.get(Control::force_loopback);
	request.ip_checksum = control.get(Control::ip_checksum);
	request.transport_checksum = control.get(Control::l4_checksum);
	request.inner_ip_checksum = control.get(Control::inner_ip_checksum);
	request.inner_transport_checksum = control.get(Control::inner_l4_checksum);
	request.tag = tag_in(control);
	request.loopback_mac =
		u64{control.get(Control::loopback_mac_high)} << 32 | control.get(Control::loopback_mac_low);

	if (request.operation == Operation::segmented_send) {
		const auto lso = reader.next<LsoSegment>();
		const auto header = reader.next_bytes(lso.get(LsoSegment::header_size));
		request.segment_size = lso.get(LsoSegment::mss);
		request.segment_header.assign(header.begin(), header.end());
	} else if (request.operation != Operation::send && request.operation != Operation::nop) {
		request.fault = Syndrome::local_qp_operation;
	}
	reader.read_gather_list(request);
	if (request.fault != Syndrome::none || request.operation == Operation::nop)
		return request;

	if (reader.inline_straddles())
		monitor_.broken(Rule::inline_boundary, "QP %#x: an inline segment crosses a 64-byte boundary",
				raw(qp_));
	if (!control.get(Control::no_icrc))
		monitor_.broken(Rule::raw_icrc, "QP %#x: a frame lacks the bit that keeps an ICRC off it",
				raw(qp_));
	if (request.operation == Operation::send && !request.inline_data.empty() &&
	    total_length(request.segments) < eth::min_inline_frame)
		monitor_.lapse(Rule::frame_wqe, "QP %#x: an inline frame has only %llu bytes", raw(qp_),
			       total_length(request.segments));
	return request;
}

} // namespace ridge::model::connectx
