// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/connectx/ethernet/port.hpp"

#include <algorithm>

namespace ridge::model::connectx {

namespace {

using ethernet::fcs_size;

constexpr u32 preamble_size = 8;

template <class T> void add(BigEndian<T> &counter, u64 amount = 1)
{
	counter = BigEndian<T>{static_cast<T>(counter.value() + amount)};
}

u32 class_of(const Frame &frame)
{
	const auto tag = ethernet::outer_tag(frame);
	return tag ? tag->priority() : eth::untagged_class;
}

template <class Counts> void count_any(Counts &counts, const Frame &frame, u32 in_class)
{
	add(counts.frames[in_class].all);
	add(counts.frames[in_class].tagged, ethernet::outer_tag(frame).has_value());
	add(counts.bytes[in_class].all, frame.size() + fcs_size);
	add(counts.bytes[in_class].with_framing, preamble_size + frame.size() + fcs_size);
}

template <class Counts> void count_good(Counts &counts, const Frame &frame, u32 in_class)
{
	const auto &limits = eth::frame_size_limits;
	const u64 size = frame.size() + fcs_size;
	add(counts.by_size[std::ranges::lower_bound(limits, size) - limits.begin()][in_class]);
	add(counts.bytes[in_class].good, size);

	const Mac destination = ethernet::destination_of(frame);
	if (destination == ethernet::broadcast)
		add(counts.broadcast[in_class]);
	else
		add((ethernet::is_multicast(destination) ? counts.multicast : counts.unicast)[in_class]);
}

} // namespace

EthernetPort::EthernetPort(Monitor &monitor, Owner &owner, u8 number, ethernet::Speeds speeds)
	: LinkEnd(monitor.scheduler()), owner_(owner), number_(number), speeds_(speeds),
	  frames_sent_(monitor.counter("frames_sent")), frames_received_(monitor.counter("frames_received")),
	  frames_dropped_(monitor.counter("frames_dropped"))
{
	reset();
}

// 56 GbE is Mellanox's own, so the model leaves it to be asked for.
void EthernetPort::reset()
{
	settings = {.allowed_speeds = static_cast<ethernet::Speeds>(speeds_ & ~ethernet::speed::gbe_56)};
	statistics = {};
	update_link();
}

void EthernetPort::update_link()
{
	offer(is_running() && !faults.unplugged ? settings.allowed_speeds : 0);
}

void EthernetPort::link_changed()
{
	if (is_ethernet())
		owner_.link_changed(*this);
}

bool EthernetPort::admit_outgoing(u64 size)
{
	if (is_running() && size + fcs_size <= settings.frame_size)
		return true;
	if (is_running())
		add(statistics.sent.giants[eth::untagged_class]);
	else
		add(statistics.send_drops);
	++frames_dropped_;
	return false;
}

void EthernetPort::send(const Frame &frame)
{
	if (!transmit(frame)) {
		add(statistics.send_drops);
		++frames_dropped_;
		return;
	}
	++frames_sent_;
	count_any(statistics.sent, frame, class_of(frame));
	count_good(statistics.sent, frame, class_of(frame));
}

void EthernetPort::count_loopback(const Frame &frame)
{
	count_any(statistics.sent, frame, eth::loopback_class);
	count_good(statistics.sent, frame, eth::loopback_class);
}

void EthernetPort::count_overflow()
{
	add(statistics.overflow_drops);
	add(statistics.receive_drops);
	++frames_dropped_;
}

void EthernetPort::count_length_drop()
{
	add(statistics.length_drops);
	++frames_dropped_;
}

void EthernetPort::receive(const Frame &frame)
{
	const u32 in_class = class_of(frame);
	count_any(statistics.received, frame, in_class);
	if (frame.size() + fcs_size > settings.frame_size) {
		add(statistics.received.giants[in_class]);
		return count_length_drop();
	}

	if (faults.frames_to_cut > 0) {
		--faults.frames_to_cut;
		add(statistics.runts);
		++frames_dropped_;
		return;
	}

	const bool damaged = faults.frames_to_damage > 0;
	if (damaged) {
		--faults.frames_to_damage;
		add(statistics.bad_fcs);
	} else {
		++frames_received_;
		add(statistics.good_frames);
		count_good(statistics.received, frame, in_class);
	}
	if (damaged && !settings.ignore_fcs)
		++frames_dropped_;
	else
		owner_.frame_arrived(*this, frame, damaged);
}

} // namespace ridge::model::connectx
