// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ibv_modify_qp: every transition with each attribute added or left out, and each value past its bounds.
#include <functional>

#include "trial.hpp"

namespace ridge::test {
namespace {

// With a few that mean nothing.
constexpr int mask_bits = 27;

class Subject {
public:
	Subject(const Port &port, ibv_qp_type type)
		: cq_(port, 1), domain_(type == IBV_QPT_XRC_RECV ? open_xrc_domain(port) : nullptr),
		  qp_(own(try_create_qp(port, type, cq_.cq.get(), {1, 1, 1, 1, 0}, domain_.get()),
			  "create a QP")),
		  usual(usual_attributes(port, qp_->qp_num))
	{
	}

	// Afterwards the QP must be in the state that it was sent to.
	Outcome modify(ibv_qp_state from, ibv_qp_attr attributes, int mask)
	{
		bring_to(qp_.get(), from, usual);
		if (const int error = ibv_modify_qp(qp_.get(), &attributes, mask))
			return outcome_of(error);
		ibv_qp_attr found{};
		ibv_qp_init_attr creation{};
		const int error = ibv_query_qp(qp_.get(), &found, IBV_QP_STATE, &creation);
		enter_state(qp_.get(), IBV_QPS_RESET);
		if (error)
			return "fails to be queried";
		return found.qp_state == (mask & IBV_QP_STATE ? attributes.qp_state : from)
			       ? works
			       : std::format("fails in state {}", raw(found.qp_state));
	}

	Outcome query(ibv_qp_state state, int mask)
	{
		bring_to(qp_.get(), state, usual);
		ibv_qp_attr found{};
		ibv_qp_init_attr creation{};
		return outcome_of(ibv_query_qp(qp_.get(), &found, mask, &creation));
	}

	Outcome attach(ibv_qp_state state, u8 first_byte, u16 lid)
	{
		bring_to(qp_.get(), state, usual);
		const ibv_gid group{.raw = {first_byte, 0x12, 0x40, 0x1b}};
		const int error = ibv_attach_mcast(qp_.get(), &group, lid);
		return outcome_of(error ? error : ibv_detach_mcast(qp_.get(), &group, lid));
	}

private:
	Cq cq_;
	Owned<ibv_xrcd> domain_;
	Owned<ibv_qp> qp_;

public:
	const ibv_qp_attr usual;
};

int plain_mask(ibv_qp_type type, ibv_qp_state from, int to)
{
	return to == from + 1 ? required_mask(type, static_cast<ibv_qp_state>(to)) : IBV_QP_STATE;
}

void try_masks(Subject &subject, const Kind &kind, const State &from)
{
	for (int to = IBV_QPS_RESET; to <= IBV_QPS_UNKNOWN; ++to) {
		ibv_qp_attr attributes = subject.usual;
		attributes.qp_state = static_cast<ibv_qp_state>(to);
		attributes.cur_qp_state = from.value;
		const int mask = plain_mask(kind.type, from.value, to);
		const std::string name = std::format("modify_qp {} {} to {}", kind.name, from.name, to);
		report(name, subject.modify(from.value, attributes, mask));
		for (int bit = 0; bit < mask_bits; ++bit)
			report(std::format("{} bit {}", name, bit),
			       subject.modify(from.value, attributes, mask ^ 1 << bit));
	}
	for (const int mask : {0, -1})
		report(std::format("query_qp {} {} mask {}", kind.name, from.name, mask),
		       subject.query(from.value, mask));
	for (const u8 first_byte : {0xff, 0xfe})
		for (const u16 lid : {0, 0xbfff, 0xc000, 0xfffe, 0xffff})
			report(std::format("attach_mcast {} {} {:#x} {:#x}", kind.name, from.name, first_byte,
					   lid),
			       subject.attach(from.value, first_byte, lid));
}

struct Attribute {
	const char *name;
	int mask;
	std::function<void(ibv_qp_attr &, u32)> set;
	std::vector<u32> values;
};

#define ATTRIBUTE(member, mask, ...)                                                            \
	Attribute                                                                               \
	{                                                                                       \
		#member, mask, [](ibv_qp_attr &attributes, u32 value) {                         \
			attributes.ah_attr.is_global = attributes.alt_ah_attr.is_global = true; \
			attributes.member = static_cast<decltype(attributes.member)>(value);    \
		},                                                                              \
		{                                                                               \
			__VA_ARGS__                                                             \
		}                                                                               \
	}

std::vector<Attribute> attributes_to_try()
{
	return {
		ATTRIBUTE(path_mtu, IBV_QP_PATH_MTU, 0, 1, 4, 5, 6, 255),
		ATTRIBUTE(path_mig_state, IBV_QP_PATH_MIG_STATE, 1, 2, 3, 255),
		ATTRIBUTE(qkey, IBV_QP_QKEY, 0, 0x7fffffff, 0x80000000),
		ATTRIBUTE(rq_psn, IBV_QP_RQ_PSN, 0xffffff, 0x1000000, ~0U),
		ATTRIBUTE(sq_psn, IBV_QP_SQ_PSN, 0xffffff, 0x1000000, ~0U),
		ATTRIBUTE(dest_qp_num, IBV_QP_DEST_QPN, 0, 0xffffff, 0x1000000, ~0U),
		ATTRIBUTE(qp_access_flags, IBV_QP_ACCESS_FLAGS, 0, 16, ~0U),
		ATTRIBUTE(pkey_index, IBV_QP_PKEY_INDEX, 1, 63, 64, 127, 128, 0xffff),
		ATTRIBUTE(en_sqd_async_notify, IBV_QP_EN_SQD_ASYNC_NOTIFY, 1, 255),
		ATTRIBUTE(max_rd_atomic, IBV_QP_MAX_QP_RD_ATOMIC, 0, 3, 128, 129, 255),
		ATTRIBUTE(max_dest_rd_atomic, IBV_QP_MAX_DEST_RD_ATOMIC, 0, 3, 4, 5, 16, 17, 255),
		ATTRIBUTE(min_rnr_timer, IBV_QP_MIN_RNR_TIMER, 0, 31, 32, 255),
		ATTRIBUTE(port_num, IBV_QP_PORT, 0, 2, 3, 255),
		ATTRIBUTE(timeout, IBV_QP_TIMEOUT, 0, 31, 32, 255),
		ATTRIBUTE(retry_cnt, IBV_QP_RETRY_CNT, 0, 7, 8, 13, 255),
		ATTRIBUTE(rnr_retry, IBV_QP_RNR_RETRY, 0, 7, 8, 20, 255),
		ATTRIBUTE(ah_attr.dlid, IBV_QP_AV, 0, 0xc000, 0xffff),
		ATTRIBUTE(ah_attr.sl, IBV_QP_AV, 15, 16, 255),
		ATTRIBUTE(ah_attr.src_path_bits, IBV_QP_AV, 127, 128, 255),
		ATTRIBUTE(ah_attr.static_rate, IBV_QP_AV, 1, 2, 10, 11, 24, 255),
		ATTRIBUTE(ah_attr.is_global, IBV_QP_AV, 0, 2, 255),
		ATTRIBUTE(ah_attr.port_num, IBV_QP_AV, 0, 2, 3),
		ATTRIBUTE(ah_attr.grh.flow_label, IBV_QP_AV, 0xfffff, 0x100000, ~0U),
		ATTRIBUTE(ah_attr.grh.sgid_index, IBV_QP_AV, 1, 31, 32, 128, 255),
		ATTRIBUTE(ah_attr.grh.hop_limit, IBV_QP_AV, 0, 255),
		ATTRIBUTE(ah_attr.grh.traffic_class, IBV_QP_AV, 255),
		ATTRIBUTE(alt_pkey_index, IBV_QP_ALT_PATH, 63, 64, 127, 128, 0xffff),
		ATTRIBUTE(alt_port_num, IBV_QP_ALT_PATH, 0, 2, 3),
		ATTRIBUTE(alt_timeout, IBV_QP_ALT_PATH, 0, 31, 32, 255),
		ATTRIBUTE(alt_ah_attr.sl, IBV_QP_ALT_PATH, 15, 16, 255),
		ATTRIBUTE(alt_ah_attr.src_path_bits, IBV_QP_ALT_PATH, 127, 128),
		ATTRIBUTE(alt_ah_attr.static_rate, IBV_QP_ALT_PATH, 1, 24, 255),
		ATTRIBUTE(alt_ah_attr.grh.flow_label, IBV_QP_ALT_PATH, 0x100000, ~0U),
		ATTRIBUTE(alt_ah_attr.grh.sgid_index, IBV_QP_ALT_PATH, 1, 255),
		ATTRIBUTE(cur_qp_state, IBV_QP_CUR_STATE, 7, 255),
	};
}

// In each state, on the way to the next and while staying there.
void try_values(Subject &subject, const Kind &kind, const State &from)
{
	const int next = from.value == IBV_QPS_SQD ? IBV_QPS_RTS : from.value + 1;
	for (const int to : {int{from.value}, next}) {
		for (const Attribute &attribute : attributes_to_try()) {
			for (const u32 value : attribute.values) {
				ibv_qp_attr attributes = subject.usual;
				attributes.qp_state = static_cast<ibv_qp_state>(to);
				attribute.set(attributes, value);
				const int mask = plain_mask(kind.type, from.value, to) | attribute.mask;
				report(std::format("modify_qp {} {} to {} {} {:#x}", kind.name, from.name, to,
						   attribute.name, value),
				       subject.modify(from.value, attributes, mask));
			}
		}
	}
}

} // namespace

void try_transitions(const Port &port)
{
	for (const Kind &kind : kinds_of_qp(port)) {
		Subject subject{port, kind.type};
		for (const State &from : states) {
			try_masks(subject, kind, from);
			try_values(subject, kind, from);
		}
	}
}

} // namespace ridge::test
