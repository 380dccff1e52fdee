// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/infinihost/queues/chain.hpp"

namespace ridge::model::infinihost {

// Software writes the address before the size, so they are read the other way round.
Link link_after(QueueMemory &buffer, u32 address)
{
	const auto second = buffer.load<Be32>(u64{address} + NextSegment::next_size.offset);
	const auto first = buffer.load<Be32>(u64{address} + NextSegment::next_address.offset);
	if (!first || !second)
		return {};
	return {
		.address = NextSegment::next_address.decode(first->value())
			   << hw::infinihost::log_wqe_alignment,
		.size = NextSegment::next_size.decode(second->value()) * hw::wqe_unit,
		.opcode = NextSegment::next_opcode.decode(first->value()),
		.fence = NextSegment::next_fence.decode(second->value()),
		.has_doorbell = NextSegment::next_has_doorbell.decode(second->value()),
	};
}

std::optional<Link> Chain::take()
{
	return waiting() ? std::optional{links_[taken_++]} : std::nullopt;
}

void Chain::retire()
{
	links_.pop_front();
	--taken_;
}

bool Chain::retire_with_followers(Completion &completion)
{
	retire();
	if (covered_ > 0) {
		--covered_;
		return false;
	}
	if (completion.syndrome != Syndrome::none) {
		covered_ = links_.size();
		completion.doorbell_count = std::ranges::count(links_, true, &Link::has_doorbell);
	}
	return true;
}

} // namespace ridge::model::infinihost
