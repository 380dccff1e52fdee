// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What every card and the fabric share.
#pragma once

#include <cstdio>

#include "model/core/hostility.hpp"
#include "model/core/rule.hpp"
#include "model/core/scheduler.hpp"

namespace ridge::model {

struct Environment {
	Scheduler scheduler;
	Hostility hostility;
	std::FILE *log = stderr;	   // null for silence
	std::FILE *trace = nullptr;	   // null unless --trace
	bool strict = false;		   // a lapse counts as a breach
	std::map<Rule, u64> breaches = {}; // how often each rule was broken
};

} // namespace ridge::model
