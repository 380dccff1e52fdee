// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Memory windows, fast registration, invalidation and large pages.
#include "ridge/hw/connectx/firmware.hpp"
#include "tests/model/card/fixture.hpp"

namespace ridge::model::card_test {
namespace {

using cx::Mpt;
using hw::MptStatus;
using hw::Mtt;

class KeyChangeTest : public CardTest {
protected:
	static constexpr u64 start = 0x7f0000000800;
	static constexpr KeyUser user{pd, qp}, other_qp{pd, QpNumber{1200}}, other_pd{PdNumber{8}, qp};
	static constexpr Rights writing{.local_write = true, .remote_write = true};

	void SetUp() override
	{
		reset_card();
		start_firmware();
		map_tables();
		must(give(Opcode::init_hca, tables().set(cx::InitHca::memory_windows, true)));
		memory = allocate(2 * page);
		region =
			describe_region(write_mtt(memory, 2 * page), start, page).set(Mpt::bind_enable, true);
	}

	hw::Mpt describe_window(bool type_2)
	{
		return hw::Mpt{}
			.set(Mpt::key, describe_region(0, 0, 0).get(Mpt::key))
			.set(Mpt::pd, pd)
			.set(Mpt::status, type_2 ? MptStatus::free : MptStatus::valid)
			.set(Mpt::binds_to_qp, type_2)
			.set(Mpt::local_invalidate_enable, type_2)
			.set(Mpt::remote_invalidate_enable, type_2);
	}

	// Hands over a window, and describes its binding to bytes 16 to 47 of the region.
	Binding new_window(bool type_2)
	{
		const hw::Mpt window = describe_window(type_2);
		must(hand_over(window));
		return {key_of(window) + 1, key_of(region), start + 16, 32, {.remote_write = true}, type_2};
	}

	// Hands over a region with room for two pages, and describes a registration that has them in reverse.
	FastRegistration new_fast_region(bool remote_access = true)
	{
		const hw::Mpt mpt = describe_region(write_mtt(memory, page), 0, 0)
					    .set(Mpt::status, MptStatus::free)
					    .set(Mpt::fast_register_enable, true)
					    .set(Mpt::remote_access_enable, remote_access)
					    .set(Mpt::local_invalidate_enable, true)
					    .set(Mpt::remote_invalidate_enable, remote_access)
					    .set(Mpt::mtt_capacity, 2);
		must(hand_over(mpt));
		const BusAddress list = allocate(page);
		at<Mtt>(list).set(Mtt::address, memory + page).set(Mtt::present, true);
		at<Mtt>(list + sizeof(Mtt)).set(Mtt::address, memory).set(Mtt::present, true);
		return {key_of(mpt) + 1, list, 12, start, page, writing};
	}

	bool change(const KeyChange &request, const KeyUser &by = user)
	{
		return host().change_key(by, request);
	}

	// Whether the request is refused once this one member has another value.
	template <class Request, class T, class Value>
	bool refuses(Request request, T Request::*member, Value value)
	{
		request.*member = value;
		return !change(request);
	}

	bool peer_writes(u32 key, u64 address, u8 value = 1, QpNumber through = qp)
	{
		return host().write({key, address, pd, Right::remote_write, false, through}, bytes_of(value));
	}

	Status take_back(u32 key)
	{
		return run({Opcode::hw2sw_mpt, 0, index_of(hw::Mpt{}.set(Mpt::key, hw::unrotated_key(key))),
			    hw::no_output_mailbox});
	}

	BusAddress memory{};
	hw::Mpt region{};
};

SUITE(KeyChanges, KeyChangeTest, "connectx3");
SUITE(OlderKeyChanges, KeyChangeTest, "connectx2");
SUITE(LargePages, BootedTest, EACH_FAMILY);

TEST_P(KeyChanges, AWindowShowsItsPartOfTheRegionWithItsOwnRights)
{
	must(hand_over(region));
	const Binding binding = new_window(false);
	EXPECT_FALSE(peer_writes(binding.key - 1, start + 16));
	ASSERT_TRUE(change(binding));

	EXPECT_TRUE(peer_writes(binding.key, start + 47, 9, other_qp.qp));
	EXPECT_EQ(at<u8>(memory + (0x800 + 47)), 9);
	EXPECT_FALSE(peer_writes(binding.key, start + 15));
	EXPECT_FALSE(peer_writes(binding.key, start + 48));
	EXPECT_FALSE(peer_writes(binding.key - 1, start + 16));
	EXPECT_FALSE(peer_writes(key_of(region), start + 16));
	for (const Right right :
	     {Right::remote_read, Right::remote_atomic, Right::local_read, Right::local_write})
		EXPECT_FALSE(host().permits({binding.key, start + 16, pd, right}, 1));
}

TEST_P(KeyChanges, ARegionStaysWhileItHasWindows)
{
	must(hand_over(region.set(Mpt::local_invalidate_enable, true)));
	Binding first = new_window(false);
	const Binding second = new_window(true);
	ASSERT_TRUE(change(first) && change(first) && change(second));
	EXPECT_EQ(fetch<hw::Mpt>(Opcode::query_mpt, index_of(region)).get(Mpt::window_count), 2U);
	EXPECT_FALSE(change(Invalidation{key_of(region)}));
	EXPECT_FALSE(change(Invalidation{first.key})) << "only a bind of no bytes ends a type 1 window";

	first.length = 0;
	ASSERT_TRUE(change(first));
	EXPECT_FALSE(peer_writes(first.key, start + 16));
	EXPECT_EQ(take_back(key_of(region)), Status::windows_bound);
	must(take_back(second.key));
	EXPECT_EQ(take_back(key_of(region)), Status::ok);
}

TEST_P(KeyChanges, AType2WindowServesOneQpUntilItIsInvalidated)
{
	must(hand_over(region));
	Binding binding = new_window(true);
	binding.zero_based = true;
	EXPECT_TRUE(refuses(binding, &Binding::length, 0));
	ASSERT_TRUE(change(binding));
	EXPECT_FALSE(change(binding));

	EXPECT_TRUE(peer_writes(binding.key, 0, 9));
	EXPECT_EQ(at<u8>(memory + (0x800 + 16)), 9);
	EXPECT_FALSE(peer_writes(binding.key, 0, 9, other_qp.qp));
	EXPECT_FALSE(change(Invalidation{binding.key, true}, other_qp));
	ASSERT_TRUE(change(Invalidation{binding.key, true}));
	EXPECT_FALSE(peer_writes(binding.key, 0));
	EXPECT_TRUE(change(binding, other_qp));
}

TEST_P(KeyChanges, ABindIsChecked)
{
	const Binding binding = new_window(false);
	for (const hw::Mpt &unfit :
	     {hw::Mpt{region}.set(Mpt::bind_enable, false), hw::Mpt{region}.set(Mpt::local_write, false),
	      hw::Mpt{region}.set(Mpt::pd, other_pd.pd)}) {
		must(hand_over(unfit));
		EXPECT_FALSE(change(binding));
		must(take_back(key_of(region)));
	}
	EXPECT_FALSE(change(binding));

	must(hand_over(region));
	EXPECT_FALSE(change(binding, other_pd));
	EXPECT_TRUE(refuses(binding, &Binding::key, key_of(region)));
	EXPECT_TRUE(refuses(binding, &Binding::region_key, key_of(region) + 1));
	EXPECT_TRUE(refuses(binding, &Binding::start, start - 1));
	EXPECT_TRUE(refuses(binding, &Binding::length, page - 15));
	EXPECT_TRUE(refuses(binding, &Binding::length, ~0ULL));
	EXPECT_TRUE(refuses(binding, &Binding::type_2, true));
	EXPECT_TRUE(refuses(binding, &Binding::zero_based, true));
	EXPECT_FALSE(refuses(binding, &Binding::length, page - 16));
}

TEST_P(OlderKeyChanges, ACardWithoutWindowsRefusesThem)
{
	EXPECT_EQ(hand_over(describe_window(false)), Status::bad_parameter);
	EXPECT_EQ(hand_over(describe_window(true)), Status::bad_parameter);
	EXPECT_TRUE(change(new_fast_region()));
}

TEST_P(KeyChanges, WindowsNeedTheirBitInInitHca)
{
	must(run({Opcode::close_hca}));
	open();
	EXPECT_EQ(hand_over(describe_window(false)), Status::bad_parameter);
}

TEST_P(KeyChanges, AFastRegistrationLastsUntilItIsInvalidated)
{
	FastRegistration request = new_fast_region();
	EXPECT_TRUE(change(Invalidation{request.key})) << "a free region stays free";
	ASSERT_TRUE(change(request));
	EXPECT_FALSE(change(request));

	EXPECT_TRUE(peer_writes(request.key, start, 7) && peer_writes(request.key, start + page - 1, 8));
	EXPECT_EQ(at<u8>(memory + (page + 0x800)), 7);
	EXPECT_EQ(at<u8>(memory + 0x7ff), 8);
	EXPECT_FALSE(peer_writes(request.key - 1, start));
	EXPECT_FALSE(change(Invalidation{request.key - 1}));
	EXPECT_FALSE(change(Invalidation{request.key}, other_pd));

	ASSERT_TRUE(change(Invalidation{request.key, true}));
	EXPECT_FALSE(peer_writes(request.key, start));
	++request.key;
	at<Mtt>(request.page_list).set(Mtt::address, memory);
	ASSERT_TRUE(change(request) && peer_writes(request.key, start, 9));
	EXPECT_EQ(at<u8>(memory + 0x800), 9);
}

TEST_P(KeyChanges, AFastRegistrationIsChecked)
{
	using Request = FastRegistration;
	const Request request = new_fast_region();
	must(hand_over(region));
	EXPECT_FALSE(change(request, other_pd));
	EXPECT_TRUE(refuses(request, &Request::key, key_of(region)));
	EXPECT_TRUE(refuses(request, &Request::length, 2 * page));
	EXPECT_TRUE(refuses(request, &Request::log_page_size, 8));
	EXPECT_TRUE(refuses(request, &Request::log_page_size, 64));
	EXPECT_TRUE(refuses(request, &Request::rights, Rights{.remote_write = true}));
	EXPECT_FALSE(change(Invalidation{key_of(region)}));

	Request local = new_fast_region(false);
	EXPECT_FALSE(change(local));
	local.rights = {.local_read = true};
	ASSERT_TRUE(change(local));
	EXPECT_FALSE(change(Invalidation{local.key, true}));
}

TEST_P(KeyChanges, Rule15APageListIsAlignedPresentAndShortOfItsPagesEnd)
{
	FastRegistration request = new_fast_region();
	EXPECT_TRUE(refuses(request, &FastRegistration::page_list, request.page_list + 8));
	EXPECT_TRUE(broke(Rule::mtt_present));
	at<Mtt>(request.page_list).set(Mtt::present, false);
	EXPECT_FALSE(change(request));
	EXPECT_TRUE(broke(Rule::mtt_present));

	const hw::Mpt roomy = describe_region(write_mtt(memory, 8 * page), 0, 0)
				      .set(Mpt::status, MptStatus::free)
				      .set(Mpt::fast_register_enable, true)
				      .set(Mpt::mtt_capacity, 8);
	must(hand_over(roomy));
	request = {key_of(roomy), request.page_list + (page - 64), 12, 0, 8 * page};
	for (u32 i = 0; i < 8; ++i)
		at<Mtt>(request.page_list + i * sizeof(Mtt))
			.set(Mtt::address, memory)
			.set(Mtt::present, true);
	EXPECT_FALSE(change(request));
	EXPECT_TRUE(broke(Rule::mtt_present));
	EXPECT_FALSE(refuses(request, &FastRegistration::length, 7 * page));
}

TEST_P(LargePages, TranslateAndMustBeAlignedToTheirSize)
{
	constexpr u32 log_size = 21;
	constexpr u64 size = 1 << log_size;
	const BusAddress second = allocate(size), first = allocate(size);
	const auto describe = [&](BusAddress last) {
		hw::Mpt mpt = describe_region(write_mtt({first, last}), 3 * size - 1, 2);
		return family == Family::connectx ? mpt.set(Mpt::log_page_size, log_size)
						  : mpt.set(ih::Mpt::log_page_size, log_size - 12);
	};

	const hw::Mpt mpt = describe(second);
	must(hand_over(mpt));
	ASSERT_TRUE(
		host().write({key_of(mpt), 3 * size - 1, pd, Right::local_write}, std::array<u8, 2>{7, 8}));
	EXPECT_EQ(at<u8>(first + (size - 1)), 7);
	EXPECT_EQ(at<u8>(second), 8);
	EXPECT_EQ(hand_over(describe(second + page)), Status::bad_parameter);
	EXPECT_TRUE(broke(Rule::mtt_present));
}

} // namespace
} // namespace ridge::model::card_test
