// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/transport/wqe_reader.hpp"

namespace ridge::model {
namespace {

using hw::AddressVector;
using hw::DataSegment;
using hw::InlineSegment;
using hw::SendOpcode;

constexpr std::size_t inline_boundary = 64;
constexpr u32 length_of_zero_count = 1U << 31;

struct Naming {
	SendOpcode opcode;
	Operation operation;
};

constexpr Naming namings[] = {
	{SendOpcode::nop, Operation::nop},
	{SendOpcode::send, Operation::send},
	{SendOpcode::send_immediate, Operation::send_immediate},
	{SendOpcode::send_invalidate, Operation::send_invalidate},
	{SendOpcode::rdma_write, Operation::write},
	{SendOpcode::rdma_write_immediate, Operation::write_immediate},
	{SendOpcode::rdma_read, Operation::read},
	{SendOpcode::compare_swap, Operation::compare_swap},
	{SendOpcode::fetch_add, Operation::fetch_add},
	{SendOpcode::masked_compare_swap, Operation::masked_compare_swap},
	{SendOpcode::masked_fetch_add, Operation::masked_fetch_add},
	{SendOpcode::lso, Operation::segmented_send},
	{SendOpcode::bind_window, Operation::bind_window},
	{SendOpcode::fast_register, Operation::fast_register},
	{SendOpcode::local_invalidate, Operation::local_invalidate},
};

Segment segment_of(const DataSegment &entry)
{
	return {entry.get(DataSegment::address), entry.get(DataSegment::byte_count),
		entry.get(DataSegment::lkey)};
}

} // namespace

std::span<const u8> WqeReader::bytes_at(std::size_t offset, std::size_t size)
{
	if (offset + size <= wqe_.size())
		return wqe_.subspan(offset, size);
	malformed_ = true;
	return {};
}

std::span<const u8> WqeReader::next_bytes(std::size_t size)
{
	const auto bytes = bytes_at(offset_, size);
	offset_ = (offset_ + size + hw::wqe_unit - 1) / hw::wqe_unit * hw::wqe_unit;
	return bytes;
}

void WqeReader::read_mlx_segment(SendRequest &request)
{
	using hw::MlxSegment;
	const auto segment = peek<MlxSegment>();
	request.vl15 = segment.get(MlxSegment::vl15);
	request.keep_source_lid = segment.get(MlxSegment::source_lid_from_header);
	request.path.service_level = segment.get(MlxSegment::service_level);
	request.path.dlid = segment.get(MlxSegment::dlid);
}

void WqeReader::read_remote_segments(SendRequest &request)
{
	if (!has_remote_address(request.operation))
		return;
	const auto remote = next<hw::RemoteAddressSegment>();
	request.remote_address = remote.get(hw::RemoteAddressSegment::address);
	request.rkey = remote.get(hw::RemoteAddressSegment::rkey);

	if (!is_atomic(request.operation))
		return;
	const auto operands = next<hw::AtomicSegment>();
	request.swap_or_add = operands.get(hw::AtomicSegment::swap_or_add);
	request.compare = operands.get(hw::AtomicSegment::compare);
}

void WqeReader::read_gather_list(SendRequest &request)
{
	const bool has_data = request.operation != Operation::nop && !changes_key(request.operation);
	while (has_data && offset_ < wqe_.size()) {
		if (peek<InlineSegment>().get(InlineSegment::is_inline)) {
			read_inline_segment(request);
			continue;
		}
		Segment &segment = request.segments.emplace_back(segment_of(next<DataSegment>()));
		if (segment.length == 0)
			segment.length = length_of_zero_count;
	}
	if (malformed_)
		request.fault = Syndrome::local_qp_operation;
}

void WqeReader::read_inline_segment(SendRequest &request)
{
	const std::size_t start = offset_ % inline_boundary;
	const auto data = next_bytes(next<InlineSegment>().get(InlineSegment::byte_count));
	inline_straddles_ |= start + sizeof(InlineSegment) + data.size() > inline_boundary;
	request.segments.push_back({request.inline_data.size(), static_cast<u32>(data.size()), 0, true});
	request.inline_data.insert(request.inline_data.end(), data.begin(), data.end());
}

void WqeReader::read_scatter_list(ReceiveRequest &request)
{
	while (offset_ < wqe_.size()) {
		const Segment segment = segment_of(next<DataSegment>());
		if (segment.key == hw::end_of_list_key)
			return;
		if (!request.segments.empty() && segment.address == 0 && segment.length == 0 &&
		    segment.key == 0)
			lacks_end_mark_ = true;
		request.segments.push_back(segment);
	}
}

void set_operation(SendRequest &request, SendOpcode opcode)
{
	if (const Naming *naming = std::ranges::find(namings, opcode, &Naming::opcode);
	    naming != std::end(namings))
		request.operation = naming->operation;
	else
		request.fault = Syndrome::local_qp_operation;
}

SendOpcode send_opcode(Operation operation)
{
	return std::ranges::find(namings, operation, &Naming::operation)->opcode;
}

void set_path(SendRequest &request, const AddressVector &vector)
{
	Path &path = request.path;
	path.port = vector.get(AddressVector::port);
	path.dlid = vector.get(AddressVector::dlid);
	path.source_path_bits = vector.get(AddressVector::source_path_bits);
	path.service_level = vector.get(AddressVector::service_level);
	path.global = vector.get(AddressVector::has_grh);
	path.gid_index = vector.get(AddressVector::gid_index);
	path.hop_limit = vector.get(AddressVector::hop_limit);
	path.traffic_class = vector.get(AddressVector::traffic_class);
	path.flow_label = vector.get(AddressVector::flow_label);
	path.dgid = vector.get(AddressVector::dgid);
	request.path_pd = vector.get(AddressVector::pd);
}

ReceiveRequest fetch_receive(Monitor &monitor, QueueName queue, QueueMemory &buffer, u64 offset, u32 size,
			     u32 header_size)
{
	std::array<u8, hw::max_wqe_size + hw::wqe_unit> storage;
	const std::span wqe = std::span{storage}.first(std::min<std::size_t>(size, storage.size()));
	if (!buffer.read(offset, wqe))
		return {.fault = Syndrome::local_protection};
	monitor.trace("receive_wqe")
		.text("queue", queue.kind)
		.number("number", queue.number)
		.bytes("data", wqe);

	ReceiveRequest request;
	WqeReader reader{wqe};
	reader.next_bytes(header_size);
	reader.read_scatter_list(request);
	// iPXE has none on Arbel, and a program's own entry of all zeroes looks the same.
	if (reader.lacks_end_mark())
		monitor.lapse(Rule::receive_list, "%s %#x: a short scatter list has no end mark", queue.kind,
			      queue.number);
	return request;
}

} // namespace ridge::model
