// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Every verb, with each of its allocations, copies and firmware commands failing in turn.
#include <linux/udmabuf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "behaviour/frames.hpp"
#include "faults/subject.hpp"

namespace ridge::test {
namespace {

constexpr ibv_gid group{.raw = {0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};
constexpr u16 group_lid = 0xc001;
constexpr u32 memory_size = 4 * page_size;
alignas(page_size) u8 memory[2 * memory_size];

template <class T> int made(T *&place, T *object)
{
	place = object;
	return object ? 0 : errno ? errno : EIO;
}

int shared_buffer()
{
	const int pages = memfd_create("pages", MFD_ALLOW_SEALING);
	const int maker = open("/dev/udmabuf", O_RDWR);
	check_errno(ftruncate(pages, memory_size) == 0 && fcntl(pages, F_ADD_SEALS, F_SEAL_SHRINK) == 0,
		    "seal pages");
	udmabuf_create request{.memfd = static_cast<u32>(pages), .size = memory_size};
	const int buffer = ioctl(maker, UDMABUF_CREATE, &request);
	check_errno(buffer >= 0, "make a dma-buf");
	return buffer;
}

ibv_ah_attr path_on(ibv_context *context)
{
	ibv_gid_entry own{};
	check(ibv_query_gid_ex(context, 1, 0, &own, 0), "query a GID");
	if (own.gid_type == IBV_GID_TYPE_IB)
		return {.dlid = 1, .port_num = 1};
	// The last is the IPv4 address's, and IPv6 may be off.
	u8 index = 0;
	while (ibv_query_gid_ex(context, 1, index + 1, &own, 0) == 0)
		++index;
	check(ibv_query_gid_ex(context, 1, index, &own, 0), "query a GID");
	return {.grh = {.dgid = own.gid, .sgid_index = index, .hop_limit = 1},
		.is_global = true,
		.port_num = 1};
}

// One process's objects. Closing the context takes whatever is left. Each verb gives 0 or an errno value.
struct Scene {
	int open_again()
	{
		ibv_context *second = nullptr;
		const int error = made(second, ibv_open_device(context->device));
		other.reset(second);
		return error;
	}
	int close() { return ibv_close_device(context.release()); }

	int alloc_pd() { return made(pd, ibv_alloc_pd(context.get())); }
	int dealloc_pd() { return ibv_dealloc_pd(pd); }

	int reg_mr() { return made(mr, ibv_reg_mr(pd, memory, memory_size, full_access)); }
	int share_buffer()
	{
		static const int shared = shared_buffer();
		buffer = shared;
		return 0;
	}
	int reg_dmabuf() { return made(mr, ibv_reg_dmabuf_mr(pd, 0, memory_size, 0, buffer, full_access)); }
	int rereg_mr()
	{
		const int changes = IBV_REREG_MR_CHANGE_TRANSLATION | IBV_REREG_MR_CHANGE_ACCESS;
		return ibv_rereg_mr(mr, changes, nullptr, memory + page_size, memory_size + page_size,
				    IBV_ACCESS_LOCAL_WRITE)
			       ? errno
			       : 0;
	}
	int dereg_mr() { return ibv_dereg_mr(mr); }
	int alloc_mw() { return made(mw, ibv_alloc_mw(pd, IBV_MW_TYPE_1)); }
	int dealloc_mw() { return ibv_dealloc_mw(mw); }

	int create_ah() { return made(ah, ibv_create_ah(pd, &path)); }
	int destroy_ah() { return ibv_destroy_ah(ah); }

	int create_cq() { return made(cq, ibv_create_cq(context.get(), 15, nullptr, nullptr, 0)); }
	int resize_cq() { return ibv_resize_cq(cq, 500); }
	int moderate_cq()
	{
		ibv_modify_cq_attr change{.attr_mask = IBV_CQ_ATTR_MODERATE, .moderate = {4, 10}};
		return ibv_modify_cq(cq, &change);
	}
	int destroy_cq() { return ibv_destroy_cq(cq); }

	int create_srq()
	{
		ibv_srq_init_attr init{.attr = {.max_wr = 7, .max_sge = 1}};
		return made(srq, ibv_create_srq(pd, &init));
	}
	int arm_srq()
	{
		ibv_srq_attr change{.srq_limit = 2};
		return ibv_modify_srq(srq, &change, IBV_SRQ_LIMIT);
	}
	int destroy_srq() { return ibv_destroy_srq(srq); }

	int open_xrcd()
	{
		ibv_xrcd_init_attr init{IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1, O_CREAT};
		return made(xrcd, ibv_open_xrcd(context.get(), &init));
	}
	int close_xrcd() { return ibv_close_xrcd(xrcd); }
	int create_xrc_srq()
	{
		constexpr u32 given = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_XRCD |
				      IBV_SRQ_INIT_ATTR_CQ;
		ibv_srq_init_attr_ex init{nullptr, {7, 1}, given, IBV_SRQT_XRC, pd, xrcd, cq};
		return made(srq, ibv_create_srq_ex(context.get(), &init));
	}
	int create_xrc_target()
	{
		ibv_qp_init_attr_ex init{
			.qp_type = IBV_QPT_XRC_RECV, .comp_mask = IBV_QP_INIT_ATTR_XRCD, .xrcd = xrcd};
		return made(qp, ibv_create_qp_ex(context.get(), &init));
	}

	template <ibv_qp_type Type> int create_qp()
	{
		ibv_qp_init_attr init{
			.send_cq = cq, .recv_cq = cq, .srq = srq, .cap = {4, 4, 1, 1}, .qp_type = Type};
		return made(qp, ibv_create_qp(pd, &init));
	}
	template <ibv_qp_state State, int Fields = 0> int enter()
	{
		ibv_qp_attr change{.qp_state = State,
				   .path_mtu = IBV_MTU_1024,
				   .dest_qp_num = qp->qp_num,
				   .ah_attr = path,
				   .port_num = 1};
		return ibv_modify_qp(qp, &change, IBV_QP_STATE | Fields);
	}
	// The test module makes, changes and destroys one of each of the kernel's objects.
	// A restarted device opens before the RDMA core has told the consumer of it.
	int kernel_verbs()
	{
		const std::string request = std::string{"every_verb "} + ibv_get_device_name(context->device);
		for (const auto limit = std::chrono::steady_clock::now() + patience;; usleep(100'000))
			if (const int error = write_file("/proc/ridge-consumer", request);
			    error != ENODEV || std::chrono::steady_clock::now() > limit)
				return error;
	}

	int attach() { return ibv_attach_mcast(qp, &group, group_lid); }
	int detach() { return ibv_detach_mcast(qp, &group, group_lid); }
	int destroy_qp() { return ibv_destroy_qp(qp); }

	int create_flow() { return made(flow, FlowOf{1}.to(own_mac).attempt(qp).release()); }
	int destroy_flow() { return ibv_destroy_flow(flow); }
	int create_wq()
	{
		ibv_wq_init_attr init{.wq_type = IBV_WQT_RQ, .max_wr = 2, .max_sge = 1, .pd = pd, .cq = cq};
		return made(wq, ibv_create_wq(context.get(), &init));
	}
	int destroy_wq() { return ibv_destroy_wq(wq); }
	int create_table()
	{
		ibv_rwq_ind_table_init_attr init{.ind_tbl = &wq};
		return made(table, ibv_create_rwq_ind_table(context.get(), &init));
	}
	int create_rss_qp()
	{
		std::array<u8, 40> key{1};
		ibv_qp_init_attr_ex init{.qp_type = IBV_QPT_RAW_PACKET,
					 .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE |
						      IBV_QP_INIT_ATTR_RX_HASH,
					 .pd = pd,
					 .rwq_ind_tbl = table,
					 .rx_hash_conf = {IBV_RX_HASH_FUNC_TOEPLITZ, key.size(), key.data(),
							  IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4}};
		return made(qp, ibv_create_qp_ex(context.get(), &init));
	}

	Owned<ibv_context> context;
	ibv_ah_attr path = path_on(context.get());
	Owned<ibv_context> other{};
	int buffer = -1;
	ibv_pd *pd = nullptr;
	ibv_mr *mr = nullptr;
	ibv_mw *mw = nullptr;
	ibv_ah *ah = nullptr;
	ibv_cq *cq = nullptr;
	ibv_srq *srq = nullptr;
	ibv_xrcd *xrcd = nullptr;
	ibv_qp *qp = nullptr;
	ibv_flow *flow = nullptr;
	ibv_wq *wq = nullptr;
	ibv_rwq_ind_table *table = nullptr;
};

using Step = int (Scene::*)();

enum class Kind {
	creates,  // a failure leaves nothing, and a second try works
	changes,  // the same, unless only the answer was lost
	destroys, // it may fence the card
};

// The last step is the verb, and the others prepare for it.
struct Verb {
	const char *name;
	Kind kind;
	std::vector<Step> steps;
	Markers markers;
};

using enum Kind;
using S = Scene;
constexpr Step pd = &S::alloc_pd, cq = &S::create_cq, srq = &S::create_srq, mr = &S::reg_mr,
	       xrcd = &S::open_xrcd;
constexpr Step rc = &S::create_qp<IBV_QPT_RC>, ud = &S::create_qp<IBV_QPT_UD>;
constexpr Step init = &S::enter < IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS > ;
constexpr Step ud_init = &S::enter < IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY > ;
constexpr Step rtr = &S::enter < IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
						      IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER > ;
constexpr Step rts = &S::enter < IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
						      IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC > ;

constexpr Step raw_qp = &S::create_qp<IBV_QPT_RAW_PACKET>, raw_init = &S::enter<IBV_QPS_INIT, IBV_QP_PORT>;
constexpr Step flow = &S::create_flow, wq = &S::create_wq, table = &S::create_table, rss = &S::create_rss_qp;

// What the module does for the verb depends on the link layer. A process's address handle is not its work,
// and on Ethernet libibverbs waits for ever if a failure strikes its question to the kernel.
const std::string on_a_port = declare_marker("on_a_port");

std::vector<Verb> all_verbs()
{
	const Markers steered{marker::ethernet, marker::rules, on_a_port};
	return {
		{"open_device", creates, {&S::open_again}},
		{"alloc_pd", creates, {pd}},
		{"reg_mr", creates, {pd, mr}, {marker::quick}},
		{"reg_dmabuf_mr", creates, {pd, &S::share_buffer, &S::reg_dmabuf}},
		{"create_ah", creates, {pd, &S::create_ah}},
		{"create_cq", creates, {cq}, {marker::quick}},
		{"create_srq", creates, {pd, srq}},
		{"create_qp", creates, {pd, cq, rc}, {on_a_port}},
		{"create_qp_on_srq", creates, {pd, cq, srq, ud}},
		{"resize_cq", changes, {cq, &S::resize_cq}},
		{"modify_srq", changes, {pd, srq, &S::arm_srq}},
		{"qp_to_init", changes, {pd, cq, rc, init}, {on_a_port}},
		{"qp_to_rtr", changes, {pd, cq, rc, init, rtr}, {on_a_port}},
		{"qp_to_rts", changes, {pd, cq, rc, init, rtr, rts}, {on_a_port}},
		{"qp_to_sqd", changes, {pd, cq, rc, init, rtr, rts, &S::enter<IBV_QPS_SQD>}, {on_a_port}},
		{"attach_mcast", changes, {pd, cq, ud, ud_init, &S::attach}, {on_a_port}},
		{"qp_to_error", destroys, {pd, cq, rc, init, &S::enter<IBV_QPS_ERR>}, {on_a_port}},
		{"qp_to_reset", destroys, {pd, cq, rc, init, &S::enter<IBV_QPS_RESET>}, {on_a_port}},
		{"detach_mcast", destroys, {pd, cq, ud, ud_init, &S::attach, &S::detach}, {on_a_port}},
		{"dealloc_pd", destroys, {pd, &S::dealloc_pd}},
		{"dereg_mr", destroys, {pd, mr, &S::dereg_mr}},
		{"destroy_ah", destroys, {pd, &S::create_ah, &S::destroy_ah}},
		{"destroy_cq", destroys, {cq, &S::destroy_cq}},
		{"destroy_srq", destroys, {pd, srq, &S::destroy_srq}},
		{"destroy_qp", destroys, {pd, cq, rc, init, &S::destroy_qp}, {on_a_port}},
		{"kernel_verbs", destroys, {&S::kernel_verbs}, {on_a_port}},
		{"close_device", destroys, {pd, mr, cq, ud, ud_init, &S::attach, &S::close}, {on_a_port}},
		{"alloc_mw", creates, {pd, &S::alloc_mw}, {marker::connectx}},
		{"open_xrcd", creates, {xrcd}, {marker::connectx}},
		{"create_xrc_srq", creates, {pd, cq, xrcd, &S::create_xrc_srq}, {marker::connectx}},
		{"create_xrc_target", creates, {xrcd, &S::create_xrc_target}, {marker::connectx}},
		{"moderate_cq", changes, {cq, &S::moderate_cq}, {marker::connectx}},
		{"rereg_mr", destroys, {pd, mr, &S::rereg_mr}, {marker::connectx}},
		{"dealloc_mw", destroys, {pd, &S::alloc_mw, &S::dealloc_mw}, {marker::connectx}},
		{"close_xrcd", destroys, {xrcd, &S::close_xrcd}, {marker::connectx}},
		{"create_raw_qp", creates, {pd, cq, raw_qp}, steered},
		{"raw_qp_to_rtr", changes, {pd, cq, raw_qp, raw_init, &S::enter<IBV_QPS_RTR>}, steered},
		{"create_flow", creates, {pd, cq, raw_qp, raw_init, flow}, steered},
		{"destroy_flow", destroys, {pd, cq, raw_qp, raw_init, flow, &S::destroy_flow}, steered},
		{"create_wq", creates, {pd, cq, wq}, steered},
		{"destroy_wq", destroys, {pd, cq, wq, &S::destroy_wq}, steered},
		{"create_rss_qp", creates, {pd, cq, wq, table, rss}, steered},
		{"rss_qp_to_init", changes, {pd, cq, wq, table, rss, raw_init}, steered},
		{"close_with_rss", destroys, {pd, cq, wq, table, rss, raw_init, flow, &S::close}, steered},
	};
}

// A mem-free InfiniHost keeps a process's pages of doorbell records until it closes. There are two groups.
Holdings without_new_record_pages(Holdings held, const Holdings &before)
{
	const u64 pages = held["icm_pages"] - before.at("icm_pages");
	if (pages > 2)
		return held;
	held["icm_pages"] -= pages;
	held["pinned_kilobytes"] -= pages * page_size / 1024;
	if (held.contains("dma_mappings"))
		held["dma_mappings"] -= pages;
	return held;
}

class Sweep : public Subject, public testing::WithParamInterface<Verb> {
protected:
	// Gives the number of places at which the fault could strike.
	u32 sweep(const Fault &fault)
	{
		open();
		const Holdings baseline = holdings();
		for (u32 nth = 1; !HasFailure(); ++nth) {
			SCOPED_TRACE("step " + std::to_string(nth) + " failed");
			const bool struck = try_once(fault, nth);
			if (holdings() != baseline) {
				open(); // the card may be starting afresh
				EXPECT_EQ(holdings(), baseline);
			}
			if (!struck)
				return nth - 1;
		}
		return 0;
	}

	bool try_once(const Fault &fault, u32 nth)
	{
		const Verb &verb = GetParam();
		Scene scene{open()};
		for (const Step step : std::span{verb.steps}.first(verb.steps.size() - 1))
			check((scene.*step)(), "prepare for the verb");

		const Holdings before = verb.kind == destroys ? Holdings{} : holdings();
		int error = 0;
		const bool struck = fault(nth, [&] { error = std::abs((scene.*verb.steps.back())()); });
		EXPECT_TRUE(struck || error == 0) << "errno " << error << " without a fault";
		lost_copies += error == EFAULT;

		if (error != 0 && (verb.kind == creates || (verb.kind == changes && error != EFAULT))) {
			EXPECT_EQ(without_new_record_pages(holdings(), before), before) << "errno " << error;
			EXPECT_EQ((scene.*verb.steps.back())(), 0) << "the second try, after errno " << error;
		}
		return struck;
	}

	u32 lost_copies = 0;
};

MARK_SUITE(Sweep, one_verb);

MARKED_TEST_P(Sweep, AllocationsAndCopies, failing_allocations)
{
	prepare_failures();
	count_only_calls_from(0, ~u64{0});
	const u64 resets = card.get("resets");
	const u32 places = sweep(with_nth_failing);
	EXPECT_EQ(card.get("resets"), resets) << "a lack of memory is no reason to reset a card";
	std::printf("swept %u allocations and copies; %u gave EFAULT\n", places, lost_copies);
}

TEST_P(Sweep, Commands)
{
	const u32 places = sweep(failing_commands());
	std::printf("swept %u commands\n", places);
}

[[maybe_unused]] void PrintTo(const Verb &verb, std::ostream *stream)
{
	*stream << verb.name;
}

INSTANTIATE_TEST_SUITE_P(Verbs, Sweep, testing::ValuesIn(all_verbs()), marked_by_value);

} // namespace
} // namespace ridge::test
