// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "device/port_types.hpp"

namespace ridge {

void PortTypes::adopt(const Capabilities &capabilities)
{
	count_ = capabilities.port_count;
	can_mix_ = capabilities.ethernet.mixes_layers;
	for (PortNumber port = 1; port <= count_; ++port) {
		const PortCapabilities &can = capabilities.port(port);
		Type &type = ports_[port - 1];
		type.can_be_either = can.can_be_either;
		type.can_sense = can.can_sense;
		type.is_sensing = can.senses_by_default && !can.has_sensed;
		type.layer.store(can.layer);
		type.is_automatic.store(can.senses_by_default);
	}
}

Result<PortTypes::Watch> PortTypes::watch(Adapter &adapter)
{
	Watch watch;
	for (PortNumber port = 1; port <= min(count_, adapter.capabilities.port_count); ++port) {
		ports_[port - 1].has_link.store(false);
		watch[port - 1] = TRY(adapter.port(port).listen(*this));
	}
	return watch;
}

void PortTypes::on_port_event(PortNumber port, PortEvent event)
{
	if (event == PortEvent::active || event == PortEvent::down)
		ports_[port - 1].has_link.store(event == PortEvent::active);
}

bool PortTypes::may_run_ethernet() const
{
	for (const Type &type : ports_)
		if (type.can_be_either || type.layer.load() == LinkLayer::ethernet)
			return true;
	return false;
}

Status PortTypes::choose(PortNumber port, std::optional<LinkLayer> layer)
{
	Type &chosen = ports_[port - 1];
	if (!layer && !chosen.can_sense) {
		dev_err(log_, "port %u cannot sense its type\n", port);
		return Error{EOPNOTSUPP};
	}

	// Some cards run both ports alike.
	const auto affected = can_mix_ ? std::span{&chosen, 1} : std::span{ports_}.first(count_);
	for (const Type &type : affected) {
		if (layer && layer != type.layer.load() && !type.can_be_either) {
			dev_err(log_, "port %u can only be %s\n", port,
				layer == LinkLayer::ethernet ? "InfiniBand" : "Ethernet");
			return Error{EOPNOTSUPP};
		}
	}
	for (Type &type : affected) {
		type.is_sensing = !layer;
		type.is_automatic.store(!layer);
		type.layer.store(layer.value_or(type.layer.load()));
	}
	return {};
}

void PortTypes::sense(Adapter &adapter)
{
	for (PortNumber port = 1; port <= count_; ++port) {
		Type &type = ports_[port - 1];
		if (!type.is_sensing || type.has_link.load())
			continue;
		if (const auto sensed = adapter.chip.ports.sense(port)) {
			type.layer.store(*sensed);
			type.is_sensing = false;
		}
	}
}

bool PortTypes::agree_with(const Capabilities &capabilities) const
{
	for (PortNumber port = 1; port <= count_; ++port)
		if (capabilities.port(port).can_be_either && capabilities.port(port).layer != layer(port))
			return false;
	return true;
}

void PortTypes::impose(ridge_parameters &parameters) const
{
	parameters.force_ib = true;
	for (PortNumber port = 1; port <= count_; ++port)
		parameters.port_types[port - 1] = raw(layer(port));
}

} // namespace ridge
