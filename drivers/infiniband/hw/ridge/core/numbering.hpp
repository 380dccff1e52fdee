// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The numbers by which a card knows its objects.
#pragma once

#include "core/capabilities.hpp"

namespace ridge::inline core {

// The page of the doorbell BAR that belongs to the kernel or to one process.
struct DoorbellPage {
	ObjectTable<u32>::Entry number;
	UarIndex uar{};

	u64 bar_offset() const { return u64{*number} * page_size; }
};

class Numbering : Pinned {
public:
	Numbering(device *log, const Capabilities &capabilities)
		: log_uars_per_page_(capabilities.uar.log_uars_per_page)
	{
		pds.start(log, "protection domain", capabilities.pds);
		cqs.start(log, "CQ", capabilities.cqs);
		srqs.start(log, "SRQ", capabilities.srqs);
		qps.start(log, "QP", capabilities.qps, Reuse::late);
		xrcds.start(log, "XRC domain", capabilities.xrc.domains);
		eqs.start(log, "EQ", capabilities.eqs);
		doorbell_pages_.start(log, "doorbell page", capabilities.doorbell_pages);
	}

	Result<DoorbellPage> take_doorbell_page()
	{
		DoorbellPage page;
		page.number = TRY(doorbell_pages_.take());
		page.uar = UarIndex{*page.number << log_uars_per_page_};
		return page;
	}

	ObjectTable<PdNumber> pds;
	ObjectTable<CqNumber> cqs;
	ObjectTable<SrqNumber> srqs;
	ObjectTable<QpNumber> qps;
	ObjectTable<XrcdNumber> xrcds;
	ObjectTable<EqNumber> eqs;

private:
	const u32 log_uars_per_page_;
	ObjectTable<u32> doorbell_pages_;
};

} // namespace ridge::inline core
