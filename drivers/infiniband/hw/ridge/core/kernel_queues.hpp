// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What the kernel's own queues share: a PD, a doorbell page and its records.
#pragma once

#include "core/memory/rings.hpp"
#include "core/numbering.hpp"
#include "runtime/pci.hpp"

namespace ridge::inline core {

class KernelQueues final : public QueueMemory, Pinned {
public:
	explicit KernelQueues(Rings &rings) : rings_(rings) {}

	Status start(PciFunction &pci, const Capabilities &capabilities, Numbering &numbers,
		     RecordFormat &format)
	{
		if (capabilities.queues_are_regions)
			pd_ = TRY(numbers.pds.take());
		page_ = TRY(numbers.take_doorbell_page());
		doorbells_ = TRY(pci.map(Bar::doorbells, page_.bar_offset(), page_size));
		records_ = TRY(format.kernel_records(page_.uar));
		return {};
	}

	// Of the kernel's EQs and CQs.
	PdNumber pd() const { return *pd_; }
	UarIndex uar() const { return page_.uar; }
	const Mmio &doorbells() const { return doorbells_; }

	Result<Ring> ring(std::size_t size, PdNumber pd, Rings::Writer writer) override
	{
		return rings_.allocate(size, pd, writer);
	}
	Result<Record> record(RecordUse use) override { return records_->allocate(use); }

private:
	Rings &rings_;
	ObjectTable<PdNumber>::Entry pd_;
	DoorbellPage page_;
	Mmio doorbells_;
	Box<KernelRecords> records_;
};

} // namespace ridge::inline core
