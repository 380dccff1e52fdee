// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/firmware/settings.hpp"

#include <charconv>
#include <stdexcept>

#include "ridge/hw/infinihost/firmware.hpp"
#include "ridge/hw/registers.hpp"

namespace ridge::model {

namespace {

using Firmware = hw::FirmwareInfo;
using Limits = hw::DeviceLimits;
using Setter = std::function<void(CardSpec &, std::string_view value)>;

void require_that(bool condition, const std::string &complaint)
{
	if (!condition)
		throw std::invalid_argument(complaint);
}

u32 number_in(std::string_view text, u32 low, u32 high, int base = 10)
{
	u32 value = 0;
	const auto result = std::from_chars(text.begin(), text.end(), value, base);
	require_that(result.ec == std::errc{} && result.ptr == text.end() && low <= value && value <= high,
		     "'" + std::string{text} + formatted("' is not a number from %u to %u", low, high));
	return value;
}

std::vector<u8> bytes_in(std::string_view hex)
{
	require_that(hex.size() % 2 == 0, "it has half a byte");
	std::vector<u8> bytes;
	for (; !hex.empty(); hex.remove_prefix(2))
		bytes.push_back(number_in(hex.substr(0, 2), 0, 0xff, 16));
	return bytes;
}

template <class Record> Record record_in(std::string_view hex)
{
	const auto record = record_from<Record>(bytes_in(hex));
	require_that(record.has_value(), formatted("it must have %zu bytes", sizeof(Record)));
	return *record;
}

u32 power_of_two_in(std::string_view text, u32 low, u32 high)
{
	const u32 value = number_in(text, low, high);
	require_that(std::has_single_bit(value), "it must be a power of two");
	return value;
}

template <class Field> Setter set_limit(Field field)
{
	return [=](CardSpec &spec, std::string_view value) {
		spec.limits.set(field, number_in(value, 0, Field::max));
	};
}

template <class Field> Setter set_version(Field field)
{
	return [=](CardSpec &spec, std::string_view value) {
		spec.firmware.set(field, number_in(value, 0, Field::max));
	};
}

// The card answers with these bytes, whatever the model would say.
Setter replay(Opcode opcode, u32 modifier)
{
	constexpr std::size_t size = sizeof(Limits);
	return [=](CardSpec &spec, std::string_view hex) {
		require_that(hex.size() == 2 * size, formatted("it must have %zu bytes", size));
		spec.answers[{opcode, modifier}] = bytes_in(hex);
	};
}

// InfiniHost gives its registers as bus addresses, and this machine has the BAR elsewhere.
void take_firmware(CardSpec &spec, std::string_view hex)
{
	using InfiniHost = hw::infinihost::FirmwareInfo;
	Firmware &info = spec.firmware = record_in<Firmware>(hex);
	const auto keep_offset = [&](auto field) {
		info.set(field, info.get(field) % hw::register_bar_size);
	};
	if (!spec.has_toggle) {
		keep_offset(Firmware::interrupt_clear);
		keep_offset(Firmware::error_buffer);
		keep_offset(InfiniHost::eq_arm);
		keep_offset(InfiniHost::eq_indices);
	}
	require_that(info.get(Firmware::log_max_commands) <= 16,
		     "it allows more commands than there are tokens");
}

void take_limits(CardSpec &spec, std::string_view hex)
{
	const Limits &limits = spec.limits = record_in<Limits>(hex);
	const auto is_power_of_two = [&](auto... sizes) {
		return (std::has_single_bit(limits.get(sizes)) && ...);
	};
	require_that(is_power_of_two(Limits::qp_entry_size, Limits::alternate_entry_size,
				     Limits::eq_entry_size, Limits::cq_entry_size, Limits::srq_entry_size),
		     "the size of a context is no power of two");
	// ConnectX's BlueFlame pages take half of the BAR.
	const u32 log_most_megabytes = std::countr_zero(pci::uar_bar_size >> 20) - spec.has_toggle;
	require_that(limits.get(Limits::log_uar_megabytes) <= log_most_megabytes,
		     "the card has more UAR pages than the model");
}

void take_adapter(CardSpec &spec, std::string_view hex)
{
	replay(Opcode::query_adapter, 0)(spec, hex);
	spec.interrupt_pin = record_in<hw::AdapterInfo>(hex).get(hw::AdapterInfo::interrupt_pin);
	require_that(spec.interrupt_pin < 8 * hw::bit_register_size, "the interrupt pin has no bit");
}

void take_board(CardSpec &spec, std::string_view hex)
{
	const std::vector<u8> name = bytes_in(hex);
	spec.board_id.assign(name.begin(), name.end());
}

const std::map<std::string_view, Setter> &setters()
{
	using Text = std::string_view;
	static const std::map<Text, Setter> all{
		{"QUERY_FW", take_firmware},
		{"QUERY_DEV_CAP", take_limits},
		{"QUERY_ADAPTER", take_adapter},
		{"QUERY_FUNC", replay(Opcode::query_func, 0)},
		{"QUERY_HCA", [](CardSpec &spec, Text hex) { spec.open_hca = record_in<hw::InitHca>(hex); }},
		{"QUERY_HCA.closed",
		 [](CardSpec &spec, Text hex) { spec.closed_hca = record_in<hw::InitHca>(hex); }},
		{"QUERY_PORT.1", replay(Opcode::query_port, 1)},
		{"QUERY_PORT.2", replay(Opcode::query_port, 2)},

		{"vendor", [](CardSpec &spec, Text id) { spec.pci.vendor_id = number_in(id, 0, 0xffff); }},
		{"device", [](CardSpec &spec, Text id) { spec.pci.device_id = number_in(id, 0, 0xffff); }},
		{"revision", [](CardSpec &spec, Text id) { spec.pci.revision = number_in(id, 0, 0xff); }},
		{"class", [](CardSpec &spec, Text id) { spec.pci.class_code = number_in(id, 0, 0xffffff); }},
		{"subsystem_vendor",
		 [](CardSpec &spec, Text id) { spec.pci.subsystem_vendor_id = number_in(id, 0, 0xffff); }},
		{"subsystem_device",
		 [](CardSpec &spec, Text id) { spec.pci.subsystem_id = number_in(id, 0, 0xffff); }},
		{"board", take_board},
		{"major", set_version(Firmware::major)},
		{"minor", set_version(Firmware::minor)},
		{"subminor", set_version(Firmware::subminor)},

		{"ports", [](CardSpec &spec, Text count) { spec.node.ports = number_in(count, 1, 2); }},
		{"mtu",
		 [](CardSpec &spec, Text size) { spec.node.max_mtu = power_of_two_in(size, 256, 4096); }},
		{"pkeys",
		 [](CardSpec &spec, Text count) { spec.node.pkeys = power_of_two_in(count, 1, 128); }},
		{"gids",
		 [](CardSpec &spec, Text count) { spec.node.guids = power_of_two_in(count, 1, 128); }},
		{"ack_delay", set_limit(Limits::ack_delay)},
		{"log_max_qp_size", set_limit(Limits::log_max_qp_size)},
		{"log_max_cq_size", set_limit(Limits::log_max_cq_size)},
		{"log_max_initiator_reads", set_limit(Limits::log_max_initiator_reads)},
		{"log_reserved_qps", set_limit(Limits::log_reserved_qps)},
		{"log_reserved_cqs", set_limit(Limits::log_reserved_cqs)},
		{"log_reserved_srqs", set_limit(Limits::log_reserved_srqs)},
		{"log_reserved_mpts", set_limit(Limits::log_reserved_mpts)},
		{"reserved_pds", set_limit(Limits::reserved_pds)},
	};
	return all;
}

void take_setting(CardSpec &spec, std::string_view setting)
{
	const std::string name{setting.substr(0, setting.find('='))};
	const auto setter = setters().find(name);
	require_that(setter != setters().end(), "a card has no setting '" + name + "'");
	try {
		setter->second(spec, setting.substr(name.size() + 1));
	} catch (const std::invalid_argument &error) {
		throw std::invalid_argument("the card's " + name + ": " + error.what());
	}
}

// The management agents and QUERY_DEV_CAP tell of the same ports.
void describe_ports(CardSpec &spec)
{
	const NodeIdentity &node = spec.node;
	spec.limits.set(Limits::ports, node.ports);
	if (!spec.has_toggle)
		spec.limits.set(Limits::log_max_gids, std::countr_zero(node.guids))
			.set(Limits::log_max_pkeys, std::countr_zero(node.pkeys));
}

} // namespace

void apply_settings(CardSpec &spec, const Variants &variants)
{
	// Whole answers come last, and overrule the single values.
	for (const std::string &variant : variants)
		if (is_setting(variant) && !variant.starts_with("QUERY_"))
			take_setting(spec, variant);
	describe_ports(spec);
	for (const std::string &variant : variants)
		if (is_setting(variant) && variant.starts_with("QUERY_"))
			take_setting(spec, variant);

	spec.node.ports = spec.limits.get(Limits::ports);
	require_that(spec.node.ports == 1 || spec.node.ports == 2, "a card has one port or two");
	spec.node.device_id = spec.pci.device_id;
	spec.node.revision = spec.pci.revision;
}

} // namespace ridge::model
