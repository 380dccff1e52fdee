// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Memory barriers between the CPU and the card, named for the ordering that each gives.
#pragma once

#include "runtime/kernel.hpp"

namespace ridge::barrier {

// x86 keeps accesses to coherent and uncached memory in these orders, so only the compiler needs holding
// back, and the data path is spared a call.
#ifdef __x86_64__
inline constexpr bool cpu_keeps_order = true;
#else
inline constexpr bool cpu_keeps_order = false;
#endif

template <void KernelBarrier()> void order()
{
	if constexpr (cpu_keeps_order)
		asm volatile("" ::: "memory");
	else
		KernelBarrier();
}

// The card sees earlier stores to DMA memory before later ones.
inline void store_then_store()
{
	order<dma_wmb>();
}

// Later loads from DMA memory are no older than earlier ones.
inline void load_then_load()
{
	order<dma_rmb>();
}

// Earlier loads from DMA memory are done before a later store lets the card overwrite it.
inline void load_then_store()
{
	order<dma_mb>();
}

// The card sees earlier stores, to memory or to itself, before a later store to a register.
inline void store_then_register()
{
	order<wmb>();
}

} // namespace ridge::barrier
