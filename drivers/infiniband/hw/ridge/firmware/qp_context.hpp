// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// QP transitions, and the part of a QP's context that is the same on every chip.
#pragma once

#include "firmware/records.hpp"
#include "firmware/rings.hpp"
#include "ridge/queue/address.hpp"

namespace ridge {

// What is fixed when a QP is created.
struct QpSpec {
	QpNumber number;
	ib_qp_type type;
	bool is_kernel; // A kernel consumer's, and so privileged.
	bool signals_all;
	bool no_prefetch;
	bool segments_sends;
	queue::QpGeometry geometry;
	PdNumber pd;
	UarIndex uar;
	CqNumber send_cq;
	CqNumber receive_cq;
	std::optional<SrqNumber> srq;
	XrcdNumber xrcd;
	RingPlace ring;
	const Record *send_record;
	const Record *receive_record;

	bool is_xrc() const { return type == IB_QPT_XRC_INI || type == IB_QPT_XRC_TGT; }
	bool is_connected() const { return type == IB_QPT_RC || type == IB_QPT_UC || is_xrc(); }
	bool has_receive_queue() const { return !srq && !is_xrc(); }
	bool is_special() const { return type == IB_QPT_SMI || type == IB_QPT_GSI; }
};

// One checked call of modify_qp, whose attributes fit their fields. The values below `to` are those in force
// after it, given or not.
struct QpChange {
	const ib_qp_attr &attributes;
	int mask;
	ib_qp_state from;
	ib_qp_state to;

	PortNumber port;
	int access;
	u8 responder_reads;
	// Only if they are given.
	queue::Path path;
	queue::Path alternate_path;

	bool has(int attribute) const { return (mask & attribute) != 0; }
	bool is(ib_qp_state old_state, ib_qp_state new_state) const
	{
		return from == old_state && to == new_state;
	}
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
	virtual void complete_qp(const QpSpec &spec, const QpChange &change, QpImage &image) const = 0;
	// Takes the paths out of the context, and reports this chip's fields: the ports, SLs and RNR retries.
	virtual void report_qp(QpImage &image, ib_qp_attr &attributes) const = 0;
	// The command that resets a QP from any state.
	virtual Request reset_qp(QpNumber qp) const = 0;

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
Status transition_qp(Firmware &firmware, const QpFormat &format, const QpSpec &spec, const QpChange &change);

// Each path's static_rate is left in the chip's encoding.
Status query_qp(Firmware &firmware, const QpFormat &format, const QpSpec &spec, ib_qp_attr &attributes);

} // namespace ridge
