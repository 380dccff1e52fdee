// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What Tavor and Arbel do alike: ports, keys, and queues whose buffers lie in memory regions.
#pragma once

#include "model/firmware/card.hpp"
#include "model/infinihost/queues/work_queues.hpp"
#include "ridge/hw/infinihost/contexts.hpp"
#include "ridge/hw/infinihost/firmware.hpp"

namespace ridge::model::infinihost {

namespace ih = hw::infinihost;

class InfiniHost : public Card {
public:
	InfiniHost(const Slot &slot, const CardSpec &spec, QueueFormat format);

protected:
	// Each adds the chip's own part to what the two share.
	virtual void describe_firmware(hw::FirmwareInfo &info) const = 0;
	virtual void finish_setup(const hw::InitHca &request, HcaSetup &setup) = 0;
	virtual void finish_cq(CqNumber number, CqSetup &setup) = 0;
	virtual void finish_qp(const hw::QpContext &context, const QpAttributes &attributes,
			       QpBuffers &buffers) = 0;
	virtual void ring(UarIndex page, u32 offset, const DoorbellLatch::Doorbell &doorbell) = 0;

	void hand_over_eq(Command &command, const hw::EqContext &context, PdNumber pd, u32 armed_state,
			  const std::function<void()> &before_interrupt);
	void hand_over_srq(Command &command, std::span<const u8> context, PdNumber pd, SrqBuffers buffers);
	// Refuses the command unless the key gives the PD the right to `size` bytes at the address.
	std::unique_ptr<Buffer> open_region(const MemoryAccess &start, u64 size);
	// QUERY_FW gives registers as bus addresses.
	u64 register_address(u64 offset) const;

	WorkQueues &work_queues() { return work_queues_; }

private:
	HcaSetup read_setup(const hw::InitHca &request) override;
	void write_uar(UarIndex page, u32 offset, std::span<const u8> data) override;

	void query_firmware(Command &command) const;
	void init_port(Command &command);
	void set_port(Command &command);
	void configure_special_qps(const Command &command);
	std::unique_ptr<Buffer> open_eq_buffer(const hw::EqContext &context, PdNumber pd);
	EntryRing open_cq_ring(const hw::CqContext &context, PdNumber pd);
	void hand_over_cq(Command &command);
	void resize_cq(Command &command);
	void start_qp(QpNumber number, const hw::QpContext &context, const QpAttributes &attributes);

	WorkQueues work_queues_;
	IcmAddress responder_base_{};
	u32 log_uar_growth_ = 0; // over 4 KiB
};

} // namespace ridge::model::infinihost
