// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Memory windows. A process binds them with work requests of its own.
#pragma once

#include "verbs/pd.hpp"

namespace ridge::verbs {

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
		Adapter &adapter = Device::of(core().device).adapter();
		TRY(require(pd_.client() == Client::direct && adapter.capabilities.has_windows(core().type),
			    EOPNOTSUPP, "this card and client have no windows of type %u", core().type));
		const MptKind kind =
			core().type == IB_MW_TYPE_1 ? MptKind::type_1_window : MptKind::type_2_window;
		window_ = TRY(adapter.regions.create({kind, {.pd = pd_.number()}, nullptr}));
		core().rkey = window_.key;
		return {};
	}

private:
	Pd &pd_;
	Region window_;
};

} // namespace ridge::verbs
