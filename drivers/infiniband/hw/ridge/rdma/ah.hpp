// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Address handles for the QPs that the kernel posts to. A direct client makes its own.
#pragma once

#include "rdma/pd.hpp"

namespace ridge::rdma {

// Checks an address, of a handle or of a connected QP, that leaves by `port`.
Result<Path> path_of(const Device &device, u32 port, const rdma_ah_attr &address);
rdma_ah_attr address_of(const Device &device, const Path &path);

class Ah : public Embedded<Ah, ib_ah> {
public:
	explicit Ah(ib_ah &ah) : Embedded(ah) {}
	// Sleeps only if the flags allow it.
	Status start(const rdma_ah_init_attr &init);

	// Sends that are outstanding may go to either address. No post may use the handle meanwhile.
	Status modify(const rdma_ah_attr &address);
	void query(rdma_ah_attr &address) const;

	const queue::AddressHandle &handle() const { return handle_; }
	const hw::ib::Gid &source_gid() const { return source_gid_; }
	const std::optional<queue::EthernetRoute> &ethernet() const { return ethernet_; }
	bool is_for_roce_v2() const { return ethernet_ && ethernet_->version == hw::roce::Version::v2; }

private:
	void adopt(const rdma_ah_attr &address, Path path);

	rdma_ah_attr address_{};
	queue::AddressHandle handle_{};
	hw::ib::Gid source_gid_{};
	std::optional<queue::EthernetRoute> ethernet_;
	AnyHandle charge_;
	VectorCopy copy_;
};

} // namespace ridge::rdma
