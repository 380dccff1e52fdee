// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The rules of device-managed steering.
#pragma once

#include <functional>

#include "model/ethernet/frame.hpp"
#include "model/firmware/command.hpp"
#include "model/transport/host.hpp"
#include "ridge/hw/connectx/ethernet/steering.hpp"

namespace ridge::model::connectx {

namespace eth = hw::connectx::eth;

class FlowRules {
public:
	FlowRules(u8 ports, u64 capacity, const hw::DeviceLimits &limits)
		: ports_(ports), capacity_(capacity), limits_(limits)
	{
	}

	void attach(Command &command);
	void detach(const Command &command);
	void steer_qps(const Command &command);

	// The regular rules of the lowest priority that matches.
	std::vector<MulticastMember> matching(u8 port, const ethernet::Frame &frame, bool is_tunnelled) const;
	// The same for an IPoIB datagram. Nothing if its QP is not one of those that rules steer.
	std::optional<std::vector<MulticastMember>> matching(u8 port, QpNumber qp,
							     std::span<const u8> payload) const;
	// Those who get a frame whoever else does.
	std::vector<MulticastMember> copying(u8 port, const ethernet::Frame &frame, bool is_sent) const;
	std::vector<MulticastMember> defaults(u8 port, bool for_multicast) const;
	std::vector<MulticastMember> members(u8 port, const Gid &group) const;

	std::size_t count() const { return rules_.size(); }
	bool names(QpNumber qp) const;

private:
	struct FlowRule {
		eth::RuleHeader header{};
		std::optional<eth::EthernetSpec> link{};
		std::optional<eth::EndsSpec> ipv4{};
		std::optional<eth::EndsSpec> tcp{};
		std::optional<eth::EndsSpec> udp{};
		std::optional<eth::InfinibandSpec> group{};
		std::optional<eth::VxlanSpec> tunnel{};
		std::optional<eth::EthernetSpec> inner_link{};

		void add(eth::SpecKind kind, std::span<const u8> spec);
		bool is(eth::RuleType type, u8 port) const;
		bool matches(const ethernet::Frame &frame) const;
		MulticastMember member() const;
	};

	std::vector<MulticastMember> best(u8 port,
					  const std::function<bool(const FlowRule &)> &matches) const;

	u8 ports_;
	u64 capacity_;
	hw::DeviceLimits limits_;
	u32 first_steered_ = 1, last_steered_ = 0;
	u64 next_handle_ = 1ULL << 32; // so that a driver has to keep all 64 bits
	std::map<u64, FlowRule> rules_;
};

} // namespace ridge::model::connectx
