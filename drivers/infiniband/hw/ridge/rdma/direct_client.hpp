// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A process that has its queues in its own memory, and a doorbell page of its own.
#pragma once

#include "rdma/device.hpp"
#include "rdma/record_pages.hpp"

namespace ridge::rdma {

class DirectClient final : public Client {
public:
	explicit DirectClient(Device &device)
		: Client(device.adapter(), Kind::direct), device_(device),
		  records_(device.ib(), adapter_.chip.records)
	{
	}

	Status start()
	{
		page_ = TRY(adapter_.numbers.take_doorbell_page());
		return {};
	}

	UarIndex uar() const override { return page_.uar; }
	Result<MmioAddress> doorbell_page(bool is_blueflame) const override
	{
		const u64 offset = is_blueflame ? adapter_.capabilities.uar.blueflame_offset : 0;
		return adapter_.pci.address_in(Bar::doorbells, page_.bar_offset() + offset);
	}

	Result<abi::UserCq> read_cq(ib_udata *udata) const override
	{
		return device_.abi().decode_cq(*udata, adapter_.capabilities);
	}
	Result<abi::UserRing> read_resize(ib_udata *udata) const override
	{
		return device_.abi().decode_resize(*udata);
	}
	Result<abi::UserSrq> read_srq(ib_udata *udata) const override
	{
		return device_.abi().decode_srq(*udata, adapter_.capabilities);
	}
	Result<abi::UserQp> read_qp(ib_udata *udata, const queue::QpDemand &demand) const override
	{
		return device_.abi().decode_qp(*udata, adapter_.capabilities, demand);
	}
	Status answer_number(ib_udata *udata, u32 number) const override
	{
		return abi::answer_number(*udata, number);
	}

	Result<Ring> ring(const abi::UserRing &given, std::size_t size, PdNumber pd,
			  Rings::Writer writer) override
	{
		if (adapter_.capabilities.queues_are_regions && given.address == UserAddress{})
			return Rings::adopt(given.key);
		auto memory = TRY(UserMemory::pin(device_.ib(), given.address, size));
		auto pages = memory.pages();
		return adapter_.rings.adopt(std::move(pages), std::move(memory).into_handle(), size, pd,
					    writer);
	}
	Result<Record> record(RecordUse use, const UserRecord &given) override
	{
		return records_.adopt(page_.uar, use, given);
	}
	Result<AnyHandle> charge_for_address() override
	{
		return refuse(EINVAL, "the PD is of a process that makes its own address handles");
	}

private:
	Device &device_;
	DoorbellPage page_;
	RecordPages records_;
};

} // namespace ridge::rdma
