// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ibv_start_poll() and its kin.
#include "objects.hpp"

namespace ridge::provider {

namespace {

template <class Hardware, bool is_locked> class Session {
	using Poller = queue::Poller<Env, Hardware>;

public:
	// A session that fails to start is not ended by the caller.
	static int start(ibv_cq_ex *verbs, ibv_poll_cq_attr *attributes)
	{
		if (attributes->comp_mask != 0) [[unlikely]]
			return EINVAL;
		Cq &cq = as<Cq>(verbs);
		if constexpr (is_locked) {
			if (Poller::is_idle(cq.data_path.ring()))
				return ENOENT;
			cq.data_path.ring().lock.lock();
		}
		return take<true>(cq);
	}

	static int next(ibv_cq_ex *verbs) { return take<false>(as<Cq>(verbs)); }

	static void end(ibv_cq_ex *verbs)
	{
		auto &ring = as<Cq>(verbs).data_path.ring();
		Hardware::Reader::publish_index(ring, ring.consumed);
		if constexpr (is_locked)
			ring.lock.unlock();
	}

private:
	// Sends come first, in code that needs few registers.
	template <bool is_first> RIDGE_HOT static int take(Cq &cq)
	{
		return take_plain<Poller::sends>(cq) ? 0 : take_other(cq, is_first);
	}

	template <typename Poller::Kinds kinds> RIDGE_HOT static bool take_plain(Cq &cq)
	{
		auto &ring = cq.data_path.ring();
		auto cursor = ring.cursor();
		if (!Poller::template take_plain<kinds>(ring, cursor, cq.current))
			return false;
		cq.cq_ex.wr_id = cq.current.wr_id;
		cq.cq_ex.status = IBV_WC_SUCCESS;
		ring.commit(cursor);
		return true;
	}

	[[gnu::noinline]] static int take_other(Cq &cq, bool is_first)
	{
		auto &ring = cq.data_path.ring();
		if (Poller::is_drained(ring, ring.cursor())) {
			if (is_first && is_locked)
				ring.lock.unlock();
			return ENOENT;
		}
		return take_plain<Poller::all>(cq) ? 0 : take_any(cq, is_first);
	}

	[[gnu::noinline]] static int take_any(Cq &cq, bool is_first)
	{
		if (!Poller::take_any(cq.data_path.ring(), cq.current)) {
			if (is_first)
				end(&cq.cq_ex);
			return ENOENT;
		}
		cq.cq_ex.wr_id = cq.current.wr_id;
		cq.cq_ex.status = cq.current.status;
		return 0;
	}
};

template <class Polling> void offer(ibv_cq_ex &cq)
{
	cq.start_poll = Polling::start;
	cq.next_poll = Polling::next;
	cq.end_poll = Polling::end;
}

template <auto member, class Value> Value read_current(ibv_cq_ex *cq)
{
	return as<Cq>(cq).current.*member;
}

// The card leaves the entry alone until the session ends.
uint64_t read_timestamp(ibv_cq_ex *cq)
{
	const auto &ring = as<Cq>(cq).data_path.ring();
	return queue::connectx::Reader<Env>::timestamp(ring.entries.cqe(ring.consumed - 1));
}

} // namespace

void offer_extended_polling(ibv_cq_ex &cq, queue::Format format, bool has_ethernet, bool is_locked)
{
	queue::with_polling_hardware<Env>(format, has_ethernet, [&]<class Hardware>(Hardware) {
		is_locked ? offer<Session<Hardware, true>>(cq) : offer<Session<Hardware, false>>(cq);
	});
	cq.read_opcode = read_current<&ibv_wc::opcode>;
	cq.read_vendor_err = read_current<&ibv_wc::vendor_err>;
	cq.read_byte_len = read_current<&ibv_wc::byte_len>;
	cq.read_imm_data = read_current<&ibv_wc::imm_data>;
	cq.read_qp_num = read_current<&ibv_wc::qp_num>;
	cq.read_src_qp = read_current<&ibv_wc::src_qp>;
	cq.read_wc_flags = read_current<&ibv_wc::wc_flags>;
	cq.read_slid = read_current<&ibv_wc::slid>;
	cq.read_sl = read_current<&ibv_wc::sl>;
	cq.read_dlid_path_bits = read_current<&ibv_wc::dlid_path_bits>;
	if (format == queue::Format::connectx)
		cq.read_completion_ts = read_timestamp;
}

} // namespace ridge::provider
