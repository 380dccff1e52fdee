// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/program/simulation.hpp"

#include <csignal>
#include <fstream>
#include <poll.h>
#include <sys/signalfd.h>
#include <system_error>

#include "model/faults/requests.hpp"
#include "model/program/catalog.hpp"

namespace ridge::model {

namespace {

// The sockets get a turn after this many timers, however busy the fabric is.
constexpr unsigned timers_per_turn = 32;

[[noreturn]] void throw_errno(const std::string &what)
{
	throw std::system_error(errno, std::generic_category(), what);
}

void flush(std::FILE *file, const std::string &path)
{
	if (file && (std::fflush(file) != 0 || std::ferror(file)))
		throw_errno("cannot write " + path);
}

Descriptor catch_signals()
{
	sigset_t signals;
	sigemptyset(&signals);
	for (const int signal : {SIGTERM, SIGINT, SIGUSR1})
		sigaddset(&signals, signal);
	sigprocmask(SIG_BLOCK, &signals, nullptr);

	Descriptor descriptor{signalfd(-1, &signals, SFD_CLOEXEC)};
	if (!descriptor)
		throw_errno("cannot catch signals");
	return descriptor;
}

timespec to_timespec(Duration duration)
{
	return {.tv_sec = duration / 1s, .tv_nsec = (duration % 1s).count()};
}

} // namespace

Simulation::Station::Station(Environment &environment, Fabric &fabric, unsigned index,
			     const CardOption &choice)
	: option(choice), monitor(environment, index, option.choice.name),
	  card(make_card({monitor, guest, fabric, index}, option.choice)),
	  server(monitor, guest, *card, option.socket)
{
	if (option.choice.variants.contains(lost_msix_variant))
		guest.lose_msix();
}

Simulation::Simulation(Options options) : options_(std::move(options)), signals_(catch_signals())
{
	environment_.hostility = Hostility{options_.hostile_seed};
	environment_.strict = options_.strict;
	for (const CardOption &card : options_.cards)
		stations_.emplace_back(environment_, fabric_, stations_.size(), card);
	if (!fabric_.lay_cables(options_.topology))
		throw std::invalid_argument("the cards have more ports than one switch");
	for (const std::string &socket : options_.gateways)
		gateways_.emplace_back(environment_.scheduler, fabric_.ethernet(), socket);
	trace_ = create(options_.trace_path);
	environment_.trace = trace_.get();
	capture_ = create(options_.capture_path);
	if (capture_)
		fabric_.capture_to(capture_.get());
	for (const std::string &fault : options_.faults)
		obey(fault, 0);
	for (const ControlOption &control : options_.controls)
		controls_.emplace_back(control.socket,
				       [this, guest = control.guest](const std::string &request) {
					       return obey(request, guest);
				       });
	write_counters();
}

std::string Simulation::obey(const std::string &request, unsigned guest)
{
	Words words{request};
	guest = words.take_number("guest").value_or(guest);
	const u32 card = words.take_number("card").value_or(0);

	u32 place = 0;
	for (Station &station : stations_)
		if (station.option.guest == guest && place++ == card)
			return model::obey(std::move(words), *station.card, station.monitor);
	throw std::invalid_argument("guest " + std::to_string(guest) + " has no card " +
				    std::to_string(card));
}

Simulation::File Simulation::create(const std::string &path)
{
	if (path.empty())
		return nullptr;
	File file{std::fopen(path.c_str(), "we")};
	if (!file)
		throw_errno("cannot write " + path);
	return file;
}

void Simulation::run()
{
	while (serve_once()) {
	}
}

bool Simulation::serve_once()
{
	Scheduler &scheduler = environment_.scheduler;
	const auto elapsed = [this] { return std::chrono::steady_clock::now() - start_; };

	std::vector<pollfd> watched;
	watched.reserve(stations_.size() + 1);
	for (const Station &station : stations_)
		watched.push_back({station.server.descriptor(), POLLIN, 0});
	for (const ethernet::Gateway &gateway : gateways_)
		watched.push_back(gateway.watched());
	for (const ControlSocket &control : controls_)
		control.watch(watched);
	watched.push_back({signals_.get(), POLLIN, 0});

	const auto deadline = scheduler.next_deadline();
	const timespec timeout = to_timespec(std::max(deadline.value_or(0s) - elapsed(), 0ns));
	if (ppoll(watched.data(), watched.size(), deadline ? &timeout : nullptr, nullptr) < 0 &&
	    errno != EINTR)
		throw_errno("cannot wait for the guests");

	// What fell due during the wait happened before the messages that ended it.
	scheduler.catch_up(elapsed());
	scheduler.run_due(timers_per_turn);
	auto state = watched.begin();
	for (Station &station : stations_)
		if ((state++)->revents)
			station.server.serve();
	for (ethernet::Gateway &gateway : gateways_)
		if ((state++)->revents)
			gateway.serve();
	scheduler.run_due(timers_per_turn);

	// Last, so that a request sees the effect of what the guest did before it.
	if (std::any_of(state, watched.end() - 1, [](const pollfd &one) { return one.revents; }))
		for (ControlSocket &control : controls_)
			control.serve();
	return !watched.back().revents || handle_signal();
}

bool Simulation::handle_signal()
{
	signalfd_siginfo signal = {};
	if (read(signals_.get(), &signal, sizeof(signal)) != sizeof(signal))
		return true;
	flush(trace_.get(), options_.trace_path);
	flush(capture_.get(), options_.capture_path);
	write_counters();
	return signal.ssi_signo == SIGUSR1;
}

std::string Simulation::report() const
{
	u64 broken_rules = 0;
	for (const auto &[rule, count] : environment_.breaches)
		broken_rules += count;

	std::string json = "{\"broken_rules\": " + std::to_string(broken_rules) + ", \"cards\": [";
	for (const Station &station : stations_) {
		json += json.ends_with('[') ? "\n" : ",\n";
		json += "{\"guest\": " + std::to_string(station.option.guest) + ", \"name\": \"" +
			station.option.choice.name + "\", \"counters\": {";
		for (const auto &[name, count] : station.monitor.counters())
			json += (json.ends_with('{') ? "\"" : ", \"") + name + "\": " + std::to_string(count);
		json += "}}";
	}
	return json + "\n]}\n";
}

// A reader sees the old file or the new one, never a part.
void Simulation::write_counters() const
{
	const std::string &path = options_.counters_path;
	if (path.empty())
		return;

	const std::string draft = path + ".new";
	std::ofstream file{draft};
	file << report();
	file.close();
	if (!file || std::rename(draft.c_str(), path.c_str()) != 0)
		throw_errno("cannot write " + path);
}

} // namespace ridge::model
