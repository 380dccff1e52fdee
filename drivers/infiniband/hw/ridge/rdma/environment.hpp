// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The kernel, as the data path in include/ridge/queue needs it.
#pragma once

#include "ridge/queue/environment.hpp"
#include "runtime/dma.hpp"
#include "runtime/lock.hpp"
#include "runtime/mmio.hpp"
#include "runtime/rate_limit.hpp"
#include "runtime/rdma.hpp"
#include "runtime/table.hpp"

namespace ridge::queue {
template <class Env> class QueuePair;
}

namespace ridge::rdma {

struct Kernel {
	static constexpr bool is_user_space = false;

	using SendRequest = const ib_send_wr;
	using ReceiveRequest = const ib_recv_wr;
	using Completion = ib_wc;
	using QpHandle = ib_qp *;
	// A device's.
	struct QpTable : Table<queue::QueuePair<Kernel>> {
		device *log = nullptr;
		RateLimit strays;
	};
	using SrqTable = void; // XRC is for processes.
	using Buffer = PagedBuffer::View;
	using Uar = Mmio::Unordered;

	struct Order {
		static void writes_before_writes() { barrier::store_then_store(); }
		static void reads_before_reads() { barrier::load_then_load(); }
		static void reads_before_writes() { barrier::load_then_store(); }
		static void writes_before_doorbell() { barrier::store_then_register(); }
	};

	template <class Class> static consteval auto lock_name()
	{
		if constexpr (std::is_same_v<Class, queue::SendLock>)
			return LockName{"ridge.qp.send"};
		else if constexpr (std::is_same_v<Class, queue::ReceiveLock>)
			return LockName{"ridge.qp.receive"};
		else if constexpr (std::is_same_v<Class, queue::SharedReceiveLock>)
			return LockName{"ridge.srq"};
		else
			return LockName{"ridge.cq"};
	}
	template <class Class> struct Lock : SpinLock<lock_name<Class>()> {};
	template <class Class> static SpinLockGuard hold(Lock<Class> &lock) { return lock.hold(); }

	// A request of each kind starts with an ib_send_wr.
	template <class Request> static const Request &as(const ib_send_wr &request)
	{
		return reinterpret_cast<const Request &>(request);
	}

	static Be32 immediate(const ib_send_wr &request)
	{
		return Be32::from_stored(raw(request.ex.imm_data));
	}

	static queue::RemoteMemory remote_memory(const ib_send_wr &request)
	{
		return {as<ib_rdma_wr>(request).remote_addr, as<ib_rdma_wr>(request).rkey};
	}

	static queue::AtomicOperands atomic_operands(const ib_send_wr &request)
	{
		const auto &atomic = as<ib_atomic_wr>(request);
		return {{atomic.remote_addr, atomic.rkey}, atomic.compare_add, atomic.swap};
	}

	static queue::AtomicMasks atomic_masks(const ib_send_wr &request)
	{
		return {as<ib_atomic_wr>(request).compare_add_mask, as<ib_atomic_wr>(request).swap_mask};
	}

	static queue::LargeSend large_send(const ib_send_wr &request)
	{
		const auto &datagram = as<ib_ud_wr>(request);
		return {datagram.header, static_cast<u32>(datagram.hlen), static_cast<u32>(datagram.mss)};
	}

	static constexpr queue::KernelCompletions kernel_completions{IB_WC_REG_MR, IB_WC_MASKED_COMP_SWAP,
								     IB_WC_MASKED_FETCH_ADD};

	// Defined beside the region.
	static queue::Registration registration(const ib_send_wr &request);

	// In completion_errors.cpp.
	static void report_error(const ib_wc &completion);
	static void report_stray(QpTable *table, CqNumber cq, QpNumber qp);
	static void amend_flushed(ib_wc &flushed);
	static void report_refusal(const queue::Refusal &refusal);

	// Defined beside the QP.
	static queue::Destination destination(const ib_send_wr &request);
	static bool route(ib_qp *qp, const ib_send_wr &request, queue::ManagementRoute &route);

	static queue::QueuePair<Kernel> *find(QpTable *table, QpNumber qp) { return table->find(raw(qp)); }
	static void set_qp(ib_wc &completion, ib_qp *qp) { completion.qp = qp; }
	static void set_immediate(ib_wc &completion, Be32 value)
	{
		completion.ex.imm_data = __be32{value.stored()};
	}
};

// The data path's numbers are the kernel's own.
static_assert(raw(queue::Error::full) == ENOMEM && raw(queue::Error::invalid) == EINVAL);
static_assert(raw(queue::QpState::error) == IB_QPS_ERR);
static_assert(raw(queue::Operation::fetch_add) == IB_WR_ATOMIC_FETCH_AND_ADD);
static_assert(queue::send_flag::ip_checksum == IB_SEND_IP_CSUM);
static_assert(raw(queue::Status::general_error) == IB_WC_GENERAL_ERR);
static_assert(raw(queue::Completed::receive_rdma_immediate) == IB_WC_RECV_RDMA_WITH_IMM);
static_assert(queue::completion_flag::immediate == IB_WC_WITH_IMM);

} // namespace ridge::rdma
