// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// QP transitions, and the part of a QP's context that is the same on every chip.
#pragma once

#include "core/ethernet/addresses.hpp"
#include "core/ethernet/traffic.hpp"
#include "core/qp_spec.hpp"

namespace ridge::inline core {

// What a QP on an Ethernet port holds of it.
struct EthernetHoldings {
	AddressTables::Held mac;
	AddressTables::Held vlan;
	TrafficCounters::Set own_counters;
};

// One transition of one QP. The values below `to` are those in force after it, given or not.
struct QpChange {
	const QpSpec &spec;
	QpNumber number;
	RingPlace ring;
	const Record &send_record;
	const Record &receive_record;

	const QpSettings &given;
	QpState from;
	QpState to;
	PortNumber port;
	u32 access;
	u8 responder_reads;
	QpNumber peer;

	// On Ethernet: what this transition has newly taken, and the counters that the port's QPs share.
	const EthernetHoldings &taken;
	const TrafficCounters::Set &shared_counters;

	bool is(QpState old_state, QpState new_state) const { return from == old_state && to == new_state; }
};

// A transition's mailbox, in parts, since the paths' places differ between chips.
struct QpImage {
	hw::QpMailbox mailbox;
	hw::QpContext context;
	hw::QpPath primary;
	hw::QpPath alternate;
};

// What a chip contributes to a QP's context.
class QpFormat {
public:
	// Adds this chip's fields, and puts the paths into the context.
	virtual void complete(const QpChange &change, QpImage &image) const = 0;
	// Takes the paths out of the context, and reports this chip's fields: the ports, SLs and RNR retries.
	virtual void report(QpImage &image, QpSettings &found) const = 0;
	// The command that resets a QP from any state.
	virtual Request reset(QpNumber qp) const = 0;

protected:
	~QpFormat() = default;
};

inline u32 log_stride_in_units(const queue::RingGeometry &ring)
{
	return log2_up((1U << ring.log_stride) / hw::wqe_unit);
}

// For a chip that is told the sizes of its queues.
void set_queue_sizes(hw::QpContext &context, const queue::QpGeometry &geometry);

// Any transition but one to the reset state.
Status transition_qp(Firmware &firmware, const QpFormat &format, const QpChange &change);
Status query_qp(Firmware &firmware, const QpFormat &format, QpNumber qp, QpReport &report);

} // namespace ridge::inline core
