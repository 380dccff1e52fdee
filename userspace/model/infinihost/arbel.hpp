// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Mem-free Arbel and Sinai: tables and doorbell records in host memory.
#pragma once

#include "model/firmware/icm.hpp"
#include "model/infinihost/infinihost.hpp"

namespace ridge::model::infinihost {

class Arbel : public InfiniHost {
public:
	struct Traits {
		bool sinai = false;
		bool local_memory = false; // which the firmware alone uses
	};

	Arbel(const Slot &slot, const CardSpec &spec, Traits traits);
	~Arbel() override { drop_hca(); }

private:
	ContextMemory &context_memory() override { return icm_; }
	void reset_chip(Reset kind) override;
	u32 read_register(u32) override { return 0; }
	bool write_register(u32 offset, u32 value) override;

	void describe_firmware(hw::FirmwareInfo &info) const override;
	void finish_setup(const hw::InitHca &request, HcaSetup &setup) override;
	void finish_cq(CqNumber number, CqSetup &setup) override;
	void finish_qp(const hw::QpContext &context, const QpAttributes &attributes,
		       QpBuffers &buffers) override;
	void ring(UarIndex page, u32 offset, const DoorbellLatch::Doorbell &doorbell) override;

	bool write_eq_register(u32 offset, u32 value);
	void enable_local_memory(Command &command) const;
	void create_eq(Command &command);
	void create_srq(Command &command);
	std::unique_ptr<QueueMemory> open_record(UarIndex uar, u32 index);
	void check_record_order(u32 from_bottom, u32 from_top) const;

	Traits traits_;
	Icm icm_;
	Table uar_contexts_;
};

} // namespace ridge::model::infinihost
