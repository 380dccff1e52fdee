// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/infinihost/queues/send_queues.hpp"

namespace ridge::model::infinihost {
namespace {

using hw::AddressVector;

Link link_of(const SendDoorbell &doorbell, u32 address)
{
	return {address, doorbell.get(SendDoorbell::size) * hw::wqe_unit, doorbell.get(SendDoorbell::opcode),
		doorbell.get(SendDoorbell::fence), true};
}

template <class Datagram>
void set_destination(SendRequest &request, const Datagram &datagram, const AddressVector &vector)
{
	set_path(request, vector);
	request.remote_qp = datagram.get(Datagram::destination_qp);
	request.qkey = datagram.get(Datagram::qkey);
}

} // namespace

LinkedSends::LinkedSends(SendParts parts)
	: parts_(std::move(parts)), doorbell_sends_(parts_.monitor.counter("doorbell_sends"))
{
}

void LinkedSends::announce(const Link &link)
{
	chain_.append(link);
	++doorbell_sends_;
}

void LinkedSends::compare_with_link(const Link &rung, u32 predecessor) const
{
	const Link linked = link_after(*parts_.buffer, predecessor);
	if (!linked.names_same_wqe(rung) || !linked.has_doorbell)
		parts_.monitor.broken(Rule::wqe_links,
				      "QP %#x: the doorbell for WQE %#x (%u bytes) disagrees with the link "
				      "to %#x (%u bytes)",
				      raw(parts_.qp), rung.address, rung.size, linked.address, linked.size);
}

std::optional<SendRequest> LinkedSends::take()
{
	const auto link = chain_.take();
	if (!link)
		return std::nullopt;

	SendRequest request{.wqe = link->address, .fence = link->fence};
	std::vector<u8> wqe(link->size);
	if (!wqe.empty() && !parts_.buffer->read(link->address, wqe)) {
		request.fault = Syndrome::local_protection;
		return request;
	}
	parts_.monitor.trace("send_wqe")
		.number("qp", parts_.qp)
		.number("opcode", link->opcode)
		.bytes("data", wqe);

	WqeReader reader{wqe};
	if (parts_.service == Service::mlx)
		reader.read_mlx_segment(request);
	const auto first = reader.next<NextSegment>();
	set_operation(request, link->opcode);
	request.signaled = first.get(NextSegment::signaled);
	request.solicited = first.get(NextSegment::solicited);
	request.ip_checksum = first.get(NextSegment::ip_checksum);
	request.transport_checksum = first.get(NextSegment::l4_checksum);
	request.immediate = first.get(NextSegment::immediate);
	if (is_extended(request.operation))
		request.fault = Syndrome::local_qp_operation;

	if (parts_.service == Service::ud && request.operation != Operation::nop)
		read_destination(reader, request);
	reader.read_remote_segments(request);
	reader.read_gather_list(request);
	return request;
}

// A doorbell covers the chain up to the next link that has a doorbell of its own.
void TavorSends::ring(const SendDoorbell &doorbell)
{
	Link link = link_of(doorbell, doorbell.get(SendDoorbell::tavor_address)
					      << hw::infinihost::log_wqe_alignment);
	// Once the predecessor has completed, software may have used its place again.
	if (chain().outstanding() > 0)
		compare_with_link(link, chain().newest().address);

	do {
		if (chain().full()) {
			parts().monitor.broken(Rule::wqe_links, "QP %#x: the send chain has no end",
					       raw(parts().qp));
			return;
		}
		announce(link);
		link = link_after(*parts().buffer, link.address);
	} while (link.size != 0 && !link.has_doorbell);
}

// Until its WQE is retired a link is written only once, so a size beside an empty first dword came too early.
bool TavorSends::retire(Completion &completion)
{
	if (chain().outstanding() == 1) {
		const Link link = link_after(*parts().buffer, chain().newest().address);
		if (link.size != 0 && link.address == 0 && link.opcode == hw::SendOpcode::nop)
			parts().monitor.broken(Rule::wqe_links,
					       "QP %#x: the link of WQE %#x has a size and no address",
					       raw(parts().qp), chain().newest().address);
	}
	return chain().retire_with_followers(completion);
}

void TavorSends::read_destination(WqeReader &reader, SendRequest &request)
{
	using Datagram = hw::infinihost::TavorDatagramSegment;
	const auto datagram = reader.next<Datagram>();
	const MemoryAccess access{datagram.get(Datagram::address_vector_key),
				  datagram.get(Datagram::address_vector), pd_, Right::local_read};
	AddressVector vector{};
	if (!host_.read(access, writable_bytes_of(vector)))
		request.fault = Syndrome::local_protection;
	parts().monitor.trace("address_vector").number("qp", parts().qp).bytes("data", bytes_of(vector));
	set_destination(request, datagram, vector);
}

ArbelSends::ArbelSends(const SendParts &parts, u32 base, RingShape shape, std::unique_ptr<QueueMemory> record)
	: LinkedSends(parts), ring_{parts.buffer, base, shape},
	  record_(parts.monitor, parts.qp, hw::infinihost::RecordType::send, std::move(record))
{
}

bool ArbelSends::counts_agree(const SendDoorbell &doorbell)
{
	Monitor &monitor = parts().monitor;
	const u32 qp = raw(parts().qp);
	const u32 count = doorbell.get(SendDoorbell::arbel_count);
	const u32 room = ring_.shape.entries() - chain().outstanding();
	if (count == 0 || count > room) {
		monitor.broken(Rule::doorbell_count, "QP %#x: a doorbell for %u sends, with room for %u", qp,
			       count, room);
		return false;
	}
	// With the stock provider, a send that a program posts in RESET puts the counters out of step.
	if (const u32 first = doorbell.get(SendDoorbell::arbel_counter); first != static_cast<u16>(posted_)) {
		monitor.lapse(Rule::doorbell_count,
			      "QP %#x: a doorbell counts from send %u, and the next is %u", qp, first,
			      static_cast<u16>(posted_));
		return false;
	}

	// The record may be further ahead, since software goes on posting.
	const u16 recorded = record_.counter().value_or(posted_) - posted_;
	if (recorded < count || recorded > room)
		monitor.broken(Rule::wqe_links, "QP %#x: the doorbell announces %u sends and the record %u",
			       qp, count, recorded);
	return true;
}

void ArbelSends::ring(const SendDoorbell &doorbell)
{
	if (!counts_agree(doorbell))
		return;

	const Link first = link_of(doorbell, ring_.offset_of(posted_));
	if (posted_ > 0)
		compare_with_link(first, ring_.offset_of(posted_ - 1));
	announce(first);
	++posted_;

	for (u32 i = 1; i < doorbell.get(SendDoorbell::arbel_count); ++i, ++posted_) {
		const Link link = link_after(*ring_.buffer, ring_.offset_of(posted_ - 1));
		if (link.size == 0 || link.address != ring_.offset_of(posted_))
			parts().monitor.broken(Rule::wqe_links,
					       "QP %#x: send WQE %u is not linked to the one before it",
					       raw(parts().qp), static_cast<u16>(posted_));
		announce({static_cast<u32>(ring_.offset_of(posted_)), link.size, link.opcode, link.fence});
	}
}

bool ArbelSends::retire(Completion & /*completion*/)
{
	chain().retire();
	return true;
}

void ArbelSends::read_destination(WqeReader &reader, SendRequest &request)
{
	const auto datagram = reader.next<hw::DatagramSegment>();
	const auto vector = datagram.get(hw::DatagramSegment::address_vector);
	// iPXE leaves the destination's GID there.
	if (!vector.get(AddressVector::has_grh) &&
	    vector.get(AddressVector::dgid_low) != hw::infinihost::dgid_low_without_grh)
		parts().monitor.lapse(Rule::arbel_records,
				      "QP %#x: an address vector without a GRH must end in 2",
				      raw(parts().qp));
	set_destination(request, datagram, vector);
}

} // namespace ridge::model::infinihost
