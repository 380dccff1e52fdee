// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A small obedient Ethernet driver for port 1, and a station on the same switch.
#pragma once

#include "model/connectx/ethernet/nic.hpp"
#include "tests/model/card/fixture.hpp"

namespace ridge::model::card_test {

namespace eth = hw::connectx::eth;
using ethernet::Frame;
using ethernet::Mac;
using Mode = connectx::Steering::Mode;

inline constexpr Mac own_mac = 0x0002'c900'0011, peer_mac = 0x0200'0000'0002, group_mac = 0x0100'5e00'0001;

Frame plain_frame(Mac destination, Mac source = peer_mac, std::size_t size = 60);
// IPv4 from 66.9.149.187:2794 to 161.142.100.80:1766, with no checksum filled in.
Frame ip_frame(u8 protocol, std::size_t payload, Mac destination = own_mac);
Frame with_checksums(Frame frame);
Frame tagged(Frame frame, u16 control, u16 type = ethernet::Tag::customer);

class Peer final : public ethernet::LinkEnd {
public:
	Peer(Scheduler &scheduler, ethernet::Network &network);

	std::vector<Frame> take() { return std::exchange(frames_, {}); }

private:
	void receive(const Frame &frame) override { frames_.push_back(frame); }

	std::vector<Frame> frames_;
};

// A raw QP with both rings, of 64 strides each.
struct Queue {
	static constexpr u32 strides = 64, stride = 64;

	QpNumber number;
	Cq cq;
	hw::QpContext context;
	BusAddress rings;
	BusAddress record;
	u32 sent = 0; // strides
	std::vector<BusAddress> buffers{};
	u32 received = 0;
};

struct Arrival {
	hw::connectx::Cqe cqe;
	Frame frame;
};

class EthernetTest : public CardTest {
protected:
	using Wqe = std::vector<u8>;
	static constexpr u32 frame_size = 1526;

	using CardTest::CardTest;

	void boot_in(Mode mode);
	template <class T> Status set_port(eth::PortSetting setting, const T &record, u8 port = 1)
	{
		return give(Opcode::set_port, record, raw(setting) << 8 | port, raw(eth::PortForm::ethernet));
	}
	static eth::GeneralSettings sized(u32 size = frame_size);
	void open_port();
	void settle() { environment.scheduler.advance(2 * ethernet::LinkEnd::training_time); }
	bool link_is_up();
	std::string ask(const std::string &request);

	Queue describe_queue(u32 number = 1024);
	Status start(const Queue &queue);
	// Started, with receives posted.
	Queue make_queue(u32 number = 1024);
	void post_receives(Queue &queue, u32 count, u32 size = frame_size);
	std::vector<Arrival> arrivals(Queue &queue);

	void join(Mac mac, QpNumber qp);
	Status attach(u32 priority, QpNumber qp, std::span<const u8> specs, eth::RuleType type = {});

	static cx::ControlSegment control(hw::SendOpcode opcode = hw::SendOpcode::send);
	Wqe gathering(const Frame &frame, cx::ControlSegment segment = control());
	static Wqe inlining(const Frame &frame);
	Wqe segmenting(const Frame &frame, u32 header_size, u32 mss);
	// Writes the WQE to the ring, and gives it as it lies there.
	Wqe post(Queue &queue, Wqe wqe, bool for_blueflame = false);
	void ring(const Queue &queue);
	void copy_to_blueflame(const Wqe &wqe);
	void stamp(const Queue &queue, u32 counter, u32 count);
	// Gives what the peer receives.
	std::vector<Frame> send(Queue &queue, const Wqe &wqe);

	Peer peer{environment.scheduler, fabric.ethernet()};

private:
	hw::DataSegment entry_for(std::span<const u8> data);

	u32 blueflame_half_ = 0;
};

// B0 steering, the port open, and one queue that has the port's address.
class OpenPortTest : public EthernetTest {
protected:
	using EthernetTest::EthernetTest;
	void SetUp() override;

	// The one frame that the queue gets.
	Arrival receive(const Frame &frame);

	Queue queue{};
};

} // namespace ridge::model::card_test
