// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/completions.hpp"

namespace ridge::net {

Status Completions::start(u32 channel, u32 depth, bool has_timestamps)
{
	Adapter &adapter = parts_.nic.adapter;
	const queue::CqGeometry geometry{depth, adapter.capabilities.cqe_size};
	TRY(cq_.prepare({.geometry = geometry,
			 .pd = parts_.nic.pd(),
			 .uar = adapter.kernel.uar(),
			 .vector = parts_.nic.vector_of(parts_.port, channel),
			 .has_timestamps = has_timestamps},
			adapter.kernel));
	ring_ = cq_.ring().view();
	record_ = static_cast<cx::CqRecord *>(cq_.index_record().cpu);
	depth_ = depth;
	page_mask_ = min(depth, page_size / geometry.entry_size) - 1;
	cqes_per_entry_ = geometry.entry_size / sizeof(cx::Cqe);
	offset_ = geometry.cqe_offset();
	find_oldest();
	return cq_.start();
}

void Completions::find_oldest()
{
	const u32 entry = (consumed_ & (depth_ - 1)) * cqes_per_entry_ * sizeof(cx::Cqe);
	oldest_ = static_cast<const cx::Cqe *>(ring_.at(entry + offset_));
	owner_ = Be32{cx::Cqe::owner.encode((consumed_ & depth_) != 0)};
}

// Entries that are there already also raise the interrupt, so none is missed between a poll and this.
void Completions::ask_for_interrupt(u32 next)
{
	using Doorbell = hw::CqArmDoorbell;
	using cx::CqRecord;
	Adapter &adapter = parts_.nic.adapter;
	if (has_failed() || adapter.firmware.is_stopping())
		return;
	armed_for_ = next;

	// The record comes before the doorbell (rule 25).
	const u32 request = Doorbell::sequence.encode(next) | Doorbell::command.encode(hw::ArmCommand::any);
	const u32 index = CqRecord::arm_index.encode(consumed_);
	store(record_->dword_of(CqRecord::arm_index), request | index);
	adapter.kernel.doorbells().write(Doorbell::uar_offset,
					 Be64{u64{request | Doorbell::cq.encode(number())} << 32 | index});
}

void Completions::on_completions()
{
	interrupts_.store(interrupts() + 1);
	napi_schedule(&napi_);
}

void Completions::fail()
{
	if (!has_failed_.exchange(true))
		parts_.owner.on_stall();
}

} // namespace ridge::net
