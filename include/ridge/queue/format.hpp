// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The three queue formats, and the facts in which they differ. Code that serves several formats asks for a
// fact by name, and never which format it has.
#pragma once

#include "ridge/hw/types.hpp"

namespace ridge::queue {

// Arbel in compatibility mode uses Tavor's format, and Sinai uses Arbel's.
enum class Format : u8 { tavor, arbel, connectx };

struct Traits {
	// Each WQE starts with a link to the next, and the card knows a WQE by its address.
	bool links_wqes = false;
	// The card reads a send ring ahead of the doorbell, in blocks of 64 bytes. See connectx/sender.hpp.
	bool prefetches_sends = false;
	// Counters reach the card by doorbell records in host memory. Otherwise doorbells carry them.
	bool has_records = false;
	// The card finds a record by an index, and checks that it names its queue. Each queue has its own,
	// and so has a CQ's arming. Otherwise only a CQ and a receive queue have one each.
	bool labels_records = false;
	// The card is told how many WQEs a ring has, which must be a power of two.
	bool knows_depths = false;
	// The card reads all of an SRQ's WQE, however few entries it has.
	bool reads_whole_stride = false;
	// One error entry in a CQ may stand for a chain of WQEs.
	bool chains_errors = false;
	// In a resize the card ends the old ring with an entry of its own.
	bool marks_resize = false;

	// XRC, memory windows, invalidation, fast registration, masked atomics and LSO.
	bool has_extended_requests = false;
	bool computes_checksums = false;
	// RoCE and raw frames.
	bool has_ethernet = false;
	// QP0's and QP1's packet headers are inline data. Otherwise a gather entry names them.
	bool inlines_packet_headers = false;

	// A UD WQE points to its address vector. Otherwise it holds a copy.
	bool fetches_address_vectors = false;
	// Address vectors have InfiniHost's message size, filler GID, and one numbering of both ports' GIDs.
	bool has_infinihost_vectors = false;
	// A static rate is a fraction of the port's. Otherwise it is a speed.
	bool has_relative_rates = false;
};

inline constexpr Traits tavor_traits{.links_wqes = true,
				     .reads_whole_stride = true,
				     .chains_errors = true,
				     .fetches_address_vectors = true,
				     .has_infinihost_vectors = true};

inline constexpr Traits arbel_traits{.links_wqes = true,
				     .has_records = true,
				     .labels_records = true,
				     .knows_depths = true,
				     .computes_checksums = true,
				     .has_infinihost_vectors = true,
				     .has_relative_rates = true};

inline constexpr Traits connectx_traits{.prefetches_sends = true,
					.has_records = true,
					.knows_depths = true,
					.marks_resize = true,
					.has_extended_requests = true,
					.computes_checksums = true,
					.has_ethernet = true,
					.inlines_packet_headers = true};

constexpr const Traits &traits_of(Format format)
{
	return format == Format::connectx ? connectx_traits
	       : format == Format::arbel  ? arbel_traits
					  : tavor_traits;
}

} // namespace ridge::queue
