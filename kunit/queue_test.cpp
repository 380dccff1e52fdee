// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The shared data path on the kernel's own requests, completions and paged buffers.
#include "harness.hpp"
#include "rdma/environment.hpp"
#include "ridge/queue/queue_pair.hpp"

namespace ridge::test {
namespace {

// These suites post to connected QPs only.
struct Kernel : rdma::Kernel {
	using QpTable = Table<queue::QueuePair<Kernel>>;

	static queue::QueuePair<Kernel> *find(QpTable *table, QpNumber qp) { return table->find(raw(qp)); }
	static queue::Registration registration(const ib_send_wr &) { return {}; }
	static void amend_flushed(ib_wc &) {}
	static void report_error(const ib_wc &) {}
	static void report_stray(QpTable *, CqNumber, QpNumber) {}
	static void report_refusal(const queue::Refusal &) {}
	static bool route(ib_qp *, const ib_send_wr &, queue::ManagementRoute &) { return false; }
	static queue::Destination destination(const ib_send_wr &)
	{
		static constinit queue::AddressHandle nowhere{};
		return {nowhere, QpNumber{}, 0};
	}
};

constexpr u32 qp_number = 0x4a;
constexpr queue::Limits limits{queue::Format::connectx, 16351, 32};
constexpr auto geometry = *queue::plan_qp(limits, {queue::Transport::rc, 90, 4, 2, 2});
constexpr auto cq_geometry = *queue::plan_cq(1000, 255, 64);
static_assert(geometry.send.bytes() > page_size && cq_geometry.bytes() > page_size);

// An RC QP and its CQ, on a ConnectX-3 that is plain memory.
class Queues : Pinned {
public:
	static Result<Box<Queues>> create()
	{
		auto queues = TRY(make<Queues>());
		TRY(queues->start());
		return queues;
	}

	const Be32 *send_wqe(u32 index) const { return wqe(geometry.send, index); }
	const Be32 *receive_wqe(u32 index) const { return wqe(geometry.receive, index); }
	u32 doorbell() const { return uar_[0x14 / sizeof(Be32)].value(); }
	u32 receive_record() const { return records_[0].value(); }

	void complete(hw::connectx::Cqe cqe)
	{
		using hw::connectx::Cqe;
		cqe.set(Cqe::qp, QpNumber{qp_number}).set(Cqe::owner, (produced_ & cq_geometry.depth) != 0);
		cqe_at(produced_++) = cqe;
	}

	ib_qp owner{};
	queue::QueuePair<Kernel> qp;
	queue::CompletionQueue<Kernel> cq;

private:
	Status start()
	{
		TRY(device_.start());
		work_ring_ = TRY(PagedBuffer::create(device_.dma(), geometry.bytes));
		completion_ring_ = TRY(PagedBuffer::create(device_.dma(), cq_geometry.bytes()));
		const Kernel::Uar uar{reinterpret_cast<u8 *>(uar_.data())};
		cq.init({limits.format, cq_geometry, completion_ring_.view(), uar, &records_[2], nullptr,
			 &table_});
		for (u32 index = 0; index < cq_geometry.depth; ++index)
			cqe_at(index).set(hw::connectx::Cqe::owner, true);

		qp.init({.format = limits.format,
			 .geometry = geometry,
			 .number = QpNumber{qp_number},
			 .owner = &owner,
			 .buffer = work_ring_.view(),
			 .uar = uar,
			 .ids = ids_.data(),
			 .receive_record = records_.data(),
			 .send_cq = &cq,
			 .receive_cq = &cq});
		qp.enter(queue::QpState{IB_QPS_RTS});
		entry_ = TRY(table_.insert(qp_number, qp));
		return {};
	}

	const Be32 *wqe(const queue::RingGeometry &ring, u32 index) const
	{
		return static_cast<Be32 *>(
			work_ring_.view().at(ring.offset + (index % ring.depth << ring.log_stride)));
	}

	hw::connectx::Cqe &cqe_at(u32 counter)
	{
		const u32 end = (counter % cq_geometry.depth + 1) * cq_geometry.entry_size;
		return *static_cast<hw::connectx::Cqe *>(completion_ring_.view().at(end - hw::cqe_size));
	}

	TestDevice device_;
	PagedBuffer work_ring_;
	PagedBuffer completion_ring_;
	alignas(u64) std::array<Be32, 16> uar_{};
	alignas(u64) std::array<Be32, 4> records_{};
	std::array<u64, geometry.id_count()> ids_{};
	Kernel::QpTable table_;
	Kernel::QpTable::Entry entry_;
	u32 produced_ = 0;
};

void expect_dwords(const Be32 *actual, std::initializer_list<u32> expected)
{
	for (const u32 dword : expected)
		EXPECT_EQ(actual++->value(), dword);
}

int post(Queues &queues, const ib_send_wr &request)
{
	const ib_send_wr *refused = nullptr;
	const int error = raw(queues.qp.post_send(&request, &refused));
	EXPECT(error == 0 || refused == &request);
	return error;
}

Status an_rdma_write_has_the_bytes_that_the_card_expects()
{
	const auto queues = TRY(Queues::create());
	ib_sge entries[] = {{0x1122334455667788, 0x100, 0xaaaa}, {0x1000, 1, 0xbbbb}};
	const ib_rdma_wr write{.wr = {.sg_list = entries,
				      .num_sge = 2,
				      .opcode = IB_WR_RDMA_WRITE_WITH_IMM,
				      .send_flags = IB_SEND_SIGNALED,
				      .ex = {__be32{Be32{0xdeadbeef}.stored()}}},
			       .remote_addr = 0x0102030405060708,
			       .rkey = 0xcccc};
	EXPECT_EQ(post(*queues, write.wr), 0);

	const Be32 *wqe = queues->send_wqe(0);
	expect_dwords(wqe, {0x09, 4, 0x0c, 0xdeadbeef});
	expect_dwords(wqe + 4, {0x01020304, 0x05060708, 0xcccc, 0});
	expect_dwords(wqe + 8, {0x100, 0xaaaa, 0x11223344, 0x55667788, 1, 0xbbbb, 0, 0x1000});
	EXPECT_EQ(queues->doorbell(), qp_number << 8);
	return {};
}

Status a_short_receive_ends_its_list_and_completes_in_place()
{
	using hw::connectx::Cqe;
	const auto queues = TRY(Queues::create());
	ib_sge entry{0x2000, 64, 0xaaaa};
	ib_recv_wr request{.sg_list = &entry, .num_sge = 1};
	request.wr_id = 77;
	const ib_recv_wr *refused = nullptr;
	EXPECT_EQ(queues->qp.post_receive(&request, &refused), 0);
	expect_dwords(queues->receive_wqe(0), {64, 0xaaaa, 0, 0x2000, 0, 0x100});
	EXPECT_EQ(queues->receive_record(), 1);

	queues->complete(Cqe{}.set(Cqe::opcode, raw(hw::connectx::ReceiveOpcode::send_immediate))
				 .set(Cqe::byte_count, 33)
				 .set(Cqe::immediate, 0x01020304));
	ib_wc completion{};
	EXPECT_EQ(queues->cq.poll(1, &completion), 1);
	EXPECT(completion.qp == &queues->owner);
	EXPECT_EQ(completion.wr_id, 77);
	EXPECT_EQ(completion.opcode, IB_WC_RECV);
	EXPECT_EQ(completion.byte_len, 33);
	EXPECT_EQ(completion.wc_flags, IB_WC_WITH_IMM);
	EXPECT_EQ(Be32::from_stored(raw(completion.ex.imm_data)).value(), 0x01020304);
	return {};
}

Status both_rings_cross_pages_and_laps()
{
	using hw::connectx::Cqe;
	const auto queues = TRY(Queues::create());
	for (u32 counter = 0; counter < 3 * cq_geometry.depth; ++counter) {
		ib_send_wr send{.opcode = IB_WR_SEND, .send_flags = IB_SEND_SIGNALED};
		send.wr_id = counter;
		EXPECT_EQ(post(*queues, send), 0);
		EXPECT_EQ(queues->send_wqe(counter)->value(),
			  (counter & geometry.send.depth ? 1U << 31 : 0) | 0x0a);

		ib_wc completion{};
		EXPECT_EQ(queues->cq.poll(1, &completion), 0);
		queues->complete(
			Cqe{}.set(Cqe::is_send, true).set(Cqe::opcode, 0x0a).set(Cqe::wqe_counter, counter));
		EXPECT_EQ(queues->cq.poll(1, &completion), 1);
		EXPECT_EQ(completion.wr_id, counter);
	}
	return {};
}

Status a_full_queue_and_a_reset_qp_refuse_a_post()
{
	const auto queues = TRY(Queues::create());
	const ib_send_wr send{.opcode = IB_WR_SEND};
	for (u32 count = 0; count < geometry.send.capacity; ++count)
		EXPECT_EQ(post(*queues, send), 0);
	EXPECT_EQ(post(*queues, send), ENOMEM);
	queues->qp.enter(queue::QpState::reset);
	EXPECT_EQ(post(*queues, send), EINVAL);
	return {};
}

// A reset closes the QP first, and may then have to wait for a poll to end.
Status a_closed_qp_completes_until_it_is_purged()
{
	using hw::connectx::Cqe;
	const auto queues = TRY(Queues::create());
	ib_recv_wr request{};
	request.wr_id = 77;
	const ib_recv_wr *refused = nullptr;
	EXPECT_EQ(queues->qp.post_receive(&request, &refused), 0);
	queues->complete(Cqe{}.set(Cqe::opcode, raw(hw::connectx::ReceiveOpcode::send)));

	queues->qp.send.shut(queue::Gate::closed);
	ib_wc completion{};
	EXPECT_EQ(queues->cq.poll(1, &completion), 1);
	EXPECT_EQ(completion.wr_id, 77);
	return {};
}

SUITE(queues, CASE(an_rdma_write_has_the_bytes_that_the_card_expects),
      CASE(a_short_receive_ends_its_list_and_completes_in_place), CASE(both_rings_cross_pages_and_laps),
      CASE(a_full_queue_and_a_reset_qp_refuse_a_post), CASE(a_closed_qp_completes_until_it_is_purged));

} // namespace
} // namespace ridge::test
