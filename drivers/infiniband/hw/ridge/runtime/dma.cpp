// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "runtime/dma.hpp"

#include "runtime/arithmetic.hpp"

namespace ridge {

Result<Dma::Block> Dma::allocate(std::size_t size, gfp_t flags)
{
	dma_addr_t bus = 0;
	void *cpu = dma_alloc_coherent(&device_, size, &bus, flags);
	TRY(require(cpu != nullptr, ENOMEM));
	return Block{*this, {cpu, BusAddress{bus}, size}};
}

void Dma::take_back(const DmaRegion &region)
{
	dma_free_coherent(&device_, region.size, region.cpu, raw(region.bus));
}

Status DmaPool::start(Dma &dma, const char *name, std::size_t piece_size)
{
	pool_ = decltype(pool_){dma_pool_create(name, dma.owner(), piece_size, piece_size)};
	piece_size_ = piece_size;
	return require(bool{pool_}, ENOMEM);
}

Result<DmaPool::Piece> DmaPool::allocate(gfp_t flags)
{
	dma_addr_t bus = 0;
	void *cpu = dma_pool_zalloc(pool_.get(), flags, &bus);
	TRY(require(cpu != nullptr, ENOMEM));
	return Piece{*this, {cpu, BusAddress{bus}, piece_size_}};
}

void DmaPool::take_back(const DmaRegion &region)
{
	dma_pool_free(pool_.get(), region.cpu, raw(region.bus));
}

Result<BlockList> BlockList::create(Dma &dma, std::size_t size, Payer payer)
{
	// A cgroup that is full gets an error, and none of its processes is killed.
	const gfp_t charge = payer == Payer::caller ? __GFP_ACCOUNT | __GFP_NOWARN : 0;
	const gfp_t last_effort = payer == Payer::caller ? __GFP_RETRY_MAYFAIL : 0;
	BlockList list;
	list.blocks_ = TRY(Array<Dma::Block>::create(divide_up(size, page_size)));
	for (std::size_t block_size = largest_block; size > 0;) {
		block_size = min(block_size, std::bit_floor(size));
		const bool can_shrink = block_size > page_size;
		const gfp_t effort = can_shrink ? __GFP_NORETRY | __GFP_NOWARN : last_effort;
		if (auto block = dma.allocate(block_size, GFP_KERNEL | charge | effort)) {
			list.blocks_[list.count_++] = block.take();
			size -= block_size;
		} else {
			TRY(require(can_shrink, ENOMEM));
			block_size /= 2;
		}
	}
	return list;
}

Result<PagedBuffer> PagedBuffer::create(Dma &dma, std::size_t size, Payer payer)
{
	PagedBuffer buffer;
	buffer.pages_ = TRY(Array<Page>::create(divide_up(size, page_size)));
	buffer.memory_ = TRY(BlockList::create(dma, round_up(size, page_size), payer));

	Page *page = buffer.pages_.data();
	for (const Dma::Block &block : buffer.memory_.blocks())
		for (std::size_t offset = 0; offset < block->size; offset += page_size)
			*page++ = {static_cast<u8 *>(block->cpu) + offset, block->bus + offset};
	return buffer;
}

} // namespace ridge
