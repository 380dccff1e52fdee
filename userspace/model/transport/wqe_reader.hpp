// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Decodes the WQE segments that every chip shares, from a private copy of the WQE.
#pragma once

#include <algorithm>

#include "model/transport/queue_checks.hpp"
#include "ridge/hw/wqe.hpp"

namespace ridge::model {

class WqeReader {
public:
	explicit WqeReader(std::span<const u8> wqe) : wqe_(wqe) {}

	// Past the end of the WQE these give zeroes or nothing, and the WQE counts as malformed.
	template <class T> T peek()
	{
		T segment{};
		std::ranges::copy(bytes_at(offset_, sizeof(T)), writable_bytes_of(segment).begin());
		return segment;
	}
	template <class T> T next()
	{
		const T segment = peek<T>();
		offset_ += sizeof(T);
		return segment;
	}
	// Bytes that follow a short segment, and the padding after them.
	std::span<const u8> next_bytes(std::size_t size);

	// Each reads its segments, if the request's operation has them.
	void read_mlx_segment(SendRequest &request);
	void read_remote_segments(SendRequest &request);
	// Reads to the end of the WQE, and marks the request as faulty if the WQE is malformed.
	void read_gather_list(SendRequest &request);
	void read_scatter_list(ReceiveRequest &request);

	// Whether an inline segment crossed a 64-byte boundary.
	bool inline_straddles() const { return inline_straddles_; }
	// Whether a scatter list ran into an entry that nobody wrote.
	bool lacks_end_mark() const { return lacks_end_mark_; }

private:
	std::span<const u8> bytes_at(std::size_t offset, std::size_t size);
	void read_inline_segment(SendRequest &request);

	std::span<const u8> wqe_;
	std::size_t offset_ = 0;
	bool malformed_ = false;
	bool inline_straddles_ = false;
	bool lacks_end_mark_ = false;
};

// Sets the request's operation, or its fault if the transport has no such operation.
void set_operation(SendRequest &request, hw::SendOpcode opcode);
// What a send's CQE calls the operation, on every chip.
hw::SendOpcode send_opcode(Operation operation);
void set_path(SendRequest &request, const hw::AddressVector &vector);

// Fetches a receive WQE of `size` bytes, whose scatter list starts after `header_size`.
ReceiveRequest fetch_receive(Monitor &monitor, QueueName queue, QueueMemory &buffer, u64 offset, u32 size,
			     u32 header_size);

} // namespace ridge::model
