// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A private copy of one send WQE.
#pragma once

#include "model/transport/wqe_reader.hpp"
#include "ridge/hw/connectx/wqe.hpp"

namespace ridge::model::connectx {

using hw::connectx::ControlSegment;

// What decoding needs to know about the QP.
struct SendContext {
	Monitor &monitor;
	QpNumber qp;
	Service service;
	bool may_fast_register;
};

class SendWqe {
public:
	SendWqe() = default;
	explicit SendWqe(std::span<const u8> bytes) : bytes_(bytes.begin(), bytes.end()) {}

	// Empty if the ring cannot be read, or the WQE claims a size that does not fit.
	static SendWqe fetch(const RingMemory &ring, u32 counter);

	std::span<const u8> bytes() const { return bytes_; }
	ControlSegment control() const { return WqeReader{bytes_}.peek<ControlSegment>(); }
	// Ignores the fields that BlueFlame posting fills in after the WQE has become valid.
	bool same_as(const SendWqe &other) const;

	SendRequest decode(const SendContext &context) const;

private:
	std::vector<u8> bytes_;
};

inline u32 size_of(const ControlSegment &control)
{
	return control.get(ControlSegment::size) * hw::wqe_unit;
}

// Whether software has handed over the WQE that this counter names.
bool is_posted(const RingMemory &ring, u32 counter);

} // namespace ridge::model::connectx
