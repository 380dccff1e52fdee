// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The pages that the module finds in a scatter list.
#include "stand_ins.hpp"

#include "rdma/user_memory.hpp"

namespace {

struct Element {
	ridge::u64 start, end;
};
std::vector<Element> elements;

} // namespace

scatterlist *ib_umem_first_element(ib_umem *)
{
	return reinterpret_cast<scatterlist *>(elements.data());
}

unsigned int ib_umem_element_count(ib_umem *)
{
	return elements.size();
}

scatterlist *sg_take_bus_range(scatterlist *element, ridge::u64 *start, ridge::u64 *end)
{
	auto *const ours = reinterpret_cast<Element *>(element);
	*start = ours->start;
	*end = ours->end;
	return reinterpret_cast<scatterlist *>(ours + 1);
}

// The RDMA core is not here to say how many there are, so the walk goes on until it fails.
std::size_t ib_umem_num_dma_blocks(ib_umem *, std::size_t)
{
	return 0;
}

namespace ridge::test {
namespace {

using Pages = std::vector<u64>;

Pages pages_in(std::vector<Element> list, std::size_t size)
{
	elements = std::move(list);
	Pages pages;
	rdma::UserMemory::Walk walk{nullptr, size};
	while (auto run = walk.next())
		for (std::size_t index = 0; index < run->count; ++index)
			pages.push_back(raw(run->first) + index * size);
	return pages;
}

TEST(Walk, GivesEachElementsPagesInOrder)
{
	EXPECT_EQ(pages_in({{0x9000, 0xb000}, {0x3000, 0x4000}, {0x5000, 0x6000}}, 0x1000),
		  (Pages{0x9000, 0xa000, 0x3000, 0x5000}));
}

TEST(Walk, GivesWholePagesAtBothEnds)
{
	EXPECT_EQ(pages_in({{0x1f000, 0x30000}, {0x80000, 0x81000}}, 0x10000),
		  (Pages{0x10000, 0x20000, 0x80000}));
}

TEST(Walk, GivesAPageOnceThoughSeveralElementsShareIt)
{
	EXPECT_EQ(pages_in({{0x10000, 0x23000}, {0x23000, 0x25000}, {0x25000, 0x31000}}, 0x10000),
		  (Pages{0x10000, 0x20000, 0x30000}));
}

} // namespace
} // namespace ridge::test
