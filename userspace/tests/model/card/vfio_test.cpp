// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The vfio-user server, over a socket pair, and the command line.
#include <cstring>
#include <gtest/gtest.h>
#include <linux/vfio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "model/program/catalog.hpp"
#include "model/program/options.hpp"
#include "model/vfio/connection.hpp"
#include "ridge/hw/registers.hpp"

namespace ridge::model::vfio {
namespace {

constexpr u64 page = 4096;
constexpr u32 read_write = VFIO_DMA_MAP_FLAG_READ | VFIO_DMA_MAP_FLAG_WRITE;

class VfioUser : public testing::Test {
protected:
	void SetUp() override
	{
		environment.log = nullptr;
		int ends[2];
		ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
		client = Descriptor{ends[0]};
		connection.emplace(monitor, device, Descriptor{ends[1]});
		ASSERT_EQ(ftruncate(ram.get(), 4 * page), 0);
	}

	template <class Body> static std::vector<u8> message(Request request, const Body &body, u32 flags = 0)
	{
		const Header header{7, request, sizeof(Header) + sizeof(Body), flags, 0};
		std::vector<u8> bytes(header.size);
		std::memcpy(bytes.data(), &header, sizeof(header));
		std::memcpy(&bytes[sizeof(header)], &body, sizeof(body));
		return bytes;
	}

	void send(std::span<u8> bytes, int passed = -1)
	{
		iovec data = {bytes.data(), bytes.size()};
		alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
		msghdr header = {};
		header.msg_iov = &data;
		header.msg_iovlen = 1;
		if (passed >= 0) {
			const cmsghdr rights = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
			std::memcpy(control, &rights, sizeof(rights));
			std::memcpy(control + CMSG_LEN(0), &passed, sizeof(passed));
			header.msg_control = control;
			header.msg_controllen = sizeof(control);
		}
		ASSERT_EQ(sendmsg(client.get(), &header, 0), std::ssize(bytes));
	}

	// The body of the next reply, or nothing if it reports an error.
	std::optional<std::vector<u8>> receive()
	{
		Header header{};
		if (recv(client.get(), &header, sizeof(header), MSG_DONTWAIT) != sizeof(header))
			throw std::runtime_error("no reply");
		std::vector<u8> body(header.size - sizeof(header));
		EXPECT_TRUE(body.empty() ||
			    recv(client.get(), body.data(), body.size(), 0) == std::ssize(body));
		EXPECT_EQ(header.id, 7);
		return header.flags & Header::failed ? std::nullopt : std::optional{body};
	}

	bool serve() { return connection && connection->serve(); }
	bool replied()
	{
		u8 byte;
		return recv(client.get(), &byte, 1, MSG_DONTWAIT | MSG_PEEK) == 1;
	}

	template <class Body> bool ask(Request request, const Body &body, int passed = -1)
	{
		auto bytes = message(request, body);
		send(bytes, passed);
		EXPECT_TRUE(serve());
		return receive().has_value();
	}

	bool writes_at(u64 address) { return guest.write(BusAddress{address}, bytes_of(u64{1})); }

	static u64 signals(const Descriptor &event)
	{
		eventfd_t count = 0;
		eventfd_read(event.get(), &count);
		return count;
	}

	Environment environment;
	Monitor monitor{environment, 0, "connectx3"};
	Fabric fabric{environment.scheduler};
	Guest guest;
	std::unique_ptr<Card> card = make_card({monitor, guest, fabric, 0}, {"connectx3"});
	Device device{guest, *card};
	std::optional<Connection> connection;
	Descriptor client;
	Descriptor ram{memfd_create("ram", 0)};
	Descriptor event{eventfd(0, EFD_NONBLOCK)};
};

TEST_F(VfioUser, AMessageMayArriveByteByByte)
{
	auto bytes = message(Request::region_read, RegionAccess{0, VFIO_PCI_CONFIG_REGION_INDEX, 4});
	for (u8 &byte : bytes) {
		EXPECT_FALSE(replied());
		send({&byte, 1});
		ASSERT_TRUE(serve());
	}

	const std::vector<u8> body = receive().value_or(std::vector<u8>{});
	ASSERT_EQ(body.size(), sizeof(RegionAccess) + 4);
	EXPECT_EQ(std::vector(body.end() - 4, body.end()), (std::vector<u8>{0xb3, 0x15, 0x03, 0x10}));
}

TEST_F(VfioUser, APostedRequestGetsNoReplyEvenIfItFails)
{
	auto bytes = message(Request::region_write, RegionAccess{0, 5, 0}, Header::no_reply);
	send(bytes);
	ASSERT_TRUE(serve());
	EXPECT_FALSE(replied());
}

TEST_F(VfioUser, ADescriptorGoesToItsOwnMessageInABatch)
{
	auto without = message(Request::dma_map, DmaMap{0, read_write, 0, 0, page});
	auto with = message(Request::dma_map, DmaMap{0, read_write, 0, 8 * page, page});
	send(without);
	send(with, ram.get());
	ASSERT_TRUE(serve() && serve());

	EXPECT_FALSE(writes_at(0));
	EXPECT_TRUE(writes_at(8 * page));
}

TEST_F(VfioUser, DmaFollowsMapsUnmapsAndRights)
{
	ASSERT_TRUE(ask(Request::dma_map, DmaMap{0, read_write, 0, 16 * page, 3 * page}, ram.get()));
	ASSERT_TRUE(ask(Request::dma_map, DmaMap{0, VFIO_DMA_MAP_FLAG_READ, 2 * page, 0, page}, ram.get()));
	ASSERT_TRUE(ask(Request::dma_unmap, DmaUnmap{0, 0, 17 * page, page}));

	EXPECT_TRUE(writes_at(17 * page - 8));
	EXPECT_FALSE(writes_at(17 * page - 4));
	EXPECT_TRUE(writes_at(18 * page));
	EXPECT_FALSE(writes_at(0));
	u64 found = 0;
	EXPECT_TRUE(guest.read({}, writable_bytes_of(found)));
	EXPECT_EQ(found, 1U);

	connection.reset();
	EXPECT_FALSE(writes_at(18 * page));
}

TEST_F(VfioUser, MalformedRequestsGetAnError)
{
	EXPECT_TRUE(ask(Request::version, Version{0, 0}));
	EXPECT_FALSE(ask(Request::version, Version{1, 0}));
	EXPECT_FALSE(ask(Request{99}, u32{}));
	EXPECT_FALSE(ask(Request::dma_map, u32{}));
	EXPECT_FALSE(ask(Request::dma_map, DmaMap{0, read_write, 3 * page, 0, 2 * page}, ram.get()));
	EXPECT_FALSE(ask(Request::dma_map, DmaMap{0, read_write, 0, ~0ULL - 8, page}, ram.get()));
	EXPECT_FALSE(ask(Request::dma_map, DmaMap{0, read_write, 0, 0, page}, event.get()));
	EXPECT_FALSE(ask(Request::region_read, RegionAccess{0, 0, ~0U}));
	EXPECT_FALSE(ask(Request::region_read, RegionAccess{hw::register_bar_size, 0, 4}));
	EXPECT_FALSE(ask(Request::region_write, RegionAccess{0, 0, 4}));
	EXPECT_FALSE(ask(Request::set_interrupts, SetInterrupts{0, 0, VFIO_PCI_MSIX_IRQ_INDEX, ~0U, 2}));
}

TEST_F(VfioUser, AnImpossibleSizeEndsTheConnection)
{
	Header header{7, Request::reset, max_message_size + 1, 0, 0};
	send(writable_bytes_of(header));
	EXPECT_FALSE(serve());
}

TEST_F(VfioUser, IntxIsSignalledAgainIfItIsStillAssertedAtUnmask)
{
	const SetInterrupts unmask{0, VFIO_IRQ_SET_ACTION_UNMASK, VFIO_PCI_INTX_IRQ_INDEX, 0, 1};
	ASSERT_TRUE(ask(Request::set_interrupts,
			SetInterrupts{0, VFIO_IRQ_SET_ACTION_TRIGGER, VFIO_PCI_INTX_IRQ_INDEX, 0, 1},
			event.get()));

	guest.set_intx(true);
	guest.set_intx(true);
	EXPECT_EQ(signals(event), 1U);
	ASSERT_TRUE(ask(Request::set_interrupts, unmask));
	EXPECT_EQ(signals(event), 1U);
	guest.set_intx(false);
	ASSERT_TRUE(ask(Request::set_interrupts, unmask));
	EXPECT_EQ(signals(event), 0U);
}

TEST_F(VfioUser, AnMsixVectorIsHeldUntilItIsConnected)
{
	guest.send_msix(5);
	ASSERT_TRUE(ask(Request::set_interrupts,
			SetInterrupts{0, VFIO_IRQ_SET_ACTION_TRIGGER, VFIO_PCI_MSIX_IRQ_INDEX, 5, 1},
			event.get()));
	EXPECT_EQ(signals(event), 1U);
}

TEST_F(VfioUser, AnUnknownCardOrVariantIsNamed)
{
	const auto error_for = [this](const CardChoice &choice) -> std::string {
		try {
			make_card({monitor, guest, fabric, 1}, choice);
		} catch (const std::invalid_argument &error) {
			return error.what();
		}
		return {};
	};
	EXPECT_TRUE(
		error_for({"connectx9"}).starts_with("unknown card 'connectx9'; the cards are connectx3, "));
	EXPECT_EQ(error_for({"tavor", {"eth-only"}}),
		  "tavor has no variant 'eth-only'; it has 1x, hidden-ddr, lost-msix, short-port-tables");
}

TEST(CommandLine, TakesCardsAndOptions)
{
	const Options options = parse_options(std::array{"--card", "/a:b/c.sock:2:tavor,hidden-ddr",
							 "--topology", "direct", "--hostile", "42"});

	ASSERT_EQ(options.cards.size(), 1U);
	EXPECT_EQ(options.cards[0].socket, "/a:b/c.sock");
	EXPECT_EQ(options.cards[0].guest, 2U);
	EXPECT_EQ(options.cards[0].choice.name, "tavor");
	EXPECT_EQ(options.cards[0].choice.variants, Variants{"hidden-ddr"});
	EXPECT_EQ(options.topology, Topology::direct);
	EXPECT_EQ(options.hostile_seed, 42U);
}

TEST(CommandLine, RefusesWhatItCannotUse)
{
	const std::vector<std::vector<const char *>> lines = {
		{},
		{"--card"},
		{"--card", "sinai"},
		{"--card", "s:first:sinai"},
		{"--card", "s:0:sinai", "--hostile", "-1"},
		{"--card", "s:0:sinai", "--topology", "ring"},
		{"--card", "s:0:sinai", "extra"},
	};
	for (const auto &line : lines)
		EXPECT_THROW(parse_options(line), std::invalid_argument) << testing::PrintToString(line);
}

} // namespace
} // namespace ridge::model::vfio
