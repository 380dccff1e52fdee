// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Whom an object is for. The verbs are written once, against this, and objects of different clients never
// work together.
//
//	Client		has its queues in the kernel's memory: a kernel consumer, or an XRC target
//	DirectClient	is a process that has them in its own, and rings doorbells itself
//	RelayedClient	is a process that posts and polls through the kernel, with none of its privileges
#pragma once

#include "core/adapter.hpp"
#include "rdma/abi/abi.hpp"

namespace ridge::rdma {

class Cq;
class Qp;
class Srq;

class Client : Pinned {
public:
	enum class Kind : u8 { kernel, xrc_target, direct, relayed };

	Client(Adapter &adapter, Kind kind) : adapter_(adapter), kind_(kind) {}
	virtual ~Client() = default;

	bool is_privileged() const { return kind_ == Kind::kernel; }
	bool has_own_queues() const { return kind_ == Kind::direct; }
	bool is_served_by_kernel() const { return kind_ == Kind::kernel || kind_ == Kind::relayed; }

	virtual UarIndex uar() const { return adapter_.kernel.uar(); }
	virtual Result<MmioAddress> doorbell_page(bool is_blueflame) const;

	// The client's own part of a request, checked. There is none if the queue is in the kernel's memory.
	virtual Result<abi::UserCq> read_cq(ib_udata *udata) const;
	virtual Result<abi::UserRing> read_resize(ib_udata *udata) const;
	virtual Result<abi::UserSrq> read_srq(ib_udata *udata) const;
	virtual Result<abi::UserQp> read_qp(ib_udata *udata, const queue::QpDemand &demand) const;
	virtual Status answer_number(ib_udata *, u32) const { return {}; }

	virtual Result<Ring> ring(const abi::UserRing &, std::size_t size, PdNumber pd, Rings::Writer writer);
	virtual Result<Record> record(RecordUse use, const UserRecord &);
	// What the client pays, for as long as this is held, for the kernel's memory behind a queue or a
	// handle.
	virtual Result<AnyHandle> charge_for_queue(std::size_t /* bytes */) { return AnyHandle{}; }
	virtual Result<AnyHandle> charge_for_address() { return AnyHandle{}; }

	// The generic uverbs commands, which the core offers for every object of the device. A kernel
	// consumer's requests do not come this way.
	virtual Status post(Qp &qp, const ib_send_wr *requests, const ib_send_wr **refused);
	virtual Status post(Qp &qp, const ib_recv_wr *requests, const ib_recv_wr **refused);
	virtual Status post(Srq &srq, const ib_recv_wr *requests, const ib_recv_wr **refused);
	virtual int poll(Cq &cq, int wanted, ib_wc *completions);
	// On return no poll still looks at a QP whose completions have been purged.
	virtual void wait_for_polls() {}

protected:
	Adapter &adapter_;

private:
	const Kind kind_;
};

// The memory of one new queue, where its client's request has put it.
class RequestedMemory final : public QueueMemory {
public:
	// The second record is for a CQ's arming or a QP's sends.
	RequestedMemory(Client &client, const abi::UserRing &ring, const UserRecord &record,
			const UserRecord &second_record = {})
		: client_(client), ring_(ring), record_(record), second_record_(second_record)
	{
	}

	Result<Ring> ring(std::size_t size, PdNumber pd, Rings::Writer writer) override
	{
		return client_.ring(ring_, size, pd, writer);
	}
	Result<Record> record(RecordUse use) override
	{
		const bool is_second = use == RecordUse::cq_arm || use == RecordUse::send;
		return client_.record(use, is_second ? second_record_ : record_);
	}

private:
	Client &client_;
	const abi::UserRing ring_;
	const UserRecord record_;
	const UserRecord second_record_;
};

} // namespace ridge::rdma
