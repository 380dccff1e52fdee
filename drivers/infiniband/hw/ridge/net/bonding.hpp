// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Hears of the events by which a bond may have been made, undone or failed over. It does not say which, since
// Network::read_bond() looks at the bond itself.
#pragma once

#include "runtime/net.hpp"
#include "runtime/owner.hpp"
#include "runtime/result.hpp"

namespace ridge::net {

// Called under the RTNL lock.
class BondListener {
public:
	virtual void on_bonding() = 0;

protected:
	~BondListener() = default;
};

class BondWatch : Pinned {
public:
	explicit BondWatch(BondListener &listener) : notifier_{.listener = &listener} {}

	// It and the destructor take the RTNL lock, and the one that is above it for namespaces.
	Status start()
	{
		notifier_.block.notifier_call = [](notifier_block *block, unsigned long event, void *) {
			if (event == NETDEV_CHANGEUPPER || event == NETDEV_CHANGELOWERSTATE ||
			    event == NETDEV_BONDING_INFO || event == NETDEV_BONDING_FAILOVER)
				reinterpret_cast<Notifier *>(block)->listener->on_bonding();
			return 0;
		};
		TRY(from_errno(register_netdevice_notifier(&notifier_.block)));
		registered_ = decltype(registered_){&notifier_.block};
		return {};
	}

private:
	struct Notifier {
		notifier_block block;
		BondListener *listener;
	};

	Notifier notifier_;
	Handle<notifier_block, unregister_netdevice_notifier> registered_;
};

} // namespace ridge::net
