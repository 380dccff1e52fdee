// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Which QPs get the packets that name none.
#pragma once

#include "ridge/hw/ib/roce.hpp"
#include "runtime/result.hpp"

namespace ridge::inline core {

struct Match {
	hw::ib::Gid group;
	// The QP does not get what it has sent itself.
	bool blocks_loopback = false;
	// Then `group` is no GID, but holds a port and a MAC.
	bool is_ethernet = false;
	// The QP's. Only rules need it.
	u8 port = 0;

	hw::roce::Mac mac() const { return hw::roce::mac_at(&group[group.size() - hw::roce::mac_size]); }
};

inline bool is_same(const hw::ib::Gid &one, const hw::ib::Gid &other)
{
	return std::bit_cast<unsigned __int128>(one) == std::bit_cast<unsigned __int128>(other);
}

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
