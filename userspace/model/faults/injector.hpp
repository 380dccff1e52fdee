// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Makes one card fail on request.
#pragma once

#include "model/faults/fault.hpp"
#include "model/firmware/command_register.hpp"
#include "model/firmware/hca.hpp"
#include "model/pci/function.hpp"

namespace ridge::model {

class Injector {
public:
	// `hca` is null while the HCA is closed.
	Injector(Monitor &monitor, pci::Function &function, pci::BusMaster &master, CommandRegister &commands,
		 Adapter &adapter, const std::unique_ptr<Hca> &hca);

	// Throws std::invalid_argument if the fault is to strike at once, and cannot.
	void add(const Fault &fault);
	// Disarms every fault, and cures those that a reset does not.
	void clear();
	void notice_reset();

	// Asked as each command is posted.
	Fate fate_of(const hw::Hcr &command);
	u32 error_buffer() const { return error_buffer_; }

private:
	struct Armed {
		Fault fault;
		bool has_struck = false;
	};

	std::vector<Fault> take_due(Opcode opcode);
	void strike(const Fault &fault, u32 object);
	void strike_after(const Fault &fault, const hw::Hcr &command);
	void answer_all_ones(const Fault &fault);
	void post_events(const Fault &fault, u32 object);
	void post_garbage(const Fault &fault);
	void corrupt_output(const Fault &fault, const hw::Hcr &command);
	void follow(Opcode opcode, u32 object);

	Monitor &monitor_;
	pci::Function &function_;
	pci::BusMaster &master_;
	CommandRegister &commands_;
	Adapter &adapter_;
	const std::unique_ptr<Hca> &hca_;

	std::list<Armed> armed_;
	u32 error_buffer_ = 0;
	Timer vanish_;
	Timer reappear_;

	std::map<u32, EqNumber> completion_eqs_; // by CQ, and kept when the CQ goes
	std::set<u32> qps_in_error_;		 // or in RESET since
	u64 &faults_fired_ = monitor_.counter("faults_fired");
	u64 &events_injected_ = monitor_.counter("events_injected");
	u64 &qp_error_cycles_ = monitor_.counter("qp_error_cycles");
};

} // namespace ridge::model
