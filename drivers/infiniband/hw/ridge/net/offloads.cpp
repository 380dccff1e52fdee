// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/offloads.hpp"

namespace ridge::net {
namespace {

constexpr u32 least_ipv4_size = 20, ipv6_size = 40;
constexpr u32 tcp_checksum_offset = 16, udp_checksum_offset = 6;

u32 word_at(const u8 *bytes)
{
	return bytes[0] << 8 | bytes[1];
}

// The protocol that the card will find where the stack wants its checksum, or 0.
u32 transport_of(const sk_buff &skb)
{
	constexpr u32 fragment_bits = 0x3fff;
	const u32 end = transport_offset_of(skb);
	if (end > linear_size_of(skb) || end < ETH_HLEN + least_ipv4_size)
		return 0;

	u32 start = ETH_HLEN, type = word_at(skb.data + start - 2);
	if ((type == ETH_P_8021Q || type == ETH_P_8021AD) && !skb_vlan_tag_present(&skb)) {
		start += VLAN_HLEN;
		type = word_at(skb.data + start - 2);
	}
	const u8 *ip = skb.data + start;
	const u32 size = end - start;
	if (type == ETH_P_IP && size >= least_ipv4_size && ip[0] >> 4 == 4 &&
	    (ip[0] & 0xfU) * sizeof(u32) == size)
		return word_at(ip + 6) & fragment_bits ? 0 : ip[9];
	return type == ETH_P_IPV6 && size == ipv6_size && ip[0] >> 4 == 6 ? ip[6] : 0;
}

} // namespace

netdev_features_t features_for(const sk_buff &skb, netdev_features_t features)
{
	if (skb.ip_summed != CHECKSUM_PARTIAL)
		return features & ~NETIF_F_GSO_MASK;
	const u32 transport = transport_of(skb);
	if (transport == IPPROTO_TCP && skb.csum_offset == tcp_checksum_offset && header_size_of(skb) != 0)
		return features;
	if (transport == IPPROTO_UDP && skb.csum_offset == udp_checksum_offset)
		return features & ~NETIF_F_GSO_MASK;
	return features & ~(NETIF_F_CSUM_MASK | NETIF_F_GSO_MASK);
}

} // namespace ridge::net
