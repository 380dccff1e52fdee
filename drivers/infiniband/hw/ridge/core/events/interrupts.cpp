// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/events/interrupts.hpp"

namespace ridge::inline core {
namespace {

const char *name_of(EqRole::Kind kind)
{
	constexpr std::array names{"async", "comp", "cmd"};
	return names[raw(kind)];
}

} // namespace

// Some platforms grant MSI-X and then never deliver it.
Result<Box<Interrupts>> Interrupts::create(const Parts &parts, bool try_msi_x, u32 max_commands)
{
	PciFunction &pci = parts.pci;
	const auto wanted = parts.hardware.eq_count();
	if (auto vectors =
		    try_msi_x ? InterruptVectors::msi_x(pci, wanted.least, wanted.most) : Error{ENODEV}) {
		auto started = make_started<Interrupts>(parts, vectors.take(), max_commands);
		if (started.error().number != ETIMEDOUT || parts.firmware.is_fenced())
			return started;
		dev_warn(pci.log(), "MSI-X interrupts do not arrive; trying INTx\n");
	}

	auto started = make_started<Interrupts>(parts, TRY(InterruptVectors::intx(pci)), max_commands);
	if (started.error().number == ETIMEDOUT)
		dev_err(pci.log(), "INTx interrupts do not arrive; check the platform's interrupt routing\n");
	return started;
}

Status Interrupts::start(InterruptVectors vectors, u32 max_commands)
{
	vectors_ = std::move(vectors);
	const u32 count = vectors_.is_msi_x() ? vectors_.count() : parts_.hardware.eq_count().least;
	queues_ = TRY(Array<Queue>::create(count));
	for (u32 index = 0; index < count; ++index)
		TRY(create_queue(index));
	TRY(attach_handlers());
	// Events that go to no queue are as good as lost.
	TRY(require(bool{map_events()}, ETIMEDOUT));

	event_mode_ = TRY(parts_.firmware.use_events(max_commands));
	const Status delivered = parts_.firmware.test_events();
	// If only the interrupt was lost, the answer is waiting here, and gives the test's slot back.
	if (!delivered)
		drain();
	return delivered;
}

void Interrupts::drain() const
{
	for (const Queue &queue : queues_)
		queue.reader->drain();
}

void Interrupts::direct(u32 vector, unsigned cpu) const
{
	if (vectors_.is_msi_x())
		irq_set_cpu(irq_of(vector), cpu);
}

unsigned Interrupts::irq_of(u32 vector) const
{
	return vectors_.irq_of(vectors_.is_msi_x() ? completions_ - queues_.data() + vector : 0);
}

Status Interrupts::create_queue(u32 index)
{
	EventHardware &hardware = parts_.hardware;
	const EqFormat format = hardware.eq_format();
	Queue &queue = queues_[index];
	queue.role = hardware.eq_role(index);
	const u32 depth = std::bit_ceil(queue.role.events_outstanding + hw::spare_eqes);

	queue.number = TRY(parts_.numbers.take());
	queue.ring = TRY(parts_.rings.allocate(std::size_t{depth} * format.entry_size, parts_.pd,
					       Rings::Writer::card, Payer::host));
	const EqSpec spec{
		.number = *queue.number,
		.log_depth = log2_up(depth),
		.ring = queue.ring.place(),
		.pd = parts_.pd,
		.uar = parts_.uar,
		.msi_x_vector = vectors_.is_msi_x() ? std::optional{index} : std::nullopt,
	};
	queue.doorbells = TRY(hardware.eq_doorbells(spec, parts_.doorbells));
	queue.reader =
		TRY(make<EventQueue>(parts_.router, *queue.doorbells, format, queue.ring.view(), depth));
	queue.live = TRY(hardware.create_eq(spec));
	queue.served = decltype(queue.served){queue.reader.get()};

	if (queue.role.kind == EqRole::Kind::asynchronous)
		asynchronous_ = &queue;
	if (queue.role.kind == EqRole::Kind::completions && completion_count_++ == 0)
		completions_ = &queue;
	return {};
}

Status Interrupts::attach_handlers()
{
	handlers_ = TRY(Array<InterruptHandler>::create(vectors_.count()));
	if (!vectors_.is_msi_x())
		return handlers_[0].attach(parts_.pci, vectors_, 0, "intx", *this);

	for (u32 vector = 0; vector < vectors_.count(); ++vector) {
		const Queue &queue = queues_[vector];
		TRY(handlers_[vector].attach(parts_.pci, vectors_, vector, name_of(queue.role.kind),
					     *queue.reader));
	}
	return {};
}

Status Interrupts::map_events()
{
	using Modifier = hw::MapEqModifier;
	mappings_ = TRY(Array<Undo>::create(queues_.size()));
	for (std::size_t index = 0; index < queues_.size(); ++index) {
		const Queue &queue = queues_[index];
		if (const u64 mask = queue.role.event_mask) {
			auto eq = Modifier{}.set(Modifier::eq, *queue.number);
			TRY(parts_.firmware.run(command::MapEq{eq}, mask));
			mappings_[index] = parts_.firmware.on_release(
				command::MapEq{eq.set(Modifier::unmap, true)}, mask);
		}
	}
	for (const Queue &queue : queues_)
		queue.reader->arm();
	return {};
}

bool Interrupts::on_interrupt()
{
	if (!parts_.pci.unless_resetting([this] { return parts_.hardware.acknowledge_intx(); }))
		return false;
	bool found = false;
	for (const Queue &queue : queues_)
		found |= queue.reader->on_interrupt();
	return found;
}

} // namespace ridge::inline core
