// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/connectx/ethernet/rss.hpp"

namespace ridge::model::connectx {

namespace {

using hw::connectx::eth::RssContext;

// Each bit of the input that is set adds the 32 bits of the key that start at its place.
u32 toeplitz(std::span<const u8> key, std::span<const u8> input)
{
	u32 hash = 0;
	for (std::size_t at = 0; at < input.size(); ++at) {
		const u64 window = ethernet::number_at(key, at, sizeof(u32) + 1);
		for (unsigned bit = 0; bit < 8; ++bit)
			if (input[at] << bit & 0x80)
				hash ^= window >> (8 - bit);
	}
	return hash;
}

// How a card folds its XOR is not published. Here every byte reaches the low ones, which choose the QP.
u32 folded_xor(std::span<const u8> input)
{
	u32 hash = 0;
	for (std::size_t at = 0; at < input.size(); at += sizeof(u32))
		hash ^= ethernet::number_at(input, at, sizeof(u32));
	hash ^= hash >> 16;
	return hash ^ hash >> 8;
}

bool hashes_ports(const RssContext &context, const IpPacket &packet)
{
	if (packet.is_tcp())
		return packet.is_v4 ? context.get(RssContext::tcp_ipv4) : context.get(RssContext::tcp_ipv6);
	return packet.is_udp() &&
	       (packet.is_v4 ? context.get(RssContext::udp_ipv4) : context.get(RssContext::udp_ipv6));
}

} // namespace

RssChoice spread(const RssContext &context, const ethernet::Frame &frame)
{
	const auto packet = ethernet::find_ip(frame, 1);
	std::vector<u8> input;
	const auto take = [&](std::span<const u8> part) {
		input.insert(input.end(), part.begin(), part.end());
	};
	if (packet && (packet->is_v4 ? context.get(RssContext::ipv4) : context.get(RssContext::ipv6)))
		take(packet->addresses(frame));
	const bool with_ports = packet && hashes_ports(context, *packet);
	if (with_ports)
		take(packet->ports(frame));
	if (input.empty())
		return {context.get(RssContext::default_qp), 0};

	const u32 hash = context.get(RssContext::toeplitz) ? toeplitz(context.get(RssContext::key), input)
							   : folded_xor(input);
	const QpNumber first = with_ports && packet->is_udp() ? context.get(RssContext::first_udp_qp)
							      : context.get(RssContext::first_qp);
	return {QpNumber{raw(first) + hash % (1U << context.get(RssContext::log_qps))}, hash};
}

} // namespace ridge::model::connectx
