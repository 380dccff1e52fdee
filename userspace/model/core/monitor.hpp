// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// One card's voice: its log lines, broken rules, counters and trace.
#pragma once

#include "model/core/counters.hpp"
#include "model/core/environment.hpp"
#include "model/core/trace.hpp"

namespace ridge::model {

[[gnu::format(printf, 1, 2)]] std::string formatted(const char *format, ...);

class Monitor {
public:
	Monitor(Environment &environment, unsigned card, std::string name)
		: environment_(environment), card_(card), name_(std::move(name))
	{
	}

	Scheduler &scheduler() const { return environment_.scheduler; }
	Hostility &hostility() const { return environment_.hostility; }

	// All fall silent after some thousands of lines, so that a guest cannot fill the disk.
	[[gnu::format(printf, 2, 3)]] void log(const char *format, ...);
	[[gnu::format(printf, 3, 4)]] void broken(Rule rule, const char *format, ...);
	// A departure from a rule's strict form, which a shipped driver or a mere program makes on real
	// cards. It is a breach only under --strict, and never changes what the card does.
	[[gnu::format(printf, 3, 4)]] void lapse(Rule rule, const char *format, ...);
	// Tells a program's author why a request on the QP fails or waits. The lab shows these lines.
	[[gnu::format(printf, 3, 4)]] void explain(QpNumber qp, const char *format, ...);
	// While a driver cannot know what state its card is in, a breach is only logged.
	void excuse_breaches(bool excused) { excused_ = excused; }

	u64 &counter(const std::string &name) { return counters_[name]; }
	const Counters &counters() const { return counters_; }

	bool tracing() const { return environment_.trace != nullptr; }
	TraceLine trace(std::string_view kind) const { return {environment_.trace, card_, kind}; }

private:
	void report_breach(Rule rule, const std::string &message);
	void print(const std::string &prefix, const std::string &message) const;

	Environment &environment_;
	unsigned card_;
	std::string name_;
	Counters counters_;
	u64 lines_logged_ = 0;
	u64 lines_explained_ = 0;
	bool excused_ = false;
};

} // namespace ridge::model
