// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What every card does alike. A chip adds its registers, its doorbells and the commands in its own formats.
#pragma once

#include "model/faults/injector.hpp"
#include "model/firmware/command_register.hpp"
#include "model/firmware/doorbell_latch.hpp"
#include "model/firmware/hca.hpp"
#include "model/pci/function.hpp"

namespace ridge::model {

// Where a card is plugged in. The index is its place among all cards, and gives it its GUID.
struct Slot {
	Monitor &monitor;
	pci::Bus &bus;
	Fabric &fabric;
	unsigned index;

	u64 guid() const;
};

// What a card says about itself.
struct CardSpec {
	pci::Identity pci{};
	NodeIdentity node{};
	hw::FirmwareInfo firmware{};
	hw::DeviceLimits limits{};
	std::string board_id{};
	u8 interrupt_pin = 0;
	bool has_toggle = false;
	bool port_management_events = false;
	Answers answers{};
	// QUERY_HCA has one answer before INIT_HCA and another after it.
	std::optional<hw::InitHca> closed_hca{}, open_hca{};
};

class Card : public pci::Function, public Host {
public:
	Card(const Slot &slot, const CardSpec &spec);

	Injector &faults() { return faults_; }
	// The counters, and what the card holds now.
	virtual Counters state();
	// Throws std::invalid_argument, and then nothing has changed.
	virtual void add_fault(Words request) { faults_.add(Fault{std::move(request)}); }
	virtual void clear_faults() { faults_.clear(); }

protected:
	virtual ContextMemory &context_memory() = 0;
	virtual HcaSetup read_setup(const hw::InitHca &request) = 0;

	// The chip's own part of BAR 0, one dword at a time. False for a register that is not modelled.
	virtual u32 read_register(u32 offset) = 0;
	virtual bool write_register(u32 offset, u32 value) = 0;
	virtual void write_uar(UarIndex page, u32 offset, std::span<const u8> data) = 0;

	virtual void hca_opened() {}

	void reset_chip(Reset kind) override;
	std::vector<MulticastMember> multicast_members(u8 port, const Gid &group) override;
	void read_memory(unsigned bar, u32 offset, std::span<u8> into) override;
	void write_memory(unsigned bar, u32 offset, std::span<const u8> from) override;
	// A chip's destructor calls this, because the HCA's objects pin the chip's context memory.
	void drop_hca();

	// Helpers for the chip's commands and doorbells.
	u8 require_port(u32 port) const;
	u32 require_mtu(u32 code) const; // gives bytes
	u8 require_vls(u32 count) const;
	u8 port_in(const Command &command) const { return require_port(command.modifier()); }
	void create_cq(const Command &command, CqSetup setup);
	CompletionQueue &cq_in(const Command &command);
	void create_srq(const Command &command, std::span<const u8> context, PdNumber pd,
			const std::function<bool(SrqNumber)> &start);
	template <class Context> void query_srq(Command &command);
	void log_stray_doorbell(UarIndex page, u32 offset) const;
	// Null, with a log line or a broken rule, unless the CQ exists and uses this page.
	CompletionQueue *cq_for_doorbell(CqNumber number, UarIndex page);
	void ring_cq_arm_doorbell(UarIndex page, const hw::CqArmDoorbell &doorbell);
	// A write to a bit register at `base`, as a mask of all 64 bits; 0 for a write elsewhere.
	static u64 bits_written(u32 base, u32 offset, u32 value);
	bool write_interrupt_clear(u32 base, u32 offset, u32 value);

	const CardSpec &spec() const { return spec_; }
	Platform platform() { return {monitor(), master(), context_memory()}; }
	CommandTable &commands() { return commands_; }
	Adapter &adapter() { return adapter_; }
	DoorbellLatch &latch() { return latch_; }
	bool is_open() const { return hca_ != nullptr; }
	Hca &hca() { return *hca_; }

private:
	void add_firmware_commands();
	void add_port_commands();
	void add_memory_commands();
	void add_queue_commands();
	void add_qp_commands();
	void query_adapter(Command &command) const;
	void init_hca(Command &command);
	void close_hca();
	void process_mad(Command &command);
	SrqNumber srq_in(const Command &command);

	bool permits(const MemoryAccess &access, u64 length) override;
	bool read(const MemoryAccess &access, std::span<u8> into) override;
	bool write(const MemoryAccess &access, std::span<const u8> from) override;
	bool change_key(const KeyUser &user, const KeyChange &change) override;
	void complete(CqNumber cq, const Completion &completion) override;
	void raise(QpEvent event, QpNumber qp) override;
	void raise(SrqEvent event, SrqNumber srq) override;
	void raise(const PortEvent &event) override;
	bool post_event(const hw::Eqe &event);

	CardSpec spec_;
	CommandTable commands_;
	CommandRegister command_register_;
	DoorbellLatch latch_;
	std::unique_ptr<Hca> hca_;
	Adapter adapter_;
	Injector faults_;
};

template <class Context> void Card::query_srq(Command &command)
{
	const SrqNumber number = srq_in(command);
	auto context = *record_from<Context>(hca_->srqs.require(number).entry.stored());
	context.set(Context::limit, adapter_.srq_limit(number))
		.set(Context::wqe_count, adapter_.receive_queue(number)->available());
	command.reply(context);
}

} // namespace ridge::model
