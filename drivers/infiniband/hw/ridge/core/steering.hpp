// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Which QPs get the packets that name none.
#pragma once

#include "ridge/hw/ib/address.hpp"
#include "runtime/result.hpp"

namespace ridge::inline core {

struct Match {
	hw::ib::Gid group;
	// The QP does not get what it has sent itself.
	bool blocks_loopback = false;
	// Then `group` is no GID, but holds a port and a MAC.
	bool is_ethernet = false;
};

class Steering {
public:
	// A QP matches until it has been detached as often as it was attached.
	virtual Status attach(const Match &match, QpNumber qp) = 0;
	// Fails only for a QP that is not attached. Like any teardown, it fences a card that will not comply.
	virtual Status detach(const Match &match, QpNumber qp) = 0;
	// Puts one QP in another's place at a stroke, so that no packet goes to both or to neither.
	virtual Status replace(const Match &match, QpNumber old_qp, QpNumber new_qp) = 0;

protected:
	~Steering() = default;
};

} // namespace ridge::inline core
