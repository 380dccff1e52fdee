// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// libFuzzer targets for what the model parses: ridge-model-fuzz --target=vfio|mailbox|wqe [LIBFUZZER OPTIONS]
//
// Any input may break a rule or be refused. None may crash the model, hang it or upset a sanitizer.
// Random bytes seldom get past a first check, so the targets start from valid records and spoil those.
#include <cstring>
#include <fuzzer/FuzzedDataProvider.h>
#include <linux/vfio.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "model/vfio/connection.hpp"
#include "ridge/hw/connectx/doorbell.hpp"
#include "ridge/hw/connectx/wqe.hpp"
#include "ridge/hw/ib/mad.hpp"
#include "ridge/hw/ib/subnet.hpp"
#include "ridge/hw/infinihost/firmware.hpp"
#include "ridge/hw/infinihost/wqe.hpp"
#include "ridge/hw/names.hpp"
#include "ridge/hw/port.hpp"
#include "tests/model/card/driver.hpp"

// The targets put random numbers in fields on purpose.
void ridge::hw::value_too_wide(const char * /*field*/, u64 /*value*/) {}

namespace ridge::model::card_test {
namespace {

using hw::QpContext;
namespace ib = hw::ib;

constexpr const char *cards[] = {"connectx3", "sinai", "tavor"};
constexpr unsigned most_steps = 48;

// What got past the parsers, so that a test can tell a run that only knocked at the door.
u64 accepted = 0;

class Input : public FuzzedDataProvider {
public:
	using FuzzedDataProvider::FuzzedDataProvider;

	template <class T = u32> T any() { return ConsumeIntegral<T>(); }
	u32 below(std::size_t limit) { return ConsumeIntegralInRange<u32>(0, limit - 1); }
	bool seldom() { return any<u8>() > 224; }
	bool has_step() { return remaining_bytes() > 0 && ++steps_ <= most_steps; }

	// Changes a few bytes, or a few dwords to all ones.
	void spoil(std::span<u8> record)
	{
		for (u32 changes = below(4); changes > 0 && !record.empty(); --changes) {
			const u32 at = below(record.size());
			if (seldom())
				std::ranges::fill(record.subspan(at & ~3U).first(std::min<std::size_t>(
							  4, record.size() - (at & ~3U))),
						  0xff);
			else
				record[at] ^= any<u8>();
		}
	}

	template <class T> T spoiled(T record)
	{
		if (seldom())
			spoil(writable_bytes_of(record));
		return record;
	}

private:
	unsigned steps_ = 0;
};

// A running card with an active port, a region, and the contexts for a QP that is connected to itself.
struct Rig : Driver {
	static constexpr u16 lid = 1;
	static constexpr SrqNumber srq{100};

	explicit Rig(Input &input)
		: Driver(input.PickValueInArray(cards), input.seldom() ? std::optional<u64>{1} : std::nullopt)
	{
		boot();
		activate_port();
		cq = create_cq(6);

		region = describe_region(write_mtt(allocate(page), page), 0, page);
		region.set(hw::Mpt::remote_read, true).set(hw::Mpt::remote_write, true);
		must(hand_over(region.set(hw::Mpt::atomic, true)));

		using enum hw::QpService;
		queues = allocate(2 * page) + 2 * page; // describe_qp() takes the next two
		context = describe_qp(cq, input.PickValueInArray({rc, uc, ud}));
		context.set(QpContext::remote_qp, qp).set(QpContext::log_max_message, 30);
		context.set(QpContext::remote_read, true).set(QpContext::remote_write, true);
		context.set(QpContext::remote_atomic, true);
		const auto path = hw::QpPath{}.set(hw::QpPath::dlid, lid);
		if (family == Family::connectx)
			context.set(cx::QpContext::primary_path, path)
				.set(cx::QpContext::fast_register_enable, true);
		else
			context.set(ih::QpContext::primary_path, hw::QpPath{path}.set(ih::QpPath::port, 1));
	}

	void activate_port()
	{
		using hw::InitPort;
		must(give(Opcode::init_port, InitPort{}.set(InitPort::mtu, 4).set(InitPort::vls, 1), 1));
		environment.scheduler.advance(1s);
		for (const auto state : {ib::PortState::armed, ib::PortState::active}) {
			auto info = ask(port_query()).get(ib::Mad::data<ib::PortInfo>);
			info.set(ib::PortInfo::lid, lid).set(ib::PortInfo::state, state);
			info.set(ib::PortInfo::physical_state, ib::PhysicalState::unchanged);
			ask(port_query()
				    .set(ib::Mad::method, ib::Method::set)
				    .set(ib::Mad::data<ib::PortInfo>, info));
		}
	}

	static ib::Mad port_query()
	{
		return ib::query(ib::ManagementClass::subnet, ib::Attribute::port_info);
	}

	ib::Mad ask(const ib::Mad &request)
	{
		at<ib::Mad>(mailbox) = request;
		must(run({Opcode::mad_ifc, raw(mailbox), 1, hw::mad_ifc::ignore_mkey, raw(mailbox)}));
		return at<ib::Mad>(mailbox);
	}

	std::span<u8> memory(BusAddress address, std::size_t size) { return {&at<u8>(address), size}; }

	Cq cq;
	hw::Mpt region{};
	BusAddress queues{};
	QpContext context{};
};

struct Sample {
	Opcode opcode;
	u32 modifier;
	std::vector<u8> mailbox;
};

std::vector<Sample> sample_commands(Rig &rig)
{
	std::vector<Sample> samples;
	const auto add = [&](Opcode opcode, auto modifier, const auto &record) {
		samples.push_back({opcode,
				   static_cast<u32>(modifier),
				   {bytes_of(record).begin(), bytes_of(record).end()}});
	};
	const auto last_mailbox = [&] { return rig.at<std::array<u8, 64>>(rig.mailbox); };

	const auto qp = hw::QpMailbox{}.set(hw::QpMailbox::context, rig.context);
	for (const Opcode opcode :
	     {Opcode::rst2init_qp, Opcode::init2rtr_qp, Opcode::rtr2rts_qp, Opcode::rts2rts_qp})
		add(opcode, Rig::qp, qp);
	const Cq cq = rig.describe_cq(4);
	add(Opcode::sw2hw_cq, cq.number, cq.context);
	add(Opcode::modify_cq, rig.cq.number, cq.context);
	add(Opcode::sw2hw_eq, raw(Rig::eq) + 1, rig.describe_eq(rig.make_ring(4)));
	const u64 mtt = rig.write_mtt(rig.allocate(Rig::page), Rig::page);
	add(Opcode::write_mtt, 2, last_mailbox());
	const hw::Mpt region = rig.describe_region(mtt, 0, Rig::page);
	add(Opcode::sw2hw_mpt, Rig::index_of(region), region);
	Rig::must(rig.create_srq(Rig::srq));
	add(Opcode::sw2hw_srq, Rig::srq, last_mailbox());
	add(Opcode::hw2sw_srq, Rig::srq, u32{});
	add(Opcode::mad_ifc, 1, rig.ask(Rig::port_query()).set(ib::Mad::method, ib::Method::set));
	add(Opcode::write_mgm, 1, std::array<u8, 64>{});
	add(Opcode::map_icm, 1, hw::PageChunk{}.set(hw::PageChunk::bus_address, rig.allocate(Rig::page)));
	add(Opcode::close_hca, 0, u32{});
	add(Opcode::init_hca, 0, rig.tables());
	return samples;
}

void fuzz_mailboxes(Input &input)
{
	Rig rig{input};
	const std::vector<Sample> samples = sample_commands(rig);
	const BusAddress output = rig.allocate(hw::mailbox_size);

	while (input.has_step()) {
		const Sample &sample = samples[input.below(samples.size())];
		std::ranges::fill(rig.memory(rig.mailbox, hw::mailbox_size), 0);
		rig.write(rig.mailbox, sample.mailbox);
		input.spoil(rig.memory(rig.mailbox, sample.mailbox.size()));

		const Opcode opcode =
			input.seldom() ? input.PickValueInArray(hw::opcode_names).code : sample.opcode;
		const Request request{opcode, input.spoiled(raw(rig.mailbox)), input.spoiled(sample.modifier),
				      input.spoiled(0U), input.spoiled(raw(output))};
		accepted += rig.run(request) == Status::ok;
		rig.environment.scheduler.advance(1ms);
	}
}

// Each ring has 64 slots of 64 bytes, and a step uses one of each.
class Poster {
public:
	Poster(Rig &rig, Input &input)
		: rig_(rig), input_(input), is_connectx_(rig.family == Family::connectx)
	{
	}

	void receive()
	{
		const u32 offset = (is_connectx_ ? Rig::page : 0) + count_ * slot;
		std::array<hw::DataSegment, 4> list{};
		list[0] = list[1] = entry(Rig::page / 2);
		list[2].set(hw::DataSegment::lkey, hw::end_of_list_key);
		if (!is_connectx_)
			list[0] = std::bit_cast<hw::DataSegment>(
				ih::NextSegment{}
					.set(ih::NextSegment::next_address, count_ + 1)
					.set(ih::NextSegment::next_size, 2)
					.set(ih::NextSegment::next_has_doorbell, true));
		rig_.at<decltype(list)>(rig_.queues + offset) = input_.spoiled(list);
		rig_.at<Be32>(rig_.receive_record) = input_.spoiled(Be32{count_ + 1});

		using Doorbell = ih::TavorReceiveDoorbell;
		if (rig_.family == Family::tavor)
			ring(Doorbell{}
				     .set(Doorbell::address, count_)
				     .set(Doorbell::size, 2)
				     .set(Doorbell::queue, raw(Rig::qp))
				     .set(Doorbell::count, 1));
	}

	void send()
	{
		// The first bad request ends the QP, so most are plain sends.
		const bool is_plain = input_.any<u8>() < 160;
		const auto opcode = is_plain ? hw::SendOpcode::send
					     : static_cast<hw::SendOpcode>(
						       input_.below(cx::ControlSegment::opcode.max + 1));
		const u32 units = is_plain ? 2 : 1 + input_.below(4);
		const BusAddress wqe = rig_.queues + ((is_connectx_ ? 0 : Rig::page) + count_ * slot);
		for (u32 unit = 1; unit < 4; ++unit)
			write_segment(wqe + unit * hw::wqe_unit, is_plain ? 0 : input_.below(3));

		using Control = cx::ControlSegment;
		if (is_connectx_)
			rig_.at<Control>(wqe) = Control{}
							.set(Control::opcode, opcode)
							.set(Control::size, units)
							.set(Control::completion, Control::signaled)
							.set(Control::strong_order, true);
		else
			rig_.at<ih::NextSegment>(wqe) = ih::NextSegment{}
								.set(ih::NextSegment::signaled, true)
								.set(ih::NextSegment::always_one, true);
		if (!is_plain)
			input_.spoil(rig_.memory(wqe, slot));

		if (!is_connectx_)
			announce(opcode, units);
		else if (input_.seldom())
			copy_to_blueflame(wqe);
		else
			ring(cx::SendDoorbell{}.set(cx::SendDoorbell::qp, Rig::qp));
		++count_;
	}

private:
	static constexpr u32 slot = 64;

	hw::DataSegment entry(u32 length) const
	{
		return hw::DataSegment{}
			.set(hw::DataSegment::byte_count, length)
			.set(hw::DataSegment::lkey, rig_.key_of(rig_.region));
	}

	void write_segment(BusAddress at, u32 choice)
	{
		using hw::InlineSegment;
		const std::array<Be32, 4> remote{Be32{0}, Be32{0}, Be32{rig_.key_of(rig_.region)}, Be32{0}};
		if (choice == 0)
			rig_.at<hw::DataSegment>(at) = entry(1 + input_.any<u8>() * 8);
		else if (choice == 1)
			rig_.write(at, bytes_of(remote));
		else
			rig_.at<InlineSegment>(at) =
				InlineSegment{}
					.set(InlineSegment::is_inline, true)
					.set(InlineSegment::byte_count, input_.below(slot));
	}

	void announce(hw::SendOpcode opcode, u32 units)
	{
		using Doorbell = ih::SendDoorbell;
		auto doorbell = Doorbell{}
					.set(Doorbell::opcode, opcode)
					.set(Doorbell::qp, Rig::qp)
					.set(Doorbell::size, units);
		if (rig_.family == Family::tavor)
			return ring(doorbell.set(Doorbell::tavor_address, Rig::page / slot + count_));

		const u32 record = rig_.context.get(ih::QpContext::send_record);
		const BusAddress records = rig_.behind(rig_.tables().get(ih::InitHca::uar_context_base)) +
					   2 * Rig::page * raw(Rig::uar);
		rig_.at<Be32>(records + record * sizeof(ih::DoorbellRecord)) = Be32{count_ + 1};
		ring(doorbell.set(Doorbell::arbel_count, 1).set(Doorbell::arbel_counter, count_));
	}

	void copy_to_blueflame(BusAddress wqe)
	{
		constexpr u32 blueflame_pages = pci::uar_bar_size / hw::uar_page_size / 2;
		auto &control = rig_.at<cx::ControlSegment>(wqe);
		control.set(cx::ControlSegment::blueflame_qp, Rig::qp)
			.set(cx::ControlSegment::blueflame_counter, count_);
		for (u32 at = 0; at < slot; at += sizeof(u64))
			rig_.write_uar(UarIndex{raw(Rig::uar) + blueflame_pages}, input_.spoiled(at),
				       rig_.at<u64>(wqe + at));
	}

	template <class Doorbell> void ring(const Doorbell &doorbell)
	{
		rig_.write_uar(Rig::uar, Doorbell::uar_offset, input_.spoiled(doorbell));
	}

	Rig &rig_;
	Input &input_;
	bool is_connectx_;
	u32 count_ = 0;
};

void fuzz_work_queues(Input &input)
{
	Rig rig{input};
	for (const Opcode opcode : {Opcode::rst2init_qp, Opcode::init2rtr_qp, Opcode::rtr2rts_qp})
		Rig::must(rig.modify_qp(opcode, rig.context));

	for (Poster poster{rig, input}; input.has_step();) {
		poster.receive();
		poster.send();
		rig.environment.scheduler.advance(1ms);
		rig.drain(rig.cq);
	}
	accepted += rig.query_qp().get(QpContext::receive_psn);
}

std::vector<u8> sample_message(Input &input)
{
	using namespace vfio;
	std::vector<u8> message(sizeof(Header));
	const auto append = [&](const auto &part) {
		message.insert(message.end(), bytes_of(part).begin(), bytes_of(part).end());
	};
	const auto request = static_cast<vfio::Request>(input.below(raw(vfio::Request::reset) + 2));
	const u32 region = input.below(VFIO_PCI_NUM_REGIONS);
	const u64 offset =
		input.PickValueInArray<u64>({0, hw::Hcr::bar_offset, hw::reset_register}) + input.any<u8>();

	if (request == vfio::Request::dma_map)
		append(DmaMap{sizeof(DmaMap), VFIO_DMA_MAP_FLAG_WRITE, 0, offset, Rig::page});
	else if (request == vfio::Request::dma_unmap)
		append(DmaUnmap{sizeof(DmaUnmap), 0, offset, Rig::page});
	else if (request == vfio::Request::region_read || request == vfio::Request::region_write)
		append(RegionAccess{offset, region, sizeof(u32)});
	else
		append(std::array<u32, 8>{0, input.any<u8>(), region, 0, input.below(4)});
	if (request == vfio::Request::region_write)
		append(input.any());

	const Header header = input.spoiled(Header{0, request, static_cast<u32>(message.size()), 0, 0});
	std::memcpy(message.data(), &header, sizeof(header));
	input.spoil(std::span{message}.subspan(sizeof(header)));
	return message;
}

void send_with(const Descriptor &socket, std::span<u8> bytes, const Descriptor &passed)
{
	iovec data = {bytes.data(), bytes.size()};
	alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
	const cmsghdr rights = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
	const int file = passed.get();
	std::memcpy(control, &rights, sizeof(rights));
	std::memcpy(control + CMSG_LEN(0), &file, sizeof(file));
	const msghdr header{nullptr, 0, &data, 1, control, passed ? sizeof(control) : 0, 0};
	sendmsg(socket.get(), &header, MSG_NOSIGNAL);
}

void fuzz_vfio(Input &input)
{
	Environment environment;
	environment.log = nullptr;
	Monitor monitor{environment, 0, "fuzzed"};
	Fabric fabric{environment.scheduler};
	vfio::Guest guest;
	const auto card = make_card({monitor, guest, fabric, 0}, {input.PickValueInArray(cards)});
	vfio::Device device{guest, *card};

	int ends[2];
	const Descriptor ram{memfd_create("ram", 0)}, nothing;
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0 || ftruncate(ram.get(), 4 * Rig::page) != 0)
		std::abort();
	const Descriptor client{ends[0]};
	vfio::Connection connection{monitor, device, Descriptor{ends[1]}};

	while (input.has_step()) {
		std::vector<u8> message = sample_message(input);
		const std::size_t cut = input.below(message.size());
		for (const auto part : {std::span{message}.first(cut), std::span{message}.subspan(cut)}) {
			send_with(client, part, input.ConsumeBool() ? ram : nothing);
			if (!connection.serve())
				return;
		}
		std::array<u8, vfio::max_message_size> reply{};
		while (recv(client.get(), reply.data(), reply.size(), MSG_DONTWAIT) > 0)
			accepted += record_from<vfio::Header>(std::span{reply}.first(sizeof(vfio::Header)))
					    ->error == 0;
	}
}

void (*target)(Input &) = nullptr;

} // namespace

extern "C" int LLVMFuzzerInitialize(int *count, char ***arguments)
{
	for (const std::string_view argument : std::span(*arguments, *count)) {
		if (argument == "--target=vfio")
			target = fuzz_vfio;
		else if (argument == "--target=mailbox")
			target = fuzz_mailboxes;
		else if (argument == "--target=wqe")
			target = fuzz_work_queues;
	}
	if (!target) {
		std::fputs("usage: ridge-model-fuzz --target=vfio|mailbox|wqe [LIBFUZZER OPTIONS]\n", stderr);
		std::exit(2);
	}
	return std::atexit([] { std::fprintf(stderr, "accepted: %llu\n", accepted); });
}

extern "C" int LLVMFuzzerTestOneInput(const u8 *data, std::size_t size)
{
	Input input{data, size};
	target(input);
	return 0;
}

} // namespace ridge::model::card_test
