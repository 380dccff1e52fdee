// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Shared receive queues.
#include "context.hpp"

namespace ridge::provider {

int Srq::create(ibv_pd *owner, ibv_srq_init_attr *attributes)
{
	Context &opened = Context::of(owner->context);

	// What the formats can express. The kernel applies the device's own limits.
	const queue::Limits ceiling{.format = opened.format(),
				    .max_requests = hw::connectx::SrqLinkSegment::next_index.max,
				    .max_entries = (hw::max_wqe_size - queue::first_segment_size) /
						   queue::entry_size};
	const auto planned = queue::plan_srq(ceiling, attributes->attr.max_wr, attributes->attr.max_sge);
	if (!planned)
		return EINVAL;
	geometry = *planned;

	if (const int error = memory.buffer.allocate(geometry.bytes()))
		return error;
	if (const int error = ids.allocate(geometry.id_count()))
		return error;
	if (const int error = opened.records().take(record, Records::Type::shared_receive))
		return error;
	data_path.init({.format = opened.format(),
			.geometry = geometry,
			.buffer = {memory.buffer.data()},
			.uar = opened.uar(),
			.ids = ids.data(),
			.record = record.data()});

	SrqNumber number{};
	if (const int error = opened.abi().create_srq(*owner, *this, *attributes, number))
		return error;
	data_path.set_number(number);
	attributes->attr.max_wr = geometry.capacity;
	return 0;
}

} // namespace ridge::provider
