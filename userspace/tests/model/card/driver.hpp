// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A small obedient driver for every card. Each step is public, so that a test can bend one of them.
#pragma once

#include "ridge/hw/connectx/contexts.hpp"
#include "ridge/hw/infinihost/contexts.hpp"
#include "ridge/hw/infinihost/doorbell.hpp"
#include "tests/model/card/machine.hpp"

namespace ridge::model::card_test {

namespace cx = hw::connectx;
namespace ih = hw::infinihost;

enum class Family { connectx, arbel, tavor };

// An EQ or a CQ, as its consumer sees it.
struct Ring {
	BusAddress buffer{};
	u32 log_size = 0;
	u32 consumer = 0;
	u64 mtt = 0;  // ConnectX
	u32 lkey = 0; // InfiniHost
};

struct Cq {
	CqNumber number{};
	Ring ring{};
	hw::CqContext context{};
	BusAddress index_record{};
	BusAddress arm_record{};
	u32 sequence = 1;
};

class Driver : public Machine {
public:
	static constexpr PdNumber pd{7};
	static constexpr UarIndex uar{200};
	static constexpr EqNumber eq{30};
	static constexpr u32 vector = 3;
	static constexpr QpNumber qp{1100};
	static constexpr u32 log_group_entry_size = 8;

	explicit Driver(const std::string &name, std::optional<u64> seed = {});

	// Bring-up, in order. boot() is all of it.
	void reset_card();
	void start_firmware();
	void map_tables();
	void open() { must(give(Opcode::init_hca, tables())); }
	void start_events(u32 log_size = 6);
	void boot();
	void close_events();
	void unmap_tables();
	void shut_down();

	hw::InitHca tables();
	Status map_pages(Opcode opcode, u64 pages);
	Status map_icm(IcmAddress address, BusAddress start, u64 size);
	// Where the host sees a table's memory. Not on Tavor.
	BusAddress behind(IcmAddress address) const { return icm_ + (address - base_); }
	u64 mtt_address(u32 entry);

	// Fills the next free MTT entries, and gives their address.
	u64 write_mtt(const std::vector<BusAddress> &pages);
	u64 write_mtt(BusAddress start, u64 size);
	hw::Mpt describe_region(u64 mtt, u64 start, u64 length);
	Status hand_over(const hw::Mpt &mpt) { return give(Opcode::sw2hw_mpt, mpt, index_of(mpt)); }
	static u32 index_of(const hw::Mpt &mpt);
	u32 key_of(const hw::Mpt &mpt) const;

	Ring make_ring(u32 log_size);
	hw::EqContext describe_eq(const Ring &ring, bool msix = false);
	// Hands the entry back where the chip wants that, and publishes nothing.
	std::optional<RingEntry> poll(Ring &ring);
	std::vector<hw::Eqe> take_events();
	void publish_events();
	void arm_events();
	void clear_interrupt();

	Cq describe_cq(u32 log_size);
	Cq create_cq(u32 log_size = 4);
	void point_at(hw::CqContext &context, const Ring &ring) const;
	// Polls every entry, and publishes the index.
	std::vector<RingEntry> drain(Cq &cq);
	void publish(Cq &cq, u32 entries);
	void write_arm_record(const Cq &cq, hw::ArmCommand command);
	static hw::CqArmDoorbell arm_doorbell(const Cq &cq, hw::ArmCommand command);
	void arm(Cq &cq, hw::ArmCommand command = hw::ArmCommand::any);
	// What a handler does for each completion event.
	void acknowledge(Cq &cq);

	hw::QpContext describe_qp(const Cq &cq, hw::QpService service = hw::QpService::rc);
	Status modify_qp(Opcode opcode, const hw::QpContext &context, u32 optional = 0, QpNumber number = qp);
	hw::QpContext query_qp()
	{
		return fetch<hw::QpMailbox>(Opcode::query_qp, raw(qp)).get(hw::QpMailbox::context);
	}
	Status create_srq(SrqNumber number);

	const Family family;
	Ring events;
	BusAddress receive_record{}; // of the last QP described; not on Tavor

private:
	struct Record {
		u32 index;
		BusAddress address;
	};

	void back_ring(Ring &ring, u64 size);
	Record make_record(ih::RecordType type, u32 queue);

	bool sinai_;
	IcmAddress base_{};
	BusAddress icm_{};
	hw::FirmwareInfo firmware_{};
	u32 interrupt_pin_ = 0;
	u32 next_mtt_ = 128;
	u32 next_mpt_ = 256;
	u32 next_cq_ = 128;
	u32 next_bottom_record_ = 0;
	u32 next_top_record_ = 1023;
};

} // namespace ridge::model::card_test
