// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The verbs objects. Each extends libibverbs' structure. create() makes the kernel's object, and destroy()
// ends it or leaves it whole; both return 0 or an errno value. Destructors then free the memory.
#pragma once

#include "environment.hpp"
#include "slots.hpp"

namespace ridge::provider {

struct Pd : ibv_pd, OnHeap {
	int create(ibv_context *owner);
	int destroy();

	PdNumber number;
	// Tavor reads address vectors from regions of the sending QP's PD.
	SlotPool address_vectors{sizeof(hw::AddressVector), SlotPool::Growth::upward};
};

struct Mr : verbs_mr, OnHeap {
	int create(ibv_pd *pd, void *start, std::size_t length, u64 address, int access_flags);
	int destroy() { return ibv_cmd_dereg_mr(this); }
};

// The kernel never hears of it.
struct Ah : Addressed, OnHeap {
	int create(ibv_pd *owner, const ibv_ah_attr *attributes);
	static int destroy() { return 0; }

	Slot tavor_vector;
};

// The memory of a CQ, QP or SRQ. The region is InfiniHost's.
struct QueueMemory {
	Mapping buffer;
	Region region;
};

// An ibv_cq_ex starts like an ibv_cq, so every CQ is both.
struct Cq : ibv_cq_ex, OnHeap {
	static Cq &of(ibv_cq *cq) { return static_cast<Cq &>(*reinterpret_cast<ibv_cq_ex *>(cq)); }
	ibv_cq *plain() { return ibv_cq_ex_to_cq(this); }

	int create(ibv_context *owner, const ibv_cq_init_attr_ex &attributes);
	int destroy() { return ibv_cmd_destroy_cq(plain()); }

	queue::CompletionQueue<Env> data_path;
	queue::CqGeometry geometry;
	QueueMemory memory;
	Slot index_record;
	Slot arm_record;

	// Held from ibv_start_poll() to ibv_end_poll(), and guards `current`.
	SpinLock batch_lock;
	ibv_wc current;
};

struct Srq : ibv_srq, OnHeap {
	int create(ibv_pd *owner, ibv_srq_init_attr *attributes);
	int destroy() { return ibv_cmd_destroy_srq(this); }

	queue::SharedReceiveQueue<Env> data_path;
	queue::RingGeometry geometry;
	QueueMemory memory;
	Slot record;
	Array<u64> ids;
};

struct Qp : ibv_qp, OnHeap {
	int create(ibv_pd *owner, ibv_qp_init_attr *attributes);
	int destroy();
	int modify(ibv_qp_attr &attributes, int mask);
	int query(ibv_qp_attr &attributes, int mask, ibv_qp_init_attr &creation);

	queue::QueuePair<Env> data_path;
	queue::QpGeometry geometry;
	QueueMemory memory;
	Slot send_record;
	Slot receive_record;
	Array<u64> ids;

private:
	int allocate(Records &records, bool needs_receive_record);
	ibv_qp_cap capacities() const;

	// Makes the data path follow the transitions in the card's order.
	Mutex transition_mutex_;
};

} // namespace ridge::provider
