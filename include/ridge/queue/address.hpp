// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Where a packet goes. The module and the provider each copy their API's address into a Path, and leave its
// checking and its translation to this file.
#pragma once

#include <optional>

#include "ridge/hw/connectx/ethernet/roce.hpp"
#include "ridge/hw/infinihost/wqe.hpp"
#include "ridge/queue/format.hpp"

namespace ridge::queue {

struct AddressHandle {
	hw::AddressVector vector;
	// Tavor reads a copy of the vector from here.
	u32 key;
	u64 address;
	hw::connectx::eth::DatagramLink link; // zero on InfiniBand
};

// What takes the place of the LIDs on Ethernet. The source MAC and the version follow from the source GID,
// and only the kernel needs them.
struct EthernetRoute {
	hw::roce::Mac destination;
	std::optional<u16> vlan;
	hw::roce::Mac source;
	hw::roce::Version version;
};

struct Path {
	PdNumber pd; // of an address handle
	u8 port;
	u16 dlid;
	u8 source_path_bits;
	u8 service_level;
	u8 rate_code; // in the chip's own encoding

	bool has_grh;
	u8 gid_index;
	u32 gids_per_port;
	u8 hop_limit;
	u8 traffic_class;
	u32 flow_label;
	hw::ib::Gid dgid;
	std::optional<EthernetRoute> ethernet;
};

// Of a path on Ethernet that has been checked.
constexpr u8 priority_of(u8 service_level)
{
	return service_level >> hw::connectx::eth::priority_shift;
}

// Fails if the path's source GID is beyond the port's table, or if it has none on Ethernet. A value that is
// too wide for its field keeps its low bits, which is what the card takes from the stock drivers.
[[nodiscard]] constexpr bool check_and_trim(Path &path)
{
	using Vector = hw::AddressVector;
	if (path.has_grh ? path.gid_index >= path.gids_per_port : path.ethernet.has_value())
		return false;
	if (path.ethernet) {
		path.dlid = path.source_path_bits = 0;
		path.service_level <<= hw::connectx::eth::priority_shift;
	}
	path.source_path_bits &= Vector::source_path_bits.max;
	path.service_level &= Vector::service_level.max;
	path.flow_label &= Vector::flow_label.max;
	return true;
}

// `rate` is the verbs API's code. The card has none for the rates of FDR and later, and sends those at the
// port's rate.
constexpr u8 connectx_rate_code(u32 rate)
{
	constexpr u32 slowest = 2, last_before_fdr = 10;
	return rate >= slowest && rate <= last_before_fdr ? rate + hw::connectx::static_rate_offset : 0;
}

// The fastest code that does not exceed `rate`. Both rates are multiples of 2.5 Gb/s.
constexpr u8 infinihost_rate_code(Format format, u32 rate, u32 port_rate)
{
	using hw::infinihost::ArbelRate;
	using hw::infinihost::TavorRate;
	if (rate >= port_rate)
		return raw(ArbelRate::full);
	if (!traits_of(format).has_relative_rates)
		return raw(rate >= 4 ? TavorRate::sdr_4x : rate >= 2 ? TavorRate::ddr_1x : TavorRate::sdr_1x);
	return raw(2 * rate >= port_rate   ? ArbelRate::half
		   : 4 * rate >= port_rate ? ArbelRate::quarter
					   : ArbelRate::eighth);
}

// For a path that has been checked.
inline hw::AddressVector encode_address_vector(Format format, const Path &path)
{
	using Vector = hw::AddressVector;
	const bool is_infinihost = traits_of(format).has_infinihost_vectors;

	auto vector = Vector{}.set(Vector::pd, path.pd)
			      .set(Vector::port, path.port)
			      .set(Vector::dlid, path.dlid)
			      .set(Vector::source_path_bits, path.source_path_bits)
			      .set(Vector::service_level, path.service_level)
			      .set(Vector::static_rate, path.rate_code);
	if (is_infinihost)
		vector.set(Vector::message_size, hw::infinihost::message_size_2k);
	if (path.ethernet)
		vector.set(hw::connectx::eth::RoceVector::is_tagged, path.ethernet->vlan.has_value())
			.set(Vector::dlid, hw::roce::is_multicast(path.dgid)
						   ? hw::connectx::eth::RoceVector::multicast_lid
						   : 0);
	if (!path.has_grh)
		return vector.set(Vector::dgid_low, is_infinihost ? hw::infinihost::dgid_low_without_grh : 0);

	const u32 first_gid = is_infinihost ? (path.port - 1) * path.gids_per_port : 0;
	return vector.set(Vector::has_grh, true)
		.set(Vector::gid_index, first_gid + path.gid_index)
		.set(Vector::hop_limit, path.hop_limit)
		.set(Vector::traffic_class, path.traffic_class)
		.set(Vector::flow_label, path.flow_label)
		.set(Vector::dgid, path.dgid);
}

inline hw::connectx::eth::DatagramLink encode_link(const Path &path)
{
	using Link = hw::connectx::eth::DatagramLink;
	Link link{};
	if (path.ethernet && path.ethernet->vlan)
		link.set(Link::tag, hw::roce::tag_of(*path.ethernet->vlan, priority_of(path.service_level)));
	return link.set(Link::destination, path.ethernet ? path.ethernet->destination : 0);
}

} // namespace ridge::queue
