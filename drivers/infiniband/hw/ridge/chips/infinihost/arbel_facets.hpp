// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Where the mem-free chips' side of the core's interfaces differs from Tavor's.
#pragma once

#include "chips/infinihost/facets.hpp"
#include "ridge/hw/infinihost/registers.hpp"
#include "ridge/hw/infinihost/wqe.hpp"
#include "ridge/hw/registers.hpp"

namespace ridge::chips::infinihost::arbel {

using ih::ArbelSrqContext;

using Sw2HwSrq = Command<hw::Opcode::sw2hw_srq, SrqNumber, ArbelSrqContext>;
using QuerySrq = Command<hw::Opcode::query_srq, SrqNumber, Nothing, ArbelSrqContext>;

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

struct Regions final : RegionFacet {
	using RegionFacet::RegionFacet;

	Keys keys_for(u32 tagged_index) const override
	{
		const u32 key = has_key_rule ? ih::sinai_key(tagged_index) : tagged_index;
		return {.in_entry = key, .in_use = hw::rotated_key(key)};
	}

	// Sinai is faster if its keys have a certain form (rule 16).
	bool has_key_rule = false;
};

struct Events final : EventFacet {
	using EventFacet::EventFacet;

	Result<Box<EqDoorbells>> eq_doorbells(const EqSpec &spec, const Mmio &) override
	{
		return TRY(make<Doorbells>(indices, arm, spec.number));
	}

	bool acknowledge_intx() override
	{
		chip_.interrupt_clear.write();
		return true;
	}

	void add_own_fields(const EqSpec &spec, hw::EqContext &context) const override
	{
		context.set(ih::EqContext::state, ih::EqContext::arbel_armed)
			.set(ih::EqContext::arbel_pd, spec.pd);
	}

	Mmio arm;
	Mmio indices;
};

struct Srqs final : Facet<SrqHardware> {
	using FacetOf::FacetOf;

	Result<Undo> create(const SrqImage &srq) override
	{
		// The firmware has always been given this number, whichever EQ takes the SRQ's events.
		constexpr EqNumber customary_eq{1};
		const auto context =
			ArbelSrqContext{}
				.set(ArbelSrqContext::number, srq.number)
				.set(ArbelSrqContext::log_size, srq.geometry.log_depth())
				.set(ArbelSrqContext::log_stride, log_stride_in_units(srq.geometry))
				.set(ArbelSrqContext::lkey, srq.ring.key)
				.set(ArbelSrqContext::record, srq.record.index)
				.set(ArbelSrqContext::uar, srq.uar)
				.set(ArbelSrqContext::eq, customary_eq)
				.set(ArbelSrqContext::pd, srq.pd);
		return chip_.firmware.hand_over(Sw2HwSrq{srq.number}, context, Hw2SwSrq{srq.number});
	}

	Result<u32> query_limit(SrqNumber srq) override
	{
		ArbelSrqContext context;
		TRY(chip_.firmware.read(QuerySrq{srq}, context));
		return context.get(ArbelSrqContext::limit);
	}
};

struct Qps final : QpFacet {
	using QpFacet::QpFacet;

	void add_own_fields(const QpChange &change, u32 schedule_queue, hw::QpContext &context) const override
	{
		using Context = ih::QpContext;
		set_queue_sizes(context, change.spec.geometry);
		context.set(Context::arbel_schedule_queue, schedule_queue)
			.set(Context::send_base, change.spec.geometry.send.offset)
			.set(Context::send_record, change.send_record.index)
			.set(Context::receive_record, change.receive_record.index);
	}
};

struct Paths final : PathFacet {
	using PathFacet::PathFacet;

	Rate decode_rate(u8 code, u32 link_rate) const override
	{
		// Old firmware has a single limit, which is 2.5 Gb/s on any link.
		if (chip_.static_rates == 0b11 && code != 0)
			return Rate::sdr_1x;
		using enum ih::ArbelRate;
		const ih::ArbelRate fraction{code};
		const u32 divisor = fraction == half	  ? 2
				    : fraction == quarter ? 4
				    : fraction == eighth  ? 8
							  : 1;
		return rate_of(link_rate / divisor);
	}
};

// In arbel_records.cpp. A context names a record by its index in a UAR's own pages of context memory.
struct Records final : Facet<RecordFormat> {
	using FacetOf::FacetOf;
	Result<Box<KernelRecords>> kernel_records(UarIndex uar) override;
	std::optional<RecordPlace> locate(RecordUse use, const UserRecord &record) const override;
	Result<Undo> announce(UarIndex uar, u64 page_key, BusAddress page) override;

private:
	IcmAddress context_of(UarIndex uar) const;
};

} // namespace ridge::chips::infinihost::arbel
