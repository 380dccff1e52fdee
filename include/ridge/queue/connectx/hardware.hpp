// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The ConnectX queue format.
#pragma once

#include "ridge/queue/connectx/reader.hpp"
#include "ridge/queue/connectx/sender.hpp"
#include "ridge/queue/receive.hpp"

namespace ridge::queue::connectx {

template <class Env> struct Hardware {
	static constexpr Format format = Format::connectx;
	static constexpr const Traits &traits = traits_of(format);

	using Sender = connectx::Sender<Env>;
	using Receiver = RecordedReceiver<Env, ReceiveQueue<Env>, 0, false>;
	using SharedReceiver =
		RecordedReceiver<Env, SharedQueue<Env>, sizeof(hw::connectx::SrqLinkSegment), false>;
	using Reader = connectx::Reader<Env>;

	RIDGE_HOT static void put_address(u8 *segment, const AddressHandle &handle)
	{
		put(segment, handle.vector);
	}

	static void rewind(SendQueue<Env> &queue) { Sender::rewind(queue); }

	static void prepare(ReceiveQueue<Env> &) {}
	static void rewind(ReceiveQueue<Env> &queue)
	{
		if (queue.record)
			publish_head<Env>(queue);
	}

	RIDGE_HOT static void link_shared(SharedQueue<Env> &queue, std::size_t from, u32 to)
	{
		using Link = hw::connectx::SrqLinkSegment;
		publish(queue.wqe(from), Be32{Link::next_index.encode(to)});
	}

	// The card finds a record by its address.
	template <class Queue> static void label_records(Queue &) {}
};

template <class Env> struct EthernetHardware : Hardware<Env> {
	using Reader = EthernetReader<Env>;
};

} // namespace ridge::queue::connectx
