// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A virtual destructor refers to operator delete, although Box never calls it.
#include "runtime/memory.hpp"

// NOLINTBEGIN(misc-new-delete-overloads,cert-dcl54-cpp): plain new is left undefined on purpose.
void operator delete(void *memory) noexcept
{
	kvfree(memory);
}

void operator delete(void *memory, std::size_t) noexcept
{
	kvfree(memory);
}
// NOLINTEND(misc-new-delete-overloads,cert-dcl54-cpp)
