// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// An environment for the data path that records each barrier and doorbell, and a QP to try it on.
#pragma once

#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <infiniband/verbs.h>

#include "ridge/queue/queue_pair.hpp"

namespace ridge::test {

using namespace ridge::queue;
using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::IsEmpty;
using Dwords = std::vector<u32>;

inline Dwords dwords_at(const void *at, std::size_t count)
{
	Dwords dwords;
	for (std::size_t i = 0; i < count; ++i)
		dwords.push_back(get<Be32>(static_cast<const u8 *>(at) + i * sizeof(Be32)).value());
	return dwords;
}

// What the data path has done, in order. `observer` sees memory as it is at each step.
struct Recorder {
	static void note(const std::string &step)
	{
		steps.push_back(step);
		if (observer)
			observer(step);
	}
	static std::vector<std::string> take() { return std::exchange(steps, {}); }

	static void writes_before_writes() { note("write-write"); }
	static void reads_before_reads() { note("read-read"); }
	static void reads_before_writes() { note("read-write"); }
	static void writes_before_doorbell() { note("write-doorbell"); }
	static void writes_before_blueflame() { note("write-blueflame"); }
	static void lock_before_blueflame() { note("lock-blueflame"); }
	static void flush_blueflame() { note("flush"); }

	static inline std::vector<std::string> steps;
	static inline std::function<void(const std::string &)> observer;
};

// Separate pages, as in the kernel, so that the sanitizer sees any entry that crosses one.
class Pages {
public:
	static constexpr u32 page_size = 4096;

	explicit Pages(u32 bytes) : pages_(bytes / page_size + 1, std::vector<u8>(page_size)) {}
	u8 *at(u32 offset) { return &pages_.at(offset / page_size)[offset % page_size]; }

private:
	std::vector<std::vector<u8>> pages_;
};

template <bool user_space> struct TestEnv {
	static constexpr bool is_user_space = user_space;
	using Order = Recorder;
	using SendRequest = const ibv_send_wr;
	using ReceiveRequest = const ibv_recv_wr;
	using Completion = ibv_wc;
	using QpHandle = u32;
	using QpTable = std::map<QpNumber, QueuePair<TestEnv> *>;
	using SrqTable = std::map<SrqNumber, SharedQueue<TestEnv> *>;
	template <class> using Lock = bool;

	struct Buffer {
		void *at(u32 offset) const { return pages->at(offset); }
		Pages *pages;
	};

	struct Uar {
		template <class T> void write(u32 offset, BigEndian<T> word) const
		{
			std::array<char, 32> text{};
			std::snprintf(text.data(), text.size(), "%02x=%0*llx", offset, int{2 * sizeof(T)},
				      u64{word.value()});
			Recorder::note(text.data());
		}
	};

	static auto hold(bool &lock)
	{
		EXPECT_FALSE(std::exchange(lock, true)) << "the lock is taken twice";
		const auto release = [](bool *held) { *held = false; };
		return std::unique_ptr<bool, decltype(release)>{&lock};
	}

	static bool is_held(const bool &lock) { return lock; }

	static Be32 immediate(SendRequest &request) { return Be32::from_stored(request.imm_data); }
	static RemoteMemory remote_memory(SendRequest &request)
	{
		return {request.wr.rdma.remote_addr, request.wr.rdma.rkey};
	}
	static AtomicOperands atomic_operands(SendRequest &request)
	{
		const auto &operands = request.wr.atomic;
		return {{operands.remote_addr, operands.rkey}, operands.compare_add, operands.swap};
	}
	static Destination destination(SendRequest &request)
	{
		const auto &ud = request.wr.ud;
		return {*reinterpret_cast<AddressHandle *>(ud.ah), QpNumber{ud.remote_qpn}, ud.remote_qkey};
	}
	static std::optional<WindowBinding> binding(SendRequest &)
		requires user_space
	{
		return WindowBinding{0x5555555566666668, 0x1000, 0xeeee0002, 0xaaaa0001, 0x2c, true};
	}
	static SrqNumber remote_srq(SendRequest &request)
	{
		return SrqNumber{request.qp_type.xrc.remote_srqn};
	}
	static Registration registration(SendRequest &)
		requires(!user_space)
	{
		return {BusAddress{0x7777777788888880}, 0x5555555566666668, 0x3000, 0xeeee0001, 12, 3};
	}
	static AtomicMasks atomic_masks(SendRequest &) { return {0xe0e0e0e0e1e1e1e1, 0xf0f0f0f0f1f1f1f1}; }
	static LargeSend large_send(SendRequest &request)
	{
		return {request.tso.hdr, request.tso.hdr_sz, request.tso.mss};
	}
	static constexpr KernelCompletions kernel_completions{10, 11, 12};

	static bool route(QpHandle, SendRequest &, ManagementRoute &found)
	{
		found = management_route.value_or(ManagementRoute{});
		return management_route.has_value();
	}

	static QueuePair<TestEnv> *find(QpTable *table, QpNumber qp)
	{
		return table->contains(qp) ? table->at(qp) : nullptr;
	}
	static SharedQueue<TestEnv> *find(SrqTable *table, SrqNumber srq)
	{
		return table->contains(srq) ? table->at(srq) : nullptr;
	}
	static void set_qp(ibv_wc &completion, QpHandle qp) { completion.qp_num = qp; }
	static void set_immediate(ibv_wc &completion, Be32 value) { completion.imm_data = value.stored(); }

	static inline std::optional<ManagementRoute> management_route;
};

using UserEnv = TestEnv<true>;
using KernelEnv = TestEnv<false>;

// These bring in the whole data path, so they are compiled once, in bench.cpp.
template <class Env> struct Calls {
	static void start(QueuePair<Env> &qp, const QpSetup<Env> &setup);
	static Error send(Format format, QueuePair<Env> *qp, const ibv_send_wr *requests,
			  const ibv_send_wr **refused);
	static Error receive(Format format, QueuePair<Env> *qp, const ibv_recv_wr *requests,
			     const ibv_recv_wr **refused);
	static Error share(Format format, SharedReceiveQueue<Env> *srq, const ibv_recv_wr *requests,
			   const ibv_recv_wr **refused);
	static int poll(Format format, CompletionQueue<Env> &cq, int wanted, ibv_wc *completions);
};

constexpr Limits limits_of(Format format)
{
	return {format, 16351, 32};
}

constexpr QpDemand demand_of(Transport transport, u32 requests = 4, u32 entries = 2, u32 inline_bytes = 0)
{
	return {transport, requests, requests, entries, entries, inline_bytes, false};
}

template <class Env> struct TestCq {
	static constexpr u32 number = 0x000cc1;

	explicit TestCq(Format format, u32 completions = 7, u32 cqe_size = 32)
		: format(format), geometry(*plan_cq(1 << 20, completions, cqe_size)), pages(geometry.bytes())
	{
		Recorder::observer = nullptr;
		cq.init({format,
			 geometry,
			 {&pages},
			 {},
			 &index_record,
			 &arm_record,
			 &table,
			 &is_alive,
			 &xrc_queues});
		mark_empty();
		cq.set_number(CqNumber{number});
	}

	// Acts as the card. For ConnectX this adds the owner bit.
	void produce(Dwords cqe)
	{
		if (format == Format::connectx && (produced & geometry.depth) != 0)
			cqe[7] |= 0x80;
		u8 *at = entry(produced++);
		for (const u32 dword : cqe)
			put(std::exchange(at, at + sizeof(Be32)), Be32{dword});
	}

	// Acts as the card in a resize.
	void move_to(const CqGeometry &new_geometry, Pages &new_pages)
	{
		if (format == Format::connectx)
			produce({0, 0, 0, 0, 0, 0, 0, 0x16});
		if (format == Format::tavor)
			produced %= geometry.depth;
		geometry = new_geometry;
		current = &new_pages;
		mark_empty();
	}

	// ConnectX firmware sets the owner bits itself.
	void mark_empty()
	{
		for (u32 ahead = 0; format == Format::connectx && ahead < geometry.depth; ++ahead)
			entry(produced + ahead)[31] = (produced + ahead) & geometry.depth ? 0 : 0x80;
	}

	u8 *entry(u32 counter)
	{
		return current->at((counter % geometry.depth + 1) * geometry.entry_size - 32);
	}

	std::vector<ibv_wc> poll(int wanted = 64)
	{
		std::vector<ibv_wc> completions(wanted);
		completions.resize(Calls<Env>::poll(format, cq, wanted, completions.data()));
		return completions;
	}

	std::vector<u64> poll_ids()
	{
		// One alone and then many, which take different paths.
		std::vector<u64> ids;
		for (const int wanted : {1, 64})
			for (const ibv_wc &completion : poll(wanted))
				ids.push_back(completion.wr_id);
		return ids;
	}

	Format format;
	CqGeometry geometry;
	Pages pages;
	Pages *current = &pages;
	u64 index_record = 0;
	u64 arm_record = 0;
	u32 produced = 0;
	u32 is_alive = 1;
	typename Env::QpTable table;
	typename Env::SrqTable xrc_queues;
	CompletionQueue<Env> cq;
};

// Posts `count` copies of a request as one list, with IDs that count up from the request's.
template <class Request, class Post>
Error post_copies(const Request &request, u32 count, Post post, u32 *accepted)
{
	std::vector<Request> list(count, request);
	for (u32 i = 0; i < count; ++i) {
		list[i].wr_id += i;
		list[i].next = i + 1 < count ? &list[i + 1] : nullptr;
	}
	const Request *refused = list.data() + count;
	const Error error = post(list.data(), &refused);
	*accepted = refused - list.data();
	return error;
}

template <class Env> struct TestSrq {
	static constexpr u32 number = 0x000551;

	TestSrq(Format format, u32 requests, u32 entries)
		: format(format), geometry(*plan_srq(limits_of(format), requests, entries)),
		  pages(geometry.bytes()), ids(geometry.id_count())
	{
		srq.init({format, geometry, {&pages}, {}, ids.data(), &record});
		srq.set_number(SrqNumber{number});
		Recorder::take();
	}

	Error post(const ibv_recv_wr &request, u32 count = 1)
	{
		return post_copies(request, count, std::bind_front(Calls<Env>::share, format, &srq),
				   &accepted);
	}
	Dwords wqe(u32 index, u32 count) { return dwords_at(pages.at(index << geometry.log_stride), count); }

	Format format;
	RingGeometry geometry;
	Pages pages;
	std::vector<u64> ids;
	u64 record = 0;
	u32 accepted = 0;
	SharedReceiveQueue<Env> srq;
};

struct QpOptions {
	u32 number = 0xabcdef;
	bool signal_all = false;
	u32 blueflame_size = 0;
	bool offloads_checksums = false;
};

// Ready to send.
template <class Env> struct TestQp {
	static constexpr u32 buffer_key = 0xb0ffe400;

	TestQp(TestCq<Env> &cq, const QpDemand &demand, const QpOptions &options = {},
	       TestSrq<Env> *srq = nullptr)
		: format(cq.format), geometry(*plan_qp(limits_of(cq.format), demand)), pages(geometry.bytes),
		  ids(geometry.id_count()), blueflame_register(options.blueflame_size / sizeof(u64))
	{
		blueflame.init(blueflame_register.data(), options.blueflame_size);
		Calls<Env>::start(qp, {cq.format,
				       geometry,
				       QpNumber{options.number},
				       options.number,
				       options.signal_all,
				       {&pages},
				       buffer_key,
				       {},
				       ids.data(),
				       &send_record,
				       &receive_record,
				       &cq.cq,
				       &cq.cq,
				       srq ? &srq->srq : nullptr,
				       options.blueflame_size != 0 ? &blueflame : nullptr,
				       options.offloads_checksums});
		cq.table[QpNumber{options.number}] = &qp;
		qp.enter(QpState::ready_to_send);
		Recorder::take();
	}
	// A CQ lists its QPs until they are reset, and may outlive this one.
	~TestQp()
	{
		qp.send.leave_roster();
		qp.receive.leave_roster();
	}

	Error post(const ibv_send_wr &request, u32 count = 1)
	{
		return post_copies(request, count, std::bind_front(Calls<Env>::send, format, &qp), &accepted);
	}
	Error post(const ibv_recv_wr &request, u32 count = 1)
	{
		return post_copies(request, count, std::bind_front(Calls<Env>::receive, format, &qp),
				   &accepted);
	}

	u8 *send_bytes(u32 index)
	{
		return pages.at(geometry.send.offset + (index << geometry.send.log_stride));
	}
	Dwords send_wqe(u32 index, u32 count) { return dwords_at(send_bytes(index), count); }
	Dwords receive_wqe(u32 index, u32 count)
	{
		return dwords_at(pages.at(geometry.receive.offset + (index << geometry.receive.log_stride)),
				 count);
	}

	Format format;
	QpGeometry geometry;
	Pages pages;
	std::vector<u64> ids;
	std::vector<u64> blueflame_register;
	connectx::BlueFlame<Env> blueflame{};
	u64 send_record = 0;
	u64 receive_record = 0;
	u32 accepted = 0;
	QueuePair<Env> qp{};
};

inline ibv_sge first_entry{0x1111111122222222, 0x100, 0xaaaa0001};
inline ibv_sge second_entry{0x3333333344444444, 0x200, 0xaaaa0002};

inline ibv_send_wr send_request(ibv_wr_opcode opcode, std::span<ibv_sge> entries = {&first_entry, 1},
				unsigned flags = IBV_SEND_SIGNALED, u64 id = 0)
{
	ibv_send_wr request{};
	request.wr_id = id;
	request.sg_list = entries.data();
	request.num_sge = static_cast<int>(entries.size());
	request.opcode = opcode;
	request.send_flags = flags;
	request.imm_data = Be32{0x1234abcd}.stored();
	if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		request.wr.atomic = {0x5555555566666668, 0xc0c0c0c0c1c1c1c1, 0xd0d0d0d0d1d1d1d1, 0xbbbb0001};
	else
		request.wr.rdma = {0x5555555566666668, 0xbbbb0001};
	return request;
}

inline ibv_send_wr datagram_request(AddressHandle &handle, ibv_wr_opcode opcode = IBV_WR_SEND,
				    u32 qkey = 0x11223344)
{
	ibv_send_wr request = send_request(opcode);
	request.wr.ud = {reinterpret_cast<ibv_ah *>(&handle), 0x000777, qkey};
	return request;
}

inline ibv_recv_wr receive_request(u64 id = 0, std::span<ibv_sge> entries = {&first_entry, 1})
{
	return {id, nullptr, entries.data(), static_cast<int>(entries.size())};
}

inline Path sample_path(bool has_grh)
{
	return {.pd = PdNumber{0x42},
		.port = 2,
		.dlid = 0x1234,
		.source_path_bits = 3,
		.service_level = 5,
		.rate_code = 0,
		.has_grh = has_grh,
		.gid_index = 1,
		.gids_per_port = 32,
		.hop_limit = 0x40,
		.traffic_class = 0x9a,
		.flow_label = 0xbcdef,
		.dgid = {0xfe, 0x80, 0, 0, 0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8},
		.ethernet = std::nullopt};
}

} // namespace ridge::test
