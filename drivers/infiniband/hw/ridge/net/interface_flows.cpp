// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// An interface's rules for single flows, which follow its queues and its MAC.
#include "net/interface.hpp"

namespace ridge::net {

Status Interface::change_ntuples(const ethtool_rxnfc &request)
{
	const ethtool_rx_flow_spec &spec = request.fs;
	TRY(require(can_.has_rules, EOPNOTSUPP,
		    "filters need device-managed steering: log_num_mgm_entry_size=-1"));
	const auto held = lock_.hold();
	if (request.cmd == ETHTOOL_SRXCLSRLDEL)
		return ntuples_.remove(spec.location);

	TRY(require(request.cmd == ETHTOOL_SRXCLSRLINS, EOPNOTSUPP));
	TRY(require(spec.ring_cookie == RX_CLS_FLOW_DISC || spec.ring_cookie < settings_.receive_queues,
		    EINVAL, "there is no receive queue %llu", spec.ring_cookie));
	if (!filters_)
		return ntuples_.insert(spec, nullptr);
	const RuleTarget target = target_in(*queues_);
	return ntuples_.insert(spec, &target);
}

Status Interface::query_ntuples(ethtool_rxnfc &query, u32 *locations)
{
	TRY(require(can_.has_rules && (query.cmd == ETHTOOL_GRXCLSRLCNT || query.cmd == ETHTOOL_GRXCLSRULE ||
				       query.cmd == ETHTOOL_GRXCLSRLALL),
		    EOPNOTSUPP));
	const auto held = lock_.hold();
	return ntuples_.answer(query, locations);
}

Result<int> Interface::steer_flow(const sk_buff &skb, u16 queue, u32 flow_id)
{
	const int slot = TRY(rfs_->request(skb, queue, flow_id));
	flow_watch_.run_now();
	return slot;
}

// A filter that the card refuses is tried again each second.
void Interface::aim_flows(const Queues &queues)
{
	lock_.assert_held();
	if (!can_.has_rules)
		return;
	(void)ntuples_.aim(target_in(queues));
	if (rfs_)
		rfs_->withdraw();
	flow_watch_.run_now();
}

void Interface::withdraw_flows()
{
	lock_.assert_held();
	ntuples_.withdraw();
	if (rfs_)
		rfs_->withdraw();
}

void Interface::follow_flows()
{
	const auto held = lock_.hold();
	if (!filters_)
		return;
	const RuleTarget target = target_in(*queues_);
	(void)ntuples_.aim(target);
	if (rfs_) {
		rfs_->map_cpus(target);
		rfs_->update(target);
	}
	flow_watch_.run_after(seconds(1));
}

} // namespace ridge::net
