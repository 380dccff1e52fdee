// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Memory that the card can reach. All of it comes from the DMA API, and starts zeroed.
#pragma once

#include "runtime/memory.hpp"

namespace ridge {

struct DmaRegion {
	void *cpu;
	BusAddress bus;
	std::size_t size;
};

// What a card needs to run is the host's. What an object needs is charged to its maker's memory cgroup.
enum class Payer : u8 { host, caller };

// Allocates coherent memory for one device.
class Dma : Pinned {
public:
	// Contiguous, and aligned to its size if that is a power of two.
	using Block = Lease<Dma, DmaRegion>;

	explicit Dma(device &owner) : device_(owner) {}

	device *owner() const { return &device_; }
	Result<Block> allocate(std::size_t size, gfp_t flags = GFP_KERNEL);

private:
	friend Block;
	void take_back(const DmaRegion &region);

	device &device_;
};

// Small pieces of coherent memory, all of one size and aligned to it.
class DmaPool : Pinned {
public:
	using Piece = Lease<DmaPool, DmaRegion>;

	Status start(Dma &dma, const char *name, std::size_t piece_size);
	Result<Piece> allocate(gfp_t flags = GFP_KERNEL);

private:
	friend Piece;
	void take_back(const DmaRegion &region);

	Handle<dma_pool, dma_pool_destroy> pool_;
	std::size_t piece_size_ = 0;
};

// Pages that follow each other on the bus. There may be none.
struct PageRun {
	BusAddress first;
	std::size_t count;
};

// Walks once over a buffer's pages. The last run may reach past them.
class PageWalk {
public:
	virtual std::size_t count() const = 0;
	virtual Result<PageRun> next() = 0;

protected:
	~PageWalk() = default;
};

// Memory in blocks that are as large as come easily, and as small as single pages if need be. Each block
// is a power of two, and none is larger than the one before.
class BlockList {
public:
	static constexpr std::size_t largest_block = 256 << 10;

	// `size` is a multiple of 4 KiB.
	static Result<BlockList> create(Dma &dma, std::size_t size, Payer payer);

	std::span<const Dma::Block> blocks() const { return blocks_.first(count_); }

private:
	Array<Dma::Block> blocks_;
	std::size_t count_ = 0;
};

// A buffer that is addressed page by page, so that its size does not depend on how fragmented memory is.
class PagedBuffer {
public:
	struct Page {
		u8 *cpu;
		BusAddress bus;
	};

	// A copyable reference to the contents. What it finds must not cross a page boundary.
	struct View {
		void *at(std::size_t offset) const
		{
			return pages[offset / page_size].cpu + offset % page_size;
		}

		const Page *pages;
	};

	class Walk final : public PageWalk {
	public:
		explicit Walk(std::span<const Page> pages) : pages_(pages) {}
		std::size_t count() const override { return pages_.size(); }
		Result<PageRun> next() override { return PageRun{pages_[visited_++].bus, 1}; }

	private:
		std::span<const Page> pages_;
		std::size_t visited_ = 0;
	};

	static Result<PagedBuffer> create(Dma &dma, std::size_t size, Payer payer = Payer::host);

	View view() const { return {pages_.data()}; }
	Walk pages() const { return Walk{pages_}; }

private:
	BlockList memory_;
	Array<Page> pages_;
};

} // namespace ridge
