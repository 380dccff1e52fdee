// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/connectx/ethernet/raw_qp.hpp"

#include <utility>

#include "model/connectx/ethernet/nic.hpp"
#include "model/connectx/ethernet/reception.hpp"

namespace ridge::model::connectx {

namespace {

using Context = eth::QpContext;

// Linux offers the stack this much, which is more than the card reports.
constexpr u64 max_large_send = 512 << 10;
constexpr unsigned tags_parsed_when_sending = 2;

bool ends_with_tcp_header(const Frame &headers)
{
	constexpr std::size_t tcp_header_length = 12; // in its upper half, as dwords
	const auto packet = ethernet::find_ip(headers, tags_parsed_when_sending);
	if (!packet || !packet->is_tcp())
		return false;
	const u64 dwords = ethernet::number_at(headers, packet->transport_start + tcp_header_length, 1) >> 4;
	return dwords >= 5 && packet->transport_start + dwords * sizeof(u32) == headers.size();
}

void count(CounterSet::Flow &flow, const Frame &frame)
{
	++flow.packets;
	flow.bytes += frame.size() + ethernet::fcs_size;
}

} // namespace

RawQp::RawQp(QpParts parts, Nic &nic, const hw::QpContext &context)
	: QueuePair(std::move(parts)), nic_(nic), context_(context)
{
	nic_.add(*this);
}

RawQp::~RawQp()
{
	nic_.remove(*this);
}

EthernetPort &RawQp::ethernet_port() const
{
	return nic_.port(attributes().path.port);
}

std::optional<eth::RssContext> RawQp::rss() const
{
	return context_.get(Context::is_rss) ? std::optional{context_.get(Context::rss)} : std::nullopt;
}

void RawQp::update(const eth::QpUpdate &update)
{
	const hw::QpContext given = update.get(eth::QpUpdate::context);
	if (update.get(eth::QpUpdate::keep_tag))
		context_.set(Context::keep_tag, given.get(Context::keep_tag));
	if (update.get(eth::QpUpdate::check_multicast_source))
		updated_source_check_ = given.get(Context::check_multicast_source) &&
					context_.get(Context::source_is_counter);
}

bool RawQp::shuns(const RawQp &sender) const
{
	const bool checks = updated_source_check_.value_or(attributes().roce.shuns_own_counter);
	return nic_.offers(eth::DeviceLimits::loopback_source_check) && checks &&
	       attributes().counter_set == sender.attributes().counter_set;
}

void RawQp::stall(bool stalled)
{
	stalled_ = stalled;
	wake();
}

bool RawQp::work()
{
	for (unsigned i = 0; i < turn_budget; ++i) {
		const auto request = stalled_ ? std::nullopt : take_send();
		if (!request)
			return false;
		Syndrome syndrome = request->fault;
		if (syndrome == Syndrome::none && request->operation != Operation::nop)
			syndrome = request->operation == Operation::send ? send_whole(*request)
									 : send_segments(*request);
		complete_send(*request, syndrome);
		if (syndrome != Syndrome::none) {
			stop_sending();
			return false;
		}
	}
	return true;
}

Syndrome RawQp::send_whole(const SendRequest &request)
{
	const u64 size = total_length(request.segments);
	if (size > max_large_send)
		return Syndrome::local_length;
	Frame frame(size);
	const Syndrome syndrome = buffers_of(request).read(0, frame);
	if (syndrome == Syndrome::none)
		finish_and_send(request, std::move(frame));
	return syndrome;
}

Syndrome RawQp::send_segments(const SendRequest &request)
{
	const Frame &headers = request.segment_header;
	const auto tunnel = tunnel_in(request, headers);
	const Frame &innermost = tunnel ? tunnel->inner : headers;
	const auto packet = ethernet::find_ip(innermost, tags_parsed_when_sending);
	if (!packet || !ends_with_tcp_header(innermost) || request.segment_size == 0) {
		station().monitor.lapse(Rule::frame_wqe,
					"QP %#x: a large send has no MSS, or no whole TCP headers",
					raw(number()));
		return Syndrome::local_qp_operation;
	}
	const u64 size = total_length(request.segments);
	if (size > max_large_send)
		return Syndrome::local_length;

	for (TcpSegment segment{}; !segment.last;
	     ++segment.index, segment.payload_offset += request.segment_size) {
		const u64 part = std::min<u64>(request.segment_size, size - segment.payload_offset);
		segment.last = segment.payload_offset + part == size;
		Frame frame = headers;
		frame.resize(headers.size() + part);
		const Syndrome syndrome =
			buffers_of(request).read(segment.payload_offset, std::span{frame}.last(part));
		if (syndrome != Syndrome::none)
			return syndrome;
		packet->adapt_to_segment(std::span{frame}.last(innermost.size() + part), segment);
		if (tunnel)
			tunnel->adapt_to_segment(frame, segment.index);
		finish_and_send(request, std::move(frame));
	}
	return Syndrome::none;
}

std::optional<ethernet::Tunnel> RawQp::tunnel_in(const SendRequest &request, const Frame &frame) const
{
	const bool is_asked = request.inner_ip_checksum || request.inner_transport_checksum;
	return ethernet::Tunnel::find(frame, is_asked ? nic_.vxlan_port() : 0);
}

void RawQp::insert_checksums(Frame &frame, bool for_ip, bool for_transport)
{
	if (!for_ip && !for_transport)
		return;
	const auto packet = ethernet::find_ip(frame, tags_parsed_when_sending);
	if (packet)
		packet->insert_checksums(frame, for_ip, for_transport);
	if (packet && (!for_transport || packet->checksum_offset(frame)))
		++station().counters.checksums_inserted;
	else
		station().monitor.lapse(Rule::frame_wqe,
					"QP %#x: the card cannot find the checksum that a WQE asks for",
					raw(number()));
}

void RawQp::finish_and_send(const SendRequest &request, Frame frame)
{
	if (auto tunnel = tunnel_in(request, frame)) {
		insert_checksums(tunnel->inner, request.inner_ip_checksum, request.inner_transport_checksum);
		tunnel->repack(frame);
		++station().monitor.counter("tunnelled_frames_sent");
	} else if (request.inner_ip_checksum || request.inner_transport_checksum) {
		station().monitor.lapse(Rule::frame_wqe, "QP %#x: the card finds no tunnel in a frame",
					raw(number()));
	}
	insert_checksums(frame, request.ip_checksum, request.transport_checksum);
	if (request.tag)
		ethernet::insert_tag(frame, *request.tag);
	ethernet::pad(frame);
	if (!ethernet_port().admit_outgoing(frame.size()))
		return;
	count(station().counter_sets[attributes().counter_set].sent, frame);
	nic_.send(*this, request, frame);
}

// Linux leaves no room for the FCS of the very longest frame, even where it keeps the FCS.
void RawQp::check_room(const ReceiveRequest &request)
{
	const u64 room = total_length(request.segments);
	const u32 frame_size = ethernet_port().settings.frame_size;
	if (room + ethernet::fcs_size < frame_size && !std::exchange(has_reported_room_, true))
		station().monitor.lapse(
			Rule::frame_size,
			"QP %#x: a receive WQE holds %llu bytes, and the port takes frames of %u",
			raw(number()), room, frame_size);
}

void RawQp::deliver(const Frame &frame, const std::optional<ethernet::Tunnel> &tunnel, u32 hash, bool bad_fcs)
{
	if (tunnel && context_.get(Context::receives) != Context::with_and_without_tunnels)
		return;
	EthernetPort &arrival = ethernet_port();
	const bool starved = arrival.faults.frames_to_starve > 0;
	arrival.faults.frames_to_starve -= starved;
	const auto request = starved ? std::nullopt : take_receive(attributes().srq);
	if (!request)
		return arrival.count_overflow();
	if (request->fault == Syndrome::none)
		check_room(*request);

	const bool strips_tag = !context_.get(Context::keep_tag);
	ethernet::Findings findings = examine(tunnel ? tunnel->inner : frame, strips_tag, nic_.sums_all_ip());
	if (tunnel) {
		findings.tag = ethernet::outer_tag(frame);
		findings.ip_ok &= tunnel->is_intact(frame);
		findings.is_tunnelled = true;
		++station().monitor.counter("tunnelled_frames_received");
	}
	findings.hash = hash;
	findings.bad_fcs = bad_fcs;
	Frame data = frame;
	if (strips_tag)
		ethernet::strip_tag(data);
	if (context_.get(Context::keep_fcs) && nic_.offers(eth::DeviceLimits::keeps_fcs))
		for (const u8 byte : ethernet::fcs_of(frame))
			data.push_back(bad_fcs ? ~byte : byte);

	const Syndrome syndrome =
		request->fault == Syndrome::none ? buffers_of(*request).write(0, data) : request->fault;
	complete_receive(*request, {.syndrome = syndrome,
				    .operation = Operation::send,
				    .byte_count = static_cast<u32>(data.size()),
				    .frame = findings});
	if (syndrome == Syndrome::local_length)
		return arrival.count_length_drop();
	if (syndrome != Syndrome::none)
		return enter_error();
	count(station().counter_sets[attributes().counter_set].received, frame);
	station().counters.checksums_verified += findings.ip_ok &&
						 (findings.ip->is_tcp() || findings.ip->is_udp()) &&
						 findings.checksum == eth::Cqe::good_checksum;
}

} // namespace ridge::model::connectx
