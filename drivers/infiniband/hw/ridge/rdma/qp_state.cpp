// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A QP's state: modify_qp and query_qp.
#include "rdma/ah.hpp"
#include "rdma/qp.hpp"
#include "rdma/trace.hpp"

namespace ridge::rdma {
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
		TRY(require(attributes.path_mtu >= IB_MTU_256 && attributes.path_mtu <= raw(can.max_mtu),
			    EINVAL, "QP %#x: path_mtu %u is not from %u to %u", qp, attributes.path_mtu,
			    IB_MTU_256, raw(can.max_mtu)));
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

// By ib_mig_state.
constexpr std::array migration_states{hw::MigrationState::migrated, hw::MigrationState::rearm,
				      hw::MigrationState::armed};

u8 at_most(u8 value, u32 most)
{
	return min(u32{value}, most);
}

// The stock drivers take any value for the rest, and programs count on that. Too large a count or time
// becomes the largest, and too wide a number keeps its low bits.
QpSettings settings_of(const ib_qp_attr &attributes, int mask)
{
	constexpr u32 most_rnr_retries = 7;
	const auto given = [mask](int attribute, auto value) {
		return mask & attribute ? std::optional{value} : std::nullopt;
	};
	return {
		.port = given(IB_QP_PORT, static_cast<PortNumber>(attributes.port_num)),
		.pkey_index = given(IB_QP_PKEY_INDEX, attributes.pkey_index),
		.qkey = given(IB_QP_QKEY, attributes.qkey),
		.access = given(IB_QP_ACCESS_FLAGS, static_cast<u32>(attributes.qp_access_flags)),
		.migration = given(IB_QP_PATH_MIG_STATE,
				   migration_states[min(raw(attributes.path_mig_state), IB_MIG_ARMED)]),
		.mtu = given(IB_QP_PATH_MTU, static_cast<Mtu>(attributes.path_mtu)),
		.peer = given(IB_QP_DEST_QPN, QpNumber{attributes.dest_qp_num & Context::remote_qp.max}),
		.send_psn = given(IB_QP_SQ_PSN, attributes.sq_psn & Context::send_psn.max),
		.receive_psn = given(IB_QP_RQ_PSN, attributes.rq_psn & Context::receive_psn.max),
		.ack_timeout = given(IB_QP_TIMEOUT, at_most(attributes.timeout, hw::QpPath::ack_timeout.max)),
		.retries = given(IB_QP_RETRY_CNT, at_most(attributes.retry_cnt, Context::retry_count.max)),
		.rnr_retries = given(IB_QP_RNR_RETRY, at_most(attributes.rnr_retry, most_rnr_retries)),
		.min_rnr_timer = given(IB_QP_MIN_RNR_TIMER,
				       at_most(attributes.min_rnr_timer, Context::min_rnr_timer.max)),
		.initiator_reads = given(IB_QP_MAX_QP_RD_ATOMIC, attributes.max_rd_atomic),
		.responder_reads = given(IB_QP_MAX_DEST_RD_ATOMIC, attributes.max_dest_rd_atomic),
		.reports_drained = (mask & IB_QP_EN_SQD_ASYNC_NOTIFY) && attributes.en_sqd_async_notify,
	};
}

// What was not found stays zero.
void report_settings(const QpSettings &found, ib_qp_attr &attributes)
{
	attributes.port_num = found.port.value_or(0);
	attributes.pkey_index = found.pkey_index.value_or(0);
	attributes.qkey = found.qkey.value_or(0);
	attributes.qp_access_flags = static_cast<int>(found.access.value_or(0));
	for (u32 state = 0; state < migration_states.size(); ++state)
		if (found.migration == migration_states[state])
			attributes.path_mig_state = static_cast<ib_mig_state>(state);
	attributes.path_mtu = static_cast<ib_mtu>(found.mtu.value_or(Mtu{}));
	attributes.dest_qp_num = raw(found.peer.value_or(QpNumber{}));
	attributes.sq_psn = found.send_psn.value_or(0);
	attributes.rq_psn = found.receive_psn.value_or(0);
	attributes.timeout = found.ack_timeout.value_or(0);
	attributes.retry_cnt = found.retries.value_or(0);
	attributes.rnr_retry = found.rnr_retries.value_or(0);
	attributes.min_rnr_timer = found.min_rnr_timer.value_or(0);
	attributes.max_rd_atomic = found.initiator_reads.value_or(0);
	attributes.max_dest_rd_atomic = found.responder_reads.value_or(0);
}

} // namespace

// A send error stops only one of the two QP1s, so the way back from that has to suit only one.
Status Qp::modify(const ib_qp_attr &attributes, int mask, ib_udata *udata)
{
	const Status own = modify_own(attributes, mask, udata);
	if (!extras_ || !extras_->roce_v2_twin)
		return own;
	const Status twin = of(extras_->roce_v2_twin.get()).modify_own(attributes, mask, udata);
	const bool one_will_do = mask & IB_QP_CUR_STATE;
	return bool{own} == one_will_do ? own : twin;
}

Status Qp::modify_own(const ib_qp_attr &attributes, int mask, ib_udata *udata)
{
	TRY(require((mask & ~IB_QP_ATTR_STANDARD_BITS) == 0, EOPNOTSUPP,
		    "QP %#x: there are no attributes %#x", ib().qp_num,
		    static_cast<u32>(mask & ~IB_QP_ATTR_STANDARD_BITS)));
	const auto held = lock_.hold();
	const auto from =
		mask & IB_QP_CUR_STATE ? attributes.cur_qp_state : static_cast<ib_qp_state>(qp_->state());
	const auto to = mask & IB_QP_STATE ? attributes.qp_state : from;
	TRY(check_mask(ib(), from, to, mask));
	TRY(check_values(ib().qp_num, attributes, mask, device_.capabilities()));
	QpSettings settings = settings_of(attributes, mask);
	TRY(read_paths(attributes, mask, settings));

	// An XRC target's doorbells would be those of whichever process sets it up.
	if (spec().kind == QpKind::xrc_target && udata)
		qp_->ring_through(rdma::Context::of(*udata).client().uar());
	const Status moved = move(static_cast<QpState>(from), static_cast<QpState>(to), settings);
	ridge_trace_transition(&ib(), from, to, mask, to_errno(moved));
	TRY(moved);
	follow(qp_->state(), settings);
	return {};
}

// What the QP needs in its new state is there before the card hears of it.
Status Qp::move(QpState from, QpState to, const QpSettings &settings)
{
	Array<Wq::Use> wqs;
	if (const Spread *spread = spec().spread; spread && settings.port) {
		wqs = TRY(Array<Wq::Use>::create(1U << spread->log_count));
		for (std::size_t index = 0; index < wqs.size(); ++index)
			wqs[index] = TRY(Wq::of(ib().rwq_ind_tbl->ind_tbl[index]).use_on(*settings.port));
	}
	Rule own_datagrams;
	if (extras_ && extras_->steered_number && to == QpState::ready_to_receive) {
		const Flow flow{.port = qp_->port(),
				.priority = rule_priority::addresses,
				.blocks_loopback = true,
				.infiniband = {{.qp = number()}}};
		own_datagrams = TRY(device_.adapter().rules()->add(flow, number()));
	}

	TRY(qp_->move(from, to, settings));
	if (extras_ && (wqs.size() > 0 || to == QpState::reset))
		extras_->wqs = std::move(wqs);
	if (extras_ && (own_datagrams.plain || to == QpState::reset))
		extras_->own_datagrams = std::move(own_datagrams);
	return {};
}

Status Qp::check_port(u32 port) const
{
	const bool is_ethernet = device_.port(port).is_ethernet();
	if (spec().kind == QpKind::raw)
		return require(is_ethernet, EINVAL, "QP %#x is raw, and port %u is InfiniBand", ib().qp_num,
			       port);
	return require(!is_ethernet || device_.capabilities().ethernet.has_roce, EINVAL,
		       "QP %#x: port %u is Ethernet, and the card has no RoCE", ib().qp_num, port);
}

Status Qp::read_paths(const ib_qp_attr &attributes, int mask, QpSettings &settings) const
{
	const u32 port = mask & IB_QP_PORT ? attributes.port_num : qp_->port();
	if (mask & (IB_QP_PORT | IB_QP_PKEY_INDEX))
		TRY(check_pkey(port, settings.pkey_index.value_or(0)));
	if (mask & IB_QP_PORT)
		TRY(check_port(port));
	if (mask & IB_QP_AV)
		settings.path = TRY(path_of(device_, port, attributes.ah_attr));
	if (mask & IB_QP_ALT_PATH) {
		TRY(check_pkey(attributes.alt_port_num, attributes.alt_pkey_index));
		TRY(require(!device_.port(attributes.alt_port_num).is_ethernet() &&
				    !device_.port(max(port, 1)).is_ethernet(),
			    EOPNOTSUPP, "QP %#x: there are no alternate paths on Ethernet", ib().qp_num));
		settings.alternate = {TRY(path_of(device_, attributes.alt_port_num, attributes.alt_ah_attr)),
				      attributes.alt_pkey_index,
				      at_most(attributes.alt_timeout, hw::QpPath::ack_timeout.max)};
	}
	return {};
}

Status Qp::check_pkey(u32 port, u32 index) const
{
	const Capabilities &can = device_.capabilities();
	TRY(require(device_.has_port(port), EINVAL, "QP %#x: there is no port %u", ib().qp_num, port));
	return require(index < can.port(port).pkeys, EINVAL,
		       "QP %#x: P_Key index %u is beyond port %u's table of %u", ib().qp_num, index, port,
		       can.port(port).pkeys);
}

// Tells the data path what the card has just been told.
void Qp::follow(QpState state, const QpSettings &settings)
{
	lock_.assert_held();
	if (!pollable_)
		return;
	if (settings.port)
		data_path_->set_link(device_.port(*settings.port).is_ethernet(), false);
	if (settings.pkey_index)
		pkey_index_.store(*settings.pkey_index);
	if (settings.qkey)
		qkey_.store(*settings.qkey);
	if (settings.send_psn)
		data_path_->set_next_psn(*settings.send_psn);
	data_path_->enter(state);
}

Status Qp::query(ib_qp_attr &attributes, ib_qp_init_attr &init)
{
	const auto held = lock_.hold();
	TRY(require(!spec().spread, EOPNOTSUPP, "QP %#x only spreads frames, and has nothing to report",
		    ib().qp_num));
	QpReport report;
	TRY(qp_->query(report));

	attributes = {};
	attributes.cur_qp_state = attributes.qp_state = static_cast<ib_qp_state>(report.state);
	attributes.sq_draining = report.is_still_draining;
	report_settings(report.settings, attributes);
	if (const auto &path = report.settings.path)
		attributes.ah_attr = address_of(device_, *path);
	if (const auto &alternate = report.settings.alternate) {
		attributes.alt_ah_attr = address_of(device_, alternate->path);
		attributes.alt_port_num = alternate->path.port;
		attributes.alt_pkey_index = alternate->pkey_index;
		attributes.alt_timeout = alternate->ack_timeout;
	}

	attributes.cap = init.cap = granted_;
	init.sq_sig_type = spec().signals_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR;
	init.create_flags = spec().blocks_loopback ? u32{IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK} : 0;
	if (spec().segments_sends)
		init.create_flags |= IB_QP_CREATE_IPOIB_UD_LSO;
	if (extras_ && extras_->steered_number)
		init.create_flags |= IB_QP_CREATE_NETIF_QP;
	return {};
}

} // namespace ridge::rdma
