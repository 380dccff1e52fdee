// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Memory windows, invalidation, re-registration and large pages.
#include "huge_pages.hpp"
#include "loopback.hpp"

namespace ridge::test {
namespace {

class RemoteAccess : public Connected {
protected:
	RemoteAccess() { fill(client.memory.bytes, 1); }

	// Of the client's first bytes. A refusal ends the connection, so this mends it.
	ibv_wc_status write(u64 address, u32 key, u32 length = 8)
	{
		ibv_send_wr request = client.request(IBV_WR_RDMA_WRITE, 0, length);
		request.wr.rdma = {address, key};
		check(client.post(request), "post a write");
		const ibv_wc_status status = client.cq.wait().status;
		if (status != IBV_WC_SUCCESS) {
			enter_state(client.qp.get(), IBV_QPS_RESET);
			enter_state(server.qp.get(), IBV_QPS_RESET);
			join(client, server);
		}
		return status;
	}

	bool has_arrived(std::span<const u8> bytes) const
	{
		return is_same(bytes, client.memory.bytes.first(bytes.size()));
	}
};

class Window : public RemoteAccess {
protected:
	static constexpr u32 start = page_size - 100, length = 200;

	Owned<ibv_mw> allocate(ibv_mw_type type) const
	{
		return own(ibv_alloc_mw(port.pd.get(), type), "allocate a window");
	}

	// Returns the new key.
	u32 bind(ibv_mw *window, const Memory &over, unsigned access = IBV_ACCESS_REMOTE_WRITE,
		 ibv_wc_status status = IBV_WC_SUCCESS)
	{
		const ibv_mw_bind_info range{over.region.get(), over.address(start), length, access};
		if (window->type == IBV_MW_TYPE_1) {
			ibv_mw_bind binding{1, IBV_SEND_SIGNALED, range};
			check(ibv_bind_mw(server.qp.get(), window, &binding), "bind a window");
		} else {
			ibv_send_wr binding{
				.wr_id = 1, .opcode = IBV_WR_BIND_MW, .send_flags = IBV_SEND_SIGNALED};
			binding.bind_mw = {window, ibv_inc_rkey(window->rkey), range};
			check(server.post(binding), "post a bind");
			window->rkey = binding.bind_mw.rkey;
		}
		const ibv_wc completion = server.cq.wait();
		EXPECT_EQ(completion.status, status);
		EXPECT_TRUE(status != IBV_WC_SUCCESS || completion.opcode == IBV_WC_BIND_MW);
		return window->rkey;
	}

	// The region itself grants no remote access.
	Memory memory{port.pd.get(), 2 * page_size, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND};
};
MARK_SUITE(Window, connectx3, rare_packets);

TEST_F(Window, OpensItsRangeAndNoMore)
{
	const auto window = allocate(IBV_MW_TYPE_1);
	const u32 key = bind(window.get(), memory);
	EXPECT_EQ(write(memory.address(start - 1), key), IBV_WC_REM_ACCESS_ERR);
	EXPECT_EQ(write(memory.address(start), key, length + 1), IBV_WC_REM_ACCESS_ERR);
	EXPECT_TRUE(is_zero(memory.bytes));
	EXPECT_EQ(write(memory.address(start), key, length), IBV_WC_SUCCESS);
	EXPECT_TRUE(has_arrived(memory.bytes.subspan(start, length)));
}

TEST_F(Window, ANewBindingReplacesTheKeyAndTheRights)
{
	const auto window = allocate(IBV_MW_TYPE_1);
	const u32 old_key = bind(window.get(), memory);
	const u32 read_key = bind(window.get(), memory, IBV_ACCESS_REMOTE_READ);
	EXPECT_EQ(write(memory.address(start), old_key), IBV_WC_REM_ACCESS_ERR);
	EXPECT_EQ(write(memory.address(start), read_key), IBV_WC_REM_ACCESS_ERR);
	EXPECT_EQ(write(memory.address(start), bind(window.get(), memory)), IBV_WC_SUCCESS);
}

TEST_F(Window, KeepsItsRegionRegistered)
{
	auto window = allocate(IBV_MW_TYPE_1);
	const u32 key = bind(window.get(), memory);
	ASSERT_NE(ibv_dereg_mr(memory.region.get()), 0);
	EXPECT_EQ(write(memory.address(start), key), IBV_WC_SUCCESS);
	window.reset();
	EXPECT_EQ(write(memory.address(start), key), IBV_WC_REM_ACCESS_ERR);
	EXPECT_EQ(ibv_dereg_mr(memory.region.release()), 0);
}

TEST_F(Window, NeedsARegionThatAllowsIt)
{
	bind(allocate(IBV_MW_TYPE_2).get(), server.memory, IBV_ACCESS_REMOTE_WRITE, IBV_WC_MW_BIND_ERR);
}

TEST_F(Window, IsInvalidatedByItsOwner)
{
	const auto window = allocate(IBV_MW_TYPE_2);
	ibv_send_wr invalidation{.opcode = IBV_WR_LOCAL_INV, .send_flags = IBV_SEND_SIGNALED};
	invalidation.invalidate_rkey = bind(window.get(), memory);
	EXPECT_EQ(write(memory.address(start), window->rkey), IBV_WC_SUCCESS);
	ASSERT_EQ(server.post(invalidation), 0);
	EXPECT_EQ(server.cq.wait().opcode, IBV_WC_LOCAL_INV);
	EXPECT_EQ(write(memory.address(start), window->rkey), IBV_WC_REM_ACCESS_ERR);
	EXPECT_EQ(write(memory.address(start), bind(window.get(), memory)), IBV_WC_SUCCESS);
}

TEST_F(Window, IsInvalidatedByThePeer)
{
	const auto window = allocate(IBV_MW_TYPE_2);
	const u32 key = bind(window.get(), memory);
	EXPECT_EQ(write(memory.address(start), key), IBV_WC_SUCCESS);

	ibv_send_wr message = client.request(IBV_WR_SEND_WITH_INV, 2);
	message.invalidate_rkey = key;
	ASSERT_EQ(server.post(server.receive(3)), 0);
	ASSERT_EQ(client.post(message), 0);
	ASSERT_TRUE(completes(client.cq, 2));
	const ibv_wc arrival = server.cq.wait();
	EXPECT_EQ(arrival.opcode, IBV_WC_RECV);
	EXPECT_EQ(arrival.wc_flags & (IBV_WC_WITH_INV | IBV_WC_WITH_IMM), IBV_WC_WITH_INV);
	EXPECT_EQ(arrival.invalidated_rkey, key);
	EXPECT_EQ(write(memory.address(start), key), IBV_WC_REM_ACCESS_ERR);
}

class Reregistration : public RemoteAccess {
protected:
	ibv_wc_status write_to(const Memory &target, u32 offset = 0)
	{
		return write(target.address(offset), memory.region->rkey);
	}

	Memory memory{port.pd.get(), page_size};
	ibv_mr *region = memory.region.get();
};
MARK_SUITE(Reregistration, connectx);

TEST_F(Reregistration, MovesARegion)
{
	const Memory larger{port.pd.get(), 40 * page_size};
	const u32 start = 24, last = larger.bytes.size() - 8;
	ASSERT_EQ(write_to(memory), IBV_WC_SUCCESS);
	ASSERT_EQ(ibv_rereg_mr(region, IBV_REREG_MR_CHANGE_TRANSLATION, nullptr, &larger.bytes[start],
			       larger.bytes.size() - start, 0),
		  0);
	EXPECT_EQ(write_to(memory), IBV_WC_REM_ACCESS_ERR);
	EXPECT_EQ(write_to(larger, start - 1), IBV_WC_REM_ACCESS_ERR);
	for (const u32 offset : {start, last}) {
		EXPECT_EQ(write_to(larger, offset), IBV_WC_SUCCESS);
		EXPECT_TRUE(has_arrived(larger.bytes.subspan(offset, 8)));
	}
	memory.region.reset();
}

TEST_F(Reregistration, ChangesTheRights)
{
	for (const int access : {int{IBV_ACCESS_LOCAL_WRITE}, full_access}) {
		ASSERT_EQ(ibv_rereg_mr(region, IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, access), 0);
		EXPECT_EQ(write_to(memory), access == full_access ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR);
	}
}

TEST_F(Reregistration, ChangesThePd)
{
	const auto other = own(ibv_alloc_pd(port.context.get()), "allocate a PD");
	for (ibv_pd *pd : {other.get(), port.pd.get()}) {
		ASSERT_EQ(ibv_rereg_mr(region, IBV_REREG_MR_CHANGE_PD, pd, nullptr, 0, 0), 0);
		EXPECT_EQ(write_to(memory), pd == other.get() ? IBV_WC_REM_ACCESS_ERR : IBV_WC_SUCCESS);
	}
}

// Pages that were pinned for reading may be shared with other processes.
TEST_F(Reregistration, CannotMakeReadOnlyPagesWritable)
{
	const auto unmap = [](void *start) { munmap(start, page_size); };
	const std::unique_ptr<void, decltype(unmap)> page{
		mmap(nullptr, page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)};
	auto read_only = own(ibv_reg_mr(port.pd.get(), page.get(), page_size, IBV_ACCESS_REMOTE_READ),
			     "register memory");
	EXPECT_NE(ibv_rereg_mr(read_only.get(), IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, full_access),
		  0);
	EXPECT_EQ(write(reinterpret_cast<u64>(page.get()), read_only->rkey), IBV_WC_REM_ACCESS_ERR);
	EXPECT_EQ(ibv_dereg_mr(read_only.release()), 0);
}

class LargePage : public RemoteAccess {
protected:
	static constexpr u32 start = 5 * page_size + 24, length = 2 * HugePages::size - 2 * start;

	void expect_reachable_at(u64 address)
	{
		constexpr u32 piece = 64;
		const auto region =
			own(ibv_reg_mr_iova(port.pd.get(), bytes.data(), length, address, full_access),
			    "register memory");
		fill(client.memory.bytes.first(piece), address);
		for (const u32 offset : {0U, HugePages::size - start - piece / 2, length - piece}) {
			EXPECT_EQ(write(address + offset, region->rkey, piece), IBV_WC_SUCCESS);
			EXPECT_TRUE(has_arrived(bytes.subspan(offset, piece)))
				<< std::hex << address << "+" << offset;
		}
		EXPECT_EQ(write(address + length, region->rkey, 1), IBV_WC_REM_ACCESS_ERR);
	}

	HugePages pages{2};
	std::span<u8> bytes = pages.bytes.subspan(start, length);
};
MARK_SUITE(LargePage, huge_pages);

TEST_F(LargePage, IsReachedAtItsOwnAddress)
{
	expect_reachable_at(reinterpret_cast<u64>(bytes.data()));
}

// The card's address limits the page size too. mlx4_ib looks at the memory's alone.
MARKED_TEST_F(LargePage, IsReachedAtAnyAddress, ridge_module)
{
	expect_reachable_at(start + 16 * page_size);
	expect_reachable_at(start % page_size);
}

} // namespace
} // namespace ridge::test
