// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Memory regions.
#pragma once

#include "verbs/pd.hpp"

namespace ridge::verbs {

// The one kind of object that the driver allocates for the core.
class Mr : public Embedded<Mr, ib_mr> {
public:
	static Result<ib_mr *> register_user(ib_pd &pd, UserAddress address, u64 length, u64 start,
					     int access);
	// A region over every bus address.
	static Result<ib_mr *> register_physical(ib_pd &pd, int access);
	static void deregister(ib_mr *mr);

	explicit Mr(ib_mr &mr) : Embedded(mr) {}
	Status start(ib_device &device, const RegionSpec &spec, std::optional<UserAddress> address);

private:
	static Result<ib_mr *> allocate(ib_pd &pd, const RegionSpec &spec,
					std::optional<UserAddress> address);

	UserMemory memory_;
	Translation translation_;
	Region region_;
};

} // namespace ridge::verbs
