// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A mapped range of a BAR. The cards' registers are big-endian.
#pragma once

#include "ridge/hw/endian.hpp"
#include "runtime/barrier.hpp"
#include "runtime/owner.hpp"
#include "runtime/result.hpp"

namespace ridge {

enum class MmioAddress : u64 {};

// A write reaches the card after every earlier store, and a read finishes before every later load.
class Mmio {
public:
	// A copyable reference, for code that places its own barriers.
	struct Unordered {
		void write(std::size_t offset, Be32 value) const
		{
			raw_writel(value.stored(), base + offset);
		}
		// One access, because the halves of two CPUs' doorbells must not interleave (rule 6).
		void write(std::size_t offset, Be64 value) const
		{
			raw_writeq(value.stored(), base + offset);
		}

		u8 *base;
	};

	static Result<Mmio> map(MmioAddress address, std::size_t size)
	{
		return adopt(ioremap(raw(address), size));
	}
	// The CPU may gather and reorder writes, until the next barrier.
	static Result<Mmio> map_write_combining(MmioAddress address, std::size_t size)
	{
		return adopt(ioremap_wc(raw(address), size));
	}

	Unordered unordered() const { return {static_cast<u8 *>(base_.get())}; }

	u32 read(std::size_t offset) const
	{
		const u32 stored = raw_readl(unordered().base + offset);
		barrier::load_then_load();
		return Be32::from_stored(stored).value();
	}

	void write(std::size_t offset, u32 value) const { write(offset, Be32{value}); }

	template <class T> void write(std::size_t offset, BigEndian<T> value) const
	{
		barrier::store_then_register();
		unordered().write(offset, value);
	}

private:
	using Mapping = Handle<void, iounmap>;

	static Result<Mmio> adopt(void *mapping)
	{
		TRY(require(mapping != nullptr, ENOMEM));
		Mmio mmio;
		mmio.base_ = Mapping{mapping};
		return mmio;
	}

	Mapping base_;
};

} // namespace ridge
