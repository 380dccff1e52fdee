// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// One side of the check. Both sides send at once.
#pragma once

#include "peer.hpp"
#include "plan.hpp"

namespace ridge::test {

// What the sides tell each other first.
struct Greeting {
	u64 seed;
	PortAddress address;
	u64 memory;
	ibv_mtu mtu;
	u32 max_entries;
	bool has_atomics;
	u8 roce_version; // 0 on InfiniBand.
	u32 extras;
};

struct Tally {
	u32 requests = 0;
	u64 bytes = 0;
};

class Side {
public:
	// The sides are numbered 0 and 1. The seed that counts is side 1's.
	Side(u32 number, const Port &port, Peer &peer, u64 seed);

	// What differs between the two ends, and does not stop this check. Empty if nothing does.
	std::string remark() const;
	std::vector<Group> groups() const;
	// Throws at the first difference.
	Tally run(const Group &group);

private:
	struct Queues;

	Greeting greeting(u64 seed) const;
	void connect_queues(Queues &queues);
	u32 open_memory(const Queues &queues) const;
	std::vector<ibv_sge> entries_of(const Pieces &pieces) const;
	ibv_send_wr request_for(const Queues &queues, const Transfer &transfer) const;
	void post_receives(const Queues &queues, const std::vector<Transfer> &incoming) const;
	void post_sends(const Queues &queues, const std::vector<Transfer> &outgoing) const;
	void await_completions(const Queues &queues, const Round &round);
	void check_datagram(const Queues &queues, const Transfer &transfer, const ibv_wc &completion);
	void compare_memory(const Round &round, u32 size);

	const u32 number_;
	const Port &port_;
	Peer &peer_;
	const Memory memory_;
	const Greeting ours_;
	const Greeting theirs_;
	const ibv_mtu mtu_;
	Plan plan_;
};

} // namespace ridge::test
