// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What the transport needs from the rest of a card: memory, completion queues and events.
#pragma once

#include <span>
#include <vector>

#include "model/agents/port_event.hpp"
#include "model/transport/attributes.hpp"
#include "model/wire/ip_offload.hpp"
#include "ridge/hw/cqe.hpp"

namespace ridge::model {

enum class Right { local_read, local_write, remote_read, remote_write, remote_atomic };

struct MemoryAccess {
	u32 key;
	u64 address;
	PdNumber pd;
	Right right;
	bool reserved_lkey_allowed = false;
};

using hw::Syndrome;

// A receive completes as send, send_immediate or write_immediate. Those with a remote address stay together.
enum class Operation : u8 {
	nop,
	send,
	send_immediate,
	write,
	write_immediate,
	read,
	compare_swap,
	fetch_add,
	segmented_send,
};

struct Completion {
	QpNumber qp{};
	u32 wqe = 0; // As the chip's CQE names it: a counter, an index or an address.
	bool is_send = false;
	Syndrome syndrome = Syndrome::none;
	Operation operation = Operation::nop;
	u32 byte_count = 0;
	u32 doorbell_count = 0; // Tavor's error CQEs only.

	// Receives only.
	bool solicited = false;
	u32 immediate = 0;  // host order
	u16 pkey_index = 0; // Special QPs report it in the immediate's place.
	QpNumber source_qp{};
	u16 source_lid = 0;
	u8 service_level = 0;
	u8 path_bits = 0;
	bool has_grh = false;
	IpChecksums checksums{};
};

// Numbered as in every chip's EQE.
enum class QpEvent : u8 {
	communication_established = 0x02,
	send_queue_drained = 0x03,
	catastrophic_error = 0x05,
	invalid_request = 0x10,
	access_error = 0x11,
	last_wqe_reached = 0x13,
};

enum class SrqEvent : u8 { catastrophic_error = 0x12, limit_reached = 0x14 };

struct MulticastMember {
	QpNumber qp;
	bool block_loopback = false;
};

// None of these may call back into the adapter, except that complete() may call Adapter::fail_qp().
class Host {
public:
	virtual ~Host() = default;

	// Each checks key, PD, bounds and rights. None is called for zero bytes.
	virtual bool permits(const MemoryAccess &access, u64 length) = 0;
	virtual bool read(const MemoryAccess &access, std::span<u8> into) = 0;
	virtual bool write(const MemoryAccess &access, std::span<const u8> from) = 0;

	virtual void complete(CqNumber cq, const Completion &completion) = 0;
	virtual void raise(QpEvent event, QpNumber qp) = 0;
	virtual void raise(SrqEvent event, SrqNumber srq) = 0;
	virtual void raise(const PortEvent &event) = 0;

	virtual std::vector<MulticastMember> multicast_members(u8 port, const Gid &group) = 0;
};

} // namespace ridge::model
