// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The module's barriers. x86 needs none, so no guest misses one. Here a test acts as the card at each.
#include "module/stand_ins.hpp"

#include <cstdlib>
#include <functional>

#include "core/command/trace.hpp"
#include "core/events/router.hpp"
#include "core/memory/regions.hpp"

namespace ridge::test {
namespace {

using hw::Eqe;
using hw::Mpt;
using Steps = std::vector<std::string>;

Steps steps;
std::map<std::string, std::function<void()>> actions;

void note(const std::string &step)
{
	steps.push_back(step);
	if (actions.contains(step))
		actions[step]();
}

class Barriers : public testing::Test, EqDoorbells, RegionFormat {
protected:
	Barriers()
	{
		steps.clear();
		actions.clear();
	}

	// Serves a queue that has one completion event, and returns the CQs that it was taken to name.
	std::vector<u32> serve_event(u32 cq)
	{
		const PagedBuffer::Page page{reinterpret_cast<u8 *>(events.data()), BusAddress{}};
		EventRouter router{card.firmware, nullptr};
		EventQueue queue{
			router, *this, {sizeof(Eqe), true}, {&page}, static_cast<u32>(events.size())};
		events[0] = Eqe{}.set(Eqe::type, hw::EventType::completion).set(Eqe::object, cq);
		queue.on_interrupt();
		return completed_;
	}

	FakeFirmware card;
	std::array<Eqe, 4> events{};
	Regions regions{card.firmware, *this, nullptr};

private:
	void publish(u32) override {}
	void publish_and_arm(u32) override {}
	void acknowledge_completion(CqNumber cq) override { completed_.push_back(raw(cq)); }

	Keys keys_for(u32 index) const override { return {index, index}; }
	void complete_mpt(const MptSpec &, Mpt &) const override {}
	u64 mtt_address(u32) const override { return 0; }

	std::vector<u32> completed_;
};

TEST_F(Barriers, AnEventIsReadAfterItsOwnerBit)
{
	actions["load-load"] = [this] { events[0].set(Eqe::object, 5); };
	EXPECT_EQ(serve_event(1), std::vector{5U});
}

TEST_F(Barriers, AnEventIsReadBeforeItIsHandedBack)
{
	actions["load-store"] = [this] {
		EXPECT_FALSE(events[0].get(Eqe::owner));
		events[0].set(Eqe::object, 1);
	};
	EXPECT_EQ(serve_event(5), std::vector{5U});
	EXPECT_EQ(steps, (Steps{"load-load", "load-store"}));
	EXPECT_TRUE(events[0].get(Eqe::owner));
}

TEST_F(Barriers, AChangedRegionIsWholeBeforeItIsValid)
{
	IcmTable table;
	ASSERT_TRUE(table.start(card.firmware, card.pci.dma(), {sizeof(Mpt), 64, 1}));
	ASSERT_TRUE(regions.start({.end = 64, .tables = {&table}}, {.end = 64}));
	const Mpt &stored = *static_cast<Mpt *>(table.entry(0));
	Mpt at_barrier{};
	actions["store-store"] = [&] { at_barrier = stored; };

	Region region;
	ASSERT_TRUE(regions.reinstate(region, {MptKind::region, {PdNumber{7}, 0x1000, 0x20, 0}, nullptr}));
	EXPECT_EQ(at_barrier.get(Mpt::status), hw::MptStatus::software);
	EXPECT_EQ(Dwords::of(bytes_of(at_barrier.set(Mpt::status, hw::MptStatus::valid))),
		  Dwords::of(bytes_of(stored)));
	EXPECT_EQ(stored.get(Mpt::length), 0x20U);
}

TEST_F(Barriers, ARegisterIsWrittenAfterEarlierStoresAndReadBeforeLaterLoads)
{
	const Mmio registers = Mmio::map(MmioAddress{}, sizeof(u64)).take();
	registers.write(0, 1U);
	registers.write(0, Be64{1});
	registers.read(0);
	EXPECT_EQ(steps, (Steps{"store-register", "write", "store-register", "write", "read", "load-load"}));
}

} // namespace
} // namespace ridge::test

namespace ridge::barrier::inline observed {

void store_then_store()
{
	test::note("store-store");
}

void load_then_load()
{
	test::note("load-load");
}

void load_then_store()
{
	test::note("load-store");
}

void store_then_register()
{
	test::note("store-register");
}

} // namespace ridge::barrier::inline observed

// More of the kernel than ../module/stand_ins.cpp has.

void mutex_lock(mutex *) {}
void mutex_unlock(mutex *) {}
void spin_unlock_irqrestore(spinlock_t *, unsigned long) {}
void init_delayed_work(delayed_work *, void (*)(work_struct *), const char *, lock_class_key *) {}
void xa_init(xarray *) {}
void iounmap(void *) {}
bool ridge_traces_event()
{
	return false;
}

unsigned long spin_lock_irqsave(spinlock_t *)
{
	return 0;
}

workqueue_struct *long_workqueue()
{
	return nullptr;
}

bool cancel_delayed_work_sync(delayed_work *)
{
	return false;
}

void *xa_load(xarray *, unsigned long)
{
	return nullptr;
}

bool ratelimit_allows(ratelimit_state *)
{
	return false;
}

int dma_get_cache_alignment()
{
	return 1;
}

void *dma_alloc_coherent(device *, std::size_t size, dma_addr_t *, gfp_t)
{
	return std::calloc(1, size);
}

void dma_free_coherent(device *, std::size_t, void *memory, dma_addr_t)
{
	std::free(memory);
}

void *ioremap(phys_addr_t, std::size_t)
{
	static u64 registers;
	return &registers;
}

u32 raw_readl(const void *)
{
	ridge::test::note("read");
	return 0;
}

void raw_writel(u32, void *)
{
	ridge::test::note("write");
}

void raw_writeq(u64, void *)
{
	ridge::test::note("write");
}
