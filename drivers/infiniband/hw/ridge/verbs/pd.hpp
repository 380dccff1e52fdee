// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Protection domains.
#pragma once

#include "verbs/context.hpp"

namespace ridge::verbs {

class Pd : public Embedded<Pd, ib_pd> {
public:
	explicit Pd(ib_pd &pd) : Embedded(pd) {}

	Status start(ib_udata *udata)
	{
		if (!udata) {
			kernel_number_ = TRY(Device::of(core().device).adapter().pds.take());
			return {};
		}
		user_number_ = TRY(Context::of(*udata).take_pd());
		return abi::answer_number(*udata, raw(number()));
	}

	bool is_kernel() const { return !user_number_; }
	PdNumber number() const { return is_kernel() ? *kernel_number_ : *user_number_; }

	Relaxed<bool> has_special_qps;

private:
	ObjectTable<PdNumber>::Entry kernel_number_;
	Context::PdClaim user_number_;
};

} // namespace ridge::verbs
