// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Reset, bring-up and teardown, and the memory that they lend the card.
#include <linux/pci_regs.h>

#include "ridge/hw/connectx/firmware.hpp"
#include "ridge/hw/connectx/port.hpp"
#include "ridge/hw/connectx/registers.hpp"
#include "ridge/hw/infinihost/firmware.hpp"
#include "ridge/hw/infinihost/registers.hpp"
#include "tests/model/card/fixture.hpp"

namespace ridge::model::card_test {
namespace {

using hw::InitHca;
using hw::PageChunk;

SUITE(EveryCard, CardTest, "connectx3", "connectx2", "connectx3,flash-busy", "connectx3-pro", "sinai",
      "arbel", "arbel-compat", "tavor", "tavor,hidden-ddr");
SUITE(BringUp, CardTest, EACH_FAMILY);
SUITE(MemFreeBringUp, CardTest, "connectx3", "sinai");
SUITE(ConnectXBringUp, CardTest, "connectx3");

TEST_P(EveryCard, BootsAndShutsDownWithNothingLeaked)
{
	boot();
	shut_down();

	for (const auto &[name, count] : monitor.counters())
		EXPECT_TRUE(!name.starts_with("leaked_") || count == 0) << name;
	EXPECT_EQ(counter("failed_commands"), 0U);
	EXPECT_EQ(counter("unclean_resets"), 0U);
}

TEST_P(BringUp, CountsWhatCloseHcaLeavesBehind)
{
	boot();
	const Cq cq = create_cq();
	must(modify_qp(Opcode::rst2init_qp, describe_qp(cq)));
	must(create_srq(SrqNumber{100}));
	must(hand_over(describe_region(0, 0, 0)));

	must(run({Opcode::close_hca}));

	for (const char *name : {"leaked_qps", "leaked_srqs", "leaked_cqs", "leaked_eqs"})
		EXPECT_EQ(counter(name), 1U) << name;
	EXPECT_EQ(counter("leaked_mpts"), family == Family::connectx ? 1U : 5U);
}

TEST_P(BringUp, ResetForgetsEverything)
{
	boot();
	create_cq();

	reset_card();

	EXPECT_EQ(counter("unclean_resets"), 1U);
	EXPECT_EQ(run({Opcode::close_hca}), Status::bad_system_state);
	EXPECT_TRUE(broke(Rule::bring_up_order));
}

TEST_P(BringUp, Rule1TheCardIsOffTheBusDuringReset)
{
	read_register(cx::ownership_register);
	read_register(cx::reset_semaphore);
	write_register(hw::reset_register, hw::reset_value);

	EXPECT_EQ(configuration<u16>(PCI_VENDOR_ID), 0xffff);
	EXPECT_EQ(read_register(hw::Hcr::bar_offset), ~0U);
	EXPECT_TRUE(broke(Rule::quiet_reset));
	enable_card();
	EXPECT_TRUE(broke(Rule::quiet_reset));

	environment.scheduler.advance(Card::reset_time);
	EXPECT_EQ(configuration<u16>(PCI_VENDOR_ID), hw::mellanox_vendor_id);
	EXPECT_EQ(configuration<u16>(PCI_COMMAND), 0);
	configure<u16>(PCI_COMMAND, PCI_COMMAND_MEMORY);
	EXPECT_EQ(read_register(hw::Hcr::bar_offset), ~0U) << "the BARs are not restored yet";
	EXPECT_TRUE(broke(Rule::quiet_reset));
}

TEST_P(BringUp, Rule1TheConfigurationGatewayIsLeftAlone)
{
	for (const u32 offset : {0x58, 0x5c}) {
		configure<u32>(offset, 0);
		EXPECT_TRUE(broke(Rule::quiet_reset));
	}
}

TEST_P(BringUp, WithoutBusMasteringTheCardTouchesNoMemory)
{
	configure<u16>(PCI_COMMAND, PCI_COMMAND_MEMORY);
	EXPECT_EQ(run({Opcode::query_fw, 0, 0, 0, raw(mailbox)}), Status::internal_error);
	EXPECT_EQ(at<u64>(mailbox), 0U);
}

TEST_P(ConnectXBringUp, FunctionLevelResetStopsTheFirmwareAndFreesOwnership)
{
	boot();
	configure<u16>(0x60 + PCI_EXP_DEVCTL, PCI_EXP_DEVCTL_BCR_FLR);
	configure<u16>(PCI_COMMAND, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
	toggle = false;

	EXPECT_EQ(read_register(cx::ownership_register), 0U);
	EXPECT_EQ(run({Opcode::nop}), Status::bad_system_state);
	EXPECT_TRUE(broke(Rule::bring_up_order));
}

TEST_P(ConnectXBringUp, Rule2ResetNeedsBothSemaphores)
{
	for (const u32 only : {cx::reset_semaphore, cx::ownership_register}) {
		EXPECT_EQ(read_register(only), 0U);
		EXPECT_NE(read_register(only), 0U);
		write_register(hw::reset_register, hw::reset_value);
		EXPECT_TRUE(broke(Rule::reset_semaphores));
		environment.scheduler.advance(Card::reset_time);
		enable_card();
	}
}

TEST(ConnectXVariants, Rule2WithoutStrictnessOnlyAnothersSemaphoreCounts)
{
	const auto breaches_and_lapses = [](const char *name) {
		Driver driver{name};
		driver.environment.strict = false;
		driver.write_register(hw::reset_register, hw::reset_value);
		return std::pair{driver.counter("broken_rules"), driver.counter("lapses")};
	};
	EXPECT_EQ(breaches_and_lapses("connectx3"), std::pair(0ULL, 1ULL));
	EXPECT_EQ(breaches_and_lapses("connectx3,owned"), std::pair(1ULL, 0ULL));
	EXPECT_EQ(breaches_and_lapses("connectx3,flash-busy"), std::pair(1ULL, 0ULL));
}

TEST(ConnectXVariants, OnlyTheProHasRoceV2)
{
	const auto has_it = [](const char *name) {
		Driver driver{name};
		driver.start_firmware();
		return driver.fetch<hw::DeviceLimits>(Opcode::query_dev_cap).get(cx::DeviceLimits::roce_v2);
	};
	EXPECT_TRUE(has_it("connectx3-pro"));
	EXPECT_FALSE(has_it("connectx3"));
}

TEST(ConnectXVariants, ANarrowLinkShowsInItsStatusAlone)
{
	Driver driver{"connectx3,narrow-pcie"};
	EXPECT_EQ(driver.configuration<u16>(0x60 + PCI_EXP_LNKCAP) & PCI_EXP_LNKCAP_MLW,
		  PCI_EXP_LNKSTA_NLW_X8);
	EXPECT_EQ(driver.configuration<u16>(0x60 + PCI_EXP_LNKSTA) & PCI_EXP_LNKSTA_NLW,
		  PCI_EXP_LNKSTA_NLW_X4);
}

TEST_P(ConnectXBringUp, Rule13QueryFuncSaysWhichSystemEqsAreTheDrivers)
{
	using cx::FunctionLimits;
	start_firmware();
	map_tables();
	auto request = tables().set(InitHca::log_eqs, cx::InitHca::log_eqs_by_count);
	EXPECT_EQ(give(Opcode::init_hca, request.set(cx::InitHca::system_eqs, 512)), Status::bad_parameter);
	must(give(Opcode::init_hca, request.set(cx::InitHca::system_eqs, 1024)));

	const auto function = fetch<FunctionLimits>(Opcode::query_func);
	const auto create = [&](u32 number) {
		return give(Opcode::sw2hw_eq, describe_eq(make_ring(2)), number);
	};
	EXPECT_EQ(create(function.get(FunctionLimits::reserved_eqs) - 1), Status::bad_resource);
	EXPECT_TRUE(broke(Rule::reserved_objects));
	EXPECT_EQ(create(function.get(FunctionLimits::reserved_eqs)), Status::ok);
	EXPECT_EQ(create(function.get(FunctionLimits::max_eqs) - 1), Status::ok);
	EXPECT_EQ(create(function.get(FunctionLimits::max_eqs)), Status::bad_index);
}

TEST_P(ConnectXBringUp, Rule9AMissingResponderTableIsALapse)
{
	start_firmware();
	map_tables();
	EXPECT_EQ(give(Opcode::init_hca, tables().set(InitHca::responder_base, {})), Status::ok);
	EXPECT_TRUE(broke(Rule::table_alignment));
}

TEST_P(BringUp, Rule12ATableOfOnlyReservedEntriesIsALapse)
{
	start_firmware();
	map_tables();
	EXPECT_EQ(give(Opcode::init_hca, tables().set(InitHca::log_srqs, 5)), Status::bad_parameter);
	EXPECT_TRUE(broke(Rule::reserved_objects));
	EXPECT_EQ(give(Opcode::init_hca, tables().set(InitHca::log_srqs, 6)), Status::ok);
	EXPECT_TRUE(broke(Rule::reserved_objects));
}

TEST(Settings, ACardAnswersAsItIsTold)
{
	const std::string answer = "0123" + std::string(2 * sizeof(cx::PortLimits) - 4, 'e');
	Driver driver{"connectx3,subsystem_device=80,minor=40,ports=1,QUERY_PORT.1=" + answer};
	driver.start_firmware();
	EXPECT_EQ(driver.configuration<u16>(PCI_SUBSYSTEM_ID), 80);
	EXPECT_EQ(driver.fetch<hw::FirmwareInfo>(Opcode::query_fw).get(hw::FirmwareInfo::minor), 40U);
	EXPECT_EQ(driver.fetch<hw::DeviceLimits>(Opcode::query_dev_cap).get(hw::DeviceLimits::ports), 1U);
	EXPECT_EQ(driver.fetch<cx::PortLimits>(Opcode::query_port, 1).dwords[0].value(), 0x0123eeeeU);
}

TEST(Settings, QueryHcaHasAnAnswerForEachPhase)
{
	const auto all = [](char digit) { return std::string(2 * sizeof(hw::InitHca), digit); };
	Driver driver{"connectx3,QUERY_HCA=" + all('2') + ",QUERY_HCA.closed=" + all('1')};
	driver.start_firmware();
	EXPECT_EQ(driver.fetch<hw::InitHca>(Opcode::query_hca).dwords[0].value(), 0x11111111U);
	driver.map_tables();
	driver.open();
	EXPECT_EQ(driver.fetch<hw::InitHca>(Opcode::query_hca).dwords[0].value(), 0x22222222U);
}

TEST(Settings, BadOnesAreRefused)
{
	const std::string zeroes(2 * sizeof(hw::DeviceLimits), '0');
	for (const std::string &setting :
	     std::vector<std::string>{"colour=red", "ports=3", "ports=", "pkeys=3", "board=4", "QUERY_FW=00",
				      "QUERY_FW=zz", "QUERY_DEV_CAP=" + zeroes})
		EXPECT_THROW(Driver{"connectx3," + setting}, std::invalid_argument) << setting;
}

TEST(ConnectXVariants, Rule2AnotherFunctionMayOwnTheCard)
{
	Driver driver{"connectx3,owned"};
	EXPECT_NE(driver.read_register(cx::ownership_register), 0U);
	driver.write_register(cx::ownership_register, 0);
	EXPECT_EQ(driver.take_breaches(), std::vector{Rule::reset_semaphores});
}

TEST(ConnectXVariants, PortsSayWhatTheyAre)
{
	using cx::PortType;
	const auto port_2 = [](const char *name) {
		Driver driver{name};
		driver.start_firmware();
		const PortType supported =
			driver.fetch<cx::PortLimits>(Opcode::query_port, 2).get(cx::PortLimits::supported);
		Driver::must(driver.run({Opcode::sense_port, 0, 2}));
		return std::pair{supported, static_cast<PortType>(driver.wait().get(hw::Hcr::output))};
	};
	EXPECT_EQ(port_2("connectx3"), std::pair(PortType::either, PortType::infiniband));
	EXPECT_EQ(port_2("connectx3,sense-eth"), std::pair(PortType::either, PortType::ethernet));
	EXPECT_EQ(port_2("connectx3,eth-only"), std::pair(PortType::ethernet, PortType::ethernet));
}

TEST(ConnectXVariants, FewVlsRefusesEightAtTheLargestMtu)
{
	using hw::SetPort;
	Driver driver{"connectx2,few-vls"};
	driver.boot();
	auto request =
		SetPort{}.set(SetPort::change_mtu, true).set(SetPort::mtu, 5).set(SetPort::change_vls, true);
	EXPECT_EQ(driver.give(Opcode::set_port, request.set(SetPort::vls, 8), 1), Status::bad_size);
	EXPECT_EQ(driver.give(Opcode::set_port, request.set(SetPort::vls, 2), 1), Status::ok);
}

TEST_P(BringUp, Rule5CommandsKeepTheirOrder)
{
	EXPECT_EQ(give(Opcode::init_hca, tables()), Status::bad_system_state);
	EXPECT_TRUE(broke(Rule::bring_up_order));

	boot();
	EXPECT_EQ(run({family == Family::tavor ? Opcode::sys_dis : Opcode::unmap_fa}),
		  Status::bad_system_state);
	EXPECT_TRUE(broke(Rule::bring_up_order));

	must(run({Opcode::hw2sw_eq, 0, raw(eq), hw::no_output_mailbox}));
	EXPECT_TRUE(broke(Rule::bring_up_order)) << "its events were still mapped";
}

TEST_P(MemFreeBringUp, Rule5IcmComesAfterTheAuxiliaryArea)
{
	start_firmware();
	EXPECT_EQ(map_icm({}, allocate(page), page), Status::bad_system_state);
	EXPECT_TRUE(broke(Rule::bring_up_order));
}

TEST_P(MemFreeBringUp, Rule5PagesAreTakenBackBeforeTheFirmwareStops)
{
	start_firmware();
	map_tables();

	must(run({Opcode::unmap_fa}));

	EXPECT_TRUE(broke(Rule::bring_up_order));
	EXPECT_GE(counter("leaked_icm_pages"), 1024U);
	EXPECT_GT(counter("leaked_firmware_pages"), 0U);
}

TEST_P(MemFreeBringUp, Rule8ChunksAreAlignedAndAddUp)
{
	const auto chunk = [](BusAddress address) {
		return PageChunk{}.set(PageChunk::bus_address, address).set(PageChunk::log_pages, 1);
	};
	for (const BusAddress address : {allocate(2 * page) + page, unmapped}) {
		EXPECT_EQ(give(Opcode::map_fa, chunk(address), 1), Status::bad_parameter);
		EXPECT_TRUE(broke(Rule::chunk_alignment));
	}

	must(map_pages(Opcode::map_fa, 1024));
	EXPECT_NE(run({Opcode::run_fw}), Status::ok);
	EXPECT_TRUE(broke(Rule::chunk_alignment));
	EXPECT_NE(map_pages(Opcode::map_fa, 1024), Status::ok);
	EXPECT_TRUE(broke(Rule::chunk_alignment));
}

TEST_P(BringUp, Rule9TablesAreAlignedApartAndInsideMemory)
{
	start_firmware();
	map_tables();
	const IcmAddress cqs = tables().get(InitHca::cq_base);

	for (const IcmAddress base : {cqs + page, tables().get(InitHca::qp_base), cqs + (1ULL << 36)}) {
		EXPECT_EQ(give(Opcode::init_hca, tables().set(InitHca::cq_base, base)),
			  Status::bad_parameter);
		EXPECT_TRUE(broke(Rule::table_alignment));
	}
	open();
}

TEST_P(MemFreeBringUp, Rule10ReservedEntriesAreMappedBeforeInitHca)
{
	start_firmware();
	map_tables();
	const InitHca all = tables();

	for (const IcmAddress base :
	     {all.get(InitHca::qp_base), all.get(InitHca::alternate_base), all.get(InitHca::eq_base),
	      all.get(InitHca::mtt_base), all.get(InitHca::group_base)}) {
		must(run({Opcode::unmap_icm, raw(base), 1}));
		EXPECT_EQ(give(Opcode::init_hca, all), Status::icm_error);
		EXPECT_TRUE(broke(Rule::icm_mapped));
		must(map_icm(base, behind(base), page));
	}
	open();
}

TEST_P(MemFreeBringUp, Rule10IcmStaysUnderALiveObject)
{
	boot();
	const hw::QpContext context = describe_qp(create_cq());
	const IcmAddress address{raw(tables().get(InitHca::qp_base) + raw(qp) * sizeof(context)) / page *
				 page};
	const Request unmap{Opcode::unmap_icm, raw(address), 1};

	must(run(unmap));
	EXPECT_EQ(modify_qp(Opcode::rst2init_qp, context), Status::icm_error);
	EXPECT_TRUE(broke(Rule::icm_mapped));

	must(map_icm(address, behind(address), page));
	must(modify_qp(Opcode::rst2init_qp, context));
	EXPECT_EQ(run(unmap), Status::resource_busy);
	EXPECT_TRUE(broke(Rule::icm_mapped));

	at<std::array<u8, page>>(behind(address)).fill(0x6b);
	must(run({Opcode::to_reset_qp, 0, raw(qp), hw::from_any_state}));
	EXPECT_TRUE(broke(Rule::icm_mapped)) << "the page was reused while it held the context";
	EXPECT_EQ(run(unmap), Status::ok);
}

TEST_P(MemFreeBringUp, Rule10IcmIsMappedOnce)
{
	boot();
	EXPECT_EQ(map_icm(tables().get(InitHca::cq_base), allocate(page), page), Status::bad_parameter);
	EXPECT_TRUE(broke(Rule::icm_mapped));
}

TEST_P(MemFreeBringUp, Rule10MappingTwiceBeforeInitHcaIsALapse)
{
	start_firmware();
	map_tables();
	EXPECT_EQ(map_icm(tables().get(InitHca::cq_base), allocate(page), page), Status::ok);
	EXPECT_TRUE(broke(Rule::icm_mapped));
}

TEST(SinaiBringUp, ADoorbellPageMayBeMappedOverItself)
{
	Driver driver{"sinai"};
	driver.boot();
	const IcmAddress records = driver.tables().get(ih::InitHca::uar_context_base);

	EXPECT_EQ(driver.map_icm(records, driver.behind(records), Driver::page), Status::ok);
	EXPECT_TRUE(driver.take_breaches().empty());
}

TEST(SinaiBringUp, Rule11DirtyPagesAreCounted)
{
	Driver driver{"sinai"};
	driver.boot();
	EXPECT_EQ(driver.counter("dirty_icm_pages"), 0U);

	const BusAddress pages = driver.allocate(2 * Driver::page);
	driver.at<u8>(pages + 5000) = 1;
	Driver::must(driver.map_icm({}, pages, 2 * Driver::page));

	EXPECT_EQ(driver.counter("dirty_icm_pages"), 1U);
	EXPECT_TRUE(driver.take_breaches().empty());
}

TEST(ArbelBringUp, LocalMemoryIsAVariant)
{
	const auto enable = [](const char *name) {
		Driver driver{name};
		return driver.run({Opcode::enable_lam, 0, 0, 0, raw(driver.mailbox)});
	};
	EXPECT_EQ(enable("arbel"), Status::no_local_memory);
	EXPECT_EQ(enable("arbel,local-memory"), Status::ok);
}

TEST(TavorBringUp, Rule12TheTopOfDdrIsTheFirmwares)
{
	Driver driver{"tavor"};
	driver.boot();
	driver.card->write_bar(ih::ddr_bar, driver.card->config().bar_size(ih::ddr_bar) - sizeof(u32),
			       bytes_of(u32{}));
	EXPECT_EQ(driver.take_breaches(), std::vector{Rule::reserved_objects});
}

} // namespace
} // namespace ridge::model::card_test
