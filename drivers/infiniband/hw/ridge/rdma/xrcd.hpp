// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// XRC domains.
#pragma once

#include "rdma/device.hpp"

namespace ridge::rdma {

// A target QP belongs to its domain and not to a process, and works with the PD and CQ of whichever SRQ a
// message names. Its context must still name a PD and a CQ, so the domain has one of each that nothing uses.
class Xrcd : public Embedded<Xrcd, ib_xrcd> {
public:
	explicit Xrcd(ib_xrcd &xrcd) : Embedded(xrcd) {}

	Status start()
	{
		Adapter &adapter = Device::of(ib().device).adapter();
		number_ = TRY(adapter.numbers.xrcds.take());
		pd_ = TRY(adapter.numbers.pds.take());
		const ib_cq_init_attr smallest{.cqe = 1};
		cq_ = decltype(cq_){TRY(from_error_pointer(ib_create_silent_cq(ib().device, &smallest)))};
		return {};
	}

	XrcdNumber number() const { return *number_; }
	PdNumber pd() const { return *pd_; }
	ib_cq *cq() const { return cq_.get(); }

private:
	ObjectTable<XrcdNumber>::Entry number_;
	ObjectTable<PdNumber>::Entry pd_;
	Handle<ib_cq, ib_destroy_cq> cq_;
};

} // namespace ridge::rdma
