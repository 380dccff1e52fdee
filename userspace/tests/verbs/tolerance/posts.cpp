// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Work requests and address handles. One works only if it completes without an error and its data arrives.
#include <algorithm>
#include <functional>
#include <numeric>

#include "trial.hpp"

namespace ridge::test {
namespace {

constexpr ibv_qp_cap usual_sizes{4, 4, 4, 4, 64};
// After this long a request counts as lost.
constexpr std::chrono::seconds wait_limit{3};

Outcome completion_of(const Cq &cq, ibv_wc_status wanted = IBV_WC_SUCCESS)
{
	check(ibv_req_notify_cq(cq.cq.get(), 0), "arm a CQ");
	std::optional<ibv_wc> done;
	while (!(done = cq.poll()) && cq.take_event(wait_limit))
		check(ibv_req_notify_cq(cq.cq.get(), 0), "arm a CQ");
	if (!done)
		return "fails to complete";
	return done->status == wanted ? works : std::format("fails with {}", ibv_wc_status_str(done->status));
}

bool is_one_of(int opcode, std::initializer_list<int> some)
{
	return std::ranges::count(some, opcode) != 0;
}

// What outlasts a trial.
struct Site {
	explicit Site(const Port &port)
		: port(port), source(port.pd.get(), page_size),
		  target(port.pd.get(), page_size, full_access | IBV_ACCESS_MW_BIND), sends(port, 64),
		  receives(port, 64),
		  domain(port.limits.device_cap_flags & IBV_DEVICE_XRC ? open_xrc_domain(port) : nullptr)
	{
	}

	const Port &port;
	Memory source, target;
	Cq sends, receives;
	Owned<ibv_xrcd> domain;
};

// Two fresh QPs, and a good send from one to the other, which a trial then spoils.
class Link {
public:
	Link(Site &site, ibv_qp_type type, ibv_qp_cap sizes = usual_sizes, bool shares = false)
		: site_(site), port_(site.port)
	{
		const bool is_xrc = type == IBV_QPT_XRC_SEND;
		if (is_xrc)
			srq_ = create_xrc_srq(port_, site.domain.get(), site.receives.cq.get(), 4, 4);
		else if (shares)
			srq_ = create_srq(port_, 4, 4);
		sender.reset(try_create_qp(port_, type, site.sends.cq.get(), sizes));
		receiver = own(try_create_qp(port_, is_xrc ? IBV_QPT_XRC_RECV : type, site.receives.cq.get(),
					     usual_sizes, site.domain.get(), srq_.get()),
			       "create a QP");
		std::iota(site.source.bytes.begin(), site.source.bytes.end(), 1);
		std::ranges::fill(site.target.bytes, 0);
		address = port_.path_to(port_.address);
		gather(1, 8);
		scatter.push_back(site.target.entry(0, page_size));
		if (is_xrc)
			send.qp_type.xrc.remote_srqn = number_of(srq_.get());
	}

	void gather(u32 count, u32 length)
	{
		entries.assign(count + 1, {});
		for (u32 index = 0; index < count; ++index)
			entries[index] = site_.source.entry(index * length, length);
		send.sg_list = entries.data();
		send.num_sge = static_cast<int>(count);
	}

	// The send is posted in the first state, and the receive in the second. Then both QPs go to RTS.
	Outcome run(ibv_qp_state sending = IBV_QPS_RTS, ibv_qp_state receiving = IBV_QPS_RTS)
	{
		if (!sender)
			return "refused its QP";
		if (const Outcome aimed = aim(); aimed != works)
			return aimed;
		move(receiver, receiving);
		if (const int error = post_receive())
			return outcome_of(error);
		if (receiving == IBV_QPS_ERR)
			return completion_of(site_.receives, IBV_WC_WR_FLUSH_ERR);
		start(receiver);

		move(sender, sending);
		bind_window();
		if (const int error = post(sender, send))
			return outcome_of(error);
		if (sending == IBV_QPS_ERR)
			return completion_of(site_.sends, IBV_WC_WR_FLUSH_ERR);
		start(sender);
		// A doorbell that rang too early is made up for by the next.
		if (sending != IBV_QPS_RTS)
			nudge();
		const Outcome sent = completion_of(site_.sends);
		return sent == works ? arrival() : sent;
	}

private:
	static int post(const Owned<ibv_qp> &qp, ibv_send_wr request)
	{
		ibv_send_wr *refused = nullptr;
		return ibv_post_send(qp.get(), &request, &refused);
	}

	int post_receive()
	{
		ibv_recv_wr request{.sg_list = scatter.data(), .num_sge = receive_entries},
			*refused = nullptr;
		return srq_ && !avoids_srq ? ibv_post_srq_recv(srq_.get(), &request, &refused)
					   : ibv_post_recv(receiver.get(), &request, &refused);
	}

	void move(const Owned<ibv_qp> &qp, ibv_qp_state state) const
	{
		bring_to(qp.get(), state,
			 usual_attributes(port_, (qp == sender ? receiver : sender)->qp_num));
	}

	void start(const Owned<ibv_qp> &qp) const
	{
		qp->state == IBV_QPS_SQD ? enter_state(qp.get(), IBV_QPS_RTS) : move(qp, IBV_QPS_RTS);
	}

	void nudge() const
	{
		ibv_send_wr empty = send;
		empty.num_sge = 0;
		empty.send_flags = 0;
		if (sender->qp_type != IBV_QPT_UD) {
			empty.opcode = IBV_WR_RDMA_WRITE;
			empty.wr.rdma = {site_.target.address(), site_.target.region->rkey};
		}
		post(sender, empty);
	}

	Outcome aim()
	{
		const Memory &target = site_.target;
		if (sender->qp_type == IBV_QPT_UD) {
			ah_.reset(ibv_create_ah(port_.pd.get(), &address));
			if (!ah_)
				return std::format("refused {}", errno);
			send.wr.ud = {ah_.get(), receiver->qp_num | stray_qp_bits, test_qkey};
		} else if (is_one_of(send.opcode, {IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WR_ATOMIC_FETCH_AND_ADD})) {
			send.wr.atomic = {target.address(), 0, 0, target.region->rkey};
		} else {
			send.wr.rdma = {target.address(), target.region->rkey};
		}
		return works;
	}

	// The requests that change a key get one, if the card and the transport have windows.
	void bind_window()
	{
		if (!is_one_of(send.opcode, {IBV_WR_BIND_MW, IBV_WR_LOCAL_INV, IBV_WR_SEND_WITH_INV}))
			return;
		window_.reset(ibv_alloc_mw(port_.pd.get(), IBV_MW_TYPE_2));
		if (!window_)
			return;
		const u32 key = ibv_inc_rkey(window_->rkey);
		send.bind_mw = {
			window_.get(),
			key,
			{site_.target.region.get(), site_.target.address(), 8, IBV_ACCESS_REMOTE_READ}};
		send.invalidate_rkey = key;
		const bool is_remote = send.opcode == IBV_WR_SEND_WITH_INV;
		const auto &binder = is_remote ? receiver : sender;
		if (send.opcode == IBV_WR_BIND_MW || binder->qp_type == IBV_QPT_UD ||
		    binder->qp_type == IBV_QPT_XRC_RECV)
			return;
		ibv_send_wr bind{.opcode = IBV_WR_BIND_MW, .send_flags = IBV_SEND_SIGNALED};
		bind.bind_mw = send.bind_mw;
		check(post(binder, bind), "bind a window");
		require(completion_of(is_remote ? site_.receives : site_.sends) == works,
			"a window was not bound");
	}

	Outcome arrival() const
	{
		const bool is_send =
			is_one_of(send.opcode, {IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_SEND_WITH_INV});
		if (is_send || send.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
			if (const Outcome received = completion_of(site_.receives); received != works)
				return received;
		} else if (send.opcode != IBV_WR_RDMA_READ &&
			   (send.opcode != IBV_WR_RDMA_WRITE || sender->qp_type == IBV_QPT_UC)) {
			return works;
		}
		if (address.is_global &&
		    !std::ranges::equal(site_.target.bytes.subspan(offsetof(ibv_grh, sgid), sizeof(ibv_gid)),
					port_.address.gid.raw))
			return "fails with a source GID that is not the port's";
		u32 length = 0;
		for (const ibv_sge &entry : entries)
			length += entry.length;
		const auto arrived = site_.target.bytes.subspan(sender->qp_type == IBV_QPT_UD ? grh_size : 0);
		return length <= arrived.size() && std::ranges::equal(arrived.first(length),
								      site_.source.bytes.first(length))
			       ? works
			       : "fails with wrong data";
	}

	Site &site_;
	const Port &port_;
	Owned<ibv_srq> srq_;
	Owned<ibv_ah> ah_;

public:
	Owned<ibv_qp> sender, receiver;
	ibv_send_wr send{.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
	std::vector<ibv_sge> entries, scatter;
	ibv_ah_attr address{};
	u32 stray_qp_bits = 0;
	int receive_entries = 1;
	bool avoids_srq = false;

private:
	Owned<ibv_mw> window_;
};

void try_states(Site &site, const Kind &kind)
{
	for (const State &state : states) {
		report(std::format("post_send {} in {}", kind.name, state.name),
		       Link{site, kind.type}.run(state.value));
		if (kind.type != IBV_QPT_XRC_SEND)
			report(std::format("post_recv {} in {}", kind.name, state.name),
			       Link{site, kind.type}.run(IBV_QPS_RTS, state.value));
	}
	// The same on an XRC target crashes the stock provider.
	if (kind.type == IBV_QPT_XRC_SEND)
		return;
	Link link{site, kind.type, usual_sizes, true};
	link.avoids_srq = true;
	report(std::format("post_recv {} on an SRQ", kind.name), link.run());
}

void try_opcodes(Site &site, const Kind &kind)
{
	constexpr u32 unknown = ~0U << 5;
	for (const int opcode : {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 14, 15, 32, -1}) {
		for (const u32 flags : {0U, u32{IBV_SEND_FENCE | IBV_SEND_SOLICITED}, u32{IBV_SEND_INLINE},
					u32{IBV_SEND_IP_CSUM}, unknown}) {
			for (const u32 count : {0, 1}) {
				Link link{site, kind.type};
				link.send.opcode = static_cast<ibv_wr_opcode>(opcode);
				link.send.send_flags |= flags;
				link.gather(count, 8);
				report(std::format("post_send {} opcode {} flags {:#x} entries {}", kind.name,
						   opcode, flags, count),
				       link.run());
			}
		}
	}
}

void try_data(Site &site, const Kind &kind, ibv_wr_opcode opcode)
{
	const std::string name = std::format("post_send {} opcode {}", kind.name, raw(opcode));
	const auto attempt = [&](ibv_qp_cap sizes, u32 count, u32 length, u32 flags) {
		Link link{site, kind.type, sizes};
		link.send.opcode = opcode;
		link.send.send_flags |= flags;
		link.gather(count, length);
		return link.run();
	};
	for (const u32 demanded : {0, 1, 27, 32})
		for (const u32 count : {2, 3, 4, 5, 27, 28, 31, 33, 59, 60, 61, 62, 63})
			report(std::format("{} room for {} entries {}", name, demanded, count),
			       attempt({1, 1, demanded, 1, 0}, count, 4, 0));
	for (const u32 demanded : {0, 400, 500})
		for (const u32 length : {28,  29,  60,	61,  420, 421, 448, 449, 460, 461,
					 884, 885, 900, 901, 912, 913, 928, 929, 972, 973})
			report(std::format("{} room for {} inline {}", name, demanded, length),
			       attempt({1, 1, 1, 1, demanded}, 1, length, IBV_SEND_INLINE));
	for (const u32 flags : {0U, u32{IBV_SEND_INLINE}})
		report(std::format("{} flags {:#x} empty entries", name, flags),
		       attempt(usual_sizes, 2, 0, flags));

	Link link{site, kind.type};
	link.send.opcode = opcode;
	link.entries[0].length = 0x80000008;
	report(name + " entry over 2 GiB", link.run());
}

void try_receives(Site &site, const Kind &kind, bool shares)
{
	for (const int count : {-1, 0, 1, 4, 5, 7, 8}) {
		Link link{site, kind.type, usual_sizes, shares};
		link.scatter.resize(8, link.scatter[0]);
		link.receive_entries = count;
		report(std::format("{} {} entries {}", shares ? "post_srq_recv" : "post_recv", kind.name,
				   count),
		       link.run());
	}
}

void try_addresses(Site &site)
{
	const auto vary = [&](const char *name, std::initializer_list<u32> values, auto set) {
		for (const u32 value : values) {
			for (const bool with_grh : {false, true}) {
				Link link{site, IBV_QPT_UD};
				link.address = site.port.path_to(site.port.address, with_grh);
				set(link, value);
				report(std::format("create_ah grh {:d} {} {:#x}", with_grh, name, value),
				       link.run());
			}
		}
	};
#define VARY(member, ...) \
	vary(#member, {__VA_ARGS__}, [](Link &link, u32 value) { link.address.member = value; })
	VARY(sl, 7, 16, 0xf1);
	VARY(src_path_bits, 127, 128);
	VARY(static_rate, 1, 2, 3, 10, 11, 24, 255);
	VARY(port_num, 0, 3, 255);
	VARY(grh.flow_label, 0xfffff, 0x100000);
	VARY(grh.sgid_index, 31, 255);
	VARY(grh.hop_limit, 0, 255);
	VARY(grh.traffic_class, 255);
#undef VARY
	vary("remote_qpn", {0xff000000}, [](Link &link, u32 value) { link.stray_qp_bits = value; });
}

} // namespace

void try_posts(const Port &port)
{
	Site site{port};
	for (const Kind &kind : kinds_of_qp(port)) {
		if (kind.type == IBV_QPT_XRC_RECV)
			continue;
		try_states(site, kind);
		try_opcodes(site, kind);
		try_data(site, kind, IBV_WR_SEND);
		if (kind.type == IBV_QPT_RC)
			try_data(site, kind, IBV_WR_RDMA_WRITE);
		try_receives(site, kind, false);
		try_receives(site, kind, true);
	}
	try_addresses(site);
}

} // namespace ridge::test
