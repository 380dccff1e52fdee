// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Everything that exists from INIT_HCA to CLOSE_HCA.
#pragma once

#include "model/firmware/completion_queue.hpp"
#include "model/firmware/multicast.hpp"
#include "model/firmware/queue_pairs.hpp"
#include "model/firmware/regions.hpp"

namespace ridge::model {

// What a chip makes of INIT_HCA.
struct HcaSetup {
	HcaLayout layout;
	TranslationTable::Format translations;
	KeyFormat keys;
	MemberList members;
	QpFormat qps;
};

// The transport runs the SRQs, and each chip reads its own context.
struct SrqEntry {
	SrqEntry(ObjectTable &table, SrqNumber number, std::span<const u8> context)
		: entry(table, raw(number))
	{
		entry.store(context);
	}

	ObjectTable::Entry entry;
};

struct Hca {
	Hca(const Platform &platform, Adapter &adapter, const NodeIdentity &node, HcaSetup setup)
		: layout(std::move(setup.layout)), translations(platform, layout, setup.translations),
		  regions(platform, layout, translations, setup.keys), events(platform, layout),
		  cqs(platform, layout.cqs, layout.cqs.reserved),
		  srqs(platform, layout.srqs, layout.srqs.reserved),
		  qps(platform, layout, adapter, node, std::move(setup.qps)),
		  groups(platform, layout, setup.members)
	{
	}

	const HcaLayout layout;
	TranslationTable translations;
	Regions regions;
	EventQueues events;
	Objects<CqNumber, CompletionQueue> cqs;
	Objects<SrqNumber, SrqEntry> srqs;
	QueuePairs qps;
	MulticastGroups groups;
};

} // namespace ridge::model
