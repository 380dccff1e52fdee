// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The InfiniHost chips' side of the core's interfaces, as far as Tavor and Arbel agree. Each completes them.
#pragma once

#include "chips/common.hpp"
#include "ridge/hw/infinihost/contexts.hpp"
#include "ridge/hw/infinihost/firmware.hpp"

namespace ridge::chips::infinihost {

namespace ih = hw::infinihost;

// InfiniHost firmware is always given a mailbox to return a queue's context in.
using Hw2SwSrq = Command<hw::Opcode::hw2sw_srq, SrqNumber, Nothing, Ignored>;

struct Tables : CommonTables {
	TablePlan eec, extended_eec, uar_scratch, address_vectors, uar_context;

	// Returns the bytes that they take.
	u64 pack(IcmAddress start, u64 least_size);
};

struct Facts : CommonFacts {
	Tables tables{};
	u32 interrupt_pin = 0;
	u32 static_rates = 0; // A bit for each rate code that the firmware takes.
};

template <class Interface> using Facet = FacetOf<Interface, Facts>;

// contexts.cpp has the first three, and facets.cpp the rest.
struct RegionFacet : Facet<RegionFormat> {
	using FacetOf::FacetOf;
	void complete_mpt(const MptSpec &spec, hw::Mpt &entry) const final;
	u64 mtt_address(u32 index) const final;
};

struct CqFacet final : Facet<CqHardware> {
	using FacetOf::FacetOf;
	Result<Undo> create(const CqImage &cq) override;
	Status resize(CqNumber cq, u32 log_depth, const RingPlace &ring) override;
};

struct QpFacet : Facet<QpFormat> {
	using FacetOf::FacetOf;
	void complete(const QpChange &change, QpImage &image) const final;
	void report(QpImage &image, QpSettings &found) const final;
	Request reset(QpNumber qp) const final;

private:
	virtual void add_own_fields(const QpChange &change, u32 schedule_queue,
				    hw::QpContext &context) const = 0;
};

struct EventFacet : Facet<EventHardware> {
	using FacetOf::FacetOf;
	EqFormat eq_format() const final;
	QueueCount eq_count() const final;
	EqRole eq_role(u32 index) const final;
	Result<Undo> create_eq(const EqSpec &spec) final;

private:
	virtual void add_own_fields(const EqSpec &spec, hw::EqContext &context) const = 0;
};

struct PortFacet final : Facet<PortHardware> {
	using FacetOf::FacetOf;
	Result<SpecialQps> prepare() override;
	Status open(PortNumber port) override;
};

struct PathFacet : Facet<PathFormat> {
	using FacetOf::FacetOf;
	u8 encode_rate(Rate rate, u32 link_rate) const final;
};

} // namespace ridge::chips::infinihost
