// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <algorithm>
#include <cstring>
#include <fstream>

#include <fcntl.h>
#include <infiniband/umad.h>
#include <unistd.h>

#include "ridge/hw/ib/mad.hpp"
#include "ridge/hw/ib/performance.hpp"
#include "ridge/hw/ib/subnet.hpp"
#include "script.hpp"

namespace ridge::test {

namespace {

using namespace hw::ib;

constexpr u16 permissive_lid = 0xffff;
constexpr u32 general_services_qkey = 0x80010000;

class Agent {
public:
	Agent(const std::string &device, ManagementClass management_class)
		: file_(umad_open_port(device.c_str(), 1)),
		  agent_(umad_register(file_, raw(management_class), Mad::current_version, 0, nullptr))
	{
		require(file_ >= 0 && agent_ >= 0, "cannot open the port for MADs");
	}
	Agent(const Agent &) = delete;
	~Agent() { umad_close_port(file_); }

	// With no time limit, no answer is expected.
	void send(Mad question, u16 lid, int limit, std::optional<ib_mad_addr_t> route = {})
	{
		const bool is_general = !question.is_subnet_management();
		std::memcpy(umad_get_mad(buffer_.data()), &question.set(Mad::transaction, ++asked_),
			    sizeof(Mad));
		umad_set_addr(buffer_.data(), lid, is_general, is_general ? 5 : 0,
			      static_cast<int>(is_general ? general_services_qkey : 0));
		umad_set_grh(buffer_.data(), route ? &*route : nullptr);
		umad_get_mad_addr(buffer_.data())->gid_index = route ? route->gid_index : 0;
		check_errno(umad_send(file_, agent_, buffer_.data(), sizeof(Mad), limit, 0) == 0,
			    "send a MAD");
	}

	Mad ask(const Mad &question, u16 lid)
	{
		const int limit = static_cast<int>(patience.count());
		send(question, lid, limit);

		int length = sizeof(Mad);
		check_errno(umad_recv(file_, buffer_.data(), &length, 2 * limit) == agent_, "receive a MAD");
		check(umad_status(buffer_.data()), "get an answer to a MAD");
		Mad answer;
		std::memcpy(&answer, umad_get_mad(buffer_.data()), sizeof(Mad));
		require(answer.get(Mad::status) == MadStatus::ok, "a MAD was refused");
		return answer;
	}

private:
	int file_, agent_;
	u32 asked_ = 0;
	std::vector<u8> buffer_ = std::vector<u8>(umad_size() + sizeof(Mad));
};

// To this port, or with one hop to the switch.
Mad directed(Attribute attribute, u32 modifier, u8 hops = 0)
{
	return query(ManagementClass::subnet_directed, attribute, modifier)
		.set(Mad::directed_slid, permissive_lid)
		.set(Mad::directed_dlid, permissive_lid)
		.set(Mad::hop_count, hops)
		.set(Mad::initial_path, {0, hops});
}

// The port is told of no manager, whom the RDMA core would query on a timer.
void activate(Agent &agent)
{
	const Mad question = directed(Attribute::port_info, 1);
	PortInfo info = agent.ask(question, permissive_lid).get(Mad::data<PortInfo>);
	info.set(PortInfo::gid_prefix, 0xfe80ULL << 48)
		.set(PortInfo::lid, own_lid)
		.set(PortInfo::lmc, own_lmc)
		.set(PortInfo::neighbor_mtu, mtu_code(2048))
		.set(PortInfo::physical_state, PhysicalState::unchanged);
	for (const PortState state : {PortState::armed, PortState::active})
		agent.ask(Mad{question}
				  .set(Mad::method, Method::set)
				  .set(Mad::data<PortInfo>, info.set(PortInfo::state, state)),
			  permissive_lid);
}

void add_partition(Agent &agent)
{
	agent.ask(directed(Attribute::pkey_table, 0)
			  .set(Mad::method, Method::set)
			  .set(Mad::data<PkeyBlock>, {Be16{0xffff}, Be16{0x8123}}),
		  permissive_lid);
}

Mad counters_of_first_port()
{
	return query(ManagementClass::performance, Attribute::port_counters)
		.set(Mad::data<PortCounters>, PortCounters{}.set(PortCounters::port, 1));
}

// The RDMA core learns of a change to a port in the background.
void await(const std::string &file, const std::string &wanted)
{
	const auto deadline = std::chrono::steady_clock::now() + patience;
	const std::string complaint = file + " never became " + wanted;
	for (std::string found; !found.starts_with(wanted); usleep(20'000)) {
		require(std::chrono::steady_clock::now() < deadline, complaint);
		std::ifstream{file} >> found;
	}
}

} // namespace

void ask_for_counters(const Port &port)
{
	ib_mad_addr_t route{
		.gid_index = port.gid_index, .hop_limit = 7, .traffic_class = 0x98, .flow_label = 0xbcdef};
	std::ranges::copy(port.address.gid.raw, route.gid);
	step("QP1");
	// Under stock the port's answer never comes back, so this only leaves time for it to be sent.
	Agent agent{port.context->device->name, ManagementClass::performance};
	agent.send(counters_of_first_port(), 0, 0, route);
	sleep(1);
}

void manage_port(const std::string &device)
{
	const std::string folder = "/sys/class/infiniband/" + device;
	step("activate the port");
	Agent subnet{device, ManagementClass::subnet_directed};
	activate(subnet);
	add_partition(subnet);
	await(folder + "/ports/1/state", "4");
	await(folder + "/ports/1/pkeys/1", "0x8123");

	step("QP0");
	subnet.ask(directed(Attribute::node_info, 0, 1), permissive_lid);
	Agent{device, ManagementClass::subnet}.ask(query(ManagementClass::subnet, Attribute::node_info),
						   own_lid);

	step("QP1");
	Agent{device, ManagementClass::performance}.ask(counters_of_first_port(), own_lid);

	step("modify the port");
	char path[UMAD_CA_NAME_LEN + 64];
	check_errno(umad_get_issm_path(device.c_str(), 1, path, sizeof(path)) == 0, "find the issm file");
	const int is_manager = open(path, O_RDWR);
	check_errno(is_manager >= 0 && close(is_manager) == 0, "set and clear the port's IsSM bit");

	step("modify the device");
	require(!!(std::ofstream{folder + "/node_desc"} << "a conversation" << std::flush),
		"cannot set the node description");
}

} // namespace ridge::test
