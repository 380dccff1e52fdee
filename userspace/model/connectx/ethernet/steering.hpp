// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Which QPs get a frame, in the mode that INIT_HCA chose. hw/connectx/ethernet/steering.hpp has the modes.
#pragma once

#include "model/connectx/ethernet/flow_rules.hpp"
#include "model/firmware/hca.hpp"
#include "ridge/hw/connectx/ethernet/port.hpp"

namespace ridge::model::connectx {

// It lasts from INIT_HCA to CLOSE_HCA. A command that does not suit the mode breaks a rule.
class Steering {
public:
	enum class Mode { a0, b0, managed };

	// Refuses INIT_HCA if the card lacks the mode.
	static Mode mode_in(const hw::InitHca &request, const hw::DeviceLimits &limits);

	Steering(Mode mode, const Hca &hca, u8 ports, const hw::DeviceLimits &limits);

	Mode mode() const { return mode_; }
	void set_macs(u8 port, const std::vector<eth::MacEntry> &macs);
	void set_receive_qps(u8 port, Command &command);
	void filter_multicast(u8 port, const Command &command);
	// For the commands of the multicast table, before the table sees them.
	void check_group_command(Command &command) const;
	void set_default_group(u8 port, Command &command);
	FlowRules &rules();

	// Each QP once: those that asked for the frame, or else the promiscuous ones.
	std::vector<MulticastMember> receivers(u8 port, const ethernet::Frame &frame,
					       bool is_tunnelled) const;
	std::vector<MulticastMember> watchers_of_sent(u8 port, const ethernet::Frame &frame) const
	{
		return rules_.copying(port, frame, true);
	}
	// Whether a QP has asked for unicast frames to this address.
	bool is_local(u8 port, ethernet::Mac mac) const;
	// Whether an entry or a rule names the QP. Linux leaves its QP in a default entry, so those do not
	// count.
	bool names(QpNumber qp) const;
	std::size_t rule_count() const { return rules_.count(); }

private:
	struct PortTables {
		std::vector<eth::MacEntry> macs;
		std::optional<eth::ReceiveQps> receive_qps;
		std::set<ethernet::Mac> multicast_filter;
		bool filters_multicast = false;
		std::vector<MulticastMember> unicast_default;
		std::vector<MulticastMember> multicast_default;
	};

	void require_mode(Mode needed, const char *what) const;
	std::vector<MulticastMember> subscribers(u8 port, const ethernet::Frame &frame,
						 bool is_tunnelled = false) const;
	std::vector<MulticastMember> bystanders(u8 port, bool for_multicast) const;
	std::vector<MulticastMember> by_address_table(u8 port, ethernet::Mac mac) const;

	Mode mode_;
	const MulticastGroups &groups_;
	std::vector<PortTables> ports_;
	FlowRules rules_;
};

} // namespace ridge::model::connectx
