// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What the transport needs from the rest of a card: memory, completion queues and events.
#pragma once

#include <span>
#include <vector>

#include "model/agents/port_event.hpp"
#include "model/ethernet/frame.hpp"
#include "model/transport/attributes.hpp"
#include "model/transport/key_change.hpp"
#include "model/wire/ip_offload.hpp"
#include "model/wire/packet.hpp"
#include "ridge/hw/cqe.hpp"

namespace ridge::model {

enum class Right { local_read, local_write, remote_read, remote_write, remote_atomic };

// As the verbs call it.
constexpr const char *name_of(Right right)
{
	constexpr std::array names{"local read access", "IBV_ACCESS_LOCAL_WRITE", "IBV_ACCESS_REMOTE_READ",
				   "IBV_ACCESS_REMOTE_WRITE", "IBV_ACCESS_REMOTE_ATOMIC"};
	return names[raw(right)];
}

struct MemoryAccess {
	u32 key;
	u64 address;
	PdNumber pd;
	Right right;
	bool reserved_lkey_allowed = false;
	QpNumber qp{}; // Whose data it is, if any QP's. A type 2 window serves only one.
};

using hw::Syndrome;

// A receive completes as one of the sends or as write_immediate. The functions below rely on the order.
enum class Operation : u8 {
	nop,
	send,
	send_immediate,
	write,
	write_immediate,
	read,
	compare_swap,
	fetch_add,
	masked_compare_swap,
	masked_fetch_add,
	send_invalidate,
	segmented_send,
	bind_window,
	fast_register,
	local_invalidate,
};

constexpr bool has_remote_address(Operation operation)
{
	return operation >= Operation::write && operation <= Operation::masked_fetch_add;
}

constexpr bool is_atomic(Operation operation)
{
	return operation >= Operation::compare_swap && operation <= Operation::masked_fetch_add;
}

// InfiniHost has none of these.
constexpr bool is_extended(Operation operation)
{
	return operation >= Operation::masked_compare_swap;
}

constexpr bool changes_key(Operation operation)
{
	return operation >= Operation::bind_window;
}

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
	u32 immediate = 0;  // In host order, or the key that was invalidated.
	u16 pkey_index = 0; // Special QPs report it in the immediate's place.
	QpNumber source_qp{};
	std::optional<SrqNumber> xrc_srq{};
	u16 source_lid = 0;
	u8 service_level = 0;
	u8 path_bits = 0;
	bool has_grh = false;
	IpChecksums checksums{};
	std::optional<ethernet::Findings> frame{};
	std::optional<Envelope> envelope{};
};

// Numbered as in every chip's EQE.
enum class QpEvent : u8 {
	path_migrated = 0x01,
	communication_established = 0x02,
	send_queue_drained = 0x03,
	catastrophic_error = 0x05,
	path_migration_failed = 0x07,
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
	// False, with nothing changed, if the entry or the QP does not allow it.
	virtual bool change_key(const KeyUser &user, const KeyChange &change) = 0;

	virtual void complete(CqNumber cq, const Completion &completion) = 0;
	virtual void raise(QpEvent event, QpNumber qp) = 0;
	virtual void raise(SrqEvent event, SrqNumber srq) = 0;
	virtual void raise(const PortEvent &event) = 0;

	virtual std::vector<MulticastMember> multicast_members(u8 port, const Gid &group) = 0;
	// Nothing unless rules decide who gets the datagrams for this QP.
	virtual std::optional<std::vector<MulticastMember>> steer_datagram(u8 /*port*/, QpNumber,
									   std::span<const u8> /*payload*/)
	{
		return std::nullopt;
	}
};

} // namespace ridge::model
