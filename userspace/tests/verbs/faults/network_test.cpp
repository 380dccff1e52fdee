// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Opening an Ethernet port and changing its settings, with each step failing in turn. A change that fails
// must leave the old setting, and traffic running.
#include <cstring>
#include <linux/ethtool.h>
#include <linux/if_packet.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <thread>

#include "faults/subject.hpp"

namespace ridge::test {
namespace {

constexpr u16 test_type = 0x88b5;

class Link {
public:
	explicit Link(const char *name)
		: name_(name), socket_(socket(AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK, 0))
	{
		const sockaddr_ll own = place_of({});
		check_errno(bind(socket_, reinterpret_cast<const sockaddr *>(&own), sizeof(own)) == 0,
			    "bind");
	}
	Link(const Link &) = delete;
	Link &operator=(const Link &) = delete;
	~Link() { close(socket_); }

	// Each gives 0 or an errno value.
	int tell(unsigned long command, ifreq &request) const
	{
		name_.copy(request.ifr_name, IFNAMSIZ - 1);
		return ioctl(socket_, command, &request) == 0 ? 0 : errno;
	}
	template <class Request> int ethtool(Request &request) const
	{
		ifreq outer{.ifr_ifru = {.ifru_data = reinterpret_cast<char *>(&request)}};
		return tell(SIOCETHTOOL, outer);
	}
	int set_up(bool is_up) const
	{
		ifreq request{
			.ifr_ifru = {.ifru_flags = static_cast<short>(IFF_MULTICAST | (is_up ? IFF_UP : 0))}};
		return tell(SIOCSIFFLAGS, request);
	}

	ifreq ask(unsigned long command) const
	{
		ifreq request{};
		check(tell(command, request), "ask about an interface");
		return request;
	}
	template <class Request> Request read(u32 command) const
	{
		Request request{.cmd = command};
		check(ethtool(request), "ask ethtool");
		return request;
	}
	u64 carrier_changes() const
	{
		return number_after("", "/sys/class/net/" + name_ + "/carrier_changes");
	}

	// A card that restarts takes a while.
	bool reaches(const Link &other) const
	{
		static u64 serial = 0;
		const std::array<u64, 32> sent{++serial};
		const sockaddr_ll to = place_of(other.ask(SIOCGIFHWADDR).ifr_hwaddr);
		for (const auto limit = std::chrono::steady_clock::now() + patience;
		     std::chrono::steady_clock::now() < limit;) {
			sendto(socket_, &sent, sizeof(sent), 0, reinterpret_cast<const sockaddr *>(&to),
			       sizeof(to));
			for (pollfd ear{other.socket_, POLLIN}; poll(&ear, 1, 100) == 1;)
				if (std::array<u64, 32> found{};
				    recv(other.socket_, &found, sizeof(found), 0) > 0 && found == sent)
					return true;
		}
		return false;
	}

private:
	sockaddr_ll place_of(const sockaddr &mac) const
	{
		sockaddr_ll place{AF_PACKET, htons(test_type),
				  static_cast<int>(if_nametoindex(name_.c_str()))};
		place.sll_halen = IFHWADDRLEN;
		std::memcpy(place.sll_addr, mac.sa_data, IFHWADDRLEN);
		return place;
	}

	std::string name_;
	int socket_;
};

// A setting that has a usual value and another one.
struct Setting {
	const char *name;
	int (*set)(const Link &link, bool is_other);
	bool (*is_other)(const Link &link);
	bool keeps_link;
	Markers markers{};
};

int set_rings(const Link &link, bool is_other)
{
	ethtool_ringparam rings{
		.cmd = ETHTOOL_SRINGPARAM, .rx_pending = 64, .tx_pending = is_other ? 128U : 64U};
	return link.ethtool(rings);
}

int set_channels(const Link &link, bool is_other)
{
	ethtool_channels channels{.cmd = ETHTOOL_SCHANNELS, .rx_count = is_other ? 2U : 1U, .tx_count = 1};
	return link.ethtool(channels);
}

const Setting settings[] = {
	{"open", [](const Link &link, bool is_other) { return link.set_up(is_other); },
	 [](const Link &link) { return (link.ask(SIOCGIFFLAGS).ifr_flags & IFF_UP) != 0; }, false},
	{"rings", set_rings,
	 [](const Link &link) { return link.read<ethtool_ringparam>(ETHTOOL_GRINGPARAM).tx_pending == 128; },
	 true},
	{"channels", set_channels,
	 [](const Link &link) { return link.read<ethtool_channels>(ETHTOOL_GCHANNELS).rx_count == 2; }, true},
	{"mtu",
	 [](const Link &link, bool is_other) {
		 ifreq request{.ifr_ifru = {.ifru_mtu = is_other ? 1400 : 1500}};
		 return link.tell(SIOCSIFMTU, request);
	 },
	 [](const Link &link) { return link.ask(SIOCGIFMTU).ifr_mtu == 1400; }, false},
	{"mac",
	 [](const Link &link, bool is_other) {
		 ifreq request{.ifr_ifru = {.ifru_hwaddr = {ARPHRD_ETHER, {2, 0, 0, 0, 0, is_other}}}};
		 return link.tell(SIOCSIFHWADDR, request);
	 },
	 [](const Link &link) { return link.ask(SIOCGIFHWADDR).ifr_hwaddr.sa_data[5] == 1; }, true},
	{"pause",
	 [](const Link &link, bool is_other) {
		 ethtool_pauseparam pause{.cmd = ETHTOOL_SPAUSEPARAM, .rx_pause = !is_other, .tx_pause = 1};
		 return link.ethtool(pause);
	 },
	 [](const Link &link) { return !link.read<ethtool_pauseparam>(ETHTOOL_GPAUSEPARAM).rx_pause; }, true},
	{"coalescing",
	 [](const Link &link, bool is_other) {
		 ethtool_coalesce given{.cmd = ETHTOOL_SCOALESCE, .rx_coalesce_usecs = is_other ? 50U : 0U};
		 return link.ethtool(given);
	 },
	 [](const Link &link) {
		 return link.read<ethtool_coalesce>(ETHTOOL_GCOALESCE).rx_coalesce_usecs == 50;
	 },
	 true},
};

class Network : public Subject, public testing::WithParamInterface<Setting> {
protected:
	Network()
	{
		for (const Link *each : {&link, &peer}) {
			check(each->set_up(false), "close a port");
			check(set_rings(*each, false), "shrink the rings");
			check(set_channels(*each, false), "choose one channel");
		}
		check(peer.set_up(true), "open the peer");
	}

	void expect_traffic() const
	{
		if (link.ask(SIOCGIFFLAGS).ifr_flags & IFF_UP) {
			EXPECT_TRUE(link.reaches(peer) && peer.reaches(link));
		}
	}

	// Page pools give their pages back in the background.
	bool returns_to(const Holdings &before)
	{
		const auto limit = std::chrono::steady_clock::now() + patience;
		while (holdings() != before && std::chrono::steady_clock::now() < limit)
			std::this_thread::sleep_for(std::chrono::milliseconds{200});
		return holdings() == before;
	}

	// Returns whether the fault struck.
	bool try_step(const Fault &fault, u32 nth)
	{
		const Setting &setting = GetParam();
		const u64 resets = card.get("resets"), carrier_changes = link.carrier_changes();
		int error = 0;
		const bool struck = fault(nth, [&] { error = setting.set(link, true); });
		EXPECT_TRUE(struck || error == 0) << "errno " << error << " without a fault";
		EXPECT_EQ(setting.is_other(link), error == 0);
		refusals += error != 0;

		const bool was_reset = card.get("resets") != resets;
		EXPECT_TRUE(!was_reset || recovers());
		expect_traffic();
		EXPECT_TRUE(!setting.keeps_link || was_reset || link.carrier_changes() == carrier_changes);
		EXPECT_EQ(setting.set(link, false), 0);
		return struck;
	}

	// The device appears before the restart is over, and the next fault would strike that.
	bool recovers()
	{
		const auto limit = std::chrono::steady_clock::now() + patience;
		const std::string is_healthy =
			"devlink health show pci/" + address + " reporter fw_fatal | grep -q healthy";
		const auto is_back = [&] {
			return card.get("phase") == 2 && std::system(is_healthy.c_str()) == 0;
		};
		while (!is_back() && std::chrono::steady_clock::now() < limit)
			std::this_thread::sleep_for(std::chrono::milliseconds{200});
		return is_back();
	}

	void sweep(const Fault &fault)
	{
		check(peer.set_up(false), "close the peer");
		std::this_thread::sleep_for(std::chrono::seconds{2});
		const Holdings before = holdings();
		check(peer.set_up(true), "open the peer");
		check(link.set_up(true), "open the port");
		check(GetParam().set(link, false), "choose the usual value");
		expect_traffic();

		u32 nth = 0;
		for (bool struck = true; struck && !HasFailure();) {
			SCOPED_TRACE("step " + std::to_string(++nth) + " failed");
			struck = try_step(fault, nth);
		}
		std::printf("swept %u steps; %u failed the change\n", nth - 1, refusals);

		expect_traffic();
		check(link.set_up(false), "close the port");
		check(peer.set_up(false), "close the peer");
		EXPECT_TRUE(returns_to(before))
			<< testing::PrintToString(holdings()) << " was " << testing::PrintToString(before);
	}

	const Link link{"eth0"}, peer{"eth1"};
	u32 refusals = 0;
};
MARK_SUITE(Network, ethernet);

MARKED_TEST_P(Network, Allocations, failing_allocations)
{
	count_only_the_driver();
	const u64 resets = card.get("resets");
	sweep(with_nth_failing);
	EXPECT_EQ(card.get("resets"), resets) << "a lack of memory is no reason to fence a card";
}

TEST_P(Network, Commands)
{
	sweep(failing_commands());
	EXPECT_GT(refusals, 0U);
}

INSTANTIATE_TEST_SUITE_P(Each, Network, testing::ValuesIn(settings), marked_by_value);

} // namespace
} // namespace ridge::test
