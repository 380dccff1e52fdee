// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The tables and counters of ConnectX's Ethernet ports, and their bonding.
#include "chips/connectx/facets.hpp"
#include "ridge/hw/connectx/ethernet/roce.hpp"

namespace ridge::chips::connectx {

namespace {

namespace eth = cx::eth;
using eth::PortSetting;

static_assert(address_table_size == eth::address_table_size);

Status set_ethernet_port(Firmware &firmware, PortNumber port, PortSetting setting, Bytes input)
{
	using Modifier = eth::SetPortModifier;
	using SetPort = Command<hw::Opcode::set_port, Modifier, Bytes>;
	const auto subject = Modifier{}.set(Modifier::setting, setting).set(Modifier::port, port);
	return firmware.run(SetPort{subject, raw(eth::PortForm::ethernet)}, input);
}

Status configure_device(Firmware &firmware, const cx::DeviceConfig &config)
{
	using ConfigDev = Command<hw::Opcode::config_dev, Nothing, cx::DeviceConfig>;
	return firmware.run(ConfigDev{.modifier = cx::DeviceConfig::change}, config);
}

template <class Entry, class Field>
Status write_table(Firmware &firmware, PortNumber port, PortSetting setting,
		   EthernetHardware::Addresses addresses, Field field)
{
	std::array<Entry, address_table_size> table{};
	for (u32 index = 0; index < table.size(); ++index)
		if (addresses[index])
			table[index].set(Entry::valid, true).set(field, *addresses[index]);
	return set_ethernet_port(firmware, port, setting, bytes_of(table));
}

template <class Entry>
Status write_gid_table(Firmware &firmware, PortNumber port, PortSetting setting,
		       std::span<const GidEntry> gids, Entry encode(const GidEntry &))
{
	const auto table = TRY(Array<Entry>::create(gids.size()));
	for (u32 index = 0; index < gids.size(); ++index)
		table[index] = encode(gids[index]);
	return set_ethernet_port(firmware, port, setting, std::as_bytes(table.first(gids.size())));
}

hw::ib::Gid bare(const GidEntry &entry)
{
	return entry.gid;
}

eth::TypedGid typed(const GidEntry &entry)
{
	using eth::TypedGid;
	return TypedGid{}
		.set(TypedGid::gid, entry.gid)
		.set(TypedGid::version, entry.version)
		.set(TypedGid::is_ipv6,
		     entry.version == hw::roce::Version::v2 && !hw::roce::is_ipv4(entry.gid));
}

} // namespace

Status EthernetFacet::write_macs(PortNumber port, Addresses macs)
{
	return write_table<eth::MacEntry>(chip_.firmware, port, PortSetting::macs, macs, eth::MacEntry::mac);
}

void EthernetFacet::forget_macs(PortNumber port)
{
	(void)set_ethernet_port(chip_.firmware, port, PortSetting::macs, bytes_of(eth::MacEntry{}));
}

Status EthernetFacet::write_vlans(PortNumber port, Addresses vlans)
{
	return write_table<eth::VlanEntry>(chip_.firmware, port, PortSetting::vlans, vlans,
					   eth::VlanEntry::vlan);
}

Status EthernetFacet::write_gids(PortNumber port, std::span<const GidEntry, address_table_size> gids)
{
	if (chip_.capabilities.ethernet.has_roce_v2)
		return write_gid_table(chip_.firmware, port, PortSetting::typed_gids, gids, typed);
	return write_gid_table(chip_.firmware, port, PortSetting::gids, gids, bare);
}

Status EthernetFacet::claim_udp_port()
{
	using Config = eth::RoceConfig;
	return configure_device(
		chip_.firmware,
		Config{}.set(Config::change_udp_port, true).set(Config::udp_port, hw::roce::udp_port));
}

Result<Traffic> EthernetFacet::read_counters(u32 set, bool clears)
{
	using cx::CounterSet;
	using Modifier = cx::CounterModifier;
	using QueryIfStat = Command<hw::Opcode::query_if_stat, Modifier, Nothing, CounterSet>;
	CounterSet found;
	TRY(chip_.firmware.read(
		QueryIfStat{Modifier{}.set(Modifier::index, set).set(Modifier::clear, clears)}, found));
	TRY(require(found.get(CounterSet::mode) == 0, EOPNOTSUPP));
	return Traffic{found.get(CounterSet::received_packets), found.get(CounterSet::received_bytes),
		       found.get(CounterSet::sent_packets), found.get(CounterSet::sent_bytes)};
}

Status EthernetFacet::merge_ports(bool merges)
{
	using Config = eth::DeviceConfig;
	return configure_device(
		chip_.firmware,
		Config{}.set(Config::change_port_check, true).set(Config::skips_port_check, merges));
}

Status EthernetFacet::map_ports(const PortMap &map)
{
	using Map = eth::PortMap;
	using VirtPortMap = Command<hw::Opcode::virt_port_map, Nothing, Map>;
	return chip_.firmware.run(VirtPortMap{.modifier = Map::opcode_modifier},
				  Map{}.set(Map::first, map[0]).set(Map::second, map[1]));
}

} // namespace ridge::chips::connectx
