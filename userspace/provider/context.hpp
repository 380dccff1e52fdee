// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A device, and one opening of it.
#pragma once

#include "abi.hpp"
#include "arena.hpp"
#include "environment.hpp"
#include "objects.hpp"
#include "recycler.hpp"

namespace ridge::provider {

struct Device : verbs_device, OnHeap {
	queue::Format format;
	u32 abi_version;
};

struct PortFacts {
	u32 gid_count;
	u16 rate; // in multiples of 2.5 Gb/s
	u16 link_layer;

	bool is_ethernet() const { return link_layer == IBV_LINK_LAYER_ETHERNET; }
};

class Context {
public:
	// These two are libibverbs' entry points.
	static verbs_context *open(ibv_device *device, int command_fd, void *);
	static void close(ibv_context *context);

	static Context &of(ibv_context *context);

	Context(ibv_context &verbs, const Device &device);

	ibv_context &verbs() const { return verbs_; }
	const Abi &abi() const { return abi_; }
	queue::Format format() const { return format_; }
	const queue::Traits &traits() const { return queue::traits_of(format_); }
	queue::Limits qp_limits() const { return qp_limits_; }
	u32 cqe_size() const { return facts_.cqe_size; }
	bool takes_qp_buffers() const { return facts_.features & extension::feature::qp_buffers; }

	// Many programs open every device only to ask about it, so the first queue does this. The members
	// down to qps() need it.
	Status map_pages();
	Env::Uar uar() const { return {uar_.data()}; }
	// The register that QPs outside thread domains share, if there is one.
	BlueFlame *blueflame() { return blueflame_page_.data() ? &blueflame_ : nullptr; }
	// The others are for one thread domain each. Returns 0 if none is left.
	u32 take_blueflame(BlueFlame &blueflame);
	void give_back_blueflame(u32 index) { taken_blueflames_ &= ~(1U << index); }
	// Cleared when the card has died. It is null on a stock module.
	const u32 *liveness() const { return reinterpret_cast<const u32 *>(liveness_page_.data()); }
	bool is_dead() const { return liveness() && !queue::read_once(*liveness()); }
	QpTable &qps() { return qps_; }

	bool has(u64 capability) const { return capabilities_ & capability; }
	bool has_timestamps() const { return has_timestamps_; }
	bool has_ethernet() const { return has_ethernet_; }
	Result<u64> read_clock();
	Records &records() { return records_; }
	Arena &arena() { return arena_; }
	Recycler<Ah> &address_handles() { return address_handles_; }
	// InfiniHost: holds the regions behind CQs, out of reach of any QP.
	Pd &private_pd() { return private_pd_; }
	bool has_port(u8 port) const { return port >= 1 && port <= port_count_; }

	Result<DeviceFacts> query_device(const ibv_query_device_ex_input *input,
					 ibv_device_attr_ex &attributes, std::size_t size);
	Status query_port(u8 port, ibv_port_attr &attributes);
	// As of the last query, which is made if there has been none.
	Result<PortFacts> port_facts(u8 port);
	Status register_memory(ibv_pd &pd, void *start, std::size_t length, u64 address, int access,
			       verbs_mr &region);

private:
	static constexpr u8 max_ports = 2;

	Status init(verbs_context &verbs, u32 abi_version);
	void map_optional_pages();
	Status learn_limits();

	ibv_context &verbs_;
	const queue::Format format_;
	const Abi &abi_;
	queue::Limits qp_limits_{};
	u64 capabilities_ = 0;
	bool has_timestamps_ = false;
	bool has_ethernet_ = false;
	bool uses_kernel_path_ = false;
	ContextFacts facts_{};
	decltype(DeviceFacts::clock) clock_place_;
	u8 port_count_ = 0;
	std::array<std::atomic<PortFacts>, max_ports> ports_{};
	Mutex mapping_mutex_;
	std::atomic<bool> has_pages_ = false;
	Mapping uar_;
	Mapping blueflame_page_;
	Mapping liveness_page_;
	Mapping clock_page_;
	const volatile u32 *clock_ = nullptr;
	std::atomic<u32> taken_blueflames_{~0U};
	BlueFlame blueflame_;
	Pd private_pd_{};
	Records records_;
	Arena arena_;
	Recycler<Ah> address_handles_;
	QpTable qps_;
};

// Each gives a context some of its verbs: those that every context has, then those of one data path.
void offer_common_verbs(verbs_context &context, queue::Format format);
void offer_direct_path(verbs_context &context, queue::Format format, bool has_ethernet);
void offer_kernel_path(verbs_context &context);
// Parts of the direct path.
void add_posts_and_polls(verbs_context_ops &verbs, queue::Format format, bool has_ethernet);
void add_steering_verbs(verbs_context_ops &verbs);

} // namespace ridge::provider
