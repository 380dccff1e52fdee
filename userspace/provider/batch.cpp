// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <algorithm>

#include "objects.hpp"

namespace ridge::provider {

Status Batch::allocate(queue::Format format, const queue::QpGeometry &geometry, u64 operations)
{
	static_assert(IBV_QP_EX_WITH_SEND_WITH_INV == queue::set_of(queue::Operation::send_invalidate));
	const u64 allowed = queue::allowed_operations<Env>(format, geometry.transport, false);
	TRY(require((operations & ~allowed) == 0, EOPNOTSUPP));
	clear();
	capacity = geometry.send.capacity;
	space_size = geometry.max_send_size;
	TRY(others.allocate(capacity + 1));
	return spaces.allocate(std::size_t{capacity} * space_size);
}

RIDGE_HOT ibv_send_wr &Batch::add_another()
{
	Item &item = others.data()[std::min(count++ - 1, capacity)];
	std::exchange(newest, &item)->request.next = &item.request;
	item.request.sg_list = &item.entry;
	return item.request;
}

void Batch::clear()
{
	count = 0;
	newest = &first;
	first.request.next = nullptr;
	first.request.sg_list = &first.entry;
}

namespace {

// The functions that build a request are the same for every format. They check nothing but their own room.

Batch &batch_of(ibv_qp_ex *qp)
{
	return as<Qp>(qp).batch;
}

// `fill` adds what the opcode needs.
template <ibv_wr_opcode opcode, auto fill, class... Arguments> struct Builder {
	static void build(ibv_qp_ex *qp, Arguments... arguments)
	{
		Batch &batch = batch_of(qp);
		if (batch.count == 0) [[likely]]
			return begin(qp, batch.add_first(), arguments...);
		begin(qp, batch.add_another(), arguments...);
	}

	RIDGE_HOT static void begin(ibv_qp_ex *qp, ibv_send_wr &request, Arguments... arguments)
	{
		request.wr_id = qp->wr_id;
		request.send_flags = qp->wr_flags & ~IBV_SEND_INLINE;
		request.num_sge = 0;
		request.opcode = opcode;
		fill(request, arguments...);
	}
};

template <ibv_wr_opcode opcode, auto fill, class... Arguments>
void offer(void (*&function)(ibv_qp_ex *, Arguments...))
{
	function = Builder<opcode, fill, Arguments...>::build;
}

void with_nothing(ibv_send_wr &) {}

// Or a key to invalidate, which has the same place.
void with_immediate(ibv_send_wr &request, u32 value)
{
	request.imm_data = value;
}

void with_remote(ibv_send_wr &request, u32 key, u64 address)
{
	request.wr.rdma.remote_addr = address;
	request.wr.rdma.rkey = key;
}

void with_remote_and_immediate(ibv_send_wr &request, u32 key, u64 address, u32 value)
{
	with_remote(request, key, address);
	with_immediate(request, value);
}

void with_swap(ibv_send_wr &request, u32 key, u64 address, u64 compare, u64 swap)
{
	request.wr.atomic = {address, compare, swap, key};
}

void with_addend(ibv_send_wr &request, u32 key, u64 address, u64 addend)
{
	request.wr.atomic = {address, addend, 0, key};
}

void with_binding(ibv_send_wr &request, ibv_mw *window, u32 key, const ibv_mw_bind_info *range)
{
	request.bind_mw = {window, key, *range};
}

void set_entry(ibv_qp_ex *qp, u32 key, uint64_t address, u32 length)
{
	Batch::Item &item = *batch_of(qp).newest;
	item.entry = {address, length, key};
	item.request.num_sge = 1;
}

// No queue takes this many entries, so the batch will fail.
void spoil(Batch &batch)
{
	batch.newest->request.num_sge = -1;
}

void set_entries(ibv_qp_ex *qp, std::size_t count, const ibv_sge *entries)
{
	Batch &batch = batch_of(qp);
	if (count == 1)
		return set_entry(qp, entries->lkey, entries->addr, entries->length);
	if (!batch.space() || count > batch.space_size / sizeof(ibv_sge))
		return spoil(batch);
	batch.newest->request.sg_list = reinterpret_cast<ibv_sge *>(batch.space());
	batch.newest->request.num_sge = static_cast<int>(count);
	std::copy_n(entries, count, batch.newest->request.sg_list);
}

// The caller may reuse its buffers at once.
void set_inline_pieces(ibv_qp_ex *qp, std::size_t count, const ibv_data_buf *pieces)
{
	Batch &batch = batch_of(qp);
	u8 *const space = batch.space();
	u32 bytes = 0;
	for (const ibv_data_buf &piece : std::span{pieces, count}) {
		if (!space || piece.length > batch.space_size - bytes)
			return spoil(batch);
		std::copy_n(static_cast<const u8 *>(piece.addr), piece.length, space + bytes);
		bytes += piece.length;
	}
	set_entry(qp, 0, reinterpret_cast<u64>(space), bytes);
	batch.newest->request.send_flags |= IBV_SEND_INLINE;
}

void set_inline(ibv_qp_ex *qp, void *data, std::size_t length)
{
	const ibv_data_buf piece{data, length};
	set_inline_pieces(qp, 1, &piece);
}

template <bool is_locked> void start(ibv_qp_ex *qp)
{
	if constexpr (is_locked)
		batch_of(qp).lock.lock();
}

void abort(ibv_qp_ex *qp)
{
	Batch &batch = batch_of(qp);
	batch.clear();
	batch.lock.unlock();
}

template <class Writer> class Completer {
	using Poster = queue::Poster<Env, Writer>;

public:
	template <bool is_locked> static int complete(ibv_qp_ex *verbs)
	{
		Batch &batch = batch_of(verbs);
		auto &queue = as<Qp>(verbs).data_path.send;
		if (batch.count != 1 || !Writer::template is<queue::Shape::plain>(queue, batch.first.request))
			[[unlikely]]
			return complete_any(verbs);
		batch.count = 0;
		const auto error = Poster::template post_one<queue::Shape::plain>(queue, &batch.first.request,
										  &batch.refused);
		if constexpr (is_locked)
			batch.lock.unlock();
		return raw(error);
	}

	[[gnu::noinline]] static int complete_any(ibv_qp_ex *verbs)
	{
		const queue::Error error = post(batch_of(verbs), as<Qp>(verbs).data_path.send);
		abort(verbs);
		return raw(error);
	}

	static auto choose(bool is_locked) { return is_locked ? complete<true> : complete<false>; }

private:
	// All or nothing.
	static queue::Error post(Batch &batch, queue::SendQueue<Env> &queue)
	{
		if (batch.count == 0)
			return queue::Error::none;
		// Those beyond the capacity were not kept.
		if (batch.count > batch.capacity)
			return queue::Error::full;
		if (batch.count == 1)
			return Poster::post(queue, &batch.first.request, &batch.refused);
		batch.newest->request.next = nullptr;
		return Poster::post_all(queue, &batch.first.request, batch.count);
	}
};

} // namespace

void offer_batches(Qp &qp, queue::Format format, bool is_locked)
{
	ibv_qp_ex &verbs = qp.qp_ex;
	verbs.wr_start = is_locked ? start<true> : start<false>;
	verbs.wr_abort = abort;
	queue::with_hardware<Env>(format, [&]<class Hardware>(Hardware) {
		if (qp.geometry.transport == queue::Transport::ud)
			verbs.wr_complete =
				Completer<queue::SendWriterFor<Env, Hardware, queue::DatagramBody>>::choose(
					is_locked);
		else
			verbs.wr_complete =
				Completer<queue::SendWriterFor<Env, Hardware, queue::ConnectedBody>>::choose(
					is_locked);
	});

	offer<IBV_WR_SEND, with_nothing>(verbs.wr_send);
	offer<IBV_WR_SEND_WITH_IMM, with_immediate>(verbs.wr_send_imm);
	offer<IBV_WR_SEND_WITH_INV, with_immediate>(verbs.wr_send_inv);
	offer<IBV_WR_RDMA_WRITE, with_remote>(verbs.wr_rdma_write);
	offer<IBV_WR_RDMA_WRITE_WITH_IMM, with_remote_and_immediate>(verbs.wr_rdma_write_imm);
	offer<IBV_WR_RDMA_READ, with_remote>(verbs.wr_rdma_read);
	offer<IBV_WR_ATOMIC_CMP_AND_SWP, with_swap>(verbs.wr_atomic_cmp_swp);
	offer<IBV_WR_ATOMIC_FETCH_AND_ADD, with_addend>(verbs.wr_atomic_fetch_add);
	offer<IBV_WR_LOCAL_INV, with_immediate>(verbs.wr_local_inv);
	offer<IBV_WR_BIND_MW, with_binding>(verbs.wr_bind_mw);

	verbs.wr_set_sge = set_entry;
	verbs.wr_set_sge_list = set_entries;
	verbs.wr_set_inline_data = set_inline;
	verbs.wr_set_inline_data_list = set_inline_pieces;
	verbs.wr_set_ud_addr = [](ibv_qp_ex *self, ibv_ah *ah, u32 remote_qp, u32 qkey) {
		batch_of(self).newest->request.wr.ud = {ah, remote_qp, qkey};
	};
	verbs.wr_set_xrc_srqn = [](ibv_qp_ex *self, u32 srq) {
		batch_of(self).newest->request.qp_type.xrc.remote_srqn = srq;
	};
	qp.comp_mask |= VERBS_QP_EX;
}

} // namespace ridge::provider
