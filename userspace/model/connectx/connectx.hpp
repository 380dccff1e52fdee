// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A ConnectX, ConnectX-2 or ConnectX-3.
#pragma once

#include "model/connectx/ethernet/nic.hpp"
#include "model/connectx/queues/work_queues.hpp"
#include "model/firmware/card.hpp"
#include "model/firmware/icm.hpp"
#include "ridge/hw/connectx/contexts.hpp"
#include "ridge/hw/connectx/firmware.hpp"

namespace ridge::model::connectx {

namespace cx = hw::connectx;

class ConnectX : public Card {
public:
	struct Oddities {
		bool few_vls;	 // SET_PORT refuses more than two with the largest MTU
		bool owned;	 // another function holds the ownership semaphore
		bool flash_busy; // a flash tool holds the reset semaphore for a while
	};

	ConnectX(const Slot &slot, const CardSpec &spec, Oddities oddities, const Equipment &equipment);
	~ConnectX() override { drop_hca(); }

	Counters state() override;
	void add_fault(Words request) override;
	void clear_faults() override;

private:
	// connectx.cpp: registers, doorbells and bring-up.
	ContextMemory &context_memory() override { return icm_; }
	HcaSetup read_setup(const hw::InitHca &request) override;
	void hca_opened() override;
	void reset_chip(Reset kind) override;
	std::vector<MulticastMember> multicast_members(u8 port, const Gid &group) override;
	std::optional<std::vector<MulticastMember>> steer_datagram(u8 port, QpNumber qp,
								   std::span<const u8> payload) override;
	u32 read_register(u32 offset) override;
	bool write_register(u32 offset, u32 value) override;
	void write_uar(UarIndex page, u32 offset, std::span<const u8> data) override;
	void check_semaphores_at_reset() const;
	void reset_semaphores(Reset kind);
	void write_eq_doorbell(UarIndex page, u32 offset, std::span<const u8> data);
	void add_late_commands();
	cx::FunctionLimits function_limits() const;
	HcaLayout read_shared_tables(const hw::InitHca &request) const;
	HcaLayout read_layout(const hw::InitHca &request) const;
	u64 clock() const;

	// ports.cpp
	void add_port_commands();
	void query_port(Command &command);
	void sense_port(Command &command) const;
	void set_port(Command &command);
	void configure_statically(Command &command) const;

	// counters.cpp
	void add_counter_commands();
	void report_diagnostics(Command &command);
	void query_counter_set(Command &command);

	// contexts.cpp
	void add_context_commands();
	template <class Context, class Record>
	std::unique_ptr<Buffer> open_queue(const Record &context, u32 page_offset_unit, u64 size);
	EntryRing open_cq_ring(const hw::CqContext &context);
	void hand_over_eq(Command &command);
	void hand_over_cq(Command &command);
	void modify_cq(Command &command);
	void hand_over_srq(Command &command);
	void start_qp(QpNumber number, const hw::QpContext &context, const QpAttributes &attributes);
	QpFormat qp_format();

	Oddities oddities_;
	Icm icm_;
	WorkQueues work_queues_;
	Nic nic_;
	hw::InitHca parameters_{};
	bool driver_owns_ = false;
	bool reset_semaphore_taken_ = false;
	u32 reads_while_flashing_ = 0;
	u64 earlier_cq_overruns_ = 0; // before INIT_HCA
	u32 eqe_stride_ = hw::eqe_size;
	u32 cqe_stride_ = hw::eqe_size;
};

} // namespace ridge::model::connectx
