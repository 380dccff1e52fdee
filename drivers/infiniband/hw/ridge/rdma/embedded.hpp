// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The RDMA core allocates and initialises its own objects, with room after each for the driver's.
#pragma once

#include "runtime/arithmetic.hpp"
#include "runtime/memory.hpp"
#include "runtime/rdma.hpp"

namespace ridge::rdma {

// The base of a driver object that lives behind a `Core`. `Self` has a constructor that cannot fail, and a
// start() that acquires its resources.
template <class Self, class Core> class Embedded : Pinned {
public:
	static constexpr std::size_t allocation_size() { return offset() + sizeof(Self); }

	static Self &of(const Core *core) { return *std::launder(static_cast<Self *>(place(core))); }

	// Whatever start() has acquired when it fails is released, last first.
	template <class... Arguments> static Status create(Core *core, Arguments &&...arguments)
	{
		Self *self = new (place(core)) Self(*core);
		const Status started = self->start(std::forward<Arguments>(arguments)...);
		if (!started)
			self->~Self();
		return started;
	}

	static void destroy(Core *core) { of(core).~Self(); }

	// For the few kinds of object that the driver allocates itself. `device` goes into the core's part
	// first.
	template <class... Arguments>
	static Result<Core *> allocate(ib_device *device, Arguments &&...arguments)
	{
		Handle<Core, kvfree> core{static_cast<Core *>(allocate_zeroed(allocation_size()))};
		TRY(require(bool{core}, ENOMEM, "no memory for an object of %zu bytes", allocation_size()));
		core->device = device;
		TRY(create(core.get(), std::forward<Arguments>(arguments)...));
		return core.leak();
	}

	static void free(Core *core)
	{
		destroy(core);
		kvfree(core);
	}

	// The RDMA core's part.
	Core &ib() const { return core_; }

private:
	friend Self;
	explicit Embedded(Core &core) : core_(core) {}

	static constexpr std::size_t offset() { return round_up(sizeof(Core), alignof(Self)); }
	static void *place(const Core *core)
	{
		return reinterpret_cast<u8 *>(const_cast<Core *>(core)) + offset();
	}

	Core &core_;
};

} // namespace ridge::rdma
