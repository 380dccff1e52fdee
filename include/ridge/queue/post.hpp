// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The post loops of every queue and format.
#pragma once

#include "ridge/queue/payload.hpp"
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
//	is<shape>(queue, request)         whether the request has that shape, and so is valid
//	with_form<shape>(request, action) calls `action` with a type that stands for that shape and its opcode
//	has_form(form, request)           whether a later request of a list has that plain form too
//	append(form, space, request, piece)
//					  claims and writes the WQE of such a request, whose entry is `piece`
//	append(space, request)            the same for any request; or refuses it and leaves the queue usable
//	finish(space)                     announces what has been appended, which is at least one WQE
//
// A Handle converts to the queue. Passing it on as it came saves finding the queue before each jump.
// With `is_held` the caller has the queue's lock already.
template <class Env, class Writer, class Handle = typename Writer::Queue &, bool is_held = false>
class Poster {
	using Queue = typename Writer::Queue;
	using Request = typename Writer::Request;

public:
	RIDGE_HOT static Error post(Handle handle, Request *request, Request **refused)
	{
		if (!request || request->next) [[unlikely]]
			return post_list(handle, request, refused);
		if (Writer::template is<Shape::plain>(handle, *request)) [[likely]]
			return post_one<Shape::plain>(handle, request, refused);
		return post_special(handle, request, refused);
	}

	// For a request that is known to have that shape.
	template <Shape shape>
	RIDGE_HOT static Error post_one(Queue &queue, Request *request, Request **refused)
	{
		Piece piece{*request->sg_list};
		return Writer::template with_form<shape>(*request, [&](auto form) RIDGE_HOT_LAMBDA {
			[[maybe_unused]] auto guard = hold(queue);
			Space space = queue.space();
			if (!queue.has_room(space)) [[unlikely]] {
				*refused = request;
				return queue.refusal();
			}
			Writer writer{queue};
			writer.append(form, space, *request, piece, true);
			writer.finish(space);
			return Error::none;
		});
	}

	// For any list, with no regard to shapes.
	[[gnu::noinline]] static Error post_any(Handle handle, Request *request, Request **refused)
	{
		Queue &queue = handle;
		[[maybe_unused]] auto guard = hold(queue);
		return Poster<Env, Writer>::post_rest(Writer{queue}, queue, queue.space(), request, false,
						      refused);
	}

private:
	[[gnu::noinline]] static Error post_special(Handle handle, Request *request, Request **refused)
	{
		if constexpr (Writer::has(Shape::short_inline)) {
			if (Writer::template is<Shape::short_inline>(handle, *request))
				return post_one<Shape::short_inline>(handle, request, refused);
		}
		if constexpr (Writer::has(Shape::read)) {
			if (Writer::template is<Shape::read>(handle, *request))
				return post_read(handle, request, refused);
		}
		return post_any(handle, request, refused);
	}

	[[gnu::noinline]] static Error post_read(Handle handle, Request *request, Request **refused)
	{
		return post_one<Shape::read>(handle, request, refused);
	}

	// Takes a list as runs of one plain form, for as long as it can.
	[[gnu::noinline]] static Error post_list(Handle handle, Request *first, Request **refused)
	{
		Queue &queue = handle;
		[[maybe_unused]] auto guard = hold(queue);
		Writer writer{queue};
		Space space = queue.space();
		Request *request = first;
		while (request && Writer::template is<Shape::plain>(queue, *request) &&
		       queue.has_room(space)) {
			Writer::template with_form<Shape::plain>(*request, [&](auto form) RIDGE_HOT_LAMBDA {
				do {
					writer.append(form, space, *request, Piece{*request->sg_list},
						      !request->next);
					request = request->next;
				} while (__builtin_expect(request && space.next != space.end &&
								  Writer::has_form(form, *request),
							  true));
			});
			if (!request) {
				writer.finish(space);
				return Error::none;
			}
		}
		return Poster<Env, Writer>::post_rest(writer, queue, space, request, request != first,
						      refused);
	}

	[[gnu::noinline]] static Error post_rest(Writer writer, Queue &queue, Space space, Request *request,
						 bool has_posted, Request **refused)
	{
		Error error = Error::none;
		for (; request; request = request->next) {
			const bool fits = static_cast<u32>(request->num_sge) <= queue.geometry.max_entries;
			const bool has_room = queue.has_room(space);
			if (!has_room || !fits || !writer.append(space, *request)) [[unlikely]] {
				error = has_room ? Error::invalid : queue.refusal();
				*refused = request;
				break;
			}
			has_posted = true;
		}
		if (has_posted) [[likely]]
			writer.finish(space);
		return error;
	}

	RIDGE_HOT static auto hold(Queue &queue)
	{
		if constexpr (is_held)
			return 0;
		else
			return Env::hold(queue.lock);
	}

	template <class, class, class, bool> friend class Poster;
};

} // namespace ridge::queue
