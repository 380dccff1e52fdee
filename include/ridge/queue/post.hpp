// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The post loops of every queue and format.
#pragma once

#include "ridge/queue/state.hpp"

namespace ridge::queue {

// Nearly every request has one entry and no rare flag. The code for these shapes makes no calls, and has its
// sizes and opcodes as constants.
enum class Shape : u8 {
	plain,	      // a receive, a send or an RDMA write
	short_inline, // a send or an RDMA write whose data fits beside its header
	read,
};

// A Writer lives for one call, and has these members:
//	is<shape>(queue, request)      whether the request has that shape, and so is valid
//	append<shape>(request, is_last)  writes and claims the WQE of such a request
//	append(request)                the same for any request; or refuses it, and leaves the queue usable
//	finish()                       announces what has been appended, which is at least one WQE
//
// With `is_held` the caller has the queue's lock already.
template <class Env, class Writer, bool is_held = false> class Poster {
	using Queue = typename Writer::Queue;
	using Request = typename Writer::Request;

public:
	using Function = Error (*)(Queue &, Request *, Request **);

	static Function for_queue(const Queue &queue) { return Writer::has_shapes(queue) ? post : post_any; }

	// For a request that is known to have that shape.
	template <Shape shape>
	RIDGE_HOT static Error post_one(Queue &queue, Request *request, Request **refused)
	{
		[[maybe_unused]] const auto guard = hold(queue);
		if (!queue.has_room()) [[unlikely]] {
			*refused = request;
			return queue.refusal();
		}
		Writer writer{queue};
		writer.template append<shape>(*request, true);
		writer.finish();
		return Error::none;
	}

private:
	static Error post(Queue &queue, Request *request, Request **refused)
	{
		if (!request || request->next) [[unlikely]]
			return post_list(queue, request, refused);
		if (Writer::template is<Shape::plain>(queue, *request)) [[likely]]
			return post_one<Shape::plain>(queue, request, refused);
		return post_special(queue, request, refused);
	}

	[[gnu::noinline]] static Error post_special(Queue &queue, Request *request, Request **refused)
	{
		if (Writer::template is<Shape::short_inline>(queue, *request))
			return post_one<Shape::short_inline>(queue, request, refused);
		if (Writer::template is<Shape::read>(queue, *request))
			return post_one<Shape::read>(queue, request, refused);
		return post_any(queue, request, refused);
	}

	[[gnu::noinline]] static Error post_list(Queue &queue, Request *first, Request **refused)
	{
		[[maybe_unused]] const auto guard = hold(queue);
		Writer writer{queue};
		Request *request = first;
		while (request && Writer::template is<Shape::plain>(queue, *request) && queue.has_room()) {
			Request *const next = request->next;
			writer.template append<Shape::plain>(*request, !next);
			if (!next) {
				writer.finish();
				return Error::none;
			}
			request = next;
		}
		return Poster<Env, Writer>::post_rest(writer, queue, request, request != first, refused);
	}

	[[gnu::noinline]] static Error post_any(Queue &queue, Request *request, Request **refused)
	{
		[[maybe_unused]] const auto guard = hold(queue);
		return Poster<Env, Writer>::post_rest(Writer{queue}, queue, request, false, refused);
	}

	[[gnu::noinline]] static Error post_rest(Writer writer, Queue &queue, Request *request,
						 bool has_posted, Request **refused)
	{
		Error error = Error::none;
		for (; request; request = request->next) {
			const bool fits = static_cast<u32>(request->num_sge) <= queue.geometry.max_entries;
			const bool has_room = queue.has_room();
			if (!has_room || !fits || !writer.append(*request)) [[unlikely]] {
				error = has_room ? Error::invalid : queue.refusal();
				*refused = request;
				break;
			}
			has_posted = true;
		}
		if (has_posted) [[likely]]
			writer.finish();
		return error;
	}

	RIDGE_HOT static auto hold(Queue &queue)
	{
		if constexpr (is_held)
			return 0;
		else
			return Env::hold(queue.lock);
	}

	friend class Poster<Env, Writer, true>;
};

// Stands in for a queue that does not exist.
template <class Queue, class Request> Error refuse_all(Queue &, Request *request, Request **refused)
{
	*refused = request;
	return Error::invalid;
}

} // namespace ridge::queue
