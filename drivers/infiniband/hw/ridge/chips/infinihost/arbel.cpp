// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The mem-free chips, Arbel and Sinai. The firmware and its contexts live in host memory.
#include "chips/infinihost/arbel_facets.hpp"
#include "chips/infinihost/infinihost.hpp"
#include "chips/models.hpp"
#include "ridge/hw/infinihost/doorbell.hpp"
#include "ridge/hw/infinihost/registers.hpp"
#include "ridge/hw/registers.hpp"

namespace ridge::chips::infinihost {
namespace {

using hw::Opcode;
using Info = ih::FirmwareInfo;
using Limits = ih::DeviceLimits;

using EnableLam = Command<Opcode::enable_lam, Nothing, Nothing, Ignored>;
// DISABLE_LAM has an opcode of its own, but this is the one that the firmware has always been sent.
using DisableLam = Command<Opcode::sys_dis>;

constexpr u32 uar_context_size = 1 << 18;

struct Variant {
	const char *model;
	u32 default_rates;
	bool has_key_rule;
};

constexpr Variant arbel_variant{"MT25208", 0b11, false};
constexpr Variant sinai_variant{"MT25204", 0b1111, true};

class Arbel final : public InfiniHost {
public:
	Arbel(PciFunction &pci, Firmware &firmware, const Variant &variant)
		: InfiniHost(pci, firmware, queue::Format::arbel, variant.model), variant_(variant),
		  memory_(firmware, pci.dma())
	{
		regions_.has_key_rule = variant.has_key_rule;
	}

	Status start(const TableSizes &asked)
	{
		TRY(start_firmware());
		TRY(read_limits(variant_.default_rates, asked));
		read_queue_limits();

		const u64 icm_size = plan();
		TRY(check_fit(chip_.pci, icm_size, chip_.limits.get(Limits::max_icm_size)));
		TRY(memory_.start(icm_size));
		offer_tables();
		TRY(map_tables());
		TRY(initialise());

		TRY(read_adapter(register_offset(Info::interrupt_clear)));
		events_.arm = TRY(
			chip_.pci.map(Bar::registers, register_offset(Info::eq_arm), hw::bit_register_size));
		events_.indices = TRY(chip_.pci.map(Bar::registers, register_offset(Info::eq_indices),
						    ih::eq_index_registers * ih::eq_index_stride));
		return {};
	}

	Facets facets() override
	{
		return {regions_, records_, events_, cqs_, srqs_, qps_, paths_, ports_, no_counters_};
	}

private:
	Status start_firmware()
	{
		TRY(query_firmware());
		// Most of these cards have no memory of their own, and say so with ENXIO.
		if (const Status enabled = chip_.firmware.run(EnableLam{}))
			local_memory_ = chip_.firmware.on_release(DisableLam{});
		else if (enabled.error().number != ENXIO)
			return enabled;

		firmware_area_ = TRY(LentMemory::firmware_area(chip_.firmware, chip_.pci.dma(),
							       firmware_info_.get(Info::area_pages)));
		return chip_.firmware.run(command::RunFw{});
	}

	void read_queue_limits()
	{
		// An SRQ keeps one WQE free.
		set_queue_limits(1U << chip_.limits.get(Limits::log_max_qp_size),
				 (1U << chip_.limits.get(Limits::log_max_srq_size)) - 1,
				 min(chip_.limits.get(Limits::max_send_entries),
				     chip_.limits.get(Limits::max_receive_entries)),
				 min(chip_.limits.get(Limits::max_send_wqe_size),
				     chip_.limits.get(Limits::max_receive_wqe_size)));
		chip_.capabilities.uar.context_size = uar_context_size;
		chip_.capabilities.has.ipoib_checksums = chip_.limits.get(Limits::ipoib_checksum);
	}

	// Returns the size of the ICM space.
	u64 plan()
	{
		plan_tables();
		chip_.tables.uar_context = {uar_context_size, chip_.tables.uar_scratch.count};
		return chip_.tables.pack(IcmAddress{0}, page_size);
	}

	Status map_tables()
	{
		Capabilities &can = chip_.capabilities;
		TRY(memory_.add(chip_.tables.eq));
		can.mtts.tables = {TRY(memory_.add(chip_.tables.mtt))};
		can.mpts.tables = {TRY(memory_.add(chip_.tables.mpt, IcmTable::small_chunk_size))};
		can.qps.tables = {TRY(memory_.add(chip_.tables.qp)), TRY(memory_.add(chip_.tables.alternate)),
				  TRY(memory_.add(chip_.tables.responder))};
		can.cqs.tables = {TRY(memory_.add(chip_.tables.cq, IcmTable::small_chunk_size))};
		if (chip_.tables.srq.count > 0)
			can.srqs.tables = {TRY(memory_.add(chip_.tables.srq))};
		TRY(memory_.add(chip_.tables.group));
		return {};
	}

	Status initialise()
	{
		using Init = ih::InitHca;
		hw::InitHca init = describe_tables();
		init.set(Init::sinai_keys, variant_.has_key_rule)
			.set(Init::checksum_offloads,
			     chip_.limits.get(Limits::ipoib_checksum) ? Init::checksum_offloads.max : 0)
			.set(Init::log_uars, chip_.tables.uar_context.log_count())
			.set(Init::log_uar_context_pages, log2_up(uar_context_size / ih::record_page_size))
			.set(Init::uar_context_base, chip_.tables.uar_context.base);
		running_ = TRY(chip_.firmware.hand_over(command::InitHca{}, init, command::CloseHca{}));
		return {};
	}

	// The firmware gives addresses as it sees the bus, which may not be as the host does.
	template <class Field> u64 register_offset(Field field) const
	{
		return firmware_info_.get(field) % hw::register_bar_size;
	}

	const Variant &variant_;
	arbel::Regions regions_{chip_};
	arbel::Records records_{chip_};
	arbel::Events events_{chip_};
	arbel::Srqs srqs_{chip_};
	arbel::Qps qps_{chip_};
	arbel::Paths paths_{chip_};

	Undo local_memory_;
	LentMemory firmware_area_;
	ContextMemory memory_;
	Undo running_;
};

template <const Variant &Which>
Result<Box<Chip>> start_chip(PciFunction &pci, Firmware &firmware, const ridge_parameters &parameters)
{
	auto chip = TRY(make<Arbel>(pci, firmware, Which));
	TRY(chip->start(parameters.sizes));
	return chip;
}

} // namespace
} // namespace ridge::chips::infinihost

namespace ridge::chips {

constinit const ChipModel arbel_model{.start = infinihost::start_chip<infinihost::arbel_variant>};
constinit const ChipModel sinai_model{.start = infinihost::start_chip<infinihost::sinai_variant>};

} // namespace ridge::chips
