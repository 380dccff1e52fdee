// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/connectx/queues/send_wqe.hpp"

#include "ridge/hw/connectx/ethernet/roce.hpp"

namespace ridge::model::connectx {
namespace {

using hw::DatagramSegment;
using hw::connectx::BindSegment;
using hw::connectx::FastRegisterSegment;
using hw::connectx::LocalInvalidateSegment;
using hw::connectx::LsoSegment;
using hw::connectx::MaskedAtomicSegment;

void read_datagram_segments(WqeReader &reader, SendRequest &request)
{
	const auto datagram = reader.next<DatagramSegment>();
	const auto vector = datagram.get(DatagramSegment::address_vector);
	set_path(request, vector);
	request.force_loopback |= vector.get(hw::AddressVector::force_loopback);
	request.remote_qp = datagram.get(DatagramSegment::destination_qp);
	request.qkey = datagram.get(DatagramSegment::qkey);

	using hw::connectx::eth::DatagramLink;
	const auto link = *record_from<DatagramLink>(bytes_of(datagram).subspan(DatagramLink::offset));
	request.path.destination_mac = link.get(DatagramLink::destination);
	if (vector.get(hw::connectx::eth::RoceVector::is_tagged))
		request.path.tag = link.get(DatagramLink::tag);
	if (request.operation != Operation::segmented_send)
		return;

	const auto lso = reader.next<LsoSegment>();
	const auto header = reader.next_bytes(lso.get(LsoSegment::header_size));
	request.segment_size = lso.get(LsoSegment::mss);
	request.segment_header.assign(header.begin(), header.end());
}

// A masked segment starts as a plain one does, which has been read.
void read_atomic_masks(WqeReader &reader, SendRequest &request)
{
	static_assert(MaskedAtomicSegment::swap_mask.offset == sizeof(hw::AtomicSegment));
	if (request.operation == Operation::masked_fetch_add) {
		request.swap_or_add_mask = request.compare;
	} else if (request.operation == Operation::masked_compare_swap) {
		const auto masks = reader.next<hw::AtomicSegment>();
		request.swap_or_add_mask = masks.get(hw::AtomicSegment::swap_or_add);
		request.compare_mask = masks.get(hw::AtomicSegment::compare);
	}
}

template <class Segment> Rights remote_rights(const Segment &segment)
{
	return {.remote_read = segment.get(Segment::remote_read),
		.remote_write = segment.get(Segment::remote_write),
		.remote_atomic = segment.get(Segment::atomic)};
}

Binding binding_of(const BindSegment &segment)
{
	return {
		.key = segment.get(BindSegment::window_key),
		.region_key = segment.get(BindSegment::region_key),
		.start = segment.get(BindSegment::start),
		.length = segment.get(BindSegment::length),
		.rights = remote_rights(segment),
		.type_2 = segment.get(BindSegment::type_2),
		.zero_based = segment.get(BindSegment::zero_based),
	};
}

FastRegistration registration_of(const FastRegisterSegment &segment)
{
	Rights rights = remote_rights(segment);
	rights.local_read = segment.get(FastRegisterSegment::local_read);
	rights.local_write = segment.get(FastRegisterSegment::local_write);
	return {
		.key = segment.get(FastRegisterSegment::key),
		.page_list = segment.get(FastRegisterSegment::page_list),
		.log_page_size = segment.get(FastRegisterSegment::log_page_size),
		.start = segment.get(FastRegisterSegment::start),
		.length = segment.get(FastRegisterSegment::length),
		.rights = rights,
	};
}

KeyChange read_key_change(WqeReader &reader, Operation operation)
{
	if (operation == Operation::bind_window)
		return binding_of(reader.next<BindSegment>());
	if (operation == Operation::fast_register)
		return registration_of(reader.next<FastRegisterSegment>());
	return Invalidation{reader.next<LocalInvalidateSegment>().get(LocalInvalidateSegment::key)};
}

void check_key_change(const SendContext &context, const ControlSegment &control, SendRequest &request)
{
	const auto *binding = std::get_if<Binding>(&request.key_change);
	if (!control.get(ControlSegment::strong_order) && (!binding || binding->type_2))
		context.monitor.broken(Rule::qp_transition, "QP %#x: opcode %#x lacks the strong-order bit",
				       raw(context.qp), raw(control.get(ControlSegment::opcode)));
	if (request.operation == Operation::fast_register && !context.may_fast_register) {
		context.monitor.broken(Rule::privileged_keys, "QP %#x may not use fast registration",
				       raw(context.qp));
		request.fault = Syndrome::local_protection;
	}
}

} // namespace

bool is_posted(const RingMemory &ring, u32 counter)
{
	const auto first = ring.buffer->load<Be32>(ring.offset_of(counter));
	return first &&
	       ControlSegment::owner.decode(first->value()) == ((counter & ring.shape.entries()) != 0);
}

SendWqe SendWqe::fetch(const RingMemory &ring, u32 counter)
{
	const auto control = ring.buffer->load<ControlSegment>(ring.offset_of(counter));
	if (!control || size_of(*control) > ring.shape.stride())
		return {};

	SendWqe wqe;
	wqe.bytes_.resize(size_of(*control));
	if (wqe.bytes_.empty() || !ring.buffer->read(ring.offset_of(counter), wqe.bytes_))
		return {};
	return wqe;
}

bool SendWqe::same_as(const SendWqe &other) const
{
	const auto plain = [](ControlSegment control) {
		return control.set(ControlSegment::blueflame_counter, 0)
			.set(ControlSegment::blueflame_qp, {});
	};
	const auto body = [](std::span<const u8> all) {
		return all.subspan(std::min(all.size(), sizeof(ControlSegment)));
	};
	return std::ranges::equal(plain(control()).dwords, plain(other.control()).dwords) &&
	       std::ranges::equal(body(bytes_), body(other.bytes_));
}

SendRequest SendWqe::decode(const SendContext &context) const
{
	SendRequest request;
	WqeReader reader{bytes_};
	if (context.service == Service::mlx)
		reader.read_mlx_segment(request);

	const auto control = reader.next<ControlSegment>();
	set_operation(request, control.get(ControlSegment::opcode));
	request.signaled = control.get(ControlSegment::completion) != 0;
	request.solicited = control.get(ControlSegment::solicited);
	request.fence = control.get(ControlSegment::fence);
	request.force_loopback = control.get(ControlSegment::force_loopback);
	request.ip_checksum = control.get(ControlSegment::ip_checksum);
	request.transport_checksum = control.get(ControlSegment::l4_checksum);
	request.immediate = control.get(ControlSegment::immediate);
	request.remote_srq = control.get(ControlSegment::remote_srq);
	using Frame = hw::connectx::eth::ControlSegment;
	if (context.service == Service::mlx)
		request.loopback_mac = u64{control.get(Frame::loopback_mac_high)} << 32 |
				       control.get(Frame::loopback_mac_low);

	if (context.service == Service::ud && request.operation != Operation::nop)
		read_datagram_segments(reader, request);
	if (changes_key(request.operation) && context.service != Service::ud &&
	    context.service != Service::mlx) {
		request.key_change = read_key_change(reader, request.operation);
		check_key_change(context, control, request);
	}
	reader.read_remote_segments(request);
	read_atomic_masks(reader, request);
	reader.read_gather_list(request);
	if (reader.inline_straddles())
		context.monitor.broken(Rule::inline_boundary,
				       "QP %#x: an inline segment crosses a 64-byte boundary",
				       raw(context.qp));
	return request;
}

} // namespace ridge::model::connectx
