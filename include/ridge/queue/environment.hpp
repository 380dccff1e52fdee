// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What the data path needs from the program that it runs in: the kernel, the provider or a test.
//
// All of include/ridge/queue is templates over two types. `Env`, described here, supplies that program's
// requests, completions, memory, locks and barriers. `Hardware` (connectx/ and infinihost/hardware.hpp)
// supplies a format's way to hand over a WQE and to mark a CQE. A program uses QueuePair, CompletionQueue and
// SharedReceiveQueue. Beneath those, start at work_queue.hpp and post.hpp, then read completion_ring.hpp and
// poll.hpp.
#pragma once

#include <concepts>
#include <optional>

#include "ridge/queue/address.hpp"
#include "ridge/queue/geometry.hpp"
#include "ridge/queue/verbs.hpp"

namespace ridge::queue {

// The ordering contract. The card reads and writes host memory at any moment, with or without a doorbell,
// so the data path relies on no order but the ones that it asks for by these names. Each is also a compiler
// barrier, and orders what this CPU did before it against what this CPU does after it, as the card sees them.
template <class Order>
concept Ordering = requires {
	// Stores to host memory, then the store that tells the card that they are valid.
	Order::writes_before_writes();
	// The load that finds a CQE valid, then loads of that CQE and of the data that it reports.
	Order::reads_before_reads();
	// Loads of a CQE, then the store that lets the card overwrite it.
	Order::reads_before_writes();
	// Stores to host memory or to the card's DDR, then a doorbell.
	Order::writes_before_doorbell();
};

// Lock classes. A CQ's lock may be held while another is taken, and a post never takes it.
struct SendLock;
struct ReceiveLock;
struct SharedReceiveLock;
struct CompletionLock;

// A buffer may be in pieces of this size. No WQE or CQE crosses from one to the next.
inline constexpr u32 buffer_piece_size = 4096;

// Where a UD or management request is going.
struct Destination {
	const AddressHandle &handle;
	QpNumber qp;
	u32 qkey;
};

struct RemoteMemory {
	u64 address;
	u32 key;
};

struct AtomicOperands {
	RemoteMemory target;
	u64 compare_or_add;
	u64 swap;
};

struct AtomicMasks {
	u64 compare_or_add;
	u64 swap;
};

struct Registration {
	BusAddress page_list;
	u64 address;
	u64 length;
	u32 key;
	u32 log_page_size;
	u32 access;
};

struct LargeSend {
	const void *header;
	u32 header_size;
	u32 mss;
};

struct WindowBinding {
	u64 address;
	u64 length;
	u32 window_key;
	u32 region_key;
	u32 access;
	bool is_type_2;
};

// Completion opcodes whose numbers depend on the kernel's version.
struct KernelCompletions {
	u8 fast_register;
	u8 masked_compare_swap;
	u8 masked_fetch_add;
};

// What the headers of a QP0 or QP1 packet need beyond the request and its address vector.
struct ManagementRoute {
	bool is_smi;
	u8 virtual_lane; // for QP1
	u16 pkey;
	u32 own_qkey;
	hw::ib::Gid source_gid; // if the address vector has a GRH
	std::optional<EthernetRoute> ethernet;
};

// Why a post has failed.
struct Refusal {
	Error error;
	u32 queue; // the number of the QP or SRQ
	const RingGeometry &geometry;
	int entries;
	const char *reason;
};

// Requests and completions are the environment's own types, used in place. The members that the kernel and
// libibverbs name alike (next, wr_id, sg_list, num_sge, opcode, send_flags, status, byte_len and so on) are
// reached directly, and the others through the functions below.
//
// In user space gather addresses are virtual, so inline data works; Order has three more steps (see
// connectx/blueflame.hpp); and a poll looks before it locks, for which it needs is_held(lock).
// XRC works, with find(SrqTable *, SrqNumber), which gives the SharedQueue<Env> * of a CQ's XRC SRQ or null.
// Elsewhere QP0 and QP1 work, for which there is one more function:
//	bool route(QpHandle, const SendRequest &, ManagementRoute &);
template <class Env>
concept Environment = Ordering<typename Env::Order> &&
		      requires(const typename Env::SendRequest &send, typename Env::ReceiveRequest &receive,
			       typename Env::Completion &completion, const typename Env::Buffer &buffer,
			       const typename Env::Uar &uar, typename Env::template Lock<SendLock> &lock,
			       typename Env::QpHandle qp, typename Env::QpTable *table) {
			      { Env::is_user_space } -> std::convertible_to<bool>;

			      // A copyable view of a queue's memory.
			      { buffer.at(u32{}) } -> std::convertible_to<void *>;
			      // A copyable view of a UAR page. Each call is one unswapped write, with no
			      // barrier.
			      uar.write(u32{}, Be32{});
			      uar.write(u32{}, Be64{});
			      // Returns a guard that holds the lock while it lives. It is never declared
			      // const, because g++ would then keep it in memory.
			      Env::hold(lock);

			      { Env::immediate(send) } -> std::same_as<Be32>;
			      { Env::remote_memory(send) } -> std::same_as<RemoteMemory>;
			      { Env::atomic_operands(send) } -> std::same_as<AtomicOperands>;
			      { Env::destination(send) } -> std::same_as<Destination>;

			      // Under a CQ's lock. Returns a QueuePair<Env> *, which is null for an unknown
			      // number.
			      Env::find(table, QpNumber{});
			      Env::set_qp(completion, qp);
			      Env::set_immediate(completion, Be32{});
		      };

// The rest is optional. An environment that cannot describe a request does not have it.

template <class Env>
concept HasKernelRequests = requires(const typename Env::SendRequest &send) {
	{ Env::registration(send) } -> std::same_as<Registration>;
	{ Env::atomic_masks(send) } -> std::same_as<AtomicMasks>;
	{ Env::large_send(send) } -> std::same_as<LargeSend>;
	{ Env::kernel_completions } -> std::convertible_to<KernelCompletions>;
};

template <class Env>
concept HasUserRequests = requires(const typename Env::SendRequest &send) {
	{ Env::binding(send) } -> std::same_as<std::optional<WindowBinding>>;
	{ Env::remote_srq(send) } -> std::same_as<SrqNumber>;
};

// Called under a CQ's lock, for each error that the card reports and for each CQE that names no request.
template <class Env>
concept ReportsErrors = requires(const typename Env::Completion &failed) { Env::report_error(failed); };
template <class Env>
concept ReportsStrays = requires { Env::report_stray(nullptr, CqNumber{}, QpNumber{}); };

// Called under the queue's lock.
template <class Env>
concept ReportsRefusals = requires(const Refusal &refusal) { Env::report_refusal(refusal); };

// A buffer in one piece, which spares each access a look-up.
template <class Buffer>
concept Contiguous = requires(Buffer buffer) { buffer.start; };

} // namespace ridge::queue
