// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What each kind of chip implements. Everything else in the module is written once, against this.
#pragma once

#include "firmware/interrupts.hpp"
#include "firmware/qp_context.hpp"
#include "ridge/hw/ib/subnet.hpp"

namespace ridge {

struct CqSpec {
	CqNumber number;
	u32 log_depth;
	RingPlace ring;
	PdNumber pd; // The ring's.
	UarIndex uar;
	EqNumber completion_eq;
	EqNumber error_eq;
	const Record &index_record;
	const Record &arm_record;
	bool has_timestamps;
};

struct SrqSpec {
	SrqNumber number;
	queue::RingGeometry geometry;
	RingPlace ring;
	PdNumber pd;
	UarIndex uar;
	const Record &record;
	XrcdNumber xrcd;
	CqNumber xrc_cq;
};

// A copy of an address vector, for a chip that fetches it at each send. It works in any context.
struct VectorCopy {
	BusAddress address{};
	NumberPool::Number on_card;
	DmaPool::Piece in_host;
};

// A chip whose firmware is running. Destroying it stops the firmware.
class Chip : public RegionFormat, public EventHardware, public QpFormat, Pinned {
public:
	static constexpr PortNumber whole_card = 0;

	using SpecialQps = std::array<Undo, 2>;

	virtual ~Chip() = default;

	virtual const Capabilities &capabilities() const = 0;

	virtual Result<Box<KernelRecords>> kernel_records(UarIndex uar) = 0;
	virtual Result<Box<UserRecords>> user_records(UarIndex uar, ib_device &device) = 0;

	virtual Result<Undo> create_cq(const CqSpec &spec) = 0;
	// Fails with ENOSPC if the completions that wait do not fit.
	virtual Status resize_cq(CqNumber cq, u32 log_depth, const RingPlace &ring) = 0;
	virtual Status moderate_cq(CqNumber, u16 /* count */, u16 /* microseconds */)
	{
		return Error{EOPNOTSUPP};
	}
	virtual Result<Undo> create_srq(const SrqSpec &spec) = 0;
	virtual Result<u32> query_srq_limit(SrqNumber srq) = 0;

	// `link_rate` is the port's own, in multiples of 2.5 Gb/s.
	virtual u8 encode_rate(ib_rate rate, u32 link_rate) const = 0;
	virtual ib_rate decode_rate(u8 code, u32 link_rate) const = 0;
	// The card does not read the vectors of QP0 and QP1, so those need no fast place.
	virtual Result<VectorCopy> place_vector(bool /* for_special_qps */, gfp_t) { return VectorCopy{}; }
	virtual void write_vector(const VectorCopy &, const hw::AddressVector &) {}

	// Of a port or of the whole card. Reading them gives a value for each.
	virtual std::span<const rdma_stat_desc> counters(PortNumber) const { return {}; }
	virtual Status read_counters(PortNumber, u64 * /* values */) { return {}; }

	// The last step of bring-up: sets the special QPs aside and configures the ports.
	virtual Result<SpecialQps> prepare_ports() = 0;
	virtual Status open_port(PortNumber port) = 0;
	virtual Status announce_description(const hw::ib::NodeDescription &) { return {}; }
};

struct ResetRules {
	// The registers of the chip's two semaphores, or 0.
	u32 ownership_register = 0;
	u32 reset_semaphore = 0;
	// The ID of a bridge that sits on the card and is reset with it, or 0.
	u16 bridge_id = 0;
};

// All that is known of a kind of chip before its firmware runs.
struct ChipModel {
	CommandRules commands;
	ResetRules reset;
	// Starts the firmware of a chip that has just been reset. Explains an ENODEV in the log.
	Result<Box<Chip>> (*start)(PciFunction &pci, Firmware &firmware, const ridge_parameters &parameters);
};

} // namespace ridge
