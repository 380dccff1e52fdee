// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The shared data path, as it runs in a process.
#pragma once

#include "lock.hpp"
#include "memory.hpp"
#include "ridge/queue/queue_pair.hpp"
#include "srq_table.hpp"

namespace ridge::provider {

struct Env;

// A context's QPs by number. The kernel keeps live numbers distinct in their low bits.
class QpTable {
public:
	// It is large and mostly empty, and the C library would write zeros to all of it.
	Status init(u32 size)
	{
		mask_ = size - 1;
		return memory_.reserve_sparse(size * sizeof(void *));
	}
	bool is_ready() const { return memory_.data() != nullptr; }

	// Needs no lock: a QP is entered before it can have a completion, and removed after the last is
	// purged.
	queue::QueuePair<Env> *&operator[](QpNumber number) const
	{
		return reinterpret_cast<queue::QueuePair<Env> **>(memory_.data())[raw(number) & mask_];
	}

	// Held from a QP's create or destroy command until its entry is right, because the number may be
	// reused as soon as the kernel frees it. The stock providers hold theirs as long.
	Mutex mutex;

private:
	Mapping memory_;
	u32 mask_ = 0;
};

// What the data path sees of an ibv_ah.
struct Addressed : ibv_ah {
	queue::AddressHandle address;
};

struct Env {
	static constexpr bool is_user_space = true;

	using Order = provider::Order;
	using SendRequest = const ibv_send_wr;
	using ReceiveRequest = const ibv_recv_wr;
	using Completion = ibv_wc;
	using QpHandle = u32;
	using QpTable = provider::QpTable;
	using SrqTable = provider::SrqTable<queue::SharedQueue<Env>>;
	template <class> using Lock = SpinLock;

	struct Buffer {
		void *at(u32 offset) const { return start + offset; }
		u8 *start;
	};

	struct Uar {
		template <class T> void write(u32 offset, BigEndian<T> word) const
		{
			queue::publish(page + offset, word);
		}
		u8 *page;
	};

	RIDGE_HOT static Guard<SpinLock> hold(SpinLock &lock) { return Guard{lock}; }
	static bool is_held(const SpinLock &lock) { return lock.is_held(); }

	static Be32 immediate(SendRequest &request) { return Be32::from_stored(request.imm_data); }

	static queue::RemoteMemory remote_memory(SendRequest &request)
	{
		return {request.wr.rdma.remote_addr, request.wr.rdma.rkey};
	}

	static queue::AtomicOperands atomic_operands(SendRequest &request)
	{
		const auto &atomic = request.wr.atomic;
		return {{atomic.remote_addr, atomic.rkey}, atomic.compare_add, atomic.swap};
	}

	static queue::Destination destination(SendRequest &request)
	{
		const auto &ud = request.wr.ud;
		return {static_cast<const Addressed *>(ud.ah)->address, QpNumber{ud.remote_qpn},
			ud.remote_qkey};
	}

	// A bind of no region and no bytes revokes a window.
	static std::optional<queue::WindowBinding> binding(SendRequest &request)
	{
		const auto &[window, key, range] = request.bind_mw;
		if (!window || (!range.mr && range.length != 0))
			return std::nullopt;
		return queue::WindowBinding{.address = range.addr,
					    .length = range.length,
					    .window_key = key,
					    .region_key = range.mr ? range.mr->lkey : 0,
					    .access = range.mw_access_flags,
					    .is_type_2 = window->type == IBV_MW_TYPE_2};
	}

	static SrqNumber remote_srq(SendRequest &request)
	{
		return SrqNumber{request.qp_type.xrc.remote_srqn};
	}

	static queue::QueuePair<Env> *find(QpTable *table, QpNumber number) { return (*table)[number]; }
	static queue::SharedQueue<Env> *find(SrqTable *table, SrqNumber number)
	{
		return table->find(number);
	}
	static void set_qp(ibv_wc &completion, QpHandle number) { completion.qp_num = number; }
	static void set_immediate(ibv_wc &completion, Be32 value) { completion.imm_data = value.stored(); }
};

using BlueFlame = queue::connectx::BlueFlame<Env>;

// The data path holds the caller's requests const, which the API does not.
template <class Request> const Request **as_read_only(Request **refused)
{
	return const_cast<const Request **>(refused);
}

// The data path's numbers are libibverbs' own.
static_assert(raw(queue::Error::full) == ENOMEM && raw(queue::Error::invalid) == EINVAL);
static_assert(raw(queue::QpState::error) == IBV_QPS_ERR);
static_assert(raw(queue::Operation::send_invalidate) == IBV_WR_SEND_WITH_INV);
static_assert(raw(queue::Status::general_error) == IBV_WC_GENERAL_ERR);
static_assert(raw(queue::Completed::local_invalidate) == IBV_WC_LOCAL_INV);
static_assert(queue::completion_flag::invalidated<Env> == IBV_WC_WITH_INV);
static_assert(queue::access::zero_based == IBV_ACCESS_ZERO_BASED);

} // namespace ridge::provider
