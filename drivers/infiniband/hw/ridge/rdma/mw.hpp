// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Memory windows. A process binds them with work requests of its own.
#pragma once

#include "rdma/pd.hpp"

namespace ridge::rdma {

class Mw : public Embedded<Mw, ib_mw> {
public:
	explicit Mw(ib_mw &mw) : Embedded(mw), pd_(Pd::of(mw.pd)) { pd_.count_windows(1); }
	~Mw()
	{
		window_.live = {};
		pd_.count_windows(-1);
	}

	Status start()
	{
		Adapter &adapter = Device::of(ib().device).adapter();
		const Features &has = adapter.capabilities.has;
		TRY(require(pd_.client().has_own_queues() &&
				    (ib().type == IB_MW_TYPE_1 ? has.type_1_windows : has.type_2_windows()),
			    EOPNOTSUPP, "this card and client have no windows of type %u", ib().type));
		const MptKind kind =
			ib().type == IB_MW_TYPE_1 ? MptKind::type_1_window : MptKind::type_2_window;
		window_ = TRY(adapter.regions.create({kind, {.pd = pd_.number()}, nullptr}));
		ib().rkey = window_.key;
		return {};
	}

private:
	Pd &pd_;
	Region window_;
};

} // namespace ridge::rdma
