// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The post loops of every queue and format.
//
// A post takes the queue's lock, has a Writer append a WQE for each request, and has it tell the card once.
// post_rest() does that for any list, and is the only code that refuses a request. Read it first.
//
// The rest is for speed. Nearly every request has one entry and no rare flag, and so has one of a few
// *shapes*. A shape with its opcode is a *form*. The code for a form makes no calls, and has its sizes and
// opcode as constants. Whatever that code cannot take, it leaves to post_rest().
#pragma once

#include "ridge/queue/completion_ring.hpp"
#include "ridge/queue/payload.hpp"

namespace ridge::queue {

enum class Shape : u8 {
	plain,	      // a receive, a send or an RDMA write
	short_inline, // a send or an RDMA write whose data fits beside its header
	read,
	registration, // a fast one, with which a storage initiator starts nearly every list
};

// A Writer lives for one call, and has these members:
//	is<shape>(queue, request)         whether the request has that shape, and so is valid
//	with_form<shape>(request, action) calls `action` with a type that stands for the request's form
//	has_form(form, request)           whether a later request of a list has that plain form too
//	append(form, space, request, piece, is_last)
//					  claims and writes the WQE of such a request, whose entry is `piece`
//	append_registration(space, request)  the same for that shape, if the Writer has it
//	append(space, request)            the same for any request; or refuses it and leaves the queue usable
//	finish(space)                     announces what has been appended, which is at least one WQE
//
// A Handle converts to the queue. Passing it on as it came saves finding the queue before each jump.
template <class Env, class Writer, class Handle = typename Writer::Queue &> class Poster {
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

	// For a single request that is known to have that shape.
	template <Shape shape>
	RIDGE_HOT static Error post_one(Handle handle, Request *request, Request **refused)
	{
		Queue &queue = handle;
		Piece piece{*request->sg_list};
		return Writer::template with_form<shape>(*request, [&](auto form) RIDGE_HOT_LAMBDA {
			{
				[[maybe_unused]] auto guard = Env::hold(queue.lock);
				Space space = queue.space();
				if (queue.has_room(space)) [[likely]] {
					Writer writer{queue};
					writer.append(form, space, *request, piece, true);
					writer.finish(space);
					return Error::none;
				}
			}
			return post_any(handle, request, refused);
		});
	}

	// For any list, with no regard to shapes.
	[[gnu::noinline]] static Error post_any(Handle handle, Request *request, Request **refused)
	{
		Queue &queue = handle;
		[[maybe_unused]] auto guard = Env::hold(queue.lock);
		return Shared::post_rest(Writer{queue}, queue, queue.space(), request, false, refused);
	}

	// Posts a list of `count` sends whole, or not at all.
	static Error post_all(Queue &queue, Request *first, u32 count)
	{
		[[maybe_unused]] auto guard = Env::hold(queue.lock);
		if (queue.is_closed())
			return Error::invalid;
		const Space space = queue.admit(queue.space());
		if (count > space.end - space.next)
			return Error::full;
		for (Request *request = first; request; request = request->next) {
			if (Writer::template is<Shape::plain>(queue, *request)) [[likely]]
				continue;
			if (!has_few_enough_entries(queue, *request) || !Writer::accepts(queue, *request))
				return Error::invalid;
		}
		Request *refused = nullptr;
		return post_runs(queue, first, &refused);
	}

private:
	// One copy of the general code serves every kind of handle.
	using Shared = Poster<Env, Writer>;
	template <class, class, class> friend class Poster;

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

	[[gnu::noinline]] static Error post_list(Handle handle, Request *first, Request **refused)
	{
		Queue &queue = handle;
		[[maybe_unused]] auto guard = Env::hold(queue.lock);
		return post_runs(queue, first, refused);
	}

	// Takes a list as runs of one plain form, for as long as it can.
	RIDGE_HOT static Error post_runs(Queue &queue, Request *first, Request **refused)
	{
		Writer writer{queue};
		Space space = queue.space();
		Request *request = first;
		if constexpr (Writer::has(Shape::registration)) {
			if (request && Writer::template is<Shape::registration>(queue, *request) &&
			    request->next && queue.has_room(space)) {
				writer.append_registration(space, *request);
				request = request->next;
			}
		}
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
		return Shared::post_rest(writer, queue, space, request, request != first, refused);
	}

	[[gnu::noinline]] static Error post_rest(Writer writer, Queue &queue, Space space, Request *request,
						 bool has_posted, Request **refused)
	{
		Error error = Error::none;
		for (; request; request = request->next) {
			error = append_any(writer, queue, space, *request);
			if (error != Error::none) [[unlikely]] {
				*refused = request;
				break;
			}
			has_posted = true;
		}
		if (queue.is_holding()) [[unlikely]]
			queue.commit(space);
		else if (has_posted) [[likely]]
			writer.finish(space);
		return error;
	}

	RIDGE_HOT static Error append_any(Writer &writer, Queue &queue, Space &space, const Request &request)
	{
		if (!queue.has_room(space)) [[unlikely]] {
			if (queue.is_closed())
				return refuse(queue, request, Error::invalid,
					      "the QP is in RESET, or has no such queue");
			space = queue.admit(space);
			if (!queue.has_room(space))
				return refuse(queue, request, Error::full, "the queue is full");
		}
		if (!has_few_enough_entries(queue, request)) [[unlikely]]
			return refuse(queue, request, Error::invalid, "it has too many entries");
		if (!writer.append(space, request)) [[unlikely]]
			return refuse(queue, request, Error::invalid,
				      "its opcode, flags, lengths or address do not suit the queue");
		return Error::none;
	}

	static bool has_few_enough_entries(const Queue &queue, const Request &request)
	{
		return request.num_sge >= 0 &&
		       static_cast<u32>(request.num_sge) <= queue.geometry.max_entries;
	}

	static Error refuse(const Queue &queue, const Request &request, Error error, const char *reason)
	{
		if constexpr (ReportsRefusals<Env>)
			Env::report_refusal({error, queue.number, queue.geometry, request.num_sge, reason});
		return error;
	}
};

} // namespace ridge::queue
