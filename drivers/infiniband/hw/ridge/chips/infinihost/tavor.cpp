// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Tavor, and Arbel in its compatibility mode. Contexts live in the card's DDR, which a BAR may expose.
#include "chips/infinihost/infinihost.hpp"
#include "chips/models.hpp"
#include "ridge/hw/infinihost/registers.hpp"
#include "ridge/hw/infinihost/wqe.hpp"
#include "ridge/hw/registers.hpp"

namespace ridge::chips::infinihost {
namespace {

using hw::Opcode;
using ih::TavorEqCommand;
using ih::TavorSrqContext;
using Limits = ih::DeviceLimits;

using SysEn = Command<Opcode::sys_en, Nothing, Nothing, u64>;
using SysDis = Command<Opcode::sys_dis>;
using QueryDdr = Command<Opcode::query_ddr, Nothing, Nothing, ih::DdrInfo>;
using WriteMtt = Command<Opcode::write_mtt, u32, Bytes>;
using Sw2HwSrq = Command<Opcode::sw2hw_srq, SrqNumber, TavorSrqContext>;
using QuerySrq = Command<Opcode::query_srq, SrqNumber, Nothing, TavorSrqContext>;

constexpr u16 tavor_device_id = 0x5a44;
constexpr u32 default_rates = 0b11;
constexpr u32 mtts_per_segment = ih::mtt_segment_size / sizeof(hw::Mtt);
constexpr u64 least_mtt_count = mtts_per_segment << 14;

class Doorbells final : public EqDoorbells {
public:
	Doorbells(const Mmio &uar, const EqSpec &spec)
		: uar_(uar), eq_(spec.number), index_mask_((1U << spec.log_depth) - 1)
	{
	}

	void publish(u32 consumer_index) override
	{
		ring(TavorEqCommand::set_index, consumer_index & index_mask_);
	}

	void publish_and_arm(u32 consumer_index) override
	{
		publish(consumer_index);
		ring(TavorEqCommand::arm, 0);
	}

	// Until then the CQ raises no other event (rule 26).
	void acknowledge_completion(CqNumber cq) override { ring(TavorEqCommand::disarm_cq, raw(cq)); }

private:
	void ring(TavorEqCommand command, u32 parameter) const
	{
		using Doorbell = ih::TavorEqDoorbell;
		const auto doorbell = Doorbell{}
					      .set(Doorbell::command, command)
					      .set(Doorbell::eq, eq_)
					      .set(Doorbell::parameter, parameter);
		uar_.write(Doorbell::uar_offset, std::bit_cast<Be64>(doorbell));
	}

	const Mmio &uar_;
	EqNumber eq_;
	u32 index_mask_;
};

class Tavor final : public InfiniHost {
public:
	Tavor(PciFunction &pci, Firmware &firmware, const char *model)
		: InfiniHost(pci, firmware, queue::Format::tavor, model)
	{
	}

	Status start(const TableSizes &asked)
	{
		TRY(firmware_.run(SysEn{}));
		enabled_ = firmware_.on_release(SysDis{});
		TRY(query_firmware());
		ih::DdrInfo ddr;
		TRY(firmware_.read(QueryDdr{}, ddr));
		TRY(read_limits(default_rates, asked));
		read_queue_limits();

		TRY(fit_tables(ddr.get(ih::DdrInfo::start), asked.mtt_segments == 0));
		offer_tables();
		running_ =
			TRY(firmware_.hand_over(command::InitHca{}, describe_tables(), command::CloseHca{}));
		TRY(read_adapter(ih::tavor_interrupt_clear));

		if (pci_.size_of(Bar::memory) > 0)
			TRY(map_ddr());
		return host_vectors_.start(pci_.dma(), "ridge-address-vectors", sizeof(hw::AddressVector));
	}

	Keys keys_for(u32 tagged_index) const override { return {tagged_index, tagged_index}; }

	Status write_mtts(u32 first, std::span<const hw::Mtt> entries) override
	{
		if (!sees_ddr_)
			return send_mtts(first, entries);
		// A reset turns the DDR off.
		TRY(require(!firmware_.is_stopping(), EIO));
		for (std::size_t index = 0; index < entries.size(); ++index)
			mtts_.write((first + index) * sizeof(hw::Mtt), std::bit_cast<Be64>(entries[index]));
		return {};
	}

	Result<Box<EqDoorbells>> eq_doorbells(const EqSpec &spec, const Mmio &kernel_uar) override
	{
		return TRY(make<Doorbells>(kernel_uar, spec));
	}

	// The line is lowered first, so that a cause that comes after the read raises it again.
	bool acknowledge_intx() override
	{
		constexpr u32 low_eqs = hw::bit_register_offset(0);
		interrupt_clear_.write();
		const u32 causes = pci_.registers().read(ih::tavor_event_cause + low_eqs);
		if (causes != 0)
			pci_.registers().write(ih::tavor_event_cause_clear + low_eqs, causes);
		return causes != 0;
	}

	Result<Box<KernelRecords>> kernel_records(UarIndex) override { return make<KernelRecords>(); }
	Result<Box<UserRecords>> user_records(UarIndex, ib_device &) override { return make<UserRecords>(); }

	Result<Undo> create_srq(const SrqSpec &spec) override
	{
		const auto context =
			TavorSrqContext{}
				.set(TavorSrqContext::wqe_size, 1U << log_stride_in_units(spec.geometry))
				.set(TavorSrqContext::pd, spec.pd)
				.set(TavorSrqContext::lkey, spec.ring.key)
				.set(TavorSrqContext::uar, spec.uar);
		return firmware_.hand_over(Sw2HwSrq{spec.number}, context, Hw2SwSrq{spec.number});
	}

	Result<u32> query_srq_limit(SrqNumber srq) override
	{
		TavorSrqContext context;
		TRY(firmware_.read(QuerySrq{srq}, context));
		return context.get(TavorSrqContext::limit);
	}

	ib_rate decode_rate(u8 code, u32 link_rate) const override
	{
		switch (static_cast<ih::TavorRate>(code)) {
		case ih::TavorRate::sdr_1x:
			return IB_RATE_2_5_GBPS;
		case ih::TavorRate::ddr_1x:
			return IB_RATE_5_GBPS;
		case ih::TavorRate::sdr_4x:
			return IB_RATE_10_GBPS;
		default:
			return mult_to_ib_rate(static_cast<int>(link_rate));
		}
	}

	// A vector in DDR spares each send a read across the bus.
	Result<VectorCopy> place_vector(bool for_special_qps, gfp_t flags) override
	{
		VectorCopy copy;
		if (auto slot = for_special_qps ? Error{ENOSPC} : ddr_vector_slots_.take(flags)) {
			copy.on_card = slot.take();
			copy.address = BusAddress{raw(tables_.address_vectors.base) +
						  *copy.on_card * sizeof(hw::AddressVector)};
			return copy;
		}
		copy.in_host = TRY(host_vectors_.allocate(flags));
		copy.address = copy.in_host->bus;
		return copy;
	}

	// Register writes reach the card in order, so the vector is in place before any doorbell that uses
	// it.
	void write_vector(const VectorCopy &copy, const hw::AddressVector &vector) override
	{
		if (copy.in_host) {
			*static_cast<hw::AddressVector *>(copy.in_host->cpu) = vector;
			return;
		}
		if (firmware_.is_stopping())
			return;
		for (std::size_t index = 0; index < std::extent_v<decltype(vector.dwords)>; ++index)
			ddr_vectors_.write(*copy.on_card * sizeof(vector) + index * sizeof(Be32),
					   vector.dwords[index]);
	}

private:
	void read_queue_limits()
	{
		const u32 max_wqe_size = limits_.get(Limits::max_send_wqe_size);
		set_queue_limits((1U << limits_.get(Limits::log_max_qp_size)) - 1,
				 (1U << limits_.get(Limits::log_max_srq_size)) - 1,
				 limits_.get(Limits::max_send_entries), max_wqe_size);

		// The card reads an SRQ's whole stride, which is a power of two.
		const u32 stride_entries = max(std::bit_floor(max_wqe_size) / queue::entry_size, 1) - 1;
		capabilities_.srq_limits.max_entries =
			min(capabilities_.srq_limits.max_entries, stride_entries);
	}

	// The tables lie below the firmware. The MTT takes what they leave, as far as the host has use for
	// it, unless it was given a size.
	Status fit_tables(IcmAddress ddr_start, bool mtt_may_shrink)
	{
		const IcmAddress firmware_start = firmware_info_.get(ih::FirmwareInfo::ddr_start);
		const u64 room = firmware_start > ddr_start ? firmware_start - ddr_start : 0;
		plan_tables();
		tables_.mpt.entry_size = sizeof(hw::Mpt);
		tables_.mtt.reserved *= mtts_per_segment;
		tables_.address_vectors = {sizeof(hw::AddressVector), sizes_.address_vectors};

		while (mtt_may_shrink && tables_.pack(ddr_start, 0) > room &&
		       tables_.mtt.count > least_mtt_count)
			tables_.mtt.count /= 2;
		return check_fit(pci_, tables_.pack(ddr_start, 0), room);
	}

	Status map_ddr()
	{
		const auto map = [this](const TablePlan &table) {
			return pci_.map(Bar::memory, raw(table.base) % pci_.size_of(Bar::memory),
					table.bytes());
		};
		mtts_ = TRY(map(tables_.mtt));
		ddr_vectors_ = TRY(map(tables_.address_vectors));
		ddr_vector_slots_.start(0, sizes_.address_vectors);
		sees_ddr_ = true;
		return {};
	}

	// The firmware wants an even count. A run is whole segments, so the padding is this run's own.
	Status send_mtts(u32 first, std::span<const hw::Mtt> entries)
	{
		using Header = hw::WriteMttHeader;
		const auto count = round_up<u32>(entries.size(), 2);
		const auto mailbox = TRY(Array<std::byte>::create(sizeof(Header) + count * sizeof(hw::Mtt)));
		const auto header = Header{}.set(Header::mtt_address, mtt_address(first));
		__builtin_memcpy(mailbox.data(), &header, sizeof(header));
		__builtin_memcpy(mailbox.data() + sizeof(header), entries.data(), entries.size_bytes());
		return firmware_.run(WriteMtt{count}, mailbox);
	}

	void complete_eq(const EqSpec &spec, hw::EqContext &context) const override
	{
		using Context = ih::EqContext;
		context.set(Context::state, Context::tavor_armed)
			.set(Context::tavor_uar, spec.uar)
			.set(Context::tavor_pd, spec.pd);
	}

	void complete_qp_context(const QpSpec &, u32 schedule_queue, hw::QpContext &context) const override
	{
		context.set(ih::QpContext::tavor_schedule_queue, schedule_queue);
	}

	Undo enabled_;
	Undo running_;
	bool sees_ddr_ = false;
	Mmio mtts_;
	Mmio ddr_vectors_;
	NumberPool ddr_vector_slots_; // Empty if the DDR is hidden.
	DmaPool host_vectors_;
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
