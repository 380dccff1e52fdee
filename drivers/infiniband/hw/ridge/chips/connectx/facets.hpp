// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ConnectX's side of each of the core's interfaces.
#pragma once

#include "chips/common.hpp"
#include "ridge/hw/connectx/firmware.hpp"
#include "ridge/hw/connectx/port.hpp"

namespace ridge::chips::connectx {

namespace cx = hw::connectx;

template <class Interface> using Facet = FacetOf<Interface, CommonFacts>;

// contexts.cpp has the first four.
struct RegionFacet final : Facet<RegionFormat> {
	using FacetOf::FacetOf;
	Keys keys_for(u32 tagged_index) const override;
	void complete_mpt(const MptSpec &spec, hw::Mpt &entry) const override;
	u64 mtt_address(u32 index) const override;
};

struct CqFacet final : Facet<CqHardware> {
	using FacetOf::FacetOf;
	Result<Undo> create(const CqImage &cq) override;
	Status resize(CqNumber cq, u32 log_depth, const RingPlace &ring) override;
	Status moderate(CqNumber cq, u16 count, u16 microseconds) override;
};

struct SrqFacet final : Facet<SrqHardware> {
	using FacetOf::FacetOf;
	Result<Undo> create(const SrqImage &srq) override;
	Result<u32> query_limit(SrqNumber srq) override;
};

struct QpFacet final : Facet<QpFormat> {
	using FacetOf::FacetOf;
	void complete(const QpChange &change, QpImage &image) const override;
	void report(QpImage &image, QpSettings &found) const override;
	Request reset(QpNumber qp) const override;
};

struct EventFacet final : Facet<EventHardware> {
	using FacetOf::FacetOf;
	EqFormat eq_format() const override;
	QueueCount eq_count() const override;
	EqRole eq_role(u32 index) const override;
	Result<Box<EqDoorbells>> eq_doorbells(const EqSpec &spec, const Mmio &kernel_uar) override;
	Result<Undo> create_eq(const EqSpec &spec) override;
	bool acknowledge_intx() override;
};

struct RecordFacet final : Facet<RecordFormat> {
	using FacetOf::FacetOf;
	Result<Box<KernelRecords>> kernel_records(UarIndex uar) override;
	std::optional<RecordPlace> locate(RecordUse use, const UserRecord &record) const override;
};

struct CounterFacet final : Facet<Counters> {
	using FacetOf::FacetOf;
	std::span<const char *const> names(PortNumber port) const override;
	Status read(PortNumber port, u64 *values) override;
};

// ethernet.cpp has all but the last two, which rules.cpp has.
struct EthernetFacet final : Facet<EthernetHardware> {
	using FacetOf::FacetOf;
	Status write_macs(PortNumber port, Addresses macs) override;
	void forget_macs(PortNumber port) override;
	Status write_vlans(PortNumber port, Addresses vlans) override;
	Status write_gids(PortNumber port, std::span<const GidEntry, address_table_size> gids) override;
	Status claim_udp_port() override;
	Result<Traffic> read_counters(u32 set, bool clears) override;
	Status merge_ports(bool merges) override;
	Status map_ports(const PortMap &map) override;
	Result<Undo> add_rule(const Flow &flow, QpNumber qp) override;
	Status steer_qps(QpNumber first, u32 count) override;
};

// ethernet_qps.cpp. It comes last, since some of its fields lie over others.
void complete_for_ethernet(const QpChange &change, const Capabilities &can, QpImage &image);

// ports.cpp has the last two.
struct PortFacet final : Facet<PortHardware> {
	using FacetOf::FacetOf;
	Result<SpecialQps> prepare() override;
	Status open(PortNumber port) override;
	std::optional<LinkLayer> sense(PortNumber port) override;
	Status announce_description(const hw::ib::NodeDescription &text) override;

private:
	Status configure(PortNumber port);
};

struct PathFacet final : Facet<PathFormat> {
	using FacetOf::FacetOf;
	u8 encode_rate(Rate rate, u32 link_rate) const override;
	Rate decode_rate(u8 code, u32 link_rate) const override;
};

} // namespace ridge::chips::connectx
