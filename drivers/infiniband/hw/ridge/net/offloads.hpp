// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What the card can finish for a frame that it sends. A WQE gives no offsets: the card parses the frame.
#pragma once

#include "net/settings.hpp"
#include "runtime/net_compat.hpp"

namespace ridge::net {

// Of a large send. It has room for a tag, a tunnel and the usual options.
inline constexpr u32 max_header_size = 172;

inline skb_shared_info &shared_info_of(const sk_buff &skb)
{
	return *reinterpret_cast<skb_shared_info *>(skb.head + skb.end);
}

inline u32 linear_size_of(const sk_buff &skb)
{
	return skb.len - skb.data_len;
}

// These two need a checksum that is still to be made.
inline u32 transport_offset_of(const sk_buff &skb)
{
	return skb.csum_start - (skb.data - skb.head);
}

// Where the TCP header ends, or 0 if it is broken or not all in the linear part.
inline u32 header_size_of(const sk_buff &skb)
{
	constexpr u32 least = 20, length_byte = 12;
	const u32 start = transport_offset_of(skb), linear = linear_size_of(skb);
	if (start > linear || linear - start < least)
		return 0;
	const u32 size = (skb.data[start + length_byte] >> 4) * sizeof(u32);
	return size >= least && size <= linear - start ? start + size : 0;
}

// These leave to software whatever the card would get wrong, as for a tunnel that it does not know or a
// virtual machine's odd frame.
netdev_features_t features_for(const sk_buff &skb, netdev_features_t features);
netdev_features_t features_for_tunnel(const sk_buff &skb, netdev_features_t features, u16 vxlan_port);

} // namespace ridge::net
