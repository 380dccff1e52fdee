// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Protection domains.
#pragma once

#include "rdma/context.hpp"

namespace ridge::rdma {

class Pd : public Embedded<Pd, ib_pd> {
public:
	explicit Pd(ib_pd &pd) : Embedded(pd) {}

	Status start(ib_udata *udata)
	{
		client_ = &Context::client_of(ib().device, udata);
		if (!udata) {
			kernel_number_ = TRY(Device::of(ib().device).adapter().numbers.pds.take());
			return {};
		}
		user_number_ = TRY(Context::of(*udata).take_pd());
		return abi::answer_number(*udata, raw(number()));
	}

	Client &client() const { return *client_; }
	bool is_kernel() const { return client_->is_privileged(); }
	PdNumber number() const { return is_kernel() ? *kernel_number_ : *user_number_; }

	void count_windows(int change) { __atomic_fetch_add(&windows_, change, __ATOMIC_RELAXED); }
	bool has_windows() const { return __atomic_load_n(&windows_, __ATOMIC_RELAXED) > 0; }

	Relaxed<bool> has_special_qps;

private:
	Client *client_ = nullptr;
	int windows_ = 0;
	ObjectTable<PdNumber>::Entry kernel_number_;
	Context::PdClaim user_number_;
};

} // namespace ridge::rdma
