// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What all InfiniHost chips share. Tavor keeps its contexts on the card, and Arbel in host memory.
#pragma once

#include "chips/common.hpp"
#include "ridge/hw/infinihost/contexts.hpp"
#include "ridge/hw/infinihost/firmware.hpp"

namespace ridge::chips::infinihost {

namespace ih = hw::infinihost;

// InfiniHost firmware is always given a mailbox to return a queue's context in.
using Hw2SwSrq = Command<hw::Opcode::hw2sw_srq, SrqNumber, Nothing, Ignored>;

class InfiniHost : public Chip {
public:
	const Capabilities &capabilities() const final { return capabilities_; }

	// contexts.cpp
	void complete_mpt(const MptSpec &spec, hw::Mpt &entry) const final;
	u64 mtt_address(u32 index) const final;
	Result<Undo> create_cq(const CqSpec &spec) final;
	Status resize_cq(CqNumber cq, u32 log_depth, const RingPlace &ring) final;
	void complete_qp(const QpSpec &spec, const QpChange &change, QpImage &image) const final;
	void report_qp(QpImage &image, ib_qp_attr &attributes) const final;
	Request reset_qp(QpNumber qp) const final;

	// infinihost.cpp
	EqFormat eq_format() const final;
	QueueCount eq_count() const final;
	EqRole eq_role(u32 index) const final;
	Result<Undo> create_eq(const EqSpec &spec) final;
	Result<SpecialQps> prepare_ports() final;
	Status open_port(PortNumber port) final;
	u8 encode_rate(ib_rate rate, u32 link_rate) const final;

protected:
	struct Tables : CommonTables {
		TablePlan eec, extended_eec, uar_scratch, address_vectors, uar_context;

		// Returns the bytes that they take.
		u64 pack(IcmAddress start, u64 least_size);
	};

	InfiniHost(PciFunction &pci, Firmware &firmware, queue::Format format, const char *model);

	// The steps of bring-up that are the same on both.
	Status query_firmware();
	Status read_limits(u32 default_rates, const TableSizes &asked);
	void set_queue_limits(u32 max_requests, u32 max_shared_requests, u32 max_entries, u32 max_wqe_size);
	void plan_tables();
	hw::InitHca describe_tables() const;
	void offer_tables();
	Status read_adapter(u64 interrupt_clear);

	// What differs in their contexts.
	virtual void complete_eq(const EqSpec &spec, hw::EqContext &context) const = 0;
	virtual void complete_qp_context(const QpSpec &spec, u32 schedule_queue,
					 hw::QpContext &context) const = 0;

	PciFunction &pci_;
	Firmware &firmware_;
	hw::FirmwareInfo firmware_info_{};
	hw::DeviceLimits limits_{};
	TableSizes sizes_{};
	Tables tables_{};
	Capabilities capabilities_{};
	InterruptClear interrupt_clear_;

private:
	u32 interrupt_pin_ = 0;
	u32 static_rates_ = 0; // A bit for each rate code that the firmware takes.
};

} // namespace ridge::chips::infinihost
