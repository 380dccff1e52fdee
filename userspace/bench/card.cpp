// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "card.hpp"

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "ridge/hw/connectx/cqe.hpp"
#include "ridge/hw/connectx/doorbell.hpp"
#include "ridge/hw/connectx/wqe.hpp"
#include "ridge/hw/infinihost/cqe.hpp"
#include "ridge/hw/infinihost/doorbell.hpp"
#include "ridge/hw/infinihost/wqe.hpp"

namespace ridge::bench {

Card card;

void require(bool holds, const char *complaint)
{
	if (holds)
		return;
	std::fprintf(stderr, "ridge-bench: %s\n", complaint);
	std::exit(1);
}

namespace {

using Control = hw::connectx::ControlSegment;
using Next = hw::infinihost::NextSegment;

template <class Record> Record read(const u8 *at)
{
	Record record;
	std::memcpy(static_cast<void *>(&record), at, sizeof(record));
	return record;
}

template <class F> auto read(const u8 *at, F field)
{
	return read<typename F::Owner>(at).get(field);
}

void expect_entry(const u8 *at, const ibv_sge &entry)
{
	using Segment = hw::DataSegment;
	require(read(at, Segment::byte_count) == entry.length && read(at, Segment::lkey) == entry.lkey &&
			read(at, Segment::address) == entry.addr,
		"a WQE has the wrong data segment");
}

// Returns the size that the WQE must have.
u32 expect_body(const u8 *wqe, bool is_datagram, const ibv_send_wr &request)
{
	const u8 *at = wqe + hw::wqe_unit;
	if (is_datagram) {
		using Segment = hw::DatagramSegment;
		require(raw(read(at, Segment::destination_qp)) == request.wr.ud.remote_qpn &&
				read(at, Segment::qkey) == request.wr.ud.remote_qkey,
			"a WQE has the wrong destination");
		at += sizeof(Segment);
	} else {
		using Segment = hw::RemoteAddressSegment;
		require(read(at, Segment::address) == request.wr.rdma.remote_addr &&
				read(at, Segment::rkey) == request.wr.rdma.rkey,
			"a WQE has the wrong remote address");
		at += sizeof(Segment);
	}

	const ibv_sge &entry = *request.sg_list;
	if (request.send_flags & IBV_SEND_INLINE) {
		using Segment = hw::InlineSegment;
		require(read(at, Segment::is_inline) && read(at, Segment::byte_count) == entry.length &&
				std::memcmp(at + sizeof(Segment), reinterpret_cast<void *>(entry.addr),
					    entry.length) == 0,
			"a WQE has the wrong inline data");
	} else {
		expect_entry(at, entry);
	}
	return (at - wqe) / hw::wqe_unit + 1;
}

// `opcode` is 0 for a receive.
void complete(Ring &cq, u32 qp, const Ring &queue, u32 index, u32 opcode, u32 bytes)
{
	u8 *at = cq.entry(cq.counter) + cq.stride - hw::cqe_size;
	const auto write = [&]<class Cqe>(Cqe cqe, u32 receive_opcode) {
		cqe.set(Cqe::qp, QpNumber{qp}).set(Cqe::byte_count, bytes).set(Cqe::is_send, opcode != 0);
		cqe.set(Cqe::opcode, opcode ? opcode : receive_opcode);
		std::memcpy(at, &cqe, sizeof(cqe));
	};
	if (card.family == Family::connectx) {
		using Cqe = hw::connectx::Cqe;
		require(((cq.counter - read(cq.record, hw::connectx::CqRecord::consumer_index)) & 0xffffff) <
				cq.depth,
			"a CQ has overrun");
		write(Cqe{}.set(Cqe::wqe_counter, index).set(Cqe::owner, (cq.counter & cq.depth) != 0),
		      raw(hw::connectx::ReceiveOpcode::send));
	} else {
		using Cqe = hw::infinihost::Cqe;
		require(read(at, Cqe::owned_by_card), "a CQE was not handed back");
		write(Cqe{}.set(Cqe::wqe_address, queue.address(index) >> hw::infinihost::log_wqe_alignment),
		      raw(hw::infinihost::ReceiveOpcode::send_only));
	}
	++cq.counter;
}

} // namespace

void Card::send(const ibv_qp &verbs, const ibv_send_wr &request)
{
	CardQp &qp = qps[verbs.handle];
	const u32 counter = qp.send.counter++;
	const u8 *wqe = qp.send.entry(counter), *link = qp.send.entry(counter - 1);
	const u32 size = expect_body(wqe, qp.is_datagram, request);
	const auto opcode = qp.is_datagram ? hw::SendOpcode::send : hw::SendOpcode::rdma_write;
	require(family == Family::connectx
			? read(wqe, Control::owner) == ((counter & qp.send.depth) != 0) &&
				  read(wqe, Control::opcode) == opcode && read(wqe, Control::size) == size &&
				  read(wqe, Control::completion) == Control::signaled
			: read(link, Next::next_address) << hw::infinihost::log_wqe_alignment ==
					  qp.send.address(counter) &&
				  read(link, Next::next_opcode) == opcode &&
				  read(link, Next::next_size) == size && read(wqe, Next::signaled),
		"a send WQE has the wrong first segment");
	complete(cqs[verbs.send_cq->handle], qp.number, qp.send, counter, raw(opcode), 0);
}

void Card::receive(const ibv_qp &verbs, const ibv_recv_wr &request)
{
	CardQp &qp = qps[verbs.handle];
	Ring &queue = verbs.srq ? srqs[verbs.srq->handle] : qp.receive;
	const u32 index = verbs.srq ? queue.next : queue.counter;
	const u8 *wqe = queue.entry(index);
	++queue.counter;
	if (verbs.srq)
		queue.next = family == Family::connectx ? read(wqe, hw::connectx::SrqLinkSegment::next_index)
							: read(wqe, Next::next_address);
	expect_entry(family == Family::connectx && !verbs.srq ? wqe : wqe + hw::wqe_unit, *request.sg_list);
	complete(cqs[verbs.recv_cq->handle], qp.number, queue, index, 0, request.sg_list->length);
}

void Card::expect_send_doorbell(const ibv_qp &verbs, bool by_blueflame) const
{
	const CardQp &qp = qps[verbs.handle];
	if (family == Family::connectx && by_blueflame) {
		bool is_copied = false;
		for (u32 half = 0; half < 4096; half += blueflame_size / 2)
			is_copied |=
				std::memcmp(blueflame + half, qp.send.entry(qp.send.counter - 1), 64) == 0;
		return require(is_copied, "a WQE did not go by BlueFlame");
	}
	const auto names_qp = [&]<class Doorbell>(Doorbell) {
		return raw(read(doorbells + Doorbell::uar_offset, Doorbell::qp)) == qp.number;
	};
	require(family == Family::connectx ? names_qp(hw::connectx::SendDoorbell{})
					   : names_qp(hw::infinihost::SendDoorbell{}),
		"no send doorbell was rung");
}

void Card::expect_receive_doorbell(const ibv_qp &verbs, u32 count) const
{
	using Tavor = hw::infinihost::TavorReceiveDoorbell;
	const CardQp &qp = qps[verbs.handle];
	const Ring &queue = verbs.srq ? srqs[verbs.srq->handle] : qp.receive;
	require(family == Family::tavor ? read(doorbells + Tavor::uar_offset, Tavor::queue) ==
						  (verbs.srq ? verbs.srq->handle : qp.number)
					: read(queue.record, hw::connectx::ReceiveRecord::counter) ==
						  ((queue.counter + count) & 0xffff),
		"receives were not announced");
}

} // namespace ridge::bench
