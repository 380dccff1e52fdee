// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/firmware/hca_layout.hpp"

#include "ridge/hw/memory.hpp"
#include "ridge/hw/registers.hpp"

namespace ridge::model {

namespace {

using hw::InitHca;
using Limits = hw::DeviceLimits;

constexpr u32 log_min_group_entry_size = 6;
constexpr u32 log_max_group_entry_size = 12;
constexpr u32 log_megabyte = 20;

u64 entry_count(const char *name, u32 log_entries, u32 log_max)
{
	if (log_entries > log_max)
		refuse(Status::exceeds_limit, "2^%u entries in the %s table", log_entries, name);
	return 1ULL << log_entries;
}

u32 group_entry_size(const InitHca &request)
{
	const u32 log_size = request.get(InitHca::log_group_entry_size);
	if (log_size < log_min_group_entry_size || log_size > log_max_group_entry_size)
		refuse(Status::bad_parameter, "multicast entries of 2^%u bytes", log_size);
	return 1U << log_size;
}

std::optional<std::string> misplacement(const Table &table, const std::vector<Table> &others,
					const ContextMemory &memory)
{
	if (raw(table.base) % table.size() != 0)
		return formatted("the %s table at %#llx is not aligned to its %#llx bytes", table.name,
				 raw(table.base), table.size());
	if (!memory.has_room(table.base, table.size()))
		return formatted("the %s table at %#llx is outside memory", table.name, raw(table.base));
	for (const Table &other : others)
		if (other.base - table.base < table.size() || table.base - other.base < other.size())
			return formatted("the %s and %s tables overlap", table.name, other.name);
	return std::nullopt;
}

} // namespace

HcaLayout::HcaLayout(Monitor &monitor, const InitHca &request, const Limits &limits)
	: reserved_pds(limits.get(Limits::reserved_pds)), max_pds(1U << limits.get(Limits::log_max_pds)),
	  reserved_uars(limits.get(Limits::reserved_uars)),
	  max_uars((1U << (limits.get(Limits::log_uar_megabytes) + log_megabyte)) / hw::uar_page_size),
	  monitor_(monitor)
{
	const auto table = [&](const char *name, auto base, auto log_entries, auto log_max, u32 entry_size) {
		return Table{name, request.get(base),
			     entry_count(name, request.get(log_entries), limits.get(log_max)), entry_size};
	};
	const auto count = [&](auto log_count) { return 1U << limits.get(log_count); };

	qps = {table("QP", InitHca::qp_base, InitHca::log_qps, Limits::log_max_qps,
		     limits.get(Limits::qp_entry_size)),
	       count(Limits::log_reserved_qps)};
	srqs = {table("SRQ", InitHca::srq_base, InitHca::log_srqs, Limits::log_max_srqs,
		      limits.get(Limits::srq_entry_size)),
		count(Limits::log_reserved_srqs)};
	cqs = {table("CQ", InitHca::cq_base, InitHca::log_cqs, Limits::log_max_cqs,
		     limits.get(Limits::cq_entry_size)),
	       count(Limits::log_reserved_cqs)};
	eqs = {table("EQ", InitHca::eq_base, InitHca::log_eqs, Limits::log_max_eqs,
		     limits.get(Limits::eq_entry_size)),
	       count(Limits::log_reserved_eqs)};
	eq_room_ = eqs.contexts;
	max_eqs = eqs.contexts.entries;
	mpts = {table("MPT", InitHca::mpt_base, InitHca::log_mpts, Limits::log_max_mpts, sizeof(hw::Mpt)),
		count(Limits::log_reserved_mpts)};
	groups = table("multicast", InitHca::group_base, InitHca::log_groups, Limits::log_max_groups,
		       group_entry_size(request));
	reserved_mtts = {"MTT", request.get(InitHca::mtt_base), count(Limits::log_reserved_mtts),
			 sizeof(hw::Mtt)};

	others.push_back({"alternate QP", request.get(InitHca::alternate_base), qps.contexts.entries,
			  limits.get(Limits::alternate_entry_size)});
	qps.companions.push_back(others.back());

	if (request.get(InitHca::big_endian_host))
		refuse(Status::bad_parameter, "only little-endian hosts are modelled");
}

std::vector<Table> HcaLayout::tables() const
{
	std::vector<Table> all = {qps.contexts,	 srqs.contexts, cqs.contexts, eq_room_,
				  mpts.contexts, groups,	reserved_mtts};
	all.insert(all.end(), others.begin(), others.end());
	return all;
}

void HcaLayout::check(const ContextMemory &memory) const
{
	std::vector<Table> placed;
	for (const Table &table : tables()) {
		if (const auto fault = misplacement(table, placed, memory))
			refuse(Rule::table_alignment, Status::bad_parameter, "%s", fault->c_str());
		placed.push_back(table);
	}
	for (const Table &table : loose) {
		if (const auto fault = misplacement(table, placed, memory))
			monitor_.lapse(Rule::table_alignment, "INIT_HCA: %s", fault->c_str());
		placed.push_back(table);
	}
}

u64 HcaLayout::mtt_room() const
{
	u64 room = ~raw(reserved_mtts.base);
	for (const std::vector<Table> &group : {tables(), loose})
		for (const Table &table : group)
			if (table.base > reserved_mtts.base)
				room = std::min(room, table.base - reserved_mtts.base);
	return room;
}

void HcaLayout::require_usable(PdNumber pd) const
{
	if (raw(pd) < reserved_pds)
		refuse(Rule::reserved_objects, Status::bad_resource, "PD %#x belongs to the firmware",
		       raw(pd));
	// iPXE's one PD is 0x123456, on a ConnectX-3 that reports 2^17.
	if (raw(pd) >= max_pds)
		monitor_.lapse(Rule::reserved_objects, "PD %#x is beyond the card's count", raw(pd));
}

void HcaLayout::require_usable(UarIndex uar) const
{
	if (raw(uar) < eq_doorbell_uars)
		refuse(Rule::eq_doorbell_pages, Status::bad_resource, "UAR %#x carries EQ doorbells",
		       raw(uar));
	if (raw(uar) < reserved_uars)
		refuse(Rule::reserved_objects, Status::bad_resource, "UAR %#x belongs to the firmware",
		       raw(uar));
	if (raw(uar) >= max_uars)
		refuse(Status::bad_index, "there is no UAR %#x", raw(uar));
}

} // namespace ridge::model
