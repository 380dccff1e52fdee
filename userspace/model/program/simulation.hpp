// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The cards of one run, their sockets and the fabric between them, driven by real time.
#pragma once

#include <list>

#include "model/ethernet/gateway.hpp"
#include "model/firmware/card.hpp"
#include "model/program/control.hpp"
#include "model/program/options.hpp"
#include "model/vfio/server.hpp"

namespace ridge::model {

class Simulation {
public:
	// Listens on every socket. Throws, with a line for the user, if an option cannot be met.
	explicit Simulation(Options options);

	// Serves the guests until SIGTERM or SIGINT. Those and SIGUSR1 write the counters.
	void run();

private:
	struct Station {
		Station(Environment &environment, Fabric &fabric, unsigned index, const CardOption &choice);

		const CardOption &option;
		Monitor monitor;
		vfio::Guest guest;
		std::unique_ptr<Card> card;
		vfio::Server server;
	};

	struct CloseFile {
		void operator()(std::FILE *file) const { std::fclose(file); }
	};
	using File = std::unique_ptr<std::FILE, CloseFile>;

	// Null if there is no path.
	static File create(const std::string &path);
	std::string obey(const std::string &request, unsigned guest);
	bool serve_once();
	bool handle_signal();
	std::string report() const;
	void write_counters() const;

	Options options_;
	Descriptor signals_;
	File trace_;
	File capture_;
	Environment environment_;
	Fabric fabric_{environment_.scheduler};
	std::list<Station> stations_;
	std::list<ethernet::Gateway> gateways_;
	std::list<ControlSocket> controls_;
	std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

} // namespace ridge::model
