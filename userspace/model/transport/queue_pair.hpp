// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What every kind of QP has: a state, two work queues, completions and flushing.
#pragma once

#include "model/transport/scatter_list.hpp"
#include "model/transport/station.hpp"

namespace ridge::model {

// How many packets, or flushed requests, one side of a QP may produce in one turn of the scheduler.
inline constexpr unsigned turn_budget = 32;

struct QpParts {
	Station &station;
	QpNumber number;
	QpAttributes attributes;
	std::unique_ptr<SendQueue> sends;
	std::unique_ptr<ReceiveQueue> receives;
};

class QueuePair {
public:
	explicit QueuePair(QpParts parts);
	virtual ~QueuePair() = default;

	void modify(QpState state, const QpAttributes &attributes);
	virtual QpStatus status() const = 0;
	// The packet is addressed to this QP, and came in by `arrival`.
	virtual void receive(Port &arrival, const Packet &packet) = 0;

	void hear_doorbell();
	void wake() { turn_.start_if_idle(); }
	// Safe from inside a completion: the QP fails on its next turn.
	void fail_soon();

	Station &station() const { return station_; }
	QpNumber number() const { return number_; }
	QpState state() const { return state_; }
	const QpAttributes &attributes() const { return attributes_; }
	SendQueue *send_queue() const { return sends_.get(); }
	ReceiveQueue *receive_queue() const { return receives_.get(); }

	// The rest serves the requester and the responder.
	virtual Port &port() const { return *station_.node.port(attributes_.path.port); }
	Monitor &monitor() const { return station_.monitor; }
	bool can_receive() const;
	ib::Transport transport() const;
	TransportErrors &errors() const { return station_.errors[port().number()]; }
	Packet new_packet(const Path &path, QpNumber destination, ib::PacketKind kind, u32 psn) const;
	void transmit(Packet &&packet, bool force_loopback = false) const;
	// Makes the alternate path the primary. False unless the QP is armed and has one.
	bool migrate();

	// Nothing new starts outside rts.
	std::optional<SendRequest> take_send();
	std::optional<ReceiveRequest> take_receive(std::optional<SrqNumber> srq);
	ScatterList buffers_of(const SendRequest &request) const;
	ScatterList buffers_of(const ReceiveRequest &request) const;
	void complete_send(const SendRequest &request, Syndrome syndrome);
	void complete_receive(const ReceiveRequest &request, Completion completion);

	// After a send has completed in error. Only a reliable QP stops receiving too.
	void stop_sending();
	void enter_error();
	void raise(QpEvent event) const { station_.host.raise(event, number_); }

protected:
	// Does a bounded amount of work, and says whether more is ready.
	virtual bool work() = 0;
	virtual bool sends_in_progress() const = 0;
	// Each completes, as flushed, the requests that have been taken.
	virtual void flush_taken_sends() = 0;
	virtual void flush_taken_receives() {}
	virtual void start_receiving(u32 /*psn*/) {}
	virtual void start_sending(u32 psn) = 0;

	u32 migrations() const { return migrations_; }
	void arm_for_migration() { attributes_.migration = MigrationState::armed; }
	void count_sent(u64 bytes) const;
	void count_received(const Packet &packet) const;

private:
	void take_turn();
	bool flush_queues();
	void poll_for_receives();
	void set_attributes(const QpAttributes &attributes);
	void take_alternate_path();
	void complete(WorkQueue *queue, CqNumber cq, Completion completion, bool signaled);

	Station &station_;
	QpNumber number_;
	QpState state_ = QpState::init;
	QpAttributes attributes_;
	std::unique_ptr<SendQueue> sends_;
	std::unique_ptr<ReceiveQueue> receives_;
	bool failing_ = false;
	bool has_heard_doorbell_ = false;
	u32 migrations_ = 0;
	Duration poll_interval_{};
	Timer turn_;
	Timer poll_;
};

} // namespace ridge::model
