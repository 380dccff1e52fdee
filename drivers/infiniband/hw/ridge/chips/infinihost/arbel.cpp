// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The mem-free chips, Arbel and Sinai. The firmware and its contexts live in host memory.
#include "chips/infinihost/arbel_records.hpp"
#include "chips/infinihost/infinihost.hpp"
#include "chips/models.hpp"
#include "ridge/hw/infinihost/doorbell.hpp"
#include "ridge/hw/infinihost/registers.hpp"
#include "ridge/hw/infinihost/wqe.hpp"
#include "ridge/hw/registers.hpp"

namespace ridge::chips::infinihost {
namespace {

using hw::Opcode;
using ih::ArbelSrqContext;
using Info = ih::FirmwareInfo;
using Limits = ih::DeviceLimits;

using EnableLam = Command<Opcode::enable_lam, Nothing, Nothing, Ignored>;
// DISABLE_LAM has an opcode of its own, but this is the one that the firmware has always been sent.
using DisableLam = Command<Opcode::sys_dis>;
using Sw2HwSrq = Command<Opcode::sw2hw_srq, SrqNumber, ArbelSrqContext>;
using QuerySrq = Command<Opcode::query_srq, SrqNumber, Nothing, ArbelSrqContext>;

constexpr u32 uar_context_size = 1 << 18;

struct Variant {
	const char *model;
	u32 default_rates;
	// Sinai is faster if its keys have a certain form (rule 16).
	bool has_key_rule;
};

constexpr Variant arbel{"MT25208", 0b11, false};
constexpr Variant sinai{"MT25204", 0b1111, true};

class Doorbells final : public EqDoorbells {
public:
	Doorbells(const Mmio &indices, const Mmio &arm, EqNumber eq)
		: indices_(indices), arm_(arm), eq_(raw(eq))
	{
	}

	void publish(u32 consumer_index) override
	{
		indices_.write(std::size_t{eq_} * ih::eq_index_stride, consumer_index);
	}

	void publish_and_arm(u32 consumer_index) override
	{
		publish(consumer_index);
		arm_.write(hw::bit_register_offset(eq_), hw::bit_register_value(eq_));
	}

private:
	const Mmio &indices_;
	const Mmio &arm_;
	u32 eq_;
};

class Arbel final : public InfiniHost {
public:
	Arbel(PciFunction &pci, Firmware &firmware, const Variant &variant)
		: InfiniHost(pci, firmware, queue::Format::arbel, variant.model), variant_(variant),
		  memory_(firmware, pci.dma())
	{
	}

	Status start(const TableSizes &asked)
	{
		TRY(start_firmware());
		TRY(read_limits(variant_.default_rates, asked));
		read_queue_limits();

		const u64 icm_size = plan();
		TRY(check_fit(pci_, icm_size, limits_.get(Limits::max_icm_size)));
		TRY(memory_.start(icm_size));
		offer_tables();
		TRY(map_tables());
		TRY(initialise());

		TRY(read_adapter(register_offset(Info::interrupt_clear)));
		eq_arm_ = TRY(pci_.map(Bar::registers, register_offset(Info::eq_arm), hw::bit_register_size));
		eq_indices_ = TRY(pci_.map(Bar::registers, register_offset(Info::eq_indices),
					   ih::eq_index_registers * ih::eq_index_stride));
		return {};
	}

	Keys keys_for(u32 tagged_index) const override
	{
		const u32 key = variant_.has_key_rule ? ih::sinai_key(tagged_index) : tagged_index;
		return {.in_entry = key, .in_use = hw::rotated_key(key)};
	}

	Status write_mtts(u32 first, std::span<const hw::Mtt> entries) override
	{
		capabilities_.mtts.tables[0]->write(first, std::as_bytes(entries));
		return {};
	}

	Result<Box<EqDoorbells>> eq_doorbells(const EqSpec &spec, const Mmio &) override
	{
		return TRY(make<Doorbells>(eq_indices_, eq_arm_, spec.number));
	}

	bool acknowledge_intx() override
	{
		interrupt_clear_.write();
		return true;
	}

	Result<Box<KernelRecords>> kernel_records(UarIndex uar) override
	{
		return make_kernel_records(context_of(uar), pci_.dma());
	}

	Result<Box<UserRecords>> user_records(UarIndex uar, ib_device &device) override
	{
		return make_user_records(context_of(uar), device);
	}

	Result<Undo> create_srq(const SrqSpec &spec) override
	{
		// The firmware has always been given this number, whichever EQ takes the SRQ's events.
		constexpr EqNumber customary_eq{1};
		const auto context =
			ArbelSrqContext{}
				.set(ArbelSrqContext::number, spec.number)
				.set(ArbelSrqContext::log_size, spec.geometry.log_depth())
				.set(ArbelSrqContext::log_stride, log_stride_in_units(spec.geometry))
				.set(ArbelSrqContext::lkey, spec.ring.key)
				.set(ArbelSrqContext::record, spec.record.index)
				.set(ArbelSrqContext::uar, spec.uar)
				.set(ArbelSrqContext::eq, customary_eq)
				.set(ArbelSrqContext::pd, spec.pd);
		return firmware_.hand_over(Sw2HwSrq{spec.number}, context, Hw2SwSrq{spec.number});
	}

	Result<u32> query_srq_limit(SrqNumber srq) override
	{
		ArbelSrqContext context;
		TRY(firmware_.read(QuerySrq{srq}, context));
		return context.get(ArbelSrqContext::limit);
	}

	ib_rate decode_rate(u8 code, u32 link_rate) const override
	{
		using enum ih::ArbelRate;
		const ih::ArbelRate fraction{code};
		const u32 divisor = fraction == half	  ? 2
				    : fraction == quarter ? 4
				    : fraction == eighth  ? 8
							  : 1;
		return mult_to_ib_rate(static_cast<int>(link_rate / divisor));
	}

private:
	Status start_firmware()
	{
		TRY(query_firmware());
		// Most of these cards have no memory of their own, and say so with ENXIO.
		if (const Status enabled = firmware_.run(EnableLam{}))
			local_memory_ = firmware_.on_release(DisableLam{});
		else if (enabled.error().number != ENXIO)
			return enabled;

		firmware_area_ = TRY(LentMemory::firmware_area(firmware_, pci_.dma(),
							       firmware_info_.get(Info::area_pages)));
		return firmware_.run(command::RunFw{});
	}

	void read_queue_limits()
	{
		// An SRQ keeps one WQE free.
		set_queue_limits(
			1U << limits_.get(Limits::log_max_qp_size),
			(1U << limits_.get(Limits::log_max_srq_size)) - 1,
			min(limits_.get(Limits::max_send_entries), limits_.get(Limits::max_receive_entries)),
			min(limits_.get(Limits::max_send_wqe_size),
			    limits_.get(Limits::max_receive_wqe_size)));
		capabilities_.uar.context_size = uar_context_size;
		if (limits_.get(Limits::ipoib_checksum))
			capabilities_.device_flags |= IB_DEVICE_UD_IP_CSUM;
	}

	// Returns the size of the ICM space.
	u64 plan()
	{
		plan_tables();
		tables_.uar_context = {uar_context_size, tables_.uar_scratch.count};
		return tables_.pack(IcmAddress{0}, page_size);
	}

	Status map_tables()
	{
		Capabilities &can = capabilities_;
		TRY(memory_.add(tables_.eq));
		can.mtts.tables = {TRY(memory_.add(tables_.mtt))};
		can.mpts.tables = {TRY(memory_.add(tables_.mpt))};
		can.qps.tables = {TRY(memory_.add(tables_.qp)), TRY(memory_.add(tables_.alternate)),
				  TRY(memory_.add(tables_.responder))};
		can.cqs.tables = {TRY(memory_.add(tables_.cq))};
		if (tables_.srq.count > 0)
			can.srqs.tables = {TRY(memory_.add(tables_.srq))};
		TRY(memory_.add(tables_.group));
		return {};
	}

	Status initialise()
	{
		using Init = ih::InitHca;
		hw::InitHca init = describe_tables();
		init.set(Init::sinai_keys, variant_.has_key_rule)
			.set(Init::checksum_offloads,
			     limits_.get(Limits::ipoib_checksum) ? Init::checksum_offloads.max : 0)
			.set(Init::log_uars, tables_.uar_context.log_count())
			.set(Init::log_uar_context_pages, log2_up(uar_context_size / ih::record_page_size))
			.set(Init::uar_context_base, tables_.uar_context.base);
		running_ = TRY(firmware_.hand_over(command::InitHca{}, init, command::CloseHca{}));
		return {};
	}

	// The firmware gives addresses as it sees the bus, which may not be as the host does.
	template <class Field> u64 register_offset(Field field) const
	{
		return firmware_info_.get(field) % hw::register_bar_size;
	}

	UarContext context_of(UarIndex uar) const
	{
		return {firmware_, tables_.uar_context.base + u64{raw(uar)} * uar_context_size,
			uar_context_size};
	}

	void complete_eq(const EqSpec &spec, hw::EqContext &context) const override
	{
		context.set(ih::EqContext::state, ih::EqContext::arbel_armed)
			.set(ih::EqContext::arbel_pd, spec.pd);
	}

	void complete_qp_context(const QpSpec &spec, u32 schedule_queue,
				 hw::QpContext &context) const override
	{
		using Context = ih::QpContext;
		set_queue_sizes(context, spec.geometry);
		context.set(Context::arbel_schedule_queue, schedule_queue)
			.set(Context::send_base, spec.geometry.send.offset)
			.set(Context::send_record, spec.send_record->index)
			.set(Context::receive_record, spec.receive_record->index);
	}

	const Variant &variant_;
	Undo local_memory_;
	LentMemory firmware_area_;
	ContextMemory memory_;
	Undo running_;
	Mmio eq_arm_;
	Mmio eq_indices_;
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

constinit const ChipModel arbel_model{.start = infinihost::start_chip<infinihost::arbel>};
constinit const ChipModel sinai_model{.start = infinihost::start_chip<infinihost::sinai>};

} // namespace ridge::chips
