// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The verbs that make, change and ask about objects, apart from a QP's transitions.
#include <fcntl.h>

#include "trial.hpp"

namespace ridge::test {
namespace {

struct Size {
	std::string name;
	u32 value;
};

// The device reports `most`, which may be another figure under other software.
std::vector<Size> around(int most)
{
	const u32 limit = most;
	return {{"0", 0},	    {"1", 1},	{"3", 3}, {"most", limit}, {"most+1", limit + 1},
		{"2^31", 1U << 31}, {"-1", ~0U}};
}

void for_each_bit(const std::string &name, auto attempt)
{
	for (int bit = 0; bit < 32; ++bit)
		report(std::format("{} bit {}", name, bit), attempt(1U << bit));
}

void try_queries(const Port &port)
{
	ibv_context *context = port.context.get();
	for (const u8 number : {0, 1, 2, 3, 255}) {
		ibv_port_attr attributes{};
		report(std::format("query_port {}", number),
		       outcome_of(ibv_query_port(context, number, &attributes)));
		for (const int index : {-1, 0, 31, 32, 63, 64, 127, 128}) {
			ibv_gid gid{};
			__be16 pkey{};
			report(std::format("query_gid {} {}", number, index),
			       outcome_of(ibv_query_gid(context, number, index, &gid)));
			report(std::format("query_pkey {} {}", number, index),
			       outcome_of(ibv_query_pkey(context, number, index, &pkey)));
		}
	}
	for_each_bit("query_device_ex", [&](u32 bit) {
		const ibv_query_device_ex_input input{bit};
		ibv_device_attr_ex attributes{};
		return outcome_of(ibv_query_device_ex(context, &input, &attributes));
	});
	for_each_bit("query_rt_values", [&](u32 bit) {
		ibv_values_ex values{.comp_mask = bit};
		return outcome_of(ibv_query_rt_values_ex(context, &values));
	});
}

void try_regions(const Port &port)
{
	const Memory memory{port.pd.get(), 3 * page_size};
	ibv_pd *pd = port.pd.get();
	for (const u32 offset : {0U, 1U, page_size - 1}) {
		u8 *start = &memory.bytes[offset];
		for (const u64 length : {0ULL, 1ULL, u64{page_size}, 1ULL << 47, ~0ULL}) {
			const std::string name = std::format("reg_mr offset {} length {:#x}", offset, length);
			report(name, outcome_of(ibv_reg_mr(pd, start, length, full_access)));
			for (const u64 page : {0ULL, 1ULL, 1ULL << 63, -u64{page_size}})
				report(std::format("{} iova {:#x}", name, page),
				       outcome_of(ibv_reg_mr_iova2(pd, start, length, page + offset,
								   full_access)));
		}
	}
	report("reg_mr null", outcome_of(ibv_reg_mr(pd, nullptr, page_size, 0)));
	for (const u32 base : {0, int{IBV_ACCESS_LOCAL_WRITE}})
		for_each_bit(std::format("reg_mr access {}", base), [&](u32 bit) {
			return outcome_of(
				ibv_reg_mr_iova2(pd, memory.bytes.data(), 1, memory.address(), base | bit));
		});

	const auto change = [&](int what, std::size_t length, int access) {
		const Memory changed{pd, page_size};
		return outcome_of(
			ibv_rereg_mr(changed.region.get(), what, pd, &memory.bytes[1], length, access));
	};
	for (int what = 0; what <= 8; ++what)
		for (const std::size_t length : {0U, 1U, 2 * page_size})
			report(std::format("rereg_mr {} length {}", what, length),
			       change(what, length, what & IBV_REREG_MR_CHANGE_ACCESS ? full_access : 0));
	for_each_bit("rereg_mr access", [&](u32 bit) {
		return change(IBV_REREG_MR_CHANGE_ACCESS, 0, IBV_ACCESS_LOCAL_WRITE | bit);
	});
	for (const int type : {0, 1, 2, 3})
		report(std::format("alloc_mw {}", type),
		       outcome_of(ibv_alloc_mw(pd, static_cast<ibv_mw_type>(type))));
}

void try_cqs(const Port &port)
{
	ibv_context *context = port.context.get();
	for (const auto &[name, size] : around(port.limits.max_cqe)) {
		// The largest would take 256 MiB, and LongLimit tries it.
		if (name == "most")
			continue;
		report("create_cq " + name, outcome_of(ibv_create_cq(context, size, nullptr, nullptr, 0)));
		report("resize_cq " + name, outcome_of(ibv_resize_cq(Cq{port, 2}.cq.get(), size)));
	}
	for (const auto &[name, vector] : around(context->num_comp_vectors - 1))
		if (name != "1" && name != "3")
			report("create_cq vector " + name,
			       outcome_of(ibv_create_cq(context, 1, nullptr, nullptr, vector)));

	const auto create = [&](ibv_cq_init_attr_ex wanted) {
		wanted.cqe = 1;
		return outcome_of(ibv_cq_ex_to_cq(ibv_create_cq_ex(context, &wanted)));
	};
	for_each_bit("create_cq_ex wc_flags", [&](u32 bit) { return create({.wc_flags = bit}); });
	for_each_bit("create_cq_ex stamped wc_flags", [&](u32 bit) {
		return create({.wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | bit});
	});
	for_each_bit("create_cq_ex comp_mask", [&](u32 bit) { return create({.comp_mask = bit}); });
	for_each_bit("create_cq_ex flags", [&](u32 bit) {
		return create({.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS, .flags = bit});
	});
	for_each_bit("create_cq_ex unmasked flags", [&](u32 bit) { return create({.flags = bit}); });

	const Cq cq{port, 1};
	for_each_bit("modify_cq", [&](u32 bit) {
		ibv_modify_cq_attr change{bit, {0xffff, 0xffff}};
		return outcome_of(ibv_modify_cq(cq.cq.get(), &change));
	});
	for (const int value : {-1, 0, 1, 2}) {
		ibv_wc completions[2];
		report(std::format("req_notify_cq {}", value),
		       outcome_of(ibv_req_notify_cq(cq.cq.get(), value)));
		report(std::format("poll_cq {}", value),
		       outcome_of(ibv_poll_cq(cq.cq.get(), value, completions)));
	}
}

void try_srqs(const Port &port, ibv_xrcd *domain)
{
	for (const Size &requests : around(port.limits.max_srq_wr)) {
		for (const Size &entries : around(port.limits.max_srq_sge)) {
			if (requests.name == "most" && entries.name != "1")
				continue;
			ibv_srq_init_attr wanted{.attr = {requests.value, entries.value, ~0U}};
			report(std::format("create_srq {} of {}", requests.name, entries.name),
			       outcome_of(ibv_create_srq(port.pd.get(), &wanted)));
		}
	}

	const Cq cq{port, 1};
	constexpr u32 whole =
		IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
	for (const ibv_srq_type type : {IBV_SRQT_BASIC, IBV_SRQT_XRC, IBV_SRQT_TM})
		for_each_bit(std::format("create_srq_ex type {} comp_mask", raw(type)), [&](u32 bit) {
			ibv_srq_init_attr_ex wanted{nullptr,	   {1, 1}, whole ^ bit, type,
						    port.pd.get(), domain, cq.cq.get()};
			return outcome_of(ibv_create_srq_ex(port.context.get(), &wanted));
		});

	const auto srq = create_srq(port, 7, 1);
	const auto modify = [&](u32 limit, u32 mask) {
		ibv_srq_attr change{15, 1, limit};
		return outcome_of(ibv_modify_srq(srq.get(), &change, mask));
	};
	for_each_bit("modify_srq", [&](u32 bit) { return modify(0, bit); });
	for (const u32 limit : {0U, 7U, 8U, 9U, ~0U})
		report(std::format("modify_srq limit {}", limit), modify(limit, IBV_SRQ_LIMIT));
	u32 number = 0;
	report("get_srq_num", outcome_of(ibv_get_srq_num(srq.get(), &number)));
}

void try_qp_sizes(const Port &port, const Kind &kind, ibv_xrcd *domain, ibv_srq *srq)
{
	const Cq cq{port, 1};
	const auto vary = [&](const char *name, u32 ibv_qp_cap::*member, const std::vector<Size> &sizes) {
		for (const Size &size : sizes) {
			ibv_qp_cap wanted{1, 1, 1, 1, 0};
			wanted.*member = size.value;
			report(std::format("create_qp {}{} {} {}", kind.name, srq ? " on an SRQ" : "", name,
					   size.name),
			       outcome_of(try_create_qp(port, kind.type, cq.cq.get(), wanted, domain, srq)));
		}
	};
	vary("max_send_wr", &ibv_qp_cap::max_send_wr, around(port.limits.max_qp_wr));
	vary("max_recv_wr", &ibv_qp_cap::max_recv_wr, around(port.limits.max_qp_wr));
	vary("max_send_sge", &ibv_qp_cap::max_send_sge, around(port.limits.max_sge));
	vary("max_recv_sge", &ibv_qp_cap::max_recv_sge, around(port.limits.max_sge));
	std::vector<Size> lengths;
	for (const u32 length : {1U,   428U, 429U, 460U, 461U, 884U, 885U, 900U,  901U,	 912U,
				 913U, 928U, 929U, 940U, 941U, 972U, 973U, 1024U, 1025U, ~0U})
		lengths.push_back({std::to_string(length), length});
	vary("max_inline_data", &ibv_qp_cap::max_inline_data, lengths);
}

// A QP is of use only if it can leave RESET.
Outcome try_qp(const Port &port, ibv_qp_init_attr_ex wanted)
{
	const Owned<ibv_qp> qp{ibv_create_qp_ex(port.context.get(), &wanted)};
	if (!qp)
		return std::format("refused {}", errno);
	ibv_qp_attr attributes = usual_attributes(port, 0);
	attributes.qp_state = IBV_QPS_INIT;
	const int mask = wanted.qp_type == IBV_QPT_RAW_PACKET ? IBV_QP_STATE | IBV_QP_PORT
							      : required_mask(wanted.qp_type, IBV_QPS_INIT);
	return ibv_modify_qp(qp.get(), &attributes, mask) == 0 ? works : "fails to leave RESET";
}

void try_qp_options(const Port &port, ibv_xrcd *domain)
{
	const Cq cq{port, 1};
	for (const int type : {0, 1, 2, 3, 4, 5, 8, 9, 10, 255}) {
		const ibv_qp_init_attr_ex plain{.send_cq = cq.cq.get(),
						.recv_cq = cq.cq.get(),
						.cap = {1, 1, 1, 1, 0},
						.qp_type = static_cast<ibv_qp_type>(type),
						.sq_sig_all = -1,
						.comp_mask = IBV_QP_INIT_ATTR_PD |
							     (domain ? u32{IBV_QP_INIT_ATTR_XRCD} : 0),
						.pd = port.pd.get(),
						.xrcd = domain,
						.max_tso_header = 64};
		const std::string name = std::format("create_qp type {}", type);
		report(name, try_qp(port, plain));
		for_each_bit(name + " comp_mask", [&](u32 bit) {
			ibv_qp_init_attr_ex wanted = plain;
			wanted.comp_mask |= bit & ~(domain ? 0 : u32{IBV_QP_INIT_ATTR_XRCD});
			return try_qp(port, wanted);
		});
		for_each_bit(name + " create_flags", [&](u32 bit) {
			ibv_qp_init_attr_ex wanted = plain;
			wanted.comp_mask |= IBV_QP_INIT_ATTR_CREATE_FLAGS;
			wanted.create_flags = bit;
			return try_qp(port, wanted);
		});
	}
}

void try_xrc(const Port &port, ibv_xrcd *domain)
{
	constexpr u32 whole = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS;
	const auto open = [&](ibv_xrcd_init_attr wanted) {
		return outcome_of(ibv_open_xrcd(port.context.get(), &wanted));
	};
	for_each_bit("open_xrcd comp_mask", [&](u32 bit) { return open({whole ^ bit, -1, O_CREAT}); });
	for_each_bit("open_xrcd oflags", [&](u32 bit) { return open({whole, -1, static_cast<int>(bit)}); });

	const auto target = create_xrc_target(port, domain);
	for_each_bit("open_qp comp_mask", [&](u32 bit) {
		constexpr u32 needed = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE;
		ibv_qp_open_attr wanted{needed ^ bit, target->qp_num, domain, nullptr, IBV_QPT_XRC_RECV};
		return outcome_of(ibv_open_qp(port.context.get(), &wanted));
	});
}

} // namespace

void try_objects(const Port &port)
{
	const auto domain = port.limits.device_cap_flags & IBV_DEVICE_XRC ? open_xrc_domain(port) : nullptr;
	const auto srq = create_srq(port, 1, 1);
	try_queries(port);
	try_regions(port);
	try_cqs(port);
	try_srqs(port, domain.get());
	for (const Kind &kind : kinds_of_qp(port)) {
		try_qp_sizes(port, kind, domain.get(), nullptr);
		try_qp_sizes(port, kind, domain.get(), srq.get());
	}
	try_qp_options(port, domain.get());
	if (domain)
		try_xrc(port, domain.get());
}

} // namespace ridge::test
