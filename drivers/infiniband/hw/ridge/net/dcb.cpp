// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What `dcb` sets: priority flow control, and how the traffic classes share the cable. DCBX is a daemon's
// job.
#include "net/interface.hpp"

namespace ridge::net {

namespace {

constexpr u64 kilobits_per_unit = 100'000;

Status change_sharing(Interface &interface, const ieee_ets &sharing)
{
	constexpr u32 all = 100;
	std::optional<u32> shared;
	for (u32 index = 0; index < eth::priorities; ++index) {
		const u8 kind = sharing.tc_tsa[index];
		TRY(require(sharing.prio_tc[index] < eth::priorities, EINVAL, "there is no class %u",
			    sharing.prio_tc[index]));
		TRY(require(kind == IEEE_8021QAZ_TSA_ETS || kind == IEEE_8021QAZ_TSA_STRICT ||
				    kind == IEEE_8021QAZ_TSA_VENDOR,
			    EOPNOTSUPP, "the card has no algorithm %u for a class", kind));
		if (kind == IEEE_8021QAZ_TSA_ETS)
			shared = shared.value_or(0) + sharing.tc_tx_bw[index];
	}
	TRY(require(shared.value_or(all) == all, EINVAL, "the ETS classes' shares add up to %u%%",
		    shared.value_or(all)));

	Classes wanted = interface.classes();
	wanted.sharing = sharing;
	return interface.change(wanted);
}

// A limit is rounded up.
Status change_limits(Interface &interface, const ieee_maxrate &rates)
{
	constexpr u64 most = u64{eth::ClassSchedule::highest_limit} * 1'000'000;
	Classes wanted = interface.classes();
	for (u32 index = 0; index < eth::priorities; ++index) {
		TRY(require(rates.tc_maxrate[index] <= most, EINVAL, "a class's limit is at most %llu kb/s",
			    most));
		wanted.limits[index] = divide_up(rates.tc_maxrate[index], kilobits_per_unit);
	}
	return interface.change(wanted);
}

Status change_priorities(Interface &interface, u8 priorities)
{
	const Pause &now = interface.pause();
	return interface.change(
		Pause{now.sends && priorities == 0, now.obeys && priorities == 0, priorities});
}

constexpr dcbnl_rtnl_ops pause_operations = [] {
	constexpr u8 mode = DCB_CAP_DCBX_HOST | DCB_CAP_DCBX_VER_IEEE;
	dcbnl_rtnl_ops ops{};
	ops.getdcbx = [](net_device *) { return mode; };
	ops.setdcbx = [](net_device *, u8 wanted) -> u8 {
		return wanted != mode && wanted != DCB_CAP_DCBX_HOST;
	};
	ops.ieee_getpfc = [](net_device *netdev, ieee_pfc *pause) {
		pause->pfc_cap = eth::priorities;
		pause->pfc_en = Interface::of(netdev).pause().priorities;
		return 0;
	};
	ops.ieee_setpfc = [](net_device *netdev, ieee_pfc *pause) {
		return to_errno(change_priorities(Interface::of(netdev), pause->pfc_en));
	};
	return ops;
}();

constexpr dcbnl_rtnl_ops all_operations = [] {
	dcbnl_rtnl_ops ops = pause_operations;
	ops.ieee_getets = [](net_device *netdev, ieee_ets *sharing) {
		*sharing = Interface::of(netdev).classes().sharing;
		sharing->ets_cap = eth::priorities;
		return 0;
	};
	ops.ieee_setets = [](net_device *netdev, ieee_ets *sharing) {
		return to_errno(change_sharing(Interface::of(netdev), *sharing));
	};
	ops.ieee_getmaxrate = [](net_device *netdev, ieee_maxrate *rates) {
		for (u32 index = 0; index < eth::priorities; ++index)
			rates->tc_maxrate[index] =
				Interface::of(netdev).classes().limits[index] * kilobits_per_unit;
		return 0;
	};
	ops.ieee_setmaxrate = [](net_device *netdev, ieee_maxrate *rates) {
		return to_errno(change_limits(Interface::of(netdev), *rates));
	};
	return ops;
}();

} // namespace

void offer_dcb(Interface &interface)
{
	netdev_set_dcb(&interface.netdev(),
		       interface.can().schedules_classes ? &all_operations : &pause_operations);
}

} // namespace ridge::net
