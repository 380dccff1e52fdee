// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A card made of plain memory. It works only when asked, so that none of its work is measured.
#pragma once

#include <deque>

#include <infiniband/verbs.h>

#include "ridge/hw/types.hpp"

namespace ridge::bench {

enum class Family : u8 { tavor, arbel, connectx };

// Ends the program.
void require(bool holds, const char *complaint);

struct Ring {
	u8 *buffer; // InfiniHost's addresses count from here
	u32 offset;
	u32 depth;
	u32 stride;
	const u8 *record;
	u32 counter; // entries done
	u32 next;    // in an SRQ

	u32 address(u32 index) const { return offset + index % depth * stride; }
	u8 *entry(u32 index) const { return buffer + address(index); }
};

// What the stub kernel has learnt of each object. A handle is an index. Threads write these too.
struct alignas(64) CardQp {
	u32 number;
	bool is_datagram;
	Ring send;
	Ring receive;
};

struct alignas(64) CardRing : Ring {};

struct Card {
	static constexpr u32 blueflame_size = 512;

	// Each checks the next WQE against the request that it stands for, and completes it.
	void send(const ibv_qp &qp, const ibv_send_wr &request);
	void receive(const ibv_qp &qp, const ibv_recv_wr &request);
	// Checks that the card has been told of the QP's last send, or of `count` receives not yet done.
	void expect_send_doorbell(const ibv_qp &qp, bool by_blueflame) const;
	void expect_receive_doorbell(const ibv_qp &qp, u32 count) const;

	Family family;
	bool is_ethernet;
	u8 *doorbells;
	u8 *blueflame;
	std::deque<CardQp> qps;
	std::deque<CardRing> cqs;
	std::deque<CardRing> srqs;
};

extern Card card;

} // namespace ridge::bench
