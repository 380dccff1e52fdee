// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "tests/model/ethernet/fixture.hpp"

#include <netinet/in.h>

#include "model/faults/requests.hpp"
#include "ridge/hw/connectx/doorbell.hpp"

namespace ridge::model::card_test {

namespace {

using Context = eth::QpContext;
using Control = eth::ControlSegment;
using hw::DataSegment;

constexpr u32 reserved_lkey = 0x8000;
constexpr u64 ring_size = u64{Queue::strides} * Queue::stride;
constexpr u32 first_blueflame_page = 1024;

void append(std::vector<u8> &bytes, std::span<const u8> more)
{
	bytes.insert(bytes.end(), more.begin(), more.end());
}

void append_number(std::vector<u8> &bytes, u64 number, std::size_t size)
{
	const Be64 wide{number};
	append(bytes, bytes_of(wide).last(size));
}

void round_up(std::vector<u8> &bytes, std::size_t unit)
{
	bytes.resize((bytes.size() + unit - 1) / unit * unit);
}

void count_up_to(Frame &frame, std::size_t size)
{
	while (frame.size() < size)
		frame.push_back(frame.size());
}

} // namespace

Frame plain_frame(Mac destination, Mac source, std::size_t size)
{
	Frame frame;
	append_number(frame, destination, 6);
	append_number(frame, source, 6);
	append_number(frame, 0x88b5, 2);
	count_up_to(frame, size);
	return frame;
}

Frame ip_frame(u8 protocol, std::size_t payload, Mac destination)
{
	const std::size_t length = 20 + (protocol == IPPROTO_TCP ? 20 : 8) + payload;
	Frame frame = plain_frame(destination, peer_mac, 0);
	frame.resize(12);
	append_number(frame, 0x0800'4500'0000 | length, 6);
	append_number(frame, 0x0100'0000'4000'0000 | protocol << 16, 8);
	append_number(frame, 0x420995bb'a18e6450, 8);
	append_number(frame, 2794 << 16 | 1766, 4);
	if (protocol == IPPROTO_TCP) {
		append_number(frame, 1000ULL << 32, 8);		// the sequence number
		append_number(frame, 0x5018'ffff'0000'0000, 8); // with PSH and ACK
	} else {
		append_number(frame, (8 + payload) << 16, 4);
	}
	count_up_to(frame, ethernet::header_size + length);
	return frame;
}

Frame with_checksums(Frame frame)
{
	ethernet::find_ip(frame, 0).value().insert_checksums(frame, true, true);
	return frame;
}

Frame tagged(Frame frame, u16 control, u16 type)
{
	ethernet::insert_tag(frame, {type, control});
	return frame;
}

Peer::Peer(Scheduler &scheduler, ethernet::Network &network) : LinkEnd(scheduler)
{
	network.plug_into_switch(*this);
	offer(ethernet::speed::all);
}

void EthernetTest::boot_in(Mode mode)
{
	reset_card();
	start_firmware();
	map_tables();
	hw::InitHca request = tables();
	request.set(eth::InitHca::unicast_steering, mode == Mode::b0);
	if (mode == Mode::managed)
		request.set(eth::InitHca::managed_steering, true)
			.set(eth::InitHca::rule_base, request.get(hw::InitHca::group_base))
			.set(eth::InitHca::log_rule_entry_size, 7)
			.set(eth::InitHca::log_rules, 3);
	must(give(Opcode::init_hca, request));
	start_events();
}

eth::GeneralSettings EthernetTest::sized(u32 size)
{
	using Settings = eth::GeneralSettings;
	return Settings{}.set(Settings::change_frame_size, true).set(Settings::frame_size, size);
}

void EthernetTest::open_port()
{
	must(set_port(eth::PortSetting::general, sized()));
	must(run({Opcode::init_port, 0, 1}));
	settle();
}

bool EthernetTest::link_is_up()
{
	return fetch<cx::PortLimits>(Opcode::query_port, 1).get(cx::PortLimits::link_up);
}

std::string EthernetTest::ask(const std::string &request)
{
	return obey(Words{request}, *card, monitor);
}

Queue EthernetTest::describe_queue(u32 number)
{
	Queue queue{QpNumber{number}, create_cq(6), {}, allocate(2 * ring_size), allocate(sizeof(u64))};
	queue.context.set(Context::service, hw::QpService::mlx)
		.set(Context::link_type, eth::LinkType::ethernet);
	queue.context.set(Context::mtu, Context::raw_mtu).set(Context::uar, uar).set(Context::pd, pd);
	queue.context.set(Context::send_cq, queue.cq.number).set(Context::receive_cq, queue.cq.number);
	queue.context.set(Context::log_send_size, 6).set(Context::log_send_stride, 2);
	queue.context.set(Context::log_receive_size, 6).set(Context::log_receive_stride, 2);
	queue.context.set(Context::reserved_lkey_enable, true).set(Context::record, queue.record);
	queue.context.set(Context::mtt_offset, write_mtt(queue.rings, 2 * ring_size));
	return queue;
}

// As Linux does, it leaves the send ring all zeroes until the QP is ready.
Status EthernetTest::start(const Queue &queue)
{
	for (const Opcode step : {Opcode::rst2init_qp, Opcode::init2rtr_qp, Opcode::rtr2rts_qp})
		if (const Status status = modify_qp(step, queue.context, 0, queue.number);
		    status != Status::ok)
			return status;
	settle();
	stamp(queue, -Queue::strides, Queue::strides);
	return Status::ok;
}

Queue EthernetTest::make_queue(u32 number)
{
	Queue queue = describe_queue(number);
	post_receives(queue, 8);
	must(start(queue));
	return queue;
}

void EthernetTest::post_receives(Queue &queue, u32 count, u32 size)
{
	for (; count > 0; --count) {
		const BusAddress wqe =
			queue.rings + ring_size + queue.buffers.size() % Queue::strides * Queue::stride;
		at<DataSegment>(wqe) = entry_for(Frame(size));
		at<DataSegment>(wqe + sizeof(DataSegment)).set(DataSegment::lkey, hw::end_of_list_key);
		queue.buffers.push_back(BusAddress{at<DataSegment>(wqe).get(DataSegment::address)});
	}
	at<Be32>(queue.record) = Be32{static_cast<u32>(queue.buffers.size())};
}

std::vector<Arrival> EthernetTest::arrivals(Queue &queue)
{
	std::vector<Arrival> found;
	for (const RingEntry &entry : drain(queue.cq)) {
		const auto cqe = std::bit_cast<cx::Cqe>(entry);
		if (cqe.get(cx::Cqe::is_send))
			continue;
		const u8 *data = &at<u8>(queue.buffers.at(queue.received++));
		found.push_back({cqe, {data, data + cqe.get(cx::Cqe::byte_count)}});
	}
	return found;
}

// It chains nothing, so a test's addresses must not collide.
void EthernetTest::join(Mac mac, QpNumber qp)
{
	using eth::GroupKey;
	using hw::GroupHeader;
	const auto key = GroupKey{}
				 .set(GroupKey::port, 1)
				 .set(GroupKey::unicast, !ethernet::is_multicast(mac))
				 .set(GroupKey::mac, mac);
	must(give(Opcode::mgid_hash, key, 0, GroupKey::protocol));
	const u32 bucket = wait().get(hw::Hcr::output);
	ASSERT_EQ(fetch<GroupHeader>(Opcode::read_mgm, bucket).get(GroupHeader::member_count), 0U);
	const auto header = GroupHeader{}
				    .set(GroupHeader::protocol, GroupKey::protocol)
				    .set(GroupHeader::member_count, 1)
				    .set(GroupHeader::mgid, std::bit_cast<Gid>(key));
	must(give(Opcode::write_mgm, std::array{header, GroupHeader{}.set(GroupHeader::Field<0>{}, raw(qp))},
		  bucket));
}

Status EthernetTest::attach(u32 priority, QpNumber qp, std::span<const u8> specs, eth::RuleType type)
{
	using Header = eth::RuleHeader;
	std::ranges::copy(specs, &at<u8>(mailbox + sizeof(Header)));
	return give(Opcode::attach_flow,
		    Header{}.set(Header::priority, priority)
			    .set(Header::type, type)
			    .set(Header::port, 1)
			    .set(Header::qp, qp),
		    (sizeof(Header) + specs.size()) / sizeof(u32));
}

cx::ControlSegment EthernetTest::control(hw::SendOpcode opcode)
{
	return Control{}
		.set(Control::opcode, opcode)
		.set(Control::completion, Control::signaled)
		.set(Control::no_icrc, true);
}

DataSegment EthernetTest::entry_for(std::span<const u8> data)
{
	const BusAddress buffer = allocate(std::bit_ceil(data.size()));
	std::ranges::copy(data, &at<u8>(buffer));
	return DataSegment{}
		.set(DataSegment::byte_count, data.size())
		.set(DataSegment::lkey, reserved_lkey)
		.set(DataSegment::address, raw(buffer));
}

EthernetTest::Wqe EthernetTest::gathering(const Frame &frame, cx::ControlSegment segment)
{
	Wqe wqe;
	append(wqe, bytes_of(segment));
	append(wqe, bytes_of(entry_for(frame)));
	return wqe;
}

EthernetTest::Wqe EthernetTest::inlining(const Frame &frame)
{
	Wqe wqe;
	append(wqe, bytes_of(control()));
	for (std::span rest{frame}; !rest.empty();) {
		const std::size_t size =
			std::min(rest.size(), Queue::stride - wqe.size() % Queue::stride - sizeof(u32));
		append_number(wqe, hw::InlineSegment::is_inline.mask | size, sizeof(u32));
		append(wqe, std::exchange(rest, rest.subspan(size)).first(size));
	}
	return wqe;
}

EthernetTest::Wqe EthernetTest::segmenting(const Frame &frame, u32 header_size, u32 mss)
{
	Wqe wqe;
	append(wqe, bytes_of(control(hw::SendOpcode::lso)
				     .set(Control::ip_checksum, true)
				     .set(Control::l4_checksum, true)));
	append_number(wqe, mss << 16 | header_size, sizeof(u32));
	append(wqe, std::span{frame}.first(header_size));
	round_up(wqe, hw::wqe_unit);
	append(wqe, bytes_of(entry_for(std::span{frame}.subspan(header_size))));
	return wqe;
}

EthernetTest::Wqe EthernetTest::post(Queue &queue, Wqe wqe, bool for_blueflame)
{
	round_up(wqe, hw::wqe_unit);
	auto segment = *record_from<cx::ControlSegment>(std::span{wqe}.first(sizeof(Control)));
	segment.set(Control::size, wqe.size() / hw::wqe_unit)
		.set(Control::owner, queue.sent & Queue::strides);
	if (for_blueflame)
		segment.set(Control::blueflame_counter, queue.sent).set(Control::blueflame_qp, queue.number);
	std::ranges::copy(bytes_of(segment), wqe.begin());

	round_up(wqe, Queue::stride);
	for (std::size_t done = 0; done < wqe.size(); done += Queue::stride)
		std::copy_n(&wqe[done], Queue::stride,
			    &at<u8>(queue.rings + u64{queue.sent++} % Queue::strides * Queue::stride));
	return wqe;
}

void EthernetTest::ring(const Queue &queue)
{
	write_uar(uar, cx::SendDoorbell::uar_offset,
		  cx::SendDoorbell{}.set(cx::SendDoorbell::qp, queue.number));
	environment.scheduler.advance();
}

void EthernetTest::copy_to_blueflame(const Wqe &wqe)
{
	const u32 half = std::exchange(blueflame_half_, blueflame_half_ ^ 256);
	for (u32 done = 0; done < wqe.size(); done += sizeof(u64))
		write_uar(UarIndex{first_blueflame_page + raw(uar)}, half + done,
			  *record_from<u64>(std::span{wqe}.subspan(done, sizeof(u64))));
	environment.scheduler.advance();
}

void EthernetTest::stamp(const Queue &queue, u32 counter, u32 count)
{
	for (; count > 0; --count, ++counter)
		at<Be32>(queue.rings + u64{counter} % Queue::strides * Queue::stride) =
			Be32{eth::block_stamp | Control::owner.encode(counter & Queue::strides)};
}

std::vector<Frame> EthernetTest::send(Queue &queue, const Wqe &wqe)
{
	post(queue, wqe);
	ring(queue);
	return peer.take();
}

void OpenPortTest::SetUp()
{
	boot_in(Mode::b0);
	open_port();
	queue = make_queue();
	join(own_mac, queue.number);
}

Arrival OpenPortTest::receive(const Frame &frame)
{
	peer.transmit(frame);
	const std::vector<Arrival> found = arrivals(queue);
	EXPECT_EQ(found.size(), 1U);
	return found.at(0);
}

} // namespace ridge::model::card_test
