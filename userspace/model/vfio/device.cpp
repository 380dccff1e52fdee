// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/vfio/device.hpp"

#include <cstring>
#include <linux/vfio.h>

namespace ridge::model::vfio {

namespace {

template <class T> std::optional<T> parse(const Message &message)
{
	if (message.body.size() < sizeof(T))
		return std::nullopt;
	T value;
	std::memcpy(&value, message.body.data(), sizeof(T));
	return value;
}

template <class T> bool append(std::vector<u8> &reply, const T &value)
{
	reply.resize(reply.size() + sizeof(T));
	std::memcpy(&reply[reply.size() - sizeof(T)], &value, sizeof(T));
	return true;
}

Descriptor take_descriptor(Message &message, u32 index)
{
	return index < message.descriptors.size() ? std::move(message.descriptors[index]) : Descriptor{};
}

bool negotiate(const Message &message, std::vector<u8> &reply)
{
	// QEMU refuses an answer that is longer than its question.
	static constexpr char capabilities[] = R"({"capabilities":{"max_msg_fds":16}})";
	static_assert(max_descriptors == 16);

	const auto version = parse<Version>(message);
	return version && version->major == 0 && append(reply, Version{}) && append(reply, capabilities);
}

} // namespace

bool Device::serve(Message &message, std::vector<u8> &reply)
{
	switch (message.request) {
	case Request::version:
		return negotiate(message, reply);
	case Request::dma_map:
		return dma_map(message);
	case Request::dma_unmap:
		return dma_unmap(message, reply);
	case Request::device_info:
		return append(reply,
			      DeviceInfo{sizeof(DeviceInfo), VFIO_DEVICE_FLAGS_PCI | VFIO_DEVICE_FLAGS_RESET,
					 VFIO_PCI_NUM_REGIONS, VFIO_PCI_NUM_IRQS});
	case Request::region_info:
		return region_info(message, reply);
	case Request::interrupt_info:
		return interrupt_info(message, reply);
	case Request::set_interrupts:
		return set_interrupts(message);
	case Request::region_read:
		return region_read(message, reply);
	case Request::region_write:
		return region_write(message, reply);
	case Request::reset:
		function_.hard_reset();
		return true;
	}
	return false;
}

void Device::disconnect()
{
	function_.hard_reset();
	guest_.disconnect();
}

bool Device::dma_map(const Message &message)
{
	const auto request = parse<DmaMap>(message);
	const Descriptor no_file;
	return request &&
	       guest_.map(*request, message.descriptors.empty() ? no_file : message.descriptors[0]);
}

bool Device::dma_unmap(const Message &message, std::vector<u8> &reply)
{
	const auto request = parse<DmaUnmap>(message);
	return request && guest_.unmap(*request) && append(reply, *request);
}

// No region is mappable: one that is would make every write to the card wait for a reply.
bool Device::region_info(const Message &message, std::vector<u8> &reply) const
{
	const auto request = parse<vfio_region_info>(message);
	if (!request || request->index >= VFIO_PCI_NUM_REGIONS)
		return false;

	const pci::ConfigSpace &config = function_.config();
	vfio_region_info info = {};
	info.argsz = sizeof(info);
	info.index = request->index;
	info.size = info.index == VFIO_PCI_CONFIG_REGION_INDEX ? config.size() : config.bar_size(info.index);
	info.flags = info.size ? VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE : 0;
	return append(reply, info);
}

u32 Device::interrupt_count(u32 index) const
{
	if (index == VFIO_PCI_MSIX_IRQ_INDEX)
		return function_.config().identity().msix_vectors;
	return index == VFIO_PCI_INTX_IRQ_INDEX ? 1 : 0;
}

bool Device::interrupt_info(const Message &message, std::vector<u8> &reply) const
{
	auto info = parse<vfio_irq_info>(message);
	if (!info || info->index >= VFIO_PCI_NUM_IRQS)
		return false;

	info->count = interrupt_count(info->index);
	info->flags = VFIO_IRQ_INFO_EVENTFD;
	if (info->index == VFIO_PCI_INTX_IRQ_INDEX)
		info->flags |= VFIO_IRQ_INFO_MASKABLE | VFIO_IRQ_INFO_AUTOMASKED;
	return append(reply, *info);
}

bool Device::set_interrupts(Message &message)
{
	const auto request = parse<SetInterrupts>(message);
	if (!request || u64{request->start} + request->count > interrupt_count(request->index))
		return false;

	const bool connects = request->flags & VFIO_IRQ_SET_ACTION_TRIGGER;
	if (request->index == VFIO_PCI_INTX_IRQ_INDEX) {
		if (connects)
			guest_.connect_intx(take_descriptor(message, 0));
		else
			guest_.mask_intx(request->flags & VFIO_IRQ_SET_ACTION_MASK);
	} else if (request->index == VFIO_PCI_MSIX_IRQ_INDEX && connects) {
		if (request->count == 0)
			guest_.disconnect_msix();
		for (u32 i = 0; i < request->count; ++i)
			guest_.connect_msix(request->start + i, take_descriptor(message, i));
	}
	return true;
}

bool Device::region_read(const Message &message, std::vector<u8> &reply)
{
	const auto access = parse<RegionAccess>(message);
	if (!access || access->count > max_access_size)
		return false;

	append(reply, *access);
	reply.resize(reply.size() + access->count);
	const auto data = std::span{reply}.last(access->count);
	if (access->region == VFIO_PCI_CONFIG_REGION_INDEX)
		return function_.read_config(access->offset, data);
	return function_.read_bar(access->region, access->offset, data);
}

bool Device::region_write(const Message &message, std::vector<u8> &reply)
{
	const auto access = parse<RegionAccess>(message);
	if (!access || message.body.size() - sizeof(RegionAccess) != access->count)
		return false;

	append(reply, *access);
	const auto data = message.body.last(access->count);
	if (access->region == VFIO_PCI_CONFIG_REGION_INDEX)
		return function_.write_config(access->offset, data);
	return function_.write_bar(access->region, access->offset, data);
}

} // namespace ridge::model::vfio
