// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The test driver's bring-up and memory.
#include "tests/model/card/driver.hpp"

#include "ridge/hw/connectx/firmware.hpp"
#include "ridge/hw/connectx/registers.hpp"
#include "ridge/hw/infinihost/firmware.hpp"

namespace ridge::model::card_test {

namespace {

using hw::InitHca;
using hw::Mpt;
using hw::PageChunk;

// ConnectX's cMPT takes the first 4 GiB of ICM. The other tables share one block after it.
constexpr u64 cmpt_range_size = 1 << 30;
constexpr IcmAddress mem_free_base{cx::cmpt_ranges * cmpt_range_size};
constexpr u64 block_size = 4 << 20;
constexpr u64 slot_size = 128 << 10;
constexpr u32 log_mpts = 9;

Family family_of(const std::string &name)
{
	if (name.starts_with("connectx"))
		return Family::connectx;
	return name.starts_with("tavor") || name.starts_with("arbel-compat") ? Family::tavor : Family::arbel;
}

PageChunk chunk(BusAddress start, u64 size)
{
	return PageChunk{}
		.set(PageChunk::bus_address, start)
		.set(PageChunk::log_pages, std::countr_zero(size / Machine::page));
}

} // namespace

Driver::Driver(const std::string &name, std::optional<u64> seed)
	: Machine(name, seed), family(family_of(name)), sinai_(name == "sinai")
{
}

void Driver::reset_card()
{
	if (family == Family::connectx) {
		read_register(cx::ownership_register);
		while (read_register(cx::reset_semaphore) != 0) {
		}
	}
	write_register(hw::reset_register, hw::reset_value);
	environment.scheduler.advance(std::chrono::milliseconds{hw::reset_quiet_ms});
	enable_card();
	toggle = false;
}

Status Driver::map_pages(Opcode opcode, u64 pages)
{
	u32 count = 0;
	for (; pages != 0; pages -= std::bit_floor(pages)) {
		const u64 size = std::bit_floor(pages) * page;
		at<PageChunk>(mailbox + count++ * sizeof(PageChunk)) = chunk(allocate(size), size);
	}
	return run({opcode, raw(mailbox), count});
}

Status Driver::map_icm(IcmAddress address, BusAddress start, u64 size)
{
	return give(Opcode::map_icm, chunk(start, size).set(PageChunk::icm_address, address), 1);
}

void Driver::start_firmware()
{
	firmware_ = fetch<hw::FirmwareInfo>(Opcode::query_fw);
	if (family == Family::tavor) {
		must(run({Opcode::sys_en}));
		base_ = fetch<ih::DdrInfo>(Opcode::query_ddr).get(ih::DdrInfo::start);
	} else {
		must(map_pages(Opcode::map_fa, firmware_.get(hw::FirmwareInfo::area_pages)));
		must(run({Opcode::run_fw}));
		base_ = mem_free_base;
	}
	interrupt_pin_ = fetch<hw::AdapterInfo>(Opcode::query_adapter).get(hw::AdapterInfo::interrupt_pin);
}

void Driver::map_tables()
{
	if (family == Family::tavor)
		return;
	must(run({Opcode::set_icm_size, raw(base_) + block_size}));
	must(map_pages(Opcode::map_icm_aux, wait().get(hw::Hcr::output)));
	icm_ = allocate(block_size);
	must(map_icm(base_, icm_, block_size));
	for (u64 range = 0; family == Family::connectx && range < cx::cmpt_ranges; ++range)
		must(map_icm(IcmAddress{range * cmpt_range_size}, allocate(slot_size), slot_size));
}

InitHca Driver::tables()
{
	const auto slot = [this](u32 index) { return base_ + index * slot_size; };
	InitHca request{};
	request.set(InitHca::qp_base, slot(0)).set(InitHca::log_qps, 11);
	request.set(InitHca::alternate_base, slot(4)).set(InitHca::responder_base, slot(5));
	request.set(InitHca::srq_base, slot(6)).set(InitHca::log_srqs, 7);
	request.set(InitHca::cq_base, slot(7)).set(InitHca::log_cqs, 8);
	request.set(InitHca::eq_base, slot(8)).set(InitHca::log_eqs, 5);
	request.set(InitHca::mpt_base, slot(9)).set(InitHca::log_mpts, log_mpts);
	request.set(InitHca::mtt_base, slot(10)).set(InitHca::log_uars, 8);
	request.set(InitHca::group_base, slot(11)).set(InitHca::log_groups, 4);
	request.set(InitHca::log_group_entry_size, log_group_entry_size);
	if (family == Family::connectx)
		return request.set(cx::InitHca::version, cx::InitHca::current_version)
			.set(cx::InitHca::auxiliary_base, slot(12))
			.set(cx::InitHca::log_group_buckets, 3);
	return request.set(ih::InitHca::sinai_keys, sinai_)
		.set(ih::InitHca::uar_scratch_base, slot(12))
		.set(ih::InitHca::uar_context_base, slot(16))
		.set(ih::InitHca::log_uar_context_pages, 1)
		.set(ih::InitHca::group_buckets, 8);
}

void Driver::boot()
{
	reset_card();
	start_firmware();
	map_tables();
	open();
	start_events();
}

void Driver::unmap_tables()
{
	must(run({Opcode::unmap_icm, 0, static_cast<u32>((raw(base_) + block_size) / page)}));
	must(run({Opcode::unmap_icm_aux}));
}

void Driver::shut_down()
{
	close_events();
	must(run({Opcode::close_hca}));
	if (family == Family::tavor)
		return must(run({Opcode::sys_dis}));
	unmap_tables();
	must(run({Opcode::unmap_fa}));
}

u64 Driver::mtt_address(u32 entry)
{
	return (family == Family::connectx ? 0 : raw(tables().get(InitHca::mtt_base))) +
	       entry * sizeof(hw::Mtt);
}

u64 Driver::write_mtt(const std::vector<BusAddress> &pages)
{
	constexpr u32 segment = ih::mtt_segment_size / sizeof(hw::Mtt);
	const u32 count = (pages.size() + segment - 1) / segment * segment;
	const u64 address = mtt_address(next_mtt_);
	next_mtt_ += count;

	at<hw::WriteMttHeader>(mailbox).set(hw::WriteMttHeader::mtt_address, address);
	for (u32 i = 0; i < count; ++i) {
		auto &entry = at<hw::Mtt>(mailbox + (sizeof(hw::WriteMttHeader) + i * sizeof(hw::Mtt))) = {};
		if (i < pages.size())
			entry.set(hw::Mtt::address, pages[i]).set(hw::Mtt::present, true);
	}
	must(run({Opcode::write_mtt, raw(mailbox), count}));
	return address;
}

u64 Driver::write_mtt(BusAddress start, u64 size)
{
	std::vector<BusAddress> pages;
	for (u64 offset = 0; offset < size; offset += page)
		pages.push_back(start + offset);
	return write_mtt(pages);
}

Mpt Driver::describe_region(u64 mtt, u64 start, u64 length)
{
	Mpt mpt{};
	mpt.set(Mpt::status, hw::MptStatus::software).set(Mpt::is_region, true).set(Mpt::pd, pd);
	mpt.set(Mpt::local_read, true).set(Mpt::local_write, true);
	mpt.set(Mpt::key, sinai_ ? ih::sinai_key(next_mpt_) : next_mpt_);
	mpt.set(Mpt::start, start).set(Mpt::length, length).set(Mpt::mtt_address, mtt);
	++next_mpt_;
	return family == Family::connectx ? mpt.set(cx::Mpt::log_page_size, hw::log_icm_page_size) : mpt;
}

u32 Driver::index_of(const Mpt &mpt)
{
	return mpt.get(Mpt::key) % (1U << log_mpts);
}

u32 Driver::key_of(const Mpt &mpt) const
{
	return family == Family::tavor ? mpt.get(Mpt::key) : hw::rotated_key(mpt.get(Mpt::key));
}

} // namespace ridge::model::card_test
