// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/ethernet/gateway.hpp"

#include <cerrno>
#include <sys/socket.h>

#include "model/core/bytes.hpp"
#include "ridge/hw/endian.hpp"

namespace ridge::model::ethernet {

namespace {

constexpr std::size_t read_size = 64 << 10;
// Frames beyond this are dropped, as by a switch whose buffers are full.
constexpr std::size_t max_backlog = 1 << 20;
// The switch drops a longer frame. A length beyond QEMU's own buffer means that the stream is out of step.
constexpr std::size_t max_frame_size = 16 << 10;
constexpr std::size_t max_length = 68 << 10;

} // namespace

Gateway::Gateway(Scheduler &scheduler, Network &network, std::string path)
	: LinkEnd(scheduler), network_(network), listener_(std::move(path))
{
	network.plug_into_switch(*this);
}

pollfd Gateway::watched() const
{
	if (!client_)
		return {listener_.descriptor(), POLLIN, 0};
	return {client_.get(), static_cast<short>(output_.empty() ? POLLIN : POLLIN | POLLOUT), 0};
}

void Gateway::serve()
{
	if (!client_) {
		client_ = listener_.accept();
	} else if (read_frames()) {
		flush();
	} else {
		client_ = Descriptor{};
		input_.clear();
		output_.clear();
	}
	offer(client_ ? speed::all : 0);
}

bool Gateway::read_frames()
{
	std::array<u8, read_size> data;
	const ssize_t received = recv(client_.get(), data.data(), data.size(), MSG_DONTWAIT);
	if (received <= 0)
		return received < 0 && (errno == EAGAIN || errno == EINTR);
	input_.insert(input_.end(), data.begin(), data.begin() + received);

	std::span<const u8> rest = input_;
	while (rest.size() >= sizeof(Be32)) {
		const std::size_t length = number_at(rest, 0, sizeof(Be32));
		if (length > max_length)
			return false;
		if (rest.size() < sizeof(Be32) + length)
			break;
		const auto bytes = rest.subspan(sizeof(Be32), length);
		rest = rest.subspan(sizeof(Be32) + length);
		if (length > max_frame_size)
			continue;

		Frame frame{bytes.begin(), bytes.end()};
		pad(frame);
		network_.report(frame);
		transmit(frame);
	}
	input_.erase(input_.begin(), input_.end() - std::ssize(rest));
	return true;
}

void Gateway::receive(const Frame &frame)
{
	if (output_.size() >= max_backlog)
		return;
	const Be32 length{static_cast<u32>(frame.size())};
	for (const std::span<const u8> part : {bytes_of(length), std::span{frame}})
		output_.insert(output_.end(), part.begin(), part.end());
}

void Gateway::flush()
{
	if (output_.empty())
		return;
	const ssize_t sent = send(client_.get(), output_.data(), output_.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
	if (sent > 0)
		output_.erase(output_.begin(), output_.begin() + sent);
}

} // namespace ridge::model::ethernet
