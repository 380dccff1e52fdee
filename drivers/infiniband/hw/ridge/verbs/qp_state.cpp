// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A QP's state: modify_qp and query_qp.
#include "verbs/qp.hpp"
#include "verbs/trace.hpp"

namespace ridge::verbs {
namespace {

using Context = hw::QpContext;

// The core has checked which attributes are given, but few of their values. PSNs may carry higher bits.
bool values_fit(const ib_qp_attr &attributes, int mask, const Capabilities &can)
{
	const auto check = [mask](int attribute, bool is_good) { return !(mask & attribute) || is_good; };
	constexpr u32 most_rnr_retries = 7;
	return check(IB_QP_PATH_MTU,
		     attributes.path_mtu >= IB_MTU_256 && attributes.path_mtu <= can.max_mtu) &&
	       check(IB_QP_PATH_MIG_STATE, attributes.path_mig_state <= IB_MIG_ARMED) &&
	       check(IB_QP_DEST_QPN, Context::remote_qp.fits(attributes.dest_qp_num)) &&
	       check(IB_QP_TIMEOUT, hw::QpPath::ack_timeout.fits(attributes.timeout)) &&
	       check(IB_QP_ALT_PATH, hw::QpPath::ack_timeout.fits(attributes.alt_timeout)) &&
	       check(IB_QP_RETRY_CNT, Context::retry_count.fits(attributes.retry_cnt)) &&
	       check(IB_QP_RNR_RETRY, attributes.rnr_retry <= most_rnr_retries) &&
	       check(IB_QP_MIN_RNR_TIMER, Context::min_rnr_timer.fits(attributes.min_rnr_timer)) &&
	       check(IB_QP_MAX_QP_RD_ATOMIC, attributes.max_rd_atomic <= can.max_initiator_reads) &&
	       check(IB_QP_MAX_DEST_RD_ATOMIC, attributes.max_dest_rd_atomic <= can.max_responder_reads);
}

} // namespace

Status Qp::modify(const ib_qp_attr &attributes, int mask, ib_udata *udata)
{
	const auto held = lock_.hold();
	const QpChange change = TRY(check_change(attributes, mask));
	// An XRC target's doorbells would be those of whichever process sets it up.
	if (spec_.type == IB_QPT_XRC_TGT && udata)
		spec_.uar = verbs::Context::of(*udata).uar();
	const Status moved = transition(change);
	ridge_trace_transition(&core(), change.from, change.to, mask, to_errno(moved));
	TRY(moved);
	remember(change);
	return follow_with_port(change);
}

Result<QpChange> Qp::check_change(const ib_qp_attr &attributes, int mask) const
{
	TRY(require((mask & ~IB_QP_ATTR_STANDARD_BITS) == 0, EOPNOTSUPP));
	const auto given_or = [mask](int attribute, auto given, auto current) {
		return mask & attribute ? static_cast<decltype(current)>(given) : current;
	};
	const ib_qp_state from = given_or(IB_QP_CUR_STATE, attributes.cur_qp_state, state_);
	const ib_qp_state to = given_or(IB_QP_STATE, attributes.qp_state, from);
	TRY(require(from <= IB_QPS_ERR && to <= IB_QPS_ERR &&
		    ib_modify_qp_is_ok(from, to, spec_.type, static_cast<ib_qp_attr_mask>(mask))));
	TRY(require(values_fit(attributes, mask, device_.capabilities())));
	const u32 port = given_or(IB_QP_PORT, attributes.port_num, u32{port_.load()});
	TRY(check_paths(attributes, mask, port));

	QpChange change{
		.attributes = attributes,
		.mask = mask,
		.from = from,
		.to = to,
		.port = static_cast<PortNumber>(port),
		.access = given_or(IB_QP_ACCESS_FLAGS, attributes.qp_access_flags, access_),
		.responder_reads =
			given_or(IB_QP_MAX_DEST_RD_ATOMIC, attributes.max_dest_rd_atomic, responder_reads_),
	};
	if (change.has(IB_QP_AV))
		change.rate_code = device_.port(port).encode_rate(attributes.ah_attr.static_rate);
	if (change.has(IB_QP_ALT_PATH))
		change.alternate_rate_code =
			device_.port(attributes.alt_port_num).encode_rate(attributes.alt_ah_attr.static_rate);
	return change;
}

Status Qp::check_paths(const ib_qp_attr &attributes, int mask, u32 port) const
{
	const Capabilities &can = device_.capabilities();
	if (mask & (IB_QP_PORT | IB_QP_PKEY_INDEX | IB_QP_AV))
		TRY(require(can.has_port(port)));
	if (mask & IB_QP_PKEY_INDEX)
		TRY(require(attributes.pkey_index < can.port(port).pkeys));
	if (mask & IB_QP_AV)
		TRY(device_.port(port).check(attributes.ah_attr));
	if (mask & IB_QP_ALT_PATH) {
		const u32 alternate = attributes.alt_port_num;
		TRY(require(can.has_port(alternate) &&
			    attributes.alt_pkey_index < can.port(alternate).pkeys));
		TRY(device_.port(alternate).check(attributes.alt_ah_attr));
	}
	return {};
}

Status Qp::transition(const QpChange &change)
{
	Adapter &adapter = device_.adapter();
	if (change.to == IB_QPS_RESET) {
		// The consumer may now reuse its buffers, so this is a teardown, and fences the card if it
		// fails.
		live_ = {};
		return {};
	}
	const Status done = transition_qp(adapter.firmware, adapter.chip, spec_, change);
	// On a dead card the data path does the flushing.
	const bool needs_no_card = change.to == IB_QPS_ERR && adapter.firmware.is_fenced();
	if (!done && !needs_no_card)
		return done;
	if (!live_)
		live_ = Undo{adapter.firmware, adapter.chip.reset_qp(spec_.number)};
	return {};
}

void Qp::remember(const QpChange &change)
{
	const ib_qp_attr &attributes = change.attributes;
	state_ = change.to;
	if (change.to == IB_QPS_RESET || change.to == IB_QPS_INIT)
		owes_last_wqe_event_.store(change.to == IB_QPS_INIT && spec_.srq);
	access_ = change.access;
	responder_reads_ = change.responder_reads;
	if (change.has(IB_QP_PORT))
		port_.store(change.port);
	if (change.has(IB_QP_ALT_PATH))
		alternate_port_.store(attributes.alt_port_num);
	if (change.has(IB_QP_PKEY_INDEX))
		pkey_index_.store(attributes.pkey_index);
	if (change.has(IB_QP_QKEY))
		qkey_.store(attributes.qkey);

	if (!pollable_)
		return;
	if (change.has(IB_QP_SQ_PSN))
		data_path_.set_next_psn(attributes.sq_psn);
	data_path_.enter(static_cast<queue::QpState>(change.to));
}

// A port's link is up only while its QP0 can receive, since a subnet manager expects answers at once.
Status Qp::follow_with_port(const QpChange &change)
{
	if (spec_.type != IB_QPT_SMI)
		return {};
	Adapter &adapter = device_.adapter();
	if (change.to == IB_QPS_RESET || change.to == IB_QPS_ERR)
		open_port_ = {};
	if (change.to == IB_QPS_RTR) {
		TRY(adapter.chip.open_port(change.port));
		open_port_ = adapter.firmware.on_release(command::ClosePort{change.port});
	}
	return {};
}

Status Qp::query(ib_qp_attr &attributes, ib_qp_init_attr &init)
{
	const auto held = lock_.hold();
	attributes = {};
	if (live_) {
		TRY(query_qp(device_.adapter().firmware, device_.adapter().chip, spec_, attributes));
		// The card may have moved the QP to an error state by itself.
		state_ = attributes.qp_state;
		// Before RTR, some chips have not been told the port.
		if (state_ == IB_QPS_INIT)
			attributes.port_num = port_.load();
		for (rdma_ah_attr *path : {&attributes.ah_attr, &attributes.alt_ah_attr})
			if (device_.capabilities().has_port(path->port_num))
				path->static_rate =
					device_.port(path->port_num).decode_rate(path->static_rate);
	}
	attributes.cur_qp_state = attributes.qp_state;
	attributes.cap = init.cap = granted_;
	init.sq_sig_type = spec_.signals_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR;
	init.create_flags = blocks_loopback_ ? u32{IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK} : 0;
	if (spec_.segments_sends)
		init.create_flags |= IB_QP_CREATE_IPOIB_UD_LSO;
	return {};
}

} // namespace ridge::verbs
