// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/connectx/queues/send_wqe.hpp"

namespace ridge::model::connectx {
namespace {

using hw::DatagramSegment;
using hw::SendOpcode;
using hw::connectx::LsoSegment;

void read_datagram_segments(WqeReader &reader, SendRequest &request)
{
	const auto datagram = reader.next<DatagramSegment>();
	const auto vector = datagram.get(DatagramSegment::address_vector);
	set_path(request, vector);
	request.force_loopback |= vector.get(hw::AddressVector::force_loopback);
	request.remote_qp = datagram.get(DatagramSegment::destination_qp);
	request.qkey = datagram.get(DatagramSegment::qkey);
	if (request.operation != Operation::segmented_send)
		return;

	const auto lso = reader.next<LsoSegment>();
	const auto header = reader.next_bytes(lso.get(LsoSegment::header_size));
	request.segment_size = lso.get(LsoSegment::mss);
	request.segment_header.assign(header.begin(), header.end());
}

void check_memory_operation(const SendContext &context, const ControlSegment &control, SendRequest &request)
{
	const SendOpcode opcode = control.get(ControlSegment::opcode);
	if (opcode != SendOpcode::fast_register && opcode != SendOpcode::local_invalidate)
		return;
	if (!control.get(ControlSegment::strong_order))
		context.monitor.broken(Rule::qp_transition, "QP %#x: opcode %#x lacks the strong-order bit",
				       raw(context.qp), raw(opcode));
	if (opcode == SendOpcode::fast_register && !context.may_fast_register) {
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
	check_memory_operation(context, control, request);
	request.signaled = control.get(ControlSegment::completion) != 0;
	request.solicited = control.get(ControlSegment::solicited);
	request.fence = control.get(ControlSegment::fence);
	request.force_loopback = control.get(ControlSegment::force_loopback);
	request.ip_checksum = control.get(ControlSegment::ip_checksum);
	request.transport_checksum = control.get(ControlSegment::l4_checksum);
	request.immediate = control.get(ControlSegment::immediate);

	if (context.service == Service::ud && request.operation != Operation::nop)
		read_datagram_segments(reader, request);
	reader.read_remote_segments(request);
	reader.read_gather_list(request);
	if (reader.inline_straddles())
		context.monitor.broken(Rule::inline_boundary,
				       "QP %#x: an inline segment crosses a 64-byte boundary",
				       raw(context.qp));
	return request;
}

} // namespace ridge::model::connectx
