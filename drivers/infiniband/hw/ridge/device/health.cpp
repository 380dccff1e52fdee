// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "device/health.hpp"

namespace ridge {
namespace {

Health &health_of(devlink_health_reporter *reporter)
{
	return *static_cast<Health *>(devlink_health_reporter_priv(reporter));
}

Health *&health_of(devlink *instance)
{
	return *static_cast<Health **>(devlink_priv(instance));
}

void put_dwords(devlink_fmsg &message, const char *name, std::span<const u32> dwords)
{
	devlink_fmsg_arr_pair_nest_start(&message, name);
	for (const u32 dword : dwords) {
		char text[sizeof("12345678")];
		snprintf(text, sizeof(text), "%08x", dword);
		devlink_fmsg_string_put(&message, text);
	}
	devlink_fmsg_arr_pair_nest_end(&message);
}

} // namespace

constinit const devlink_ops Health::device_operations = [] {
	devlink_ops ops{};
	ops.info_get = [](devlink *instance, devlink_info_req *request, netlink_ext_ack *) {
		return to_errno(health_of(instance)->describe_versions(*request));
	};
	offer_port_types(ops, set_port_type);
	return ops;
}();

constinit const devlink_port_ops Health::port_operations = [] {
	devlink_port_ops ops{};
	offer_port_types(ops, set_port_type);
	return ops;
}();

// devlink keeps the first dump until it is cleared, so `diagnose` is the way to see the latest failure.
constinit const devlink_health_reporter_ops Health::reporter_operations = [] {
	constexpr auto describe = [](devlink_health_reporter *reporter, devlink_fmsg *message, auto...) {
		health_of(reporter).describe_failure(*message);
		return 0;
	};
	devlink_health_reporter_ops ops{};
	ops.name = const_cast<char *>("fw_fatal");
	ops.recover = [](devlink_health_reporter *reporter, auto...) {
		return to_errno(health_of(reporter).recover());
	};
	ops.dump = describe;
	ops.diagnose = describe;
	return ops;
}();

constinit const devlink_health_reporter_ops Health::hardware_operations = [] {
	devlink_health_reporter_ops ops{};
	ops.name = const_cast<char *>("hardware");
	ops.diagnose = [](devlink_health_reporter *reporter, devlink_fmsg *message, auto...) {
		health_of(reporter).symptoms_.describe(*message);
		return 0;
	};
	return ops;
}();

constinit const devlink_health_reporter_ops Health::queue_operations = [] {
	devlink_health_reporter_ops ops{};
	ops.name = const_cast<char *>("tx");
	ops.recover = [](devlink_health_reporter *reporter, auto...) {
		return to_errno(health_of(reporter).card_.replace_stalled_queues());
	};
	return ops;
}();

Status Health::start()
{
	devlink_ = decltype(devlink_){devlink_alloc(&device_operations, sizeof(Health *), &parent_)};
	TRY(require(bool{devlink_}, ENOMEM));
	health_of(devlink_.get()) = this;
	reporter_ = decltype(reporter_){TRY(from_error_pointer(
		devlink_health_reporter_create(devlink_.get(), &reporter_operations, this)))};
	hardware_reporter_ = decltype(hardware_reporter_){TRY(from_error_pointer(
		devlink_health_reporter_create(devlink_.get(), &hardware_operations, this)))};
	devlink_register(devlink_.get());
	registration_ = decltype(registration_){devlink_.get()};
	return {};
}

Status Health::add_ports(PortNumber count, bool may_run_ethernet)
{
	if (may_run_ethernet)
		queue_reporter_ = decltype(queue_reporter_){TRY(from_error_pointer(
			devlink_health_reporter_create(devlink_.get(), &queue_operations, this)))};
	for (PortNumber index = 0; index < count; ++index) {
		TRY(from_errno(
			devlink_port_register(devlink_.get(), &ports_[index], index + 1, &port_operations)));
		registered_ports_[index] = Handle<devlink_port, remove_port>{&ports_[index]};
	}
	return {};
}

int Health::set_port_type(devlink_port *port, devlink_port_type type)
{
	std::optional<LinkLayer> layer;
	if (type == DEVLINK_PORT_TYPE_IB || type == DEVLINK_PORT_TYPE_ETH)
		layer = type == DEVLINK_PORT_TYPE_IB ? LinkLayer::infiniband : LinkLayer::ethernet;
	else if (type != DEVLINK_PORT_TYPE_AUTO)
		return -EOPNOTSUPP;
	return to_errno(health_of(port->devlink)->card_.set_port_type(port->index, layer));
}

void Health::remove_port(devlink_port *port)
{
	devlink_port_type_clear(port);
	devlink_port_unregister(port);
}

// A port keeps its type meanwhile, since devlink warns of one that has had none for an hour.
void Health::name_device(PortNumber port, ib_device *device)
{
	if (registered_ports_[port - 1])
		devlink_port_type_ib_set(&ports_[port - 1], device);
}

void Health::record(const Identity &identity)
{
	const auto held = lock_.hold();
	identity_ = identity;
}

void Health::record(const Autopsy &autopsy)
{
	const auto held = lock_.hold();
	autopsy_ = autopsy;
}

void Health::report()
{
	is_in_error_.store(true);
	devlink_health_report(reporter_.get(), copy_of(autopsy_.fault).kind, nullptr);
}

void Health::report_stall()
{
	devlink_health_report(queue_reporter_.get(), "an Ethernet queue has stalled", nullptr);
}

Status Health::recover()
{
	TRY(card_.restart());
	is_in_error_.store(false);
	return {};
}

void Health::note_restart()
{
	if (!is_in_error_.load())
		return;
	is_in_error_.store(false);
	devlink_health_reporter_recovery_done(reporter_.get());
	devlink_health_reporter_state_update(reporter_.get(), DEVLINK_HEALTH_REPORTER_STATE_HEALTHY);
}

Status Health::describe_versions(devlink_info_req &request)
{
	const Identity identity = copy_of(identity_);
	char firmware[sizeof("65535.65535.65535")];
	snprintf(firmware, sizeof(firmware), "%u.%u.%u", identity.firmware_major, identity.firmware_minor,
		 identity.firmware_subminor);
	TRY(from_errno(devlink_info_version_fixed_put(&request, "asic.id", identity.model)));
	TRY(from_errno(devlink_info_version_fixed_put(&request, "fw.psid", identity.board)));
	return from_errno(devlink_info_version_running_put(&request, "fw", firmware));
}

void Health::describe_failure(devlink_fmsg &message)
{
	const Autopsy autopsy = copy_of(autopsy_);
	devlink_fmsg_string_pair_put(&message, "fault", autopsy.fault.kind);
	if (autopsy.fault.detail)
		devlink_fmsg_string_pair_put(&message, "detail", autopsy.fault.detail);
	put_dwords(message, "pci_status_and_command", {&autopsy.pci_status_and_command, 1});
	put_dwords(message, "command_register", autopsy.command_register);
	put_dwords(message, "error_buffer", std::span{autopsy.error_buffer}.first(autopsy.error_dwords));
}

} // namespace ridge
