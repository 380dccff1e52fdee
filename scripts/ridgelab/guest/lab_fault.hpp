// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Talks to the model from a program in a guest. Documentation/faults.md describes the requests.
//
//	lab::Card card;
//	card.ask("fail on=SW2HW_CQ");
//	auto commands = card.get("commands");
#pragma once

#include <cstdint>
#include <fcntl.h>
#include <map>
#include <mutex>
#include <poll.h>
#include <string>
#include <sys/file.h>
#include <system_error>
#include <termios.h>
#include <unistd.h>

namespace lab {

// Threads and processes may each have one, or threads may share one.
class Card {
public:
	using State = std::map<std::string, std::uint64_t>;

	// The index counts this guest's --card options. Without one, a request may say card=N.
	explicit Card(int index = -1)
		: suffix_(index < 0 ? "\n" : " card=" + std::to_string(index) + "\n"),
		  port_(open("/dev/ttyS1", O_RDWR | O_NOCTTY | O_CLOEXEC))
	{
		termios settings{};
		check(port_ >= 0 && tcgetattr(port_, &settings) == 0);
		cfmakeraw(&settings);
		cfsetspeed(&settings, B115200);
		check(tcsetattr(port_, TCSANOW, &settings) == 0);
	}
	Card(const Card &) = delete;
	Card &operator=(const Card &) = delete;
	~Card() { close(port_); }

	// Returns once the request has taken effect. Throws std::invalid_argument if the model refuses it.
	std::string ask(const std::string &request)
	{
		if (request.find('\n') != std::string::npos)
			throw std::invalid_argument("a request is one line");
		const std::string reply = exchange(request);
		const std::size_t space = reply.find(' ');
		std::string words = space == std::string::npos ? "" : reply.substr(space + 1);
		if (!reply.starts_with("ok"))
			throw std::invalid_argument(words);
		return words;
	}

	// Everything, or the keys in a list with spaces. Fewer keys are quicker.
	State state(const std::string &keys = {})
	{
		State state;
		const std::string words = ask("state " + keys) + ' ';
		for (std::size_t at = 0; at < words.size(); at = words.find(' ', at) + 1) {
			const std::size_t equals = words.find('=', at);
			state[words.substr(at, equals - at)] = std::stoull(words.substr(equals + 1));
		}
		return state;
	}

	std::uint64_t get(const std::string &key) { return state(key).at(key); }

private:
	static constexpr int patience_ms = 60'000;

	struct Turn {
		explicit Turn(int file) : port(file)
		{
			while (flock(port, LOCK_EX) != 0)
				check(errno == EINTR);
		}
		~Turn() { flock(port, LOCK_UN); }

		int port;
	};

	static void check(bool succeeded)
	{
		if (!succeeded)
			throw std::system_error(errno, std::generic_category(), "cannot reach the model");
	}

	// The tag tells this answer from one that a killed process left behind.
	std::string exchange(const std::string &request)
	{
		const std::lock_guard among_threads{mutex_};
		const Turn among_processes{port_};
		const std::string tag = '#' + std::to_string(gettid()) + ' ';
		const std::string line = tag + request + suffix_;
		check(write(port_, line.data(), line.size()) == std::ssize(line));

		std::string input;
		while (input.find(tag) == std::string::npos || input.back() != '\n')
			input += receive();
		input.pop_back();
		return input.substr(input.find(tag) + tag.size());
	}

	std::string receive() const
	{
		pollfd watched{port_, POLLIN, 0};
		errno = ETIMEDOUT;
		if (poll(&watched, 1, patience_ms) <= 0) {
			check(errno == EINTR);
			return {};
		}
		char data[256];
		const ssize_t size = read(port_, data, sizeof(data));
		check(size > 0);
		return {data, static_cast<std::size_t>(size)};
	}

	std::string suffix_;
	int port_;
	std::mutex mutex_;
};

} // namespace lab
