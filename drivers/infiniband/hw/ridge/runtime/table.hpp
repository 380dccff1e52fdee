// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Sparse tables from a number to an object.
#pragma once

#include "runtime/memory.hpp"

namespace ridge {

// Points to objects that it does not own. A lookup takes no lock and works in any context, so whoever
// removes an object must wait for those who may have found it.
template <class T> class Table : Pinned {
public:
	using Entry = Lease<Table, unsigned long>;

	Table() { xa_init(&array_); }
	~Table() { xa_destroy(&array_); }

	// Fails with EBUSY if the number is taken.
	Result<Entry> insert(unsigned long number, T &object)
	{
		TRY(from_errno(xa_insert(&array_, number, &object)));
		return Entry{*this, number};
	}

	T *find(unsigned long number) { return static_cast<T *>(xa_load(&array_, number)); }
	// The first object at or after `number`, which is moved to it.
	T *find_from(unsigned long &number)
	{
		return static_cast<T *>(xa_find(&array_, &number, ~0UL, XA_PRESENT));
	}
	void take_back(unsigned long number) { xa_erase(&array_, number); }

private:
	xarray array_;
};

// Owns its objects. The user serialises all access.
template <class T> class OwningTable : Pinned {
public:
	OwningTable() { xa_init(&array_); }
	~OwningTable()
	{
		unsigned long number = 0;
		while (xa_find(&array_, &number, ~0UL, XA_PRESENT))
			erase(number);
	}

	Result<T *> insert(unsigned long number, Box<T> object)
	{
		TRY(from_errno(xa_insert(&array_, number, object.get())));
		return object.leak();
	}

	T *find(unsigned long number) { return static_cast<T *>(xa_load(&array_, number)); }
	// The first object from `number` to `last`. `number` is moved to it.
	T *find_from(unsigned long &number, unsigned long last)
	{
		return static_cast<T *>(xa_find(&array_, &number, last, XA_PRESENT));
	}
	void erase(unsigned long number) { Box<T> erased{static_cast<T *>(xa_erase(&array_, number))}; }

private:
	xarray array_;
};

} // namespace ridge
