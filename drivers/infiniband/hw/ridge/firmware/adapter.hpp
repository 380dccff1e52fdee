// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A running chip with its tables, doorbells and events: all that the verbs are built on.
#pragma once

#include "firmware/chip.hpp"
#include "firmware/multicast.hpp"

namespace ridge {

// The page of the doorbell BAR that belongs to the kernel or to one process.
struct DoorbellPage {
	ObjectTable<u32>::Entry number;
	UarIndex uar{};

	u64 bar_offset() const { return u64{*number} * page_size; }
};

class Adapter : Pinned {
public:
	Adapter(PciFunction &function, Firmware &commands, Chip &running);

	Status start(const ridge_parameters &parameters);

	Result<DoorbellPage> take_doorbell_page();

	PciFunction &pci;
	Firmware &firmware;
	Chip &chip;
	const Capabilities &capabilities;

	ObjectTable<PdNumber> pds;
	ObjectTable<CqNumber> cqs;
	ObjectTable<SrqNumber> srqs;
	ObjectTable<QpNumber> qps;
	ObjectTable<XrcdNumber> xrcds;
	Regions regions;
	Rings rings;
	MulticastTable multicast;
	EventRouter events;

	// The PD of the kernel's EQs and CQs.
	PdNumber kernel_pd() const { return *kernel_pd_; }
	UarIndex kernel_uar() const { return kernel_page_.uar; }
	const Mmio &kernel_doorbells() const { return kernel_doorbells_; }
	KernelRecords &kernel_records() const { return *kernel_records_; }
	const Interrupts &interrupts() const { return *interrupts_; }

private:
	Status start_tables();
	Status start_interrupts(bool try_msi_x);
	Status start_interrupts(InterruptVectors vectors);

	ObjectTable<EqNumber> eqs_;
	ObjectTable<u32> doorbell_pages_;
	ObjectTable<PdNumber>::Entry kernel_pd_;
	DoorbellPage kernel_page_;
	Mmio kernel_doorbells_;
	Box<KernelRecords> kernel_records_;
	Box<Interrupts> interrupts_;
	Chip::SpecialQps special_qps_;
};

} // namespace ridge
