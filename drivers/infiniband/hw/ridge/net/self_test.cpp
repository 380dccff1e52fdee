// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ethtool's self-test. The last two parts run only offline.
#include "net/ethtool.hpp"

namespace ridge::net {
namespace {

// Sends a frame through a port that loops back, and waits to see it again.
class Echo : Pinned {
public:
	explicit Echo(Interface &interface) : interface_(interface)
	{
		for (std::size_t index = 0; index < frame_.size(); ++index)
			frame_[index] = static_cast<u8>(index);
		const Mac own = mac_at(interface.netdev().dev_addr);
		put_mac(&frame_[0], own);
		put_mac(&frame_[ETH_ALEN], own);
		frame_[ETH_HLEN - 2] = ETH_P_LOOPBACK >> 8;
		frame_[ETH_HLEN - 1] = ETH_P_LOOPBACK & 0xff;

		// Only a tap for all types comes before a bridge or a bond.
		tap_.type = __be16{Be16{ETH_P_ALL}.stored()};
		tap_.dev = &interface.netdev();
		tap_.af_packet_priv = this;
		tap_.func = [](sk_buff *skb, net_device *, packet_type *tap, net_device *) {
			static_cast<Echo *>(tap->af_packet_priv)->examine(*skb);
			dev_kfree_skb_any(skb);
			return 0;
		};
		dev_add_pack(&tap_);
	}
	~Echo() { dev_remove_pack(&tap_); }

	// It goes past the stack, which sends nothing without a link.
	Status run()
	{
		net_device &netdev = interface_.netdev();
		sk_buff *skb = skb_with_data(&netdev, frame_.data(), frame_.size());
		TRY(require(skb != nullptr, ENOMEM));
		local_bh_disable();
		netif_tx_lock_queue(netdev_get_tx_queue(&netdev, 0));
		if (interface_.queues()->sender(0)->send(*skb, false) != NETDEV_TX_OK)
			dev_kfree_skb_any(skb);
		netif_tx_unlock_queue(netdev_get_tx_queue(&netdev, 0));
		local_bh_enable();
		return require(arrived_.wait(seconds(2)), ETIMEDOUT);
	}

private:
	// It fits any MTU.
	static constexpr std::size_t payload_size = ETH_MIN_MTU;

	void examine(const sk_buff &skb)
	{
		u8 payload[payload_size];
		if (skb_copy_bits(&skb, 0, payload, sizeof(payload)) == 0 &&
		    __builtin_memcmp(payload, &frame_[ETH_HLEN], sizeof(payload)) == 0)
			arrived_.signal();
	}

	Interface &interface_;
	std::array<u8, ETH_HLEN + payload_size> frame_{};
	packet_type tap_{};
	Completion arrived_;
};

Status test_interrupts(const Interface &interface)
{
	using Nop = Command<hw::Opcode::nop, u32>;
	return TRY(interface.port())->adapter().firmware.run(Nop{hw::nop_finish_at_once});
}

Result<Link> link_of(const Interface &interface)
{
	return TRY(interface.port())->link();
}

Status test_registers(const Interface &interface)
{
	return TRY(interface.port())->check_registers();
}

Status test_loopback(Interface &interface)
{
	TRY(require(interface.queues() != nullptr, ENETDOWN));
	const QueueSettings usual = interface.settings();
	QueueSettings looping = usual;
	looping.loops_back = true;
	looping.runs_xdp = false;
	TRY(interface.change(looping));
	const Status echoed = Echo{interface}.run();
	TRY(interface.change(usual));
	return echoed;
}

} // namespace

void run_self_test(Interface &interface, ethtool_test &test, u64 *results)
{
	const bool goes_deep = (test.flags & ETH_TEST_FL_OFFLINE) && interface.can().loops_back;
	auto link = link_of(interface);
	const std::array<Status, test_names.size()> outcomes{
		test_interrupts(interface),
		require(link && link->is_up, ENETDOWN),
		require(link && link->megabits > 0, ENETDOWN),
		goes_deep ? test_registers(interface) : Status{},
		goes_deep ? test_loopback(interface) : Status{},
	};
	for (const Status &outcome : outcomes) {
		*results++ = outcome.error().number;
		if (!outcome)
			test.flags |= ETH_TEST_FL_FAILED;
	}
}

} // namespace ridge::net
