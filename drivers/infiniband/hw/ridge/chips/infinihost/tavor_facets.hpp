// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Where Tavor's side of the core's interfaces differs from the mem-free chips'.
#pragma once

#include "chips/infinihost/facets.hpp"
#include "ridge/hw/infinihost/registers.hpp"
#include "ridge/hw/infinihost/wqe.hpp"
#include "ridge/hw/registers.hpp"

namespace ridge::chips::infinihost::tavor {

using ih::TavorEqCommand;
using ih::TavorSrqContext;

using WriteMtt = Command<hw::Opcode::write_mtt, u32, Bytes>;
using Sw2HwSrq = Command<hw::Opcode::sw2hw_srq, SrqNumber, TavorSrqContext>;
using QuerySrq = Command<hw::Opcode::query_srq, SrqNumber, Nothing, TavorSrqContext>;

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

struct Regions final : RegionFacet {
	using RegionFacet::RegionFacet;

	Keys keys_for(u32 tagged_index) const override { return {tagged_index, tagged_index}; }

	Status write_mtts(u32 first, std::span<const hw::Mtt> entries) override
	{
		if (!ddr)
			return send_mtts(first, entries);
		// A reset turns the DDR off.
		TRY(require(!chip_.firmware.is_stopping(), EIO));
		for (std::size_t index = 0; index < entries.size(); ++index)
			ddr->write((first + index) * sizeof(hw::Mtt), std::bit_cast<Be64>(entries[index]));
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
		return chip_.firmware.run(WriteMtt{count}, mailbox);
	}

	std::optional<Mmio> ddr; // The MTT, unless the DDR is hidden.
};

struct Events final : EventFacet {
	using EventFacet::EventFacet;

	Result<Box<EqDoorbells>> eq_doorbells(const EqSpec &spec, const Mmio &kernel_uar) override
	{
		return TRY(make<Doorbells>(kernel_uar, spec));
	}

	// The line is lowered first, so that a cause that comes after the read raises it again.
	bool acknowledge_intx() override
	{
		constexpr u32 low_eqs = hw::bit_register_offset(0);
		chip_.interrupt_clear.write();
		const u32 causes = chip_.pci.registers().read(ih::tavor_event_cause + low_eqs);
		if (causes != 0)
			chip_.pci.registers().write(ih::tavor_event_cause_clear + low_eqs, causes);
		return causes != 0;
	}

	void add_own_fields(const EqSpec &spec, hw::EqContext &context) const override
	{
		using Context = ih::EqContext;
		context.set(Context::state, Context::tavor_armed)
			.set(Context::tavor_uar, spec.uar)
			.set(Context::tavor_pd, spec.pd);
	}
};

struct Srqs final : Facet<SrqHardware> {
	using FacetOf::FacetOf;

	Result<Undo> create(const SrqImage &srq) override
	{
		const auto context =
			TavorSrqContext{}
				.set(TavorSrqContext::wqe_size, 1U << log_stride_in_units(srq.geometry))
				.set(TavorSrqContext::pd, srq.pd)
				.set(TavorSrqContext::lkey, srq.ring.key)
				.set(TavorSrqContext::uar, srq.uar);
		return chip_.firmware.hand_over(Sw2HwSrq{srq.number}, context, Hw2SwSrq{srq.number});
	}

	Result<u32> query_limit(SrqNumber srq) override
	{
		TavorSrqContext context;
		TRY(chip_.firmware.read(QuerySrq{srq}, context));
		return context.get(TavorSrqContext::limit);
	}
};

struct Qps final : QpFacet {
	using QpFacet::QpFacet;

	void add_own_fields(const QpChange &, u32 schedule_queue, hw::QpContext &context) const override
	{
		context.set(ih::QpContext::tavor_schedule_queue, schedule_queue);
	}
};

struct Paths final : PathFacet {
	using PathFacet::PathFacet;

	Rate decode_rate(u8 code, u32 link_rate) const override
	{
		switch (static_cast<ih::TavorRate>(code)) {
		case ih::TavorRate::sdr_1x:
			return Rate::sdr_1x;
		case ih::TavorRate::ddr_1x:
			return Rate::ddr_1x;
		case ih::TavorRate::sdr_4x:
			return Rate::sdr_4x;
		default:
			return rate_of(link_rate);
		}
	}

	// A vector in DDR spares each send a read across the bus.
	Result<VectorCopy> place_vector(bool for_special_qps, gfp_t flags) override
	{
		VectorCopy copy;
		if (auto slot = for_special_qps ? Error{ENOSPC} : ddr_slots.take(flags)) {
			copy.on_card = slot.take();
			copy.address = BusAddress{raw(chip_.tables.address_vectors.base) +
						  *copy.on_card * sizeof(hw::AddressVector)};
			return copy;
		}
		copy.in_host = TRY(in_host.allocate(flags));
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
		if (chip_.firmware.is_stopping())
			return;
		for (std::size_t index = 0; index < std::extent_v<decltype(vector.dwords)>; ++index)
			ddr.write(*copy.on_card * sizeof(vector) + index * sizeof(Be32),
				  vector.dwords[index]);
	}

	Mmio ddr;
	NumberPool ddr_slots; // Empty if the DDR is hidden.
	DmaPool in_host;
};

} // namespace ridge::chips::infinihost::tavor
