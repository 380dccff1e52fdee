// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/firmware/context_memory.hpp"

#include "model/firmware/command.hpp"
#include "ridge/hw/firmware.hpp"

namespace ridge::model {

namespace {

u64 page_of(IcmAddress address)
{
	return raw(address) / hw::icm_page_size;
}

} // namespace

ContextMemory::Pin::Pin(ContextMemory &memory, const char *what, IcmAddress address, u64 size)
	: memory_(memory), first_page_(page_of(address)),
	  end_page_(size ? page_of(address + (size - 1)) + 1 : 0)
{
	if (size && !memory.backs(address, size))
		refuse(Rule::icm_mapped, Status::icm_error, "no memory behind the %s at %#llx", what,
		       raw(address));
	for (u64 page = first_page_; page < end_page_; ++page)
		++memory_.pins_[page];
}

ContextMemory::Pin::~Pin()
{
	for (u64 page = first_page_; page < end_page_; ++page)
		if (--memory_.pins_[page] == 0)
			memory_.pins_.erase(page);
}

bool ContextMemory::is_pinned(IcmAddress address, u64 size) const
{
	const auto pin = pins_.lower_bound(page_of(address));
	return size && pin != pins_.end() && pin->first <= page_of(address + (size - 1));
}

} // namespace ridge::model
