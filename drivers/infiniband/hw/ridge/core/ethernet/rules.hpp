// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Device-managed steering. The firmware keeps the table, and knows a rule only by the handle that it gave
// out. So the rules that stand for multicast groups and MACs are remembered here.
#pragma once

#include "core/ethernet/bond.hpp"
#include "core/steering.hpp"
#include "runtime/table.hpp"

namespace ridge::inline core {

// While it lasts, the QP gets the packets. It must end before the QP's number is given up (rule 51).
struct Rule {
	Undo plain;
	Undo tunnelled; // The card matches a VXLAN packet only against rules that say so.
};

// For verbs, whose port 1 stands for both while they are bonded.
using MirroredRule = std::array<Rule, max_ports>;

class Rules final : public Steering, Pinned {
public:
	Rules(EthernetHardware &hardware, const Capabilities &capabilities, const Bond &bond)
		: hardware_(hardware), capabilities_(capabilities), bond_(bond)
	{
	}
	Status start(ObjectTable<QpNumber> &qps);

	Result<Rule> add(const Flow &flow, QpNumber qp);
	Result<MirroredRule> add_for_verbs(Flow flow, QpNumber qp);

	// A number for an IPoIB QP, whose datagrams rules can then take away.
	Result<NumberPool::Number> take_steered_number();

	Status attach(const Match &match, QpNumber qp) override;
	Status detach(const Match &match, QpNumber qp) override;
	Status replace(const Match &match, QpNumber old_qp, QpNumber new_qp) override;

private:
	struct Member {
		hw::ib::Gid group;
		u16 priority;
		u32 attachments;
		MirroredRule rule;
	};

	Member *find(const Match &match, QpNumber qp, unsigned long &key);
	Status join(const Match &match, QpNumber qp, u16 priority, unsigned long key);

	EthernetHardware &hardware_;
	const Capabilities &capabilities_;
	const Bond &bond_;
	NumberPool::Range steered_range_;
	NumberPool steered_numbers_;

	Mutex<"ridge.rules"> lock_; // Guards members_.
	OwningTable<Member> members_;
};

} // namespace ridge::inline core
