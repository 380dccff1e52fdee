// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Tavor, and Arbel in its compatibility mode. Contexts live in the card's DDR, which a BAR may expose.
#include "chips/infinihost/infinihost.hpp"
#include "chips/infinihost/tavor_facets.hpp"
#include "chips/models.hpp"
#include "ridge/hw/infinihost/registers.hpp"
#include "ridge/hw/infinihost/wqe.hpp"
#include "ridge/hw/registers.hpp"

namespace ridge::chips::infinihost {
namespace {

using hw::Opcode;
using Limits = ih::DeviceLimits;

using SysEn = Command<Opcode::sys_en, Nothing, Nothing, u64>;
using SysDis = Command<Opcode::sys_dis>;
using QueryDdr = Command<Opcode::query_ddr, Nothing, Nothing, ih::DdrInfo>;

constexpr u16 tavor_device_id = 0x5a44;
constexpr u32 default_rates = 0b11;
constexpr u32 mtts_per_segment = ih::mtt_segment_size / sizeof(hw::Mtt);
constexpr u64 least_mtt_count = mtts_per_segment << 14;

class Tavor final : public InfiniHost {
public:
	Tavor(PciFunction &pci, Firmware &firmware, const char *model)
		: InfiniHost(pci, firmware, queue::Format::tavor, model)
	{
	}

	Status start(const TableSizes &asked)
	{
		TRY(chip_.firmware.run(SysEn{}));
		enabled_ = chip_.firmware.on_release(SysDis{});
		TRY(query_firmware());
		ih::DdrInfo ddr;
		TRY(chip_.firmware.read(QueryDdr{}, ddr));
		TRY(read_limits(default_rates, asked));
		read_queue_limits();

		TRY(fit_tables(ddr.get(ih::DdrInfo::start), asked.mtt_segments == 0));
		offer_tables();
		running_ = TRY(
			chip_.firmware.hand_over(command::InitHca{}, describe_tables(), command::CloseHca{}));
		TRY(read_adapter(ih::tavor_interrupt_clear));

		if (chip_.pci.size_of(Bar::memory) > 0)
			TRY(map_ddr());
		return paths_.in_host.start(chip_.pci.dma(), "ridge-address-vectors",
					    sizeof(hw::AddressVector));
	}

	Facets facets() override
	{
		return {regions_, no_records_, events_, cqs_, srqs_, qps_, paths_, ports_, no_counters_};
	}

private:
	void read_queue_limits()
	{
		const u32 max_wqe_size = chip_.limits.get(Limits::max_send_wqe_size);
		set_queue_limits((1U << chip_.limits.get(Limits::log_max_qp_size)) - 1,
				 (1U << chip_.limits.get(Limits::log_max_srq_size)) - 1,
				 chip_.limits.get(Limits::max_send_entries), max_wqe_size);

		// The card reads an SRQ's whole stride, which is a power of two.
		const u32 stride_entries = max(std::bit_floor(max_wqe_size) / queue::entry_size, 1) - 1;
		chip_.capabilities.srq_limits.max_entries =
			min(chip_.capabilities.srq_limits.max_entries, stride_entries);
	}

	// The tables lie below the firmware. The MTT takes what they leave, as far as the host has use for
	// it, unless it was given a size.
	Status fit_tables(IcmAddress ddr_start, bool mtt_may_shrink)
	{
		const IcmAddress firmware_start = firmware_info_.get(ih::FirmwareInfo::ddr_start);
		const u64 room = firmware_start > ddr_start ? firmware_start - ddr_start : 0;
		plan_tables();
		chip_.tables.mpt.entry_size = sizeof(hw::Mpt);
		chip_.tables.mtt.reserved *= mtts_per_segment;
		chip_.tables.address_vectors = {sizeof(hw::AddressVector), sizes_.address_vectors};

		while (mtt_may_shrink && chip_.tables.pack(ddr_start, 0) > room &&
		       chip_.tables.mtt.count > least_mtt_count)
			chip_.tables.mtt.count /= 2;
		return check_fit(chip_.pci, chip_.tables.pack(ddr_start, 0), room);
	}

	Status map_ddr()
	{
		const auto map = [this](const TablePlan &table) {
			return chip_.pci.map(Bar::memory, raw(table.base) % chip_.pci.size_of(Bar::memory),
					     table.bytes());
		};
		regions_.ddr = TRY(map(chip_.tables.mtt));
		paths_.ddr = TRY(map(chip_.tables.address_vectors));
		paths_.ddr_slots.start(0, sizes_.address_vectors);
		return {};
	}

	Undo enabled_;
	Undo running_;

	tavor::Regions regions_{chip_};
	RecordFormat no_records_;
	tavor::Events events_{chip_};
	tavor::Srqs srqs_{chip_};
	tavor::Qps qps_{chip_};
	tavor::Paths paths_{chip_};
};

Result<Box<Chip>> start_chip(PciFunction &pci, Firmware &firmware, const ridge_parameters &parameters)
{
	const bool is_native = pci.raw_device().device == tavor_device_id;
	auto chip = TRY(make<Tavor>(pci, firmware, is_native ? "MT23108" : "MT25208 (MT23108 compat mode)"));
	TRY(chip->start(parameters.sizes));
	return chip;
}

} // namespace
} // namespace ridge::chips::infinihost

namespace ridge::chips {

constinit const ChipModel tavor_model{
	.reset = {.bridge_id = infinihost::tavor_device_id + hw::infinihost::bridge_id_offset},
	.start = infinihost::start_chip,
};
constinit const ChipModel arbel_compat_model{.start = infinihost::start_chip};

} // namespace ridge::chips
