// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "device/port_files.hpp"

#include "device/card.hpp"

namespace ridge {
namespace {

// There is none until the probe is over.
Result<Card *> card_of(device *function)
{
	auto *card = static_cast<Card *>(dev_get_drvdata(function));
	TRY(require(card != nullptr, ENODEV));
	return card;
}

Result<int> show_type(device *function, PortNumber port, char *text)
{
	const PortTypes &types = TRY(card_of(function))->port_types();
	const char *name = types.layer(port) == LinkLayer::ethernet ? "eth" : "ib";
	return types.is_automatic(port) ? sysfs_emit(text, "auto (%s)\n", name)
					: sysfs_emit(text, "%s\n", name);
}

Status store_type(device *function, PortNumber port, const char *text)
{
	Card &card = *TRY(card_of(function));
	if (sysfs_streq(text, "ib"))
		return card.set_port_type(port, LinkLayer::infiniband);
	if (sysfs_streq(text, "eth"))
		return card.set_port_type(port, LinkLayer::ethernet);
	if (sysfs_streq(text, "auto"))
		return card.set_port_type(port, std::nullopt);
	dev_err(function, "a port's type is ib, eth or auto\n");
	return Error{EINVAL};
}

template <PortNumber Port>
constinit device_attribute file = [] {
	device_attribute type{};
	type.attr.name = Port == 1 ? "mlx4_port1" : "mlx4_port2";
	type.attr.mode = 0644;
	type.show = [](auto *function, auto *, char *text) -> ssize_t {
		auto shown = show_type(function, Port, text);
		return shown ? *shown : -shown.error().number;
	};
	type.store = [](auto *function, auto *, const char *text, std::size_t size) -> ssize_t {
		const Status stored = store_type(function, Port, text);
		return stored ? static_cast<ssize_t>(size) : to_errno(stored);
	};
	return type;
}();

} // namespace

Result<PortFiles> PortFiles::add(device &function, PortNumber ports)
{
	PortFiles files;
	TRY(from_errno(device_create_file(&function, &file<1>)));
	files.first_ = decltype(first_){&function};
	if (ports > 1) {
		TRY(from_errno(device_create_file(&function, &file<2>)));
		files.second_ = decltype(second_){&function};
	}
	return files;
}

template <PortNumber Port> void PortFiles::remove(device *function)
{
	device_remove_file(function, &file<Port>);
}

template void PortFiles::remove<1>(device *);
template void PortFiles::remove<2>(device *);

} // namespace ridge
