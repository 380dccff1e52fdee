// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/vfio/connection.hpp"

#include <cerrno>
#include <cstring>
#include <sys/socket.h>

namespace ridge::model::vfio {

namespace {

constexpr std::size_t input_size = 4 * std::size_t{max_message_size};
// A client that stops reading must not stall the other cards for good.
constexpr timeval send_timeout = {.tv_sec = 30, .tv_usec = 0};
constexpr unsigned timers_before_reply = 256;

std::vector<Descriptor> descriptors_in(msghdr &message)
{
	std::vector<Descriptor> descriptors;
	const cmsghdr *control = CMSG_FIRSTHDR(&message);
	if (!control || control->cmsg_type != SCM_RIGHTS)
		return descriptors;

	for (std::size_t at = 0; CMSG_LEN(at + sizeof(int)) <= control->cmsg_len; at += sizeof(int)) {
		int fd;
		std::memcpy(&fd, CMSG_DATA(control) + at, sizeof(fd));
		descriptors.emplace_back(fd);
	}
	return descriptors;
}

} // namespace

Connection::Connection(Monitor &monitor, Device &device, Descriptor socket)
	: monitor_(monitor), device_(device), socket_(std::move(socket)), input_(input_size)
{
	setsockopt(socket_.get(), SOL_SOCKET, SO_SNDTIMEO, &send_timeout, sizeof(send_timeout));
}

bool Connection::receive()
{
	iovec room = {&input_[filled_], input_.size() - filled_};
	alignas(cmsghdr) char control[CMSG_SPACE(max_descriptors * sizeof(int))];
	msghdr message = {};
	message.msg_iov = &room;
	message.msg_iovlen = 1;
	message.msg_control = control;
	message.msg_controllen = sizeof(control);

	const ssize_t received = recvmsg(socket_.get(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	if (received <= 0)
		return received < 0 && (errno == EAGAIN || errno == EINTR);

	filled_ += received;
	if (auto descriptors = descriptors_in(message); !descriptors.empty()) {
		descriptors_ = std::move(descriptors);
		descriptors_end_ = filled_;
	}
	return true;
}

bool Connection::serve()
{
	if (!receive())
		return false;

	std::size_t used = 0;
	while (filled_ - used >= sizeof(Header)) {
		Header header;
		std::memcpy(&header, &input_[used], sizeof(header));
		if (header.size < sizeof(header) || header.size > max_message_size) {
			monitor_.log("vfio-user message of %u bytes", header.size);
			return false;
		}
		if (filled_ - used < header.size)
			break;

		Message message{header.request,
				std::span{input_}.subspan(used, header.size).subspan(sizeof(header)),
				{}};
		used += header.size;
		if (used >= descriptors_end_)
			message.descriptors = std::exchange(descriptors_, {});
		if (!answer(header, std::move(message)))
			return false;
	}

	std::memmove(input_.data(), input_.data() + used, filled_ - used);
	filled_ -= used;
	descriptors_end_ -= std::min(used, descriptors_end_);
	return true;
}

bool Connection::answer(Header header, Message message)
{
	// The model asks nothing, so a reply answers nothing.
	if ((header.flags & Header::type_mask) != 0)
		return true;

	reply_.resize(sizeof(Header));
	const bool served = device_.serve(message, reply_);
	if (!served) {
		monitor_.log("vfio-user request %u refused", raw(header.request));
		reply_.resize(sizeof(Header));
	}
	if (header.flags & Header::no_reply)
		return true;

	// Under instruction counting the guest's clock stands still until the reply, so the work comes first.
	if (header.request == Request::region_write)
		monitor_.scheduler().run_due(timers_before_reply);

	header.size = reply_.size();
	header.flags = Header::reply | (served ? 0 : Header::failed);
	header.error = served ? 0 : EINVAL;
	std::memcpy(reply_.data(), &header, sizeof(header));
	return send(socket_.get(), reply_.data(), reply_.size(), MSG_NOSIGNAL) == std::ssize(reply_);
}

} // namespace ridge::model::vfio
