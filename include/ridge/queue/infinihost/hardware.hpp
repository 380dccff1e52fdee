// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The Tavor and Arbel queue formats.
#pragma once

#include "ridge/queue/infinihost/reader.hpp"
#include "ridge/queue/infinihost/sender.hpp"
#include "ridge/queue/infinihost/tavor_receiver.hpp"

namespace ridge::queue::infinihost {

template <class Env, Format which> class Hardware {
	using Next = hw::infinihost::NextSegment;
	using RecordType = hw::infinihost::RecordType;

	template <class Queue>
	using ReceiverOf = std::conditional_t<traits_of(which).has_records,
					      RecordedReceiver<Env, Queue, sizeof(Next), true>,
					      TavorReceiver<Env, Queue>>;

public:
	static constexpr Format format = which;
	static constexpr const Traits &traits = traits_of(format);

	using Sender = infinihost::Sender<Env, format>;
	using Receiver = ReceiverOf<ReceiveQueue<Env>>;
	using SharedReceiver = ReceiverOf<SharedQueue<Env>>;
	using Reader = infinihost::Reader<Env, format>;

	RIDGE_HOT static void put_address(u8 *segment, const AddressHandle &handle)
	{
		using Tavor = hw::infinihost::TavorDatagramSegment;
		if constexpr (traits.fetches_address_vectors) {
			put(segment, Be64{handle.key});
			put(segment, Tavor::address_vector, handle.address);
			__builtin_memset(segment + hw::wqe_unit, 0, hw::wqe_unit);
		} else {
			put(segment, handle.vector);
		}
	}

	static void rewind(SendQueue<Env> &queue)
	{
		for (u32 index = 0; index < queue.geometry.depth; ++index)
			put(queue.wqe(index), traits.has_records ? link_to_next(queue, index) : Next{});
		restart(queue, RecordType::send);
	}

	static void prepare(ReceiveQueue<Env> &queue)
	{
		for (u32 index = 0; index < queue.geometry.depth; ++index)
			prepare_receive(queue, index);
		queue.doorbell = receive_doorbell(queue.number);
	}

	static void rewind(ReceiveQueue<Env> &queue) { restart(queue, RecordType::receive); }

	RIDGE_HOT static void link_shared(SharedQueue<Env> &queue, std::size_t from, u32 to)
	{
		publish(queue.wqe(from), Be32{queue.offset_of(to) | Next::next_is_receive.mask});
	}

	static void label_records(SharedQueue<Env> &srq)
	{
		srq.doorbell = receive_doorbell(srq.number);
		label(srq.record, RecordType::shared_receive, srq.number);
	}

	static void label_records(CompletionRing<Env> &cq)
	{
		label(cq.index_record, RecordType::cq_index, raw(cq.number));
		label(cq.arm_record, RecordType::cq_arm, raw(cq.number));
	}

private:
	template <class Queue> static void restart(Queue &queue, RecordType type)
	{
		if (queue.geometry.depth != 0)
			queue.last_wqe = queue.wqe(queue.geometry.depth - 1);
		label(queue.record, type, queue.number);
	}

	static u32 receive_doorbell(u32 number)
	{
		return hw::infinihost::TavorReceiveDoorbell::queue.encode(number);
	}

	template <class Queue> static Next link_to_next(const Queue &queue, u32 index)
	{
		return Next{}.set(Next::next_address, link_address(queue, queue.slot(index + 1)));
	}

	static void prepare_receive(ReceiveQueue<Env> &queue, u32 index)
	{
		Next link = link_to_next(queue, index);
		if constexpr (!traits.has_records) {
			link.set(Next::next_is_receive, true);
		} else {
			link.set(Next::next_size,
				 (sizeof(Next) + queue.geometry.max_entries * entry_size) / hw::wqe_unit);
			terminate_all_entries(queue.wqe(index), queue.geometry.log_stride);
		}
		put(queue.wqe(index), link);
	}

	// Arbel checks that a record names the queue that uses it. This also zeroes the record's counter.
	static void label(u8 *record, RecordType type, u32 queue)
	{
		using Record = hw::infinihost::DoorbellRecord;
		if (traits.labels_records && record)
			publish(record, as_word(Record{}.set(Record::queue, queue).set(Record::type, type)));
	}
};

} // namespace ridge::queue::infinihost
