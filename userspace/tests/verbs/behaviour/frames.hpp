// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Raw QPs, the frames that tests send through them, and the flows that catch those.
#pragma once

#include <cstring>

#include <arpa/inet.h>

#include "loopback.hpp"

namespace ridge::test {

using Mac = std::array<u8, 6>;
inline constexpr Mac own_mac{2, 0, 0, 0, 0, 1}, other_mac{2, 0, 0, 0, 0, 2}, group_mac{3, 0, 0, 0, 0, 3};

// UDP over IPv4, with no checksums.
struct Frame {
	static constexpr u32 size = 80, ip_start = 14, udp_start = 34;

	std::array<u8, size> bytes() const
	{
		std::array<u8, size> all{};
		const auto put = [&](u32 offset, const auto &value) {
			std::memcpy(&all.at(offset), &value, sizeof(value));
		};
		put(0, destination);
		put(destination.size(), source);
		put(ip_start - 2, std::array{htons(type), htons(0x4500), htons(size - ip_start)});
		put(ip_start + 8, std::array<u8, 2>{64, IPPROTO_UDP});
		put(ip_start + 12, std::array{htonl(from), htonl(to)});
		put(udp_start, std::array{htons(from_port), htons(to_port), htons(size - udp_start)});
		return all;
	}

	Mac destination = own_mac, source = other_mac;
	u16 type = 0x0800;
	u32 from = 0x0a000001, to = 0x0a000002;
	u16 from_port = 1000, to_port = 2000;
};

class FlowOf {
public:
	explicit FlowOf(u8 port, ibv_flow_attr_type type = IBV_FLOW_ATTR_NORMAL, u16 priority = 0,
			u32 flags = 0)
	{
		attributes() = {.type = type,
				.size = sizeof(ibv_flow_attr),
				.priority = priority,
				.port = port,
				.flags = flags};
	}

	template <class Spec> FlowOf &with(Spec spec)
	{
		spec.size = sizeof(spec);
		std::memcpy(&bytes_.at(attributes().size), &spec, sizeof(spec));
		attributes().size += sizeof(spec);
		++attributes().num_of_specs;
		return *this;
	}

	FlowOf &to(const Mac &mac, const Mac &mask = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff})
	{
		ibv_flow_spec_eth spec{.type = IBV_FLOW_SPEC_ETH};
		std::ranges::copy(mac, spec.val.dst_mac);
		std::ranges::copy(mask, spec.mask.dst_mac);
		return with(spec);
	}

	FlowOf &to_udp(u32 address, u16 port)
	{
		with(ibv_flow_spec_ipv4{.type = IBV_FLOW_SPEC_IPV4,
					.val = {.dst_ip = htonl(address)},
					.mask = {.dst_ip = ~0U}});
		return with(ibv_flow_spec_tcp_udp{.type = IBV_FLOW_SPEC_UDP,
						  .val = {.dst_port = htons(port)},
						  .mask = {.dst_port = 0xffff}});
	}

	// Null, with errno, if it is refused.
	Owned<ibv_flow> attempt(ibv_qp *qp) { return Owned<ibv_flow>{ibv_create_flow(qp, &attributes())}; }
	Owned<ibv_flow> on(ibv_qp *qp) { return own(attempt(qp).release(), "create a flow"); }

private:
	ibv_flow_attr &attributes() { return *reinterpret_cast<ibv_flow_attr *>(bytes_.data()); }

	alignas(ibv_flow_attr) std::array<u8, 256> bytes_{};
};

inline void start_raw(ibv_qp *qp, u8 port, ibv_qp_state last = IBV_QPS_RTS)
{
	ibv_qp_attr attributes{.qp_state = IBV_QPS_INIT, .port_num = port};
	check(ibv_modify_qp(qp, &attributes, IBV_QP_STATE | IBV_QP_PORT), "move a raw QP to INIT");
	enter_state(qp, IBV_QPS_RTR);
	if (last == IBV_QPS_RTS)
		enter_state(qp, IBV_QPS_RTS);
}

// Frames go from the second port, by the switch, to the first.
class Frames : public Loopback {
protected:
	// A raw QP on the first port, with all its receives posted.
	struct Receiver : End {
		explicit Receiver(const Port &port) : End(port, IBV_QPT_RAW_PACKET)
		{
			start_raw(qp.get(), 1);
			for (u32 id = 0; id < usual_capacities.max_recv_wr; ++id)
				check(post(receive(id)), "post a receive");
		}

		bool has(const Frame &frame) const
		{
			const ibv_wc arrival = cq.wait();
			return arrival.status == IBV_WC_SUCCESS && arrival.byte_len == Frame::size &&
			       is_same(memory.bytes.first(Frame::size), frame.bytes());
		}
	};

	Frames() { start_raw(sender.qp.get(), 2); }

	static void send_by(End &end, const Frame &frame, unsigned flags = 0)
	{
		std::ranges::copy(frame.bytes(), end.memory.bytes.begin());
		ibv_send_wr request = end.request(IBV_WR_SEND, 1, Frame::size);
		request.send_flags |= flags;
		check(end.post(request), "post a frame");
		require(end.cq.wait().status == IBV_WC_SUCCESS, "a frame was not sent");
	}
	void send(const Frame &frame, unsigned flags = 0) { send_by(sender, frame, flags); }

	End sender{port, IBV_QPT_RAW_PACKET, nullptr, nullptr, {8, 8, 1, 1, Frame::size}};
};

} // namespace ridge::test
