// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ConnectX, ConnectX-2, ConnectX-3 and ConnectX-3 Pro.
#pragma once

#include "chips/common.hpp"
#include "ridge/hw/connectx/firmware.hpp"
#include "ridge/hw/connectx/port.hpp"

namespace ridge::chips::connectx {

namespace cx = hw::connectx;

struct Options {
	// Chips before ConnectX-3 can sense a port's link type, and do not say so.
	bool always_senses;
	bool force_infiniband;
	TableSizes sizes;
};

// Fails with ENODEV, and says why, unless the port is to run as InfiniBand.
Result<PortCapabilities> admit_port(Firmware &firmware, device *log, const hw::DeviceLimits &limits,
				    const Options &options, PortNumber port);

class ConnectX final : public Chip {
public:
	ConnectX(PciFunction &pci, Firmware &firmware)
		: pci_(pci), firmware_(firmware), memory_(firmware, pci.dma())
	{
	}

	// start.cpp
	Status start(const Options &options);
	const Capabilities &capabilities() const override { return capabilities_; }

	// contexts.cpp
	Keys keys_for(u32 tagged_index) const override;
	void complete_mpt(const MptSpec &spec, hw::Mpt &entry) const override;
	u64 mtt_address(u32 index) const override;
	Status write_mtts(u32 first, std::span<const hw::Mtt> entries) override;
	Result<Undo> create_cq(const CqSpec &spec) override;
	Status resize_cq(CqNumber cq, u32 log_depth, const RingPlace &ring) override;
	Status moderate_cq(CqNumber cq, u16 count, u16 microseconds) override;
	Result<Undo> create_srq(const SrqSpec &spec) override;
	Result<u32> query_srq_limit(SrqNumber srq) override;
	void complete_qp(const QpSpec &spec, const QpChange &change, QpImage &image) const override;
	void report_qp(QpImage &image, ib_qp_attr &attributes) const override;
	Request reset_qp(QpNumber qp) const override;

	// events.cpp
	EqFormat eq_format() const override;
	QueueCount eq_count() const override;
	EqRole eq_role(u32 index) const override;
	Result<Box<EqDoorbells>> eq_doorbells(const EqSpec &spec, const Mmio &kernel_uar) override;
	Result<Undo> create_eq(const EqSpec &spec) override;
	bool acknowledge_intx() override;

	// features.cpp
	std::span<const rdma_stat_desc> counters(PortNumber port) const override;
	Status read_counters(PortNumber port, u64 *values) override;

	// records.cpp
	Result<Box<KernelRecords>> kernel_records(UarIndex uar) override;
	Result<Box<UserRecords>> user_records(UarIndex uar, ib_device &device) override;

	// ports.cpp
	Result<SpecialQps> prepare_ports() override;
	Status open_port(PortNumber port) override;
	Status announce_description(const hw::ib::NodeDescription &text) override;
	u8 encode_rate(ib_rate rate, u32 link_rate) const override;
	ib_rate decode_rate(u8 code, u32 link_rate) const override;

private:
	struct Tables;

	Status start_firmware();
	Status read_limits(const Options &options);
	void read_uar_limits();
	void read_features();
	u64 plan(Tables &tables) const;
	Status map(const Tables &tables);
	Status initialise(const Tables &tables);
	Status read_eq_limits();
	void read_clock();
	Status read_adapter();
	Status configure_mad_demux();
	Status configure_port(PortNumber port);

	PciFunction &pci_;
	Firmware &firmware_;
	hw::FirmwareInfo firmware_info_{};
	hw::DeviceLimits limits_{};
	TableSizes sizes_{};
	Capabilities capabilities_{};

	LentMemory firmware_area_;
	ContextMemory memory_;
	Undo running_;
	InterruptClear interrupt_clear_;
};

} // namespace ridge::chips::connectx
