// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "side.hpp"

#include <algorithm>
#include <cstring>

#include "extras.hpp"

namespace ridge::test {

namespace {

void expect_field(const Transfer &transfer, const char *field, u64 found, u64 expected)
{
	if (found != expected)
		throw std::runtime_error(transfer.describe() + ": " + field + " is " + std::to_string(found) +
					 ", not " + std::to_string(expected));
}

ibv_wc_opcode completed_as(ibv_wr_opcode opcode)
{
	switch (opcode) {
	case IBV_WR_RDMA_WRITE:
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		return IBV_WC_RDMA_WRITE;
	case IBV_WR_RDMA_READ:
		return IBV_WC_RDMA_READ;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
		return IBV_WC_COMP_SWAP;
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		return IBV_WC_FETCH_ADD;
	default:
		return IBV_WC_SEND;
	}
}

void check_send(const Transfer &transfer, const ibv_wc &completion)
{
	expect_field(transfer, "the send completion's opcode", completion.opcode,
		     completed_as(transfer.opcode));
	if (completion.opcode != IBV_WC_SEND && completion.opcode != IBV_WC_RDMA_WRITE)
		expect_field(transfer, "the length read", completion.byte_len, transfer.length);
}

void check_receive(const Port &port, const Transfer &transfer, const ibv_wc &completion, u32 header_size)
{
	// Linux's rxe hands a process the kernel's flag, which has another value.
	constexpr u32 kernels_flag = 1 << 2;
	const u32 invalidation = IBV_WC_WITH_INV | kernels_flag * is_rxe(port);
	const bool is_write = transfer.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
	const bool has_immediate = is_write || transfer.opcode == IBV_WR_SEND_WITH_IMM;
	expect_field(transfer, "the receive completion's opcode", completion.opcode,
		     is_write ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV);
	expect_field(transfer, "the length received", completion.byte_len, header_size + transfer.length);
	expect_field(transfer, "the immediate flag", (completion.wc_flags & IBV_WC_WITH_IMM) != 0,
		     has_immediate);
	expect_field(transfer, "the invalidation flag", (completion.wc_flags & invalidation) != 0,
		     transfer.opcode == IBV_WR_SEND_WITH_INV);
	if (has_immediate)
		expect_field(transfer, "the immediate data", completion.imm_data, transfer.immediate);
}

u64 id_of(const Transfer &transfer)
{
	return reinterpret_cast<u64>(&transfer);
}

// The transfers that must complete, last first.
template <class Wanted>
std::vector<const Transfer *> awaited(const std::vector<Transfer> &transfers, Wanted wanted)
{
	std::vector<const Transfer *> found;
	for (auto transfer = transfers.rbegin(); transfer != transfers.rend(); ++transfer)
		if (wanted(*transfer))
			found.push_back(&*transfer);
	return found;
}

const Transfer *take_if_next(std::vector<const Transfer *> &pending, u64 id)
{
	if (pending.empty() || id_of(*pending.back()) != id)
		return nullptr;
	const Transfer *transfer = pending.back();
	pending.pop_back();
	return transfer;
}

bool touches(const Pieces &pieces, u32 offset)
{
	return std::ranges::any_of(pieces,
				   [=](const Piece &piece) { return offset - piece.offset < piece.length; });
}

std::string owner_of_byte(const Round &round, u32 side, u32 offset)
{
	for (const Transfer &transfer : round.from[1 - side])
		if (touches(transfer.receive, offset) || touches({transfer.remote}, offset))
			return "the target of an incoming " + transfer.describe();
	for (const Transfer &transfer : round.from[side])
		if (touches(transfer.local, offset))
			return "the local buffer of a " + transfer.describe();
	return "a guard byte";
}

} // namespace

// As small as a round allows, so that every ring goes round several times.
struct Side::Queues {
	Queues(const Port &port, const Group &group) : group(group), cq(port, 2 * requests_per_round)
	{
		if (group.extra == Extra::xrc) {
			domain = open_xrc_domain(port);
			srq = create_xrc_srq(port, domain.get(), cq.cq.get(), requests_per_round,
					     group.max_entries);
			target = create_xrc_target(port, domain.get());
		} else if (group.uses_srq) {
			srq = create_srq(port, requests_per_round, group.max_entries);
		}
		if (group.extra == Extra::window)
			window = own(ibv_alloc_mw(port.pd.get(), IBV_MW_TYPE_2), "allocate a window");

		ibv_qp_init_attr_ex attributes{.send_cq = cq.cq.get(),
					       .recv_cq = cq.cq.get(),
					       .srq = target ? nullptr : srq.get(),
					       .cap = {requests_per_round, srq ? 0 : requests_per_round,
						       group.max_entries, srq ? 0 : group.max_entries,
						       group.max_inline},
					       .qp_type = target ? IBV_QPT_XRC_SEND : group.transport,
					       .comp_mask = IBV_QP_INIT_ATTR_PD,
					       .pd = port.pd.get()};
		if (group.extra == Extra::wr_api)
			ask_for_wr_api(port, attributes);
		qp = own(ibv_create_qp_ex(port.context.get(), &attributes), "create a QP");
	}

	u32 receiving_qp() const { return (target ? target : qp)->qp_num; }

	Group group;
	Cq cq;
	Owned<ibv_xrcd> domain;
	Owned<ibv_srq> srq;
	Owned<ibv_ah> ah;
	Owned<ibv_qp> qp;
	Owned<ibv_qp> target; // XRC receives on a QP of its own
	Owned<ibv_mw> window;
	u32 peer_qp = 0;
	u32 peer_srq = 0;
	u32 peer_key = 0;
};

namespace {

std::string protocol_of(const Greeting &end)
{
	if (end.roce_version == 0)
		return "InfiniBand";
	return "RoCE v" + std::to_string(end.roce_version) +
	       (is_ipv4(end.address.gid) ? " over IPv4" : " over IPv6");
}

} // namespace

Side::Side(u32 number, const Port &port, Peer &peer, u64 seed)
	: number_(number), port_(port), peer_(peer), memory_(port.pd.get(), memory_size, access_for(port)),
	  ours_(greeting(seed)), theirs_(peer.exchange(ours_)), mtu_(std::min(ours_.mtu, theirs_.mtu)),
	  plan_(number == 1 ? seed : theirs_.seed)
{
	require(ours_.roce_version == theirs_.roce_version &&
			is_ipv4(ours_.address.gid) == is_ipv4(theirs_.address.gid),
		"the two ends differ: this one has " + protocol_of(ours_) + ", and the other " +
			protocol_of(theirs_));
	std::ranges::copy(plan_.expected(number_), memory_.bytes.begin());
}

std::string Side::remark() const
{
	if (ours_.mtu == theirs_.mtu || ours_.roce_version == 0)
		return {};
	return "the two ends differ in MTU: this one has " + std::to_string(128 << ours_.mtu) +
	       " and the other " + std::to_string(128 << theirs_.mtu) +
	       ". Programs that do not compare them will fail";
}

Greeting Side::greeting(u64 seed) const
{
	return {.seed = seed,
		.address = port_.address,
		.memory = memory_.address(),
		.mtu = port_.attributes.active_mtu,
		.max_entries = static_cast<u32>(std::min(port_.limits.max_sge, port_.limits.max_srq_sge)),
		.has_atomics = port_.limits.atomic_cap != IBV_ATOMIC_NONE,
		.roce_version = port_.roce_version,
		.extras = find_extras(port_, memory_)};
}

std::vector<Group> Side::groups() const
{
	// Scatter entries and inline bytes, chosen to give WQEs of each size from 64 to 512 bytes.
	constexpr std::array<std::array<u32, 2>, 4> shapes{{{2, 28}, {16, 400}, {6, 88}, {11, 180}}};

	std::vector<Group> groups;
	for (const ibv_qp_type transport : {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD}) {
		for (const bool uses_srq : {false, true}) {
			for (const bool has_grh : {false, true}) {
				if (!has_grh && port_.is_ethernet())
					continue;
				const auto [entries, inline_bytes] = shapes[2 * uses_srq + has_grh];
				groups.push_back({.transport = transport,
						  .uses_srq = uses_srq,
						  .has_grh = has_grh,
						  .max_entries = std::min(
							  {entries, ours_.max_entries, theirs_.max_entries}),
						  .max_inline = inline_bytes,
						  .mtu = 128U << mtu_,
						  .has_atomics = ours_.has_atomics && theirs_.has_atomics});
			}
		}
	}

	const Group reliable = *std::ranges::find(groups, true, &Group::uses_srq);
	for (const Extra extra :
	     {Extra::xrc, Extra::window, Extra::reregistration, Extra::resize, Extra::wr_api})
		if (ours_.extras & theirs_.extras & bit_of(extra))
			groups.emplace_back(reliable).extra = extra;
	// Only its receiver learns what a datagram's header holds, so nothing may read memory afterwards.
	std::ranges::stable_partition(groups,
				      [](const Group &group) { return group.transport != IBV_QPT_UD; });
	return groups;
}

void Side::connect_queues(Queues &queues)
{
	ibv_ah_attr path = port_.path_to(theirs_.address, queues.group.has_grh);
	queues.peer_qp = peer_.exchange(queues.receiving_qp());
	connect(queues.qp.get(), {.path = path, .peer_qp = queues.peer_qp, .mtu = mtu_});
	if (queues.group.transport == IBV_QPT_UD)
		queues.ah = own(ibv_create_ah(port_.pd.get(), &path), "create an address handle");
	if (queues.target) {
		queues.peer_srq = peer_.exchange(number_of(queues.srq.get()));
		connect(queues.target.get(),
			{.path = path, .peer_qp = peer_.exchange(queues.qp->qp_num), .mtu = mtu_});
	}
}

// Returns the key for the other side's next round, whose closing send invalidates a window again.
u32 Side::open_memory(const Queues &queues) const
{
	if (queues.window)
		return bind_window(queues.qp.get(), queues.cq, queues.window.get(), memory_);
	if (queues.group.extra == Extra::reregistration)
		check_errno(reregister(memory_), "re-register memory");
	return memory_.region->rkey;
}

Tally Side::run(const Group &group)
{
	Queues queues{port_, group};
	connect_queues(queues);

	Tally tally;
	for (u32 index = 0; index < Plan::rounds(); ++index) {
		const Round round = plan_.draw(group, index);
		const u32 key = open_memory(queues);
		post_receives(queues, round.from[1 - number_]);
		queues.peer_key = peer_.exchange(key);
		post_sends(queues, round.from[number_]);
		if (group.extra == Extra::resize)
			check(ibv_resize_cq(queues.cq.cq.get(), (index % 2 ? 2 : 8) * requests_per_round),
			      "resize a CQ");
		await_completions(queues, round);
		compare_memory(round, index + 1 == Plan::rounds() ? memory_size : round.end + page_size);

		for (const auto &transfers : round.from) {
			tally.requests += transfers.size();
			for (const Transfer &transfer : transfers)
				tally.bytes += transfer.length;
		}
	}
	peer_.meet();
	require(!queues.cq.poll(), "there is a completion too many");
	return tally;
}

std::vector<ibv_sge> Side::entries_of(const Pieces &pieces) const
{
	std::vector<ibv_sge> entries;
	for (const Piece &piece : pieces)
		entries.push_back(memory_.entry(piece.offset, piece.length));
	return entries;
}

void Side::post_receives(const Queues &queues, const std::vector<Transfer> &incoming) const
{
	std::array<std::vector<ibv_sge>, requests_per_round> entries;
	std::array<ibv_recv_wr, requests_per_round> requests{};
	u32 count = 0;
	for (const Transfer &transfer : incoming) {
		if (!transfer.needs_receive())
			continue;
		entries[count] = entries_of(transfer.receive);
		requests[count] = {id_of(transfer), nullptr, entries[count].data(),
				   static_cast<int>(entries[count].size())};
		if (count != 0)
			requests[count - 1].next = &requests[count];
		++count;
		if (!transfer.ends_list)
			continue;

		ibv_recv_wr *refused = nullptr;
		check(queues.srq ? ibv_post_srq_recv(queues.srq.get(), requests.data(), &refused)
				 : ibv_post_recv(queues.qp.get(), requests.data(), &refused),
		      "post receives");
		count = 0;
	}
}

ibv_send_wr Side::request_for(const Queues &queues, const Transfer &transfer) const
{
	ibv_send_wr request{
		.wr_id = id_of(transfer), .opcode = transfer.opcode, .send_flags = transfer.flags};
	if (transfer.opcode == IBV_WR_SEND_WITH_INV)
		request.invalidate_rkey = queues.peer_key;
	else
		request.imm_data = transfer.immediate;
	request.qp_type.xrc.remote_srqn = queues.peer_srq;

	const u64 remote = theirs_.memory + transfer.remote.offset;
	if (queues.ah)
		request.wr.ud = {queues.ah.get(), queues.peer_qp, test_qkey};
	else if (transfer.opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
		 transfer.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		request.wr.atomic = {remote, transfer.compare_or_add, transfer.swap, queues.peer_key};
	else
		request.wr.rdma = {remote, queues.peer_key};
	return request;
}

void Side::post_sends(const Queues &queues, const std::vector<Transfer> &outgoing) const
{
	std::array<std::vector<ibv_sge>, requests_per_round> entries;
	std::array<ibv_send_wr, requests_per_round> requests{};
	for (u32 first = 0, i = 0; i < outgoing.size(); ++i) {
		entries[i] = entries_of(outgoing[i].local);
		// Inline data needs no key.
		for (ibv_sge &entry : entries[i])
			entry.lkey = outgoing[i].flags & IBV_SEND_INLINE ? 0 : entry.lkey;
		requests[i] = request_for(queues, outgoing[i]);
		requests[i].sg_list = entries[i].data();
		requests[i].num_sge = static_cast<int>(entries[i].size());
		if (!outgoing[i].ends_list) {
			requests[i].next = &requests[i + 1];
			continue;
		}
		ibv_send_wr *refused = nullptr;
		check(queues.group.extra == Extra::wr_api
			      ? post_by_wr_api(queues.qp.get(), &requests[first])
			      : ibv_post_send(queues.qp.get(), &requests[first], &refused),
		      "post sends");
		first = i + 1;
	}
}

void Side::await_completions(const Queues &queues, const Round &round)
{
	auto sends = awaited(round.from[number_],
			     [](const Transfer &sent) { return sent.flags & IBV_SEND_SIGNALED; });
	auto receives =
		awaited(round.from[1 - number_], [](const Transfer &sent) { return sent.needs_receive(); });

	while (!sends.empty() || !receives.empty()) {
		const ibv_wc completion = queues.cq.wait();
		const Transfer *sent = take_if_next(sends, completion.wr_id);
		const Transfer *transfer = sent ? sent : take_if_next(receives, completion.wr_id);
		if (!transfer || completion.status != IBV_WC_SUCCESS)
			throw std::runtime_error(
				(transfer ? transfer->describe() : "a request that is not next") +
				" completed with " + ibv_wc_status_str(completion.status));
		expect_field(*transfer, "the completion's QP", completion.qp_num,
			     sent ? queues.qp->qp_num : queues.receiving_qp());

		if (sent)
			check_send(*transfer, completion);
		else if (queues.ah)
			check_datagram(queues, *transfer, completion);
		else
			check_receive(port_, *transfer, completion, 0);
	}
}

void Side::check_datagram(const Queues &queues, const Transfer &transfer, const ibv_wc &completion)
{
	const bool has_grh = queues.group.has_grh || port_.is_ethernet();
	check_receive(port_, transfer, completion, grh_size);
	expect_field(transfer, "the source QP", completion.src_qp, queues.peer_qp);
	if (!port_.is_ethernet())
		expect_field(transfer, "the source LID", completion.slid, theirs_.address.lid);
	expect_field(transfer, "the GRH flag", (completion.wc_flags & IBV_WC_GRH) != 0, has_grh);

	// Without a GRH these bytes are undefined. With one, only its addresses are ours to predict.
	const std::vector<u8> received = gather(memory_.bytes, transfer.receive);
	ibv_grh header{};
	std::memcpy(&header, received.data(), grh_size);
	if (port_.roce_version == 2 && is_ipv4(ours_.address.gid)) {
		// An IPv4 header takes the second half, and ends with its addresses.
		constexpr u32 size = 4, start = sizeof(ibv_gid) - size;
		std::memcpy(&header.dgid.raw[start - size], &theirs_.address.gid.raw[start], size);
		std::memcpy(&header.dgid.raw[start], &ours_.address.gid.raw[start], size);
	} else if (has_grh) {
		header.sgid = theirs_.address.gid;
		header.dgid = ours_.address.gid;
	}
	scatter({reinterpret_cast<const u8 *>(&header), grh_size}, plan_.expected(number_), transfer.receive);
}

void Side::compare_memory(const Round &round, u32 size)
{
	const std::span<const u8> expected = plan_.expected(number_).first(size);
	if (std::memcmp(expected.data(), memory_.bytes.data(), size) == 0)
		return;
	const auto [wanted, found] = std::ranges::mismatch(expected, memory_.bytes);
	const u32 offset = wanted - expected.begin();
	throw std::runtime_error("byte " + std::to_string(offset) + " is " + std::to_string(*found) +
				 ", not " + std::to_string(*wanted) + "; it is " +
				 owner_of_byte(round, number_, offset));
}

} // namespace ridge::test
