// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/offloads.hpp"

namespace ridge::net {
namespace {

constexpr u32 least_ipv4_size = 20, most_ipv4_size = 60, ipv6_size = 40;
constexpr u32 tcp_checksum_offset = 16, udp_checksum_offset = 6;

u32 word_at(const u8 *bytes)
{
	u16 stored;
	__builtin_memcpy(&stored, bytes, sizeof(stored));
	return Be16::from_stored(stored).value();
}

// Where the frame that a tunnel carries starts, or 0 unless the card will look there.
u32 inner_frame_of(const sk_buff &skb, u16 vxlan_port)
{
	constexpr u32 udp_size = 8, vxlan_size = 8, plain_ipv4 = 0x45;
	const u32 inner = skb.inner_mac_header - (skb.data - skb.head);
	const u32 outer_ip = inner - vxlan_size - udp_size - least_ipv4_size;
	if (vxlan_port == 0 || (outer_ip != ETH_HLEN && outer_ip != ETH_HLEN + VLAN_HLEN) ||
	    inner > linear_size_of(skb))
		return 0;

	const u8 *ip = skb.data + outer_ip;
	const bool is_vxlan = word_at(ip - 2) == ETH_P_IP && ip[0] == plain_ipv4 && ip[9] == IPPROTO_UDP &&
			      word_at(ip + least_ipv4_size + 2) == vxlan_port;
	return is_vxlan ? inner : 0;
}

// The protocol that follows an IP header of just this size, or 0.
inline u32 transport_after(const u8 *ip, u32 size)
{
	constexpr u32 version_4 = 0x40, fragment_bits = 0x3fff;
	const u32 type = word_at(ip - 2);
	if (type == ETH_P_IP && size <= most_ipv4_size && (ip[0] ^ version_4) * sizeof(u32) == size)
		[[likely]]
		return word_at(ip + 6) & fragment_bits ? 0 : ip[9];
	return type == ETH_P_IPV6 && size == ipv6_size && ip[0] >> 4 == 6 ? ip[6] : 0;
}

// The protocol that the card will find where the stack wants its checksum, or 0.
inline u32 transport_of(const sk_buff &skb, u32 ip_start)
{
	const u32 end = transport_offset_of(skb);
	if (end > linear_size_of(skb) || end < ip_start + least_ipv4_size) [[unlikely]]
		return 0;
	return transport_after(skb.data + ip_start, end - ip_start);
}

inline netdev_features_t features_with(u32 transport, const sk_buff &skb, netdev_features_t features)
{
	if (transport == IPPROTO_TCP && skb.csum_offset == tcp_checksum_offset) [[likely]] {
		if (const u32 size = header_size_of(skb)) [[likely]]
			return size <= max_header_size ? features : features & ~NETIF_F_GSO_MASK;
	} else if (transport == IPPROTO_UDP && skb.csum_offset == udp_checksum_offset) {
		return features & ~NETIF_F_GSO_MASK;
	}
	return features & ~(NETIF_F_CSUM_MASK | NETIF_F_GSO_MASK);
}

} // namespace

// The card looks past one tag, which may be the one that it inserts.
[[gnu::flatten]] netdev_features_t features_for(const sk_buff &skb, netdev_features_t features)
{
	if (skb.ip_summed != CHECKSUM_PARTIAL)
		return features & ~NETIF_F_GSO_MASK;
	u32 transport = transport_of(skb, ETH_HLEN);
	if (transport == 0 && !has_tag(skb) && linear_size_of(skb) >= ETH_HLEN) [[unlikely]]
		if (const u32 type = word_at(skb.data + ETH_HLEN - 2);
		    type == ETH_P_8021Q || type == ETH_P_8021AD)
			transport = transport_of(skb, ETH_HLEN + VLAN_HLEN);
	return features_with(transport, skb, features);
}

netdev_features_t features_for_tunnel(const sk_buff &skb, netdev_features_t features, u16 vxlan_port)
{
	if (skb.ip_summed != CHECKSUM_PARTIAL)
		return features & ~NETIF_F_GSO_MASK;
	const u32 frame = inner_frame_of(skb, vxlan_port);
	return features_with(frame > 0 ? transport_of(skb, frame + ETH_HLEN) : 0, skb, features);
}

} // namespace ridge::net
