// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Owners of verbs objects for the test programs. Whatever fails throws.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <infiniband/verbs.h>

#include "ridge/hw/types.hpp"

namespace ridge::test {

// Guests are emulated, and may share a busy host.
inline constexpr std::chrono::milliseconds patience{60'000};
inline constexpr u32 test_qkey = 0x1badcafe;
inline constexpr u32 grh_size = sizeof(ibv_grh);
inline constexpr u32 page_size = 4096;
inline constexpr int full_access =
	IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;

// For a call that returns 0 or an errno value.
void check(int error, const char *what);
// For a call that sets errno.
void check_errno(bool succeeded, const char *what);
void require(bool holds, const std::string &complaint);
u64 parse_number(const char *text, u64 max);
// The thread's, in nanoseconds.
u64 cpu_time();
bool wait_readable(int fd, std::chrono::milliseconds limit = patience);

struct Release {
	void operator()(ibv_context *context) const { ibv_close_device(context); }
	void operator()(ibv_pd *pd) const { ibv_dealloc_pd(pd); }
	void operator()(ibv_mr *mr) const { ibv_dereg_mr(mr); }
	void operator()(ibv_mw *window) const { ibv_dealloc_mw(window); }
	void operator()(ibv_xrcd *domain) const { ibv_close_xrcd(domain); }
	void operator()(ibv_comp_channel *channel) const { ibv_destroy_comp_channel(channel); }
	void operator()(ibv_cq *cq) const { ibv_destroy_cq(cq); }
	void operator()(ibv_srq *srq) const { ibv_destroy_srq(srq); }
	void operator()(ibv_qp *qp) const { ibv_destroy_qp(qp); }
	void operator()(ibv_ah *ah) const { ibv_destroy_ah(ah); }
	void operator()(ibv_flow *flow) const { ibv_destroy_flow(flow); }
	void operator()(ibv_wq *wq) const { ibv_destroy_wq(wq); }
	void operator()(ibv_rwq_ind_table *table) const { ibv_destroy_rwq_ind_table(table); }
	void operator()(u8 *pages) const { std::free(pages); }
};

template <class T> using Owned = std::unique_ptr<T, Release>;

template <class T> Owned<T> own(T *object, const char *what)
{
	check_errno(object != nullptr, what);
	return Owned<T>{object};
}

// An empty name stands for the first device.
Owned<ibv_context> open_device(const std::string &name);

bool is_ipv4(const ibv_gid &gid);

struct PortAddress {
	u16 lid;
	ibv_gid gid;
};

// An active port of a device, with a PD. An empty name stands for the first device.
//
// On Ethernet it takes the GID that is given, or else the one that most likely reaches another host.
struct Port {
	explicit Port(const std::string &device = {}, u8 number = 1, std::optional<u8> gid = std::nullopt);

	bool is_ethernet() const { return attributes.link_layer == IBV_LINK_LAYER_ETHERNET; }

	ibv_ah_attr path_to(const PortAddress &peer, bool with_grh = false) const;
	// This multicast group, or the like of it in IPv4 if the port's own GID is of that.
	PortAddress group(ibv_gid gid) const;
	// Waits for the next event that is not about a port, and acknowledges it.
	ibv_async_event next_event() const;

	u8 number;
	Owned<ibv_context> context;
	Owned<ibv_pd> pd;
	ibv_device_attr limits{};
	ibv_port_attr attributes{};
	PortAddress address{};
	u8 gid_index = 0;
	u8 roce_version = 0; // Of that GID.
};

// Zeroed, page-aligned and registered.
struct Memory {
	Memory(ibv_pd *pd, u32 size, int access = full_access);

	u64 address(u32 offset = 0) const { return reinterpret_cast<u64>(&bytes[offset]); }
	ibv_sge entry(u32 offset, u32 length) const { return {address(offset), length, region->lkey}; }

	Owned<u8> pages;
	std::span<u8> bytes;
	Owned<ibv_mr> region;
};

struct Cq {
	Cq(const Port &port, int completions);

	std::optional<ibv_wc> poll() const;
	// Sleeps on completion events until there is one.
	ibv_wc wait() const;
	// Takes and acknowledges one event, if it comes in time.
	bool take_event(std::chrono::milliseconds limit = patience) const;

	Owned<ibv_comp_channel> channel;
	Owned<ibv_cq> cq;
};

struct Connection {
	ibv_ah_attr path;
	u32 peer_qp;
	ibv_mtu mtu = IBV_MTU_1024;
	u8 rnr_retries = 7; // without end
	u8 timeout = 19;    // about two seconds
	u8 retries = 7;
	unsigned access = full_access;
};

Owned<ibv_srq> create_srq(const Port &port, u32 requests, u32 entries);
Owned<ibv_xrcd> open_xrc_domain(const Port &port);
Owned<ibv_srq> create_xrc_srq(const Port &port, ibv_xrcd *domain, ibv_cq *cq, u32 requests, u32 entries = 1);
Owned<ibv_qp> create_xrc_target(const Port &port, ibv_xrcd *domain);
u32 number_of(ibv_srq *xrc_srq);
void enter_state(ibv_qp *qp, ibv_qp_state state);
void enter_init(ibv_qp *qp, u8 port, unsigned access = full_access);
void enter_ready_to_receive(ibv_qp *qp, const Connection &connection);
// From RESET to RTS. A UD QP takes only the port from `connection`.
void connect(ibv_qp *qp, const Connection &connection);

} // namespace ridge::test
