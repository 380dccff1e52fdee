// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ethtool's table, and the parts of it that have files of their own.
#pragma once

#include "net/interface.hpp"

namespace ridge::net {

extern const ethtool_ops ethtool_operations;

// Only netlink has an extack, so it may be null.
inline Error refuse(netlink_ext_ack *extack, const char *reason)
{
	set_extack(extack, reason);
	return Error{EINVAL};
}

// link_modes.cpp
Status read_link_modes(const Interface &interface, ethtool_link_ksettings &link);
Status change_link_modes(Interface &interface, const ethtool_link_ksettings &link);

// module_memory.cpp
Status describe_module(const Interface &interface, ethtool_modinfo &module);
Status read_module(const Interface &interface, u32 offset, std::span<u8> bytes);

// self_test.cpp. The names are the stock driver's.
inline constexpr std::array test_names{"Interrupt Test", "Link Test", "Speed Test", "Register Test",
				       "Loopback Test"};
void run_self_test(Interface &interface, ethtool_test &test, u64 *results);

// listings.cpp. The first returns how many there are, and fills either array that is not null.
u32 list_statistics(const Interface &interface, u8 *names, u64 *values);
void report(const FrameTotals &card, ethtool_eth_mac_stats &counts);
void report(const FrameTotals &card, ethtool_rmon_stats &counts, const ethtool_rmon_hist_range **ranges);
void offer_queue_statistics(net_device &netdev);

} // namespace ridge::net
