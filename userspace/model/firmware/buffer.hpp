// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Memory that the card reaches by offset: a queue, a doorbell record or a region's pages.
#pragma once

#include "model/firmware/platform.hpp"
#include "model/transport/work_queue.hpp"

namespace ridge::model {

class Buffer : public QueueMemory {
public:
	virtual bool write(u64 offset, std::span<const u8> from) = 0;
};

constexpr bool fits_in(u64 room, u64 offset, u64 size)
{
	return offset <= room && size <= room - offset;
}

// A run of bus addresses.
class BusBuffer : public Buffer {
public:
	BusBuffer(pci::BusMaster &master, BusAddress start, u64 size)
		: master_(master), start_(start), size_(size)
	{
	}

	bool read(u64 offset, std::span<u8> into) override
	{
		return fits_in(size_, offset, into.size()) &&
		       master_.read(start_ + offset, into, Rule::mtt_present);
	}

	bool write(u64 offset, std::span<const u8> from) override
	{
		return fits_in(size_, offset, from.size()) &&
		       master_.write(start_ + offset, from, Rule::mtt_present);
	}

private:
	pci::BusMaster &master_;
	BusAddress start_;
	u64 size_;
};

} // namespace ridge::model
