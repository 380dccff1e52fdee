// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A QP's state: modify_qp and query_qp.
#include "verbs/ah.hpp"
#include "verbs/qp.hpp"
#include "verbs/trace.hpp"

namespace ridge::verbs {
namespace {

using Context = hw::QpContext;

// By ib_qp_state, and by their bits in a mask.
constexpr std::array state_names{"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};
constexpr std::array attribute_names{"STATE",
				     "CUR_STATE",
				     "EN_SQD_ASYNC_NOTIFY",
				     "ACCESS_FLAGS",
				     "PKEY_INDEX",
				     "PORT",
				     "QKEY",
				     "AV",
				     "PATH_MTU",
				     "TIMEOUT",
				     "RETRY_CNT",
				     "RNR_RETRY",
				     "RQ_PSN",
				     "MAX_QP_RD_ATOMIC",
				     "ALT_PATH",
				     "MIN_RNR_TIMER",
				     "SQ_PSN",
				     "MAX_DEST_RD_ATOMIC",
				     "PATH_MIG_STATE",
				     "CAP",
				     "DEST_QPN"};
static_assert(1 << (attribute_names.size() - 1) == IB_QP_DEST_QPN);

// The core says only whether a mask is right. If one attribute more or less would do, this names it.
Status check_mask(const ib_qp &qp, ib_qp_state from, ib_qp_state to, int mask)
{
	TRY(require(from <= IB_QPS_ERR && to <= IB_QPS_ERR, EINVAL, "QP %#x: there is no state %u", qp.qp_num,
		    max(raw(from), raw(to))));
	const auto suits = [&](int tried) {
		return ib_modify_qp_is_ok(from, to, qp.qp_type, static_cast<ib_qp_attr_mask>(tried));
	};
	if (suits(mask))
		return {};
	for (u32 bit = 0; bit < attribute_names.size(); ++bit)
		if (suits(mask ^ 1 << bit))
			return refuse(EINVAL, "QP %#x: %s to %s %s IBV_QP_%s", qp.qp_num, state_names[from],
				      state_names[to], mask >> bit & 1 ? "does not take" : "lacks",
				      attribute_names[bit]);
	return refuse(EINVAL, "QP %#x: %s to %s is no transition, or needs other attributes than %#x",
		      qp.qp_num, state_names[from], state_names[to], mask);
}

// These are the values that the stock drivers refuse.
Status check_values(u32 qp, const ib_qp_attr &attributes, int mask, const Capabilities &can)
{
	if (mask & IB_QP_PATH_MTU)
		TRY(require(attributes.path_mtu >= IB_MTU_256 && attributes.path_mtu <= can.max_mtu, EINVAL,
			    "QP %#x: path_mtu %u is not from %u to %u", qp, attributes.path_mtu, IB_MTU_256,
			    can.max_mtu));
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		TRY(require(attributes.max_rd_atomic <= can.max_initiator_reads, EINVAL,
			    "QP %#x: max_rd_atomic %u is above the limit of %u", qp, attributes.max_rd_atomic,
			    can.max_initiator_reads));
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		TRY(require(attributes.max_dest_rd_atomic <= can.max_responder_reads, EINVAL,
			    "QP %#x: max_dest_rd_atomic %u is above the limit of %u", qp,
			    attributes.max_dest_rd_atomic, can.max_responder_reads));
	return {};
}

// The stock drivers take any value for the rest, and programs count on that. Too large a count or time
// becomes the largest, and too wide a number keeps its low bits.
ib_qp_attr fitted(ib_qp_attr attributes)
{
	constexpr u32 most_rnr_retries = 7;
	const auto clamp = [](u8 &value, u32 most) { value = min(u32{value}, most); };
	clamp(attributes.timeout, hw::QpPath::ack_timeout.max);
	clamp(attributes.alt_timeout, hw::QpPath::ack_timeout.max);
	clamp(attributes.retry_cnt, Context::retry_count.max);
	clamp(attributes.rnr_retry, most_rnr_retries);
	clamp(attributes.min_rnr_timer, Context::min_rnr_timer.max);
	if (raw(attributes.path_mig_state) > IB_MIG_ARMED)
		attributes.path_mig_state = IB_MIG_ARMED;
	attributes.dest_qp_num &= Context::remote_qp.max;
	attributes.sq_psn &= Context::send_psn.max;
	attributes.rq_psn &= Context::receive_psn.max;
	return attributes;
}

} // namespace

Status Qp::modify(const ib_qp_attr &given, int mask, ib_udata *udata)
{
	const ib_qp_attr attributes = fitted(given);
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
	TRY(require((mask & ~IB_QP_ATTR_STANDARD_BITS) == 0, EOPNOTSUPP,
		    "QP %#x: there are no attributes %#x", core().qp_num,
		    static_cast<u32>(mask & ~IB_QP_ATTR_STANDARD_BITS)));
	const auto given_or = [mask](int attribute, auto given, auto current) {
		return mask & attribute ? static_cast<decltype(current)>(given) : current;
	};
	const ib_qp_state from = given_or(IB_QP_CUR_STATE, attributes.cur_qp_state, state_);
	const ib_qp_state to = given_or(IB_QP_STATE, attributes.qp_state, from);
	TRY(check_mask(core(), from, to, mask));
	TRY(check_values(core().qp_num, attributes, mask, device_.capabilities()));
	const u32 port = given_or(IB_QP_PORT, attributes.port_num, u32{port_.load()});
	if (mask & IB_QP_PORT)
		TRY(require(device_.capabilities().has_port(port), EINVAL, "QP %#x: there is no port %u",
			    core().qp_num, port));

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
	TRY(check_paths(change));
	return change;
}

// Fills in those that are given.
Status Qp::check_paths(QpChange &change) const
{
	const ib_qp_attr &attributes = change.attributes;
	if (change.has(IB_QP_PKEY_INDEX))
		TRY(check_pkey(change.port, attributes.pkey_index));
	if (change.has(IB_QP_AV))
		change.path = TRY(path_of(device_, change.port, attributes.ah_attr));
	if (change.has(IB_QP_ALT_PATH)) {
		TRY(check_pkey(attributes.alt_port_num, attributes.alt_pkey_index));
		change.alternate_path =
			TRY(path_of(device_, attributes.alt_port_num, attributes.alt_ah_attr));
	}
	return {};
}

Status Qp::check_pkey(u32 port, u32 index) const
{
	const Capabilities &can = device_.capabilities();
	TRY(require(can.has_port(port), EINVAL, "QP %#x: there is no port %u", core().qp_num, port));
	return require(index < can.port(port).pkeys, EINVAL,
		       "QP %#x: P_Key index %u is beyond port %u's table of %u", core().qp_num, index, port,
		       can.port(port).pkeys);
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
	if (change.to == IB_QPS_RESET || change.to == IB_QPS_ERR)
		open_port_ = {};
	if (change.to == IB_QPS_RTR)
		open_port_ = device_.port(change.port).open();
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
