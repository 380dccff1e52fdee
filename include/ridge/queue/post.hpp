// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The post loop of every queue and format.
#pragma once

#include "ridge/queue/state.hpp"

namespace ridge::queue {

// A Writer lives for one call. Its append() writes a WQE and claims it, or refuses the request and leaves the
// queue usable. Its finish() announces what has been appended, which is at least one WQE.
template <class Env, class Writer, class Queue, class Request>
Error post(Queue &queue, Request *request, Request **refused)
{
	[[maybe_unused]] const auto guard = Env::hold(queue.lock);
	Request *const first = request;
	Writer writer{queue};
	Error error = Error::none;

	for (; request; request = request->next) {
		const bool fits = static_cast<u32>(request->num_sge) <= queue.geometry.max_entries;
		error = queue.admit();
		if (error == Error::none && !(fits && writer.append(*request))) [[unlikely]]
			error = Error::invalid;
		if (error != Error::none) [[unlikely]] {
			*refused = request;
			break;
		}
	}
	if (request != first) [[likely]]
		writer.finish();
	return error;
}

} // namespace ridge::queue
