// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Tavor, and Arbel in compatibility mode: tables in the card's DDR, and doorbells for everything.
#pragma once

#include "model/infinihost/ddr.hpp"
#include "model/infinihost/infinihost.hpp"
#include "ridge/hw/infinihost/registers.hpp"

namespace ridge::model::infinihost {

class Tavor : public InfiniHost {
public:
	Tavor(const Slot &slot, const CardSpec &spec);
	~Tavor() override { drop_hca(); }

private:
	ContextMemory &context_memory() override { return ddr_; }
	void reset_chip(Reset kind) override;
	void read_memory(unsigned bar, u32 offset, std::span<u8> into) override;
	void write_memory(unsigned bar, u32 offset, std::span<const u8> from) override;
	u32 read_register(u32 offset) override;
	bool write_register(u32 offset, u32 value) override;

	void describe_firmware(hw::FirmwareInfo &info) const override;
	void finish_setup(const hw::InitHca &request, HcaSetup &setup) override;
	void finish_cq(CqNumber number, CqSetup &setup) override;
	void finish_qp(const hw::QpContext &, const QpAttributes &, QpBuffers &) override {}
	void ring(UarIndex page, u32 offset, const DoorbellLatch::Doorbell &doorbell) override;

	void query_ddr(Command &command) const;
	void create_eq(Command &command);
	void create_srq(Command &command);
	void ring_cq(UarIndex page, const ih::TavorCqDoorbell &doorbell);
	void ring_eq(UarIndex page, const ih::TavorEqDoorbell &doorbell);

	Ddr ddr_;
	u64 event_cause_ = 0;
	std::map<EqNumber, UarIndex> eq_pages_;
};

} // namespace ridge::model::infinihost
