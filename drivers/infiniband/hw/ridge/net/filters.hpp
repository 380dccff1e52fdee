// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Which frames an open port takes, and the QP that they go to.
//
// On most cards each address has a group in the multicast table, and a default entry for unicast and one for
// multicast take the rest. Under device-managed steering each of those is a rule. The oldest have no such
// steering: a port has one MAC and a multicast filter. Whatever does not fit is made up for by taking
// everything, which the stack then sorts.
#pragma once

#include "net/nic.hpp"

namespace ridge::net {

// Its user serialises the calls.
class Filters : Pinned {
public:
	Filters(Nic &nic, EthernetPort &port, net_device &netdev) : nic_(nic), port_(port), netdev_(netdev) {}
	~Filters();

	// Before the port opens.
	Status start(QpNumber qp, Mac own);
	// Afterwards, and whenever the interface's lists or flags have changed.
	Status update(Mac own);
	// On a failure the frames still go to the old QP.
	Status move_to(QpNumber qp);

private:
	// The rest of the table stays for the other port, and for InfiniBand.
	static constexpr std::size_t max_multicast = 1024;

	struct Group {
		QpNumber qp;
		bool is_wanted;
	};

	// What the interface asks for. The addresses lie in the two arrays below.
	struct Wishes {
		std::span<const Mac> unicast;
		std::span<const Mac> multicast;
		bool is_promiscuous;
		bool takes_all_multicast;
	};

	Wishes read_wishes(Mac own);
	Status update_groups(Wishes wishes);
	Status update_only_qp(const Wishes &wishes);
	Status write_multicast_filter(std::span<const Mac> macs); // With none, it stays open.

	Match match_for(Mac mac) const;
	Status join(std::span<const Mac> macs);
	void leave_unwanted();
	Status set_default(bool for_unicast, bool takes_all);
	Status steer_all_to(QpNumber qp);

	Nic &nic_;
	EthernetPort &port_;
	net_device &netdev_;
	const bool has_groups_ = nic_.adapter.capabilities.ethernet.steers_each_address;
	QpNumber qp_{};

	OwningTable<Group> groups_;			  // By MAC.
	std::array<std::optional<QpNumber>, 2> defaults_; // For multicast, and for unicast.
	std::array<Rule, 2> default_rules_;
	bool is_promiscuous_ = false;	 // Without groups.
	bool has_opened_filter_ = false; // With them.

	std::array<Mac, eth::address_table_size> unicast_{};
	std::array<Mac, 1 + max_multicast + Controller::max_groups> multicast_{};

	// What the port's own filter holds, as far as that is known.
	std::array<Mac, 1 + max_multicast> written_{};
	std::optional<std::size_t> written_count_;
};

} // namespace ridge::net
