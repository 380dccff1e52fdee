// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Those who want to hear of something: the few parts of the driver that stand on the core.
#pragma once

#include <array>

#include "runtime/result.hpp"

namespace ridge {

// The owner guards it with the lock that it tells them under. So a listener that has been removed is not
// running.
template <class Listener> class Listeners {
public:
	Status add(Listener &listener)
	{
		for (Listener *&place : places_) {
			if (!place) {
				place = &listener;
				return {};
			}
		}
		return Error{ENOSPC};
	}

	void remove(const Listener &listener)
	{
		for (Listener *&place : places_)
			if (place == &listener)
				place = nullptr;
	}

	template <class Tell> void each(Tell tell) const
	{
		for (Listener *listener : places_)
			if (listener)
				tell(*listener);
	}

private:
	std::array<Listener *, 4> places_{};
};

} // namespace ridge
