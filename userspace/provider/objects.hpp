// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The verbs objects. Each extends libibverbs' structure. create() makes the kernel's object, and destroy()
// ends it or leaves it whole. Destructors then free the memory.
#pragma once

#include <atomic>

#include "batch.hpp"
#include "environment.hpp"
#include "slots.hpp"

namespace ridge::provider {

class Context;

// As a create verb, whose signature gives the other template arguments.
template <class Object, class Verbs, class... Arguments> Verbs *create(Arguments... arguments)
{
	std::unique_ptr<Object> object{new Object{}};
	const Status created = object ? object->create(arguments...) : Error{ENOMEM};
	if (created)
		return reinterpret_cast<Verbs *>(object.release());
	// Freeing may change errno.
	object.reset();
	errno = to_errno(created);
	return nullptr;
}

// From libibverbs' structure, which comes first in each of ours.
template <class Object, class Verbs> Object &as(Verbs *verbs)
{
	return *reinterpret_cast<Object *>(verbs);
}

template <class Object, class Verbs> int destroy(Verbs *verbs)
{
	Object *object = &as<Object>(verbs);
	const Status destroyed = object->destroy();
	if (destroyed)
		delete object;
	return to_errno(destroyed);
}

template <class Object> bool belongs_to(const Object *object, const ibv_context *context)
{
	return object && object->context == context;
}

// Keeps a domain from being destroyed, for the uses of it that the kernel knows nothing of.
template <class Domain> class Use {
public:
	Use() = default;
	Use(const Use &) = delete;
	~Use()
	{
		if (domain_)
			--domain_->users;
	}

	void hold(Domain *domain)
	{
		domain_ = domain;
		if (domain_)
			++domain_->users;
	}
	Domain *get() const { return domain_; }

private:
	Domain *domain_ = nullptr;
};

// A promise that only one thread at a time uses the objects made in it.
struct ThreadDomain : ibv_td, OnHeap {
	Status create(ibv_context *owner, const ibv_td_init_attr *attributes);
	Status destroy();

	// Without a register of its own it rings doorbells, because sharing one would need a lock.
	BlueFlame *blueflame() { return register_index_ != 0 ? &blueflame_ : nullptr; }

	std::atomic<u32> users;

private:
	u32 register_index_;
	BlueFlame blueflame_;
};

// A protection domain, or a parent domain, which stands for one and may add a thread domain and an allocator.
struct Pd : ibv_pd, OnHeap {
	Status create(ibv_context *owner);
	Status create(ibv_context *owner, const ibv_parent_domain_init_attr *attributes);
	Status destroy();

	bool is_parent() const { return base_.get() != nullptr; }
	Pd &protection() { return is_parent() ? *base_.get() : *this; }
	const Allocator *allocator() const { return allocator_.allocate ? &allocator_ : nullptr; }

	PdNumber number;
	Use<ThreadDomain> thread;
	std::atomic<u32> users;
	// Tavor reads address vectors from regions of the sending QP's PD.
	SlotPool address_vectors{sizeof(hw::AddressVector), SlotPool::Growth::upward};

private:
	Use<Pd> base_;
	Allocator allocator_;
};

// What a queue takes from its parent domain, if it has one.
struct Parentage : Use<Pd> {
	void adopt(ibv_pd *pd) { hold(pd && as<Pd>(pd).is_parent() ? &as<Pd>(pd) : nullptr); }
	ThreadDomain *thread() const { return get() ? get()->thread.get() : nullptr; }
	const Allocator *allocator() const { return get() ? get()->allocator() : nullptr; }
};

struct XrcDomain : verbs_xrcd, OnHeap {
	Status create(ibv_context *owner, ibv_xrcd_init_attr *attributes);
	Status destroy() { return from_errno(ibv_cmd_close_xrcd(this)); }
};

struct Mr : verbs_mr, OnHeap {
	Status create(ibv_pd *pd, void *start, std::size_t length, u64 address, int access_flags);
	Status create(ibv_pd *pd, u64 offset, std::size_t length, u64 address, int dma_buffer,
		      int access_flags);
	Status change(int what, ibv_pd *pd, void *start, std::size_t length, int access_flags);
	Status destroy() { return from_errno(ibv_cmd_dereg_mr(this)); }
};

struct Window : ibv_mw, OnHeap {
	Status create(ibv_pd *owner, ibv_mw_type kind);
	Status bind(ibv_qp *qp, const ibv_mw_bind &binding);
	Status destroy() { return from_errno(ibv_cmd_dealloc_mw(this)); }
};

// The kernel never hears of it. Nothing writes to it after its creation, so it may share cache lines.
struct Ah : Addressed {
	Slot tavor_vector;
};

ibv_ah *create_ah(ibv_pd *pd, ibv_ah_attr *address);
int destroy_ah(ibv_ah *ah);

// The memory of a CQ, QP or SRQ. The region is InfiniHost's.
struct QueueMemory {
	Mapping buffer;
	Region region;
};

struct Cq : verbs_cq, OnHeap {
	Status create(ibv_context *owner, const ibv_cq_init_attr_ex *attributes);
	Status resize(int completions);
	Status destroy() { return from_errno(ibv_cmd_destroy_cq(&cq)); }

	queue::CompletionQueue<Env> data_path;
	// From ibv_start_poll() to ibv_end_poll(), while the data path's lock is held.
	ibv_wc current;
	Parentage parent;
	Slot index_record;
	Slot arm_record;
	Env::SrqTable xrc_queues;

private:
	// A poll may glance at a ring that a resize has just replaced, so each size that the CQ has had keeps
	// its addresses.
	struct Ring : QueueMemory, OnHeap {
		u32 depth;
		std::unique_ptr<Ring> next;
	};

	Result<Ring *> find_ring(Context &opened, const queue::CqGeometry &geometry);
	Status move_to(Ring *&other, const queue::CqGeometry &geometry);

	Mutex resize_mutex_;
	std::unique_ptr<Ring> rings_;
	Ring *ring_;
};

// Fills in the functions behind ibv_start_poll() and its kin.
void offer_extended_polling(ibv_cq_ex &cq, queue::Format format, bool has_ethernet, bool is_locked);

struct Srq : verbs_srq, OnHeap {
	Status create(ibv_context *owner, ibv_srq_init_attr_ex *attributes);
	Status destroy();
	void complete_on(const Cq &receive_cq);

	queue::SharedReceiveQueue<Env> data_path;
	queue::RingGeometry geometry;
	Parentage parent;
	QueueMemory memory;
	Slot record;
	Array<u64> ids;

private:
	Status enter_table(SrqNumber number);

	// Of an XRC SRQ, in its CQ's table.
	std::atomic<queue::SharedQueue<Env> *> *place_;
};

// The receiving end of XRC has no queues, nor has a QP that spreads frames over WQs. Their data path refuses
// every request.
struct Qp : verbs_qp, OnHeap {
	Status create(ibv_context *owner, ibv_qp_init_attr_ex *attributes);
	Status create(ibv_context *owner, ibv_qp_open_attr *attributes);
	Status destroy();
	Status modify(ibv_qp_attr &attributes, int mask);
	Status query(ibv_qp_attr &attributes, int mask, ibv_qp_init_attr &creation);

	Batch batch;
	queue::QueuePair<Env> data_path;
	queue::QpGeometry geometry;
	Parentage parent;
	QueueMemory memory;
	Slot send_record;
	Slot receive_record;
	Array<u64> ids;

private:
	Status create_with_queues(Context &context, queue::Transport transport, ibv_qp_init_attr_ex wanted);
	Status allocate(Context &context);
	void start(Context &context, const ibv_qp_init_attr_ex &wanted);
	bool has_queues() const { return qp.qp_type != IBV_QPT_XRC_RECV && !spreads_; }
	Status send_change(ibv_qp_attr &attributes, int mask);
	ibv_qp_cap capacities() const;

	// Makes the data path follow the card into RESET and out of it, in the card's order.
	Mutex transition_mutex_;
	bool spreads_;
};

// To the data path it is a raw QP that only receives.
struct Wq : ibv_wq, OnHeap {
	Status create(ibv_context *owner, ibv_wq_init_attr *attributes);
	Status modify(ibv_wq_attr &attributes);
	Status destroy();

	queue::QueuePair<Env> data_path;
	queue::QpGeometry geometry;
	Parentage parent;
	Mapping buffer;
	Slot record;
	Array<u64> ids;

private:
	void start(Context &opened);

	Mutex transition_mutex_;
};

} // namespace ridge::provider
