// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Fails each firmware command in turn, under whichever driver has the card, and prints what came of it.
// test_failing_commands.py compares Ridge's lines with the stock driver's.
#include <filesystem>

#include "faults/subject.hpp"
#include "ridge/hw/names.hpp"

namespace ridge::test {
namespace {

class Survey : public Subject {
protected:
	struct Outcome {
		bool has_struck;
		bool has_carried_on;
	};

	// From the probe to the removal. A driver has carried on safely if every verb works once the fault is
	// over, and the card has seen no further reset and no broken rule, and is left with nothing.
	Outcome live_with(const std::string &fault)
	{
		Holdings expected = harm();
		++expected["resets"];
		expected["phase"] = expected["host_pages"] = 0;

		Outcome outcome{};
		outcome.has_struck = with_fault(fault, [&] {
			if (bind() != 0 || !has_management_qps())
				return;
			const Holdings held = objects();
			use_every_verb();
			// The fault may strike the second round too.
			outcome.has_carried_on = (use_every_verb() || use_every_verb()) && objects() == held;
			unbind();
		});
		unbind();
		outcome.has_carried_on &= harm() == expected;
		return outcome;
	}

private:
	Holdings harm()
	{
		return card.state(
			"resets broken_rules phase host_pages leaked_qps leaked_srqs leaked_cqs leaked_eqs "
			"leaked_mpts leaked_groups leaked_icm_pages leaked_firmware_pages");
	}
	Holdings objects() { return card.state("qps cqs srqs mpts groups"); }
	bool has_management_qps() { return !device_name().empty() && card.get("qps") >= 2; }

	bool use_every_verb() const
	{
		try {
			use_every_verb(open_device(device_name()).get());
			return true;
		} catch (const std::exception &) {
			return false;
		}
	}

	static void use_every_verb(ibv_context *context)
	{
		constexpr ibv_gid group{.raw = {0xff, 0x12, 1}};
		constexpr u16 group_lid = 0xc001;
		ibv_port_attr port{};
		check(ibv_query_port(context, 1, &port), "query a port");
		const auto pd = own(ibv_alloc_pd(context), "allocate a PD");
		const Memory memory{pd.get(), page_size};
		const auto cq = own(ibv_create_cq(context, 15, nullptr, nullptr, 0), "create a CQ");
		check(ibv_resize_cq(cq.get(), 500), "resize a CQ");

		ibv_srq_init_attr shared{.attr = {.max_wr = 7, .max_sge = 1, .srq_limit = 2}};
		const auto srq = own(ibv_create_srq(pd.get(), &shared), "create an SRQ");
		check(ibv_modify_srq(srq.get(), &shared.attr, IBV_SRQ_LIMIT), "arm an SRQ");
		check(ibv_query_srq(srq.get(), &shared.attr), "query an SRQ");

		ibv_qp_init_attr init{
			.send_cq = cq.get(), .recv_cq = cq.get(), .cap = {4, 4, 1, 1}, .qp_type = IBV_QPT_UD};
		const auto qp = own(ibv_create_qp(pd.get(), &init), "create a QP");
		connect(qp.get(), {.path = {.port_num = 1}});
		ibv_qp_attr attributes{};
		check(ibv_query_qp(qp.get(), &attributes, IBV_QP_STATE, &init), "query a QP");
		check(ibv_attach_mcast(qp.get(), &group, group_lid), "join a group");
		check(ibv_detach_mcast(qp.get(), &group, group_lid), "leave a group");
		for (const ibv_qp_state state : {IBV_QPS_RTS, IBV_QPS_SQD, IBV_QPS_RTS, IBV_QPS_ERR})
			enter_state(qp.get(), state);

		std::error_code none;
		for (const auto &counter : std::filesystem::directory_iterator{
			     std::string{context->device->ibdev_path} + "/hw_counters", none})
			read_file(counter.path());
		write_file(std::string{context->device->ibdev_path} + "/node_desc", "surveyed");
	}
};
MARK_SUITE(Survey, own_boot);

TEST_F(Survey, EachCommandFails)
{
	ASSERT_EQ(unbind(), 0);
	ASSERT_TRUE(live_with("fail on=NOP nth=1000").has_carried_on);
	for (const auto &[opcode, name] : hw::opcode_names) {
		// Later uses of a command take the same paths as these.
		const bool is_mad = opcode == hw::Opcode::mad_ifc;
		const u32 most = is_mad ? 8 : opcode == hw::Opcode::map_eq ? 4 : 2;
		for (u32 nth = 1; nth <= most; ++nth) {
			const std::string fault = std::string{"fail on="} + name +
						  " nth=" + std::to_string(nth) +
						  (is_mad ? " status=48" : "");
			const auto [has_struck, has_carried_on] = live_with(fault);
			if (!has_struck)
				break;
			std::printf("%s: %s\n", fault.c_str(), has_carried_on ? "carried on" : "did not");
			std::fflush(stdout);
		}
	}
	EXPECT_EQ(bind(), 0);
}

} // namespace
} // namespace ridge::test
