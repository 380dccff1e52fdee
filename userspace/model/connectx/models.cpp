// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/connectx/models.hpp"

#include "model/connectx/connectx.hpp"
#include "model/firmware/port_variants.hpp"
#include "model/firmware/settings.hpp"
#include "ridge/hw/connectx/ethernet/port.hpp"

namespace ridge::model::connectx {

namespace {

using Firmware = cx::FirmwareInfo;
using Limits = cx::DeviceLimits;

hw::FirmwareInfo firmware(u32 major, u32 minor, u32 subminor)
{
	return Firmware{}
		.set(Firmware::major, major)
		.set(Firmware::minor, minor)
		.set(Firmware::subminor, subminor)
		.set(Firmware::area_pages, 1542)
		.set(Firmware::interface_revision, cx::newest_interface_revision)
		.set(Firmware::log_max_commands, 4)
		.set(Firmware::interrupt_clear, 0xf0058)
		.set(Firmware::error_buffer, 0x1f020)
		.set(Firmware::error_buffer_dwords, 16);
}

void set_object_limits(hw::DeviceLimits &limits)
{
	limits.set(Limits::log_max_qps, 24).set(Limits::log_reserved_qps, 6).set(Limits::qp_entry_size, 256);
	limits.set(Limits::log_max_cqs, 24).set(Limits::log_reserved_cqs, 7).set(Limits::cq_entry_size, 128);
	limits.set(Limits::log_max_srqs, 24)
		.set(Limits::log_reserved_srqs, 6)
		.set(Limits::srq_entry_size, 128);
	limits.set(Limits::log_reserved_eqs, 2).set(Limits::eq_entry_size, 128);
	limits.set(Limits::log_max_mpts, 24).set(Limits::mpt_entry_size, 64).set(Limits::cmpt_entry_size, 64);
	limits.set(Limits::log_max_region_size, 64).set(Limits::log_max_mtt_segments, 32);
	limits.set(Limits::mtt_entry_size, 8).set(Limits::alternate_entry_size, 64);
	limits.set(Limits::auxiliary_entry_size, 1).set(Limits::responder_entry_size, 32);
	limits.set(Limits::log_max_groups, 13).set(Limits::log_max_group_members, 8);
	limits.set(Limits::reserved_pds, 4)
		.set(Limits::log_max_xrcds, 16)
		.set(Limits::max_icm_size, 1ULL << 52);
}

void set_queue_limits(hw::DeviceLimits &limits)
{
	limits.set(Limits::log_max_qp_size, 14)
		.set(Limits::log_max_srq_size, 14)
		.set(Limits::log_max_cq_size, 22);
	limits.set(Limits::max_send_entries, 62).set(Limits::max_send_wqe_size, 1008);
	limits.set(Limits::max_receive_entries, 32).set(Limits::max_receive_wqe_size, 512);
	limits.set(Limits::log_max_initiator_reads, 7).set(Limits::log_max_responder_reads, 7);
	limits.set(Limits::log_max_message, 30).set(Limits::log_max_lso_size, 17).set(Limits::ack_delay, 15);
	limits.set(Limits::log_uar_megabytes, 2)
		.set(Limits::blueflame, true)
		.set(Limits::log_blueflame_size, 9);
	limits.set(Limits::log_blueflames_per_page, 3).set(Limits::log_blueflame_pages, 10);
}

CardSpec family(const Slot &slot)
{
	CardSpec spec;
	spec.pci = {
		.msix_capability = 0x9c, .msix_vectors = 128, .msix_table = 0x7c000, .msix_pending = 0x7d000};
	spec.node = {
		.guid = slot.guid(), .max_mtu = 4096, .pkeys = 128, .guids = 128, .extended_counters = true};
	spec.interrupt_pin = 16;
	spec.has_toggle = true;

	set_object_limits(spec.limits);
	set_queue_limits(spec.limits);
	spec.limits.set(Limits::ports, spec.node.ports).set(Limits::static_rates, 0x7f80);
	spec.limits.set(Limits::flags, 0x00360347).set(Limits::xrc, true).set(Limits::ipoib_checksum, true);
	spec.limits.set(Limits::mixed_port_types, true).set(Limits::big_lso_headers, true);
	return spec;
}

std::unique_ptr<Card> make(const Slot &slot, CardSpec spec, const Variants &variants)
{
	const ConnectX::Oddities oddities = {
		.few_vls = variants.contains("few-vls"),
		.owned = variants.contains("owned"),
		.flash_busy = variants.contains("flash-busy"),
	};
	const Equipment equipment = equip_for_ethernet(spec, variants);
	if (variants.contains("many-blueflames"))
		spec.limits.set(Limits::log_blueflames_per_page, 8);
	spec.pci.narrow_link = variants.contains("narrow-pcie");
	apply_port_variants(spec.node, variants);
	apply_settings(spec, variants);

	spec.port_management_events = spec.limits.get(Limits::port_management_events);
	return std::make_unique<ConnectX>(slot, spec, oddities, equipment);
}

// From the log of a card that has SR-IOV on, and so lends most of its EQs to other functions.
CardSpec early_connectx3(const Slot &slot)
{
	CardSpec spec = family(slot);
	spec.pci.device_id = 0x1003;
	spec.pci.interface = pci::Interface::express_with_recovery;
	spec.node.description = "MT4099 ConnectX Mellanox Technologies";
	spec.node.speed = LinkSpeed::fdr;
	spec.node.capability_mask = 0x02514868;
	spec.firmware = firmware(2, 33, 5100).set(Firmware::clock, 0x78f50);
	spec.board_id = "MT_1090120019";

	hw::DeviceLimits &limits = spec.limits;
	limits.set(Limits::log_max_eqs, 5).set(Limits::reserved_uars, 7).set(Limits::log_max_pds, 17);
	limits.set(Limits::log_reserved_mpts, 8)
		.set(Limits::log_reserved_mtts, 5)
		.set(Limits::log_min_page_size, 9);
	limits.set(Limits::memory_flags, 0x104cc0).set(Limits::reserved_lkey, 0x8000).set(Limits::roce, true);
	limits.set(Limits::unicast_steering, true).set(Limits::multicast_steering, true);
	limits.set(Limits::managed_steering, true).set(Limits::max_steering_members, 22);
	limits.set(Limits::rss_xor, true).set(Limits::rss_toeplitz, true).set(Limits::log_max_rss_table, 7);
	limits.set(Limits::counters, true).set(Limits::max_counters, 256).set(Limits::port_sensing, true);
	limits.set(Limits::port_management_events, true)
		.set(Limits::large_eqes, true)
		.set(Limits::large_cqes, true);
	// The published log lacks these, and drivers have code for them.
	limits.set(Limits::memory_windows, true)
		.set(Limits::type_2_windows, true)
		.set(Limits::type_2b_windows, true);
	limits.set(Limits::timestamps, true)
		.set(Limits::clock_for_users, true)
		.set(Limits::port_diagnostics, true);
	return spec;
}

// The last firmware, as a ConnectX-3 Pro reports it.
CardSpec late_connectx3(const Slot &slot)
{
	CardSpec spec = early_connectx3(slot);
	spec.firmware.set(Firmware::minor, 42).set(Firmware::subminor, 5000);
	spec.interrupt_pin = 63;

	hw::DeviceLimits &limits = spec.limits;
	limits.set(Limits::extended_flags, 0xeeff1f9d).set(Limits::flags, 0xf677fbef);
	limits.set(Limits::more_flags, 0xb5fd0000).set(Limits::stride_flags, 0xff);
	limits.set(Limits::memory_flags, 0x3d5b8ec2).set(Limits::late_flags, 0x5e5ffff7);
	limits.set(Limits::system_eqs, 1024).set(Limits::log_max_eqs, 9).set(Limits::log_reserved_eqs, 3);
	limits.set(Limits::reserved_uars, 2).set(Limits::log_reserved_mtts, 6).set(Limits::mad_demux, true);
	// The published log lacks these too.
	limits.set(hw::connectx::eth::DeviceLimits::steers_ipoib, true)
		.set(hw::connectx::eth::DeviceLimits::sniffs, true);
	return spec;
}

} // namespace

std::unique_ptr<Card> make_connectx3(const Slot &slot, const Variants &variants)
{
	CardSpec spec = variants.contains("fw-2.33") ? early_connectx3(slot) : late_connectx3(slot);
	spec.limits.set(Limits::roce_v2, false).set(Limits::vxlan, false);
	return make(slot, spec, variants);
}

std::unique_ptr<Card> make_connectx3_pro(const Slot &slot, const Variants &variants)
{
	CardSpec spec = late_connectx3(slot);
	spec.pci.device_id = 0x1007;
	spec.node.description = "MT4103 ConnectX Mellanox Technologies";
	spec.board_id = "MT_1090111019";
	return make(slot, spec, variants);
}

std::unique_ptr<Card> make_connectx2(const Slot &slot, const Variants &variants)
{
	CardSpec spec = family(slot);
	spec.pci.device_id = 0x673c;
	spec.pci.revision = 0xb0;
	spec.node.description = "MT25408 ConnectX Mellanox Technologies";
	spec.node.speed = LinkSpeed::qdr;
	spec.node.capability_mask = 0x02510868;
	spec.firmware = firmware(2, 6, 818);
	spec.board_id = "MT_0D80120009";

	hw::DeviceLimits &limits = spec.limits;
	limits.set(Limits::log_max_eqs, 9).set(Limits::reserved_uars, 1).set(Limits::log_max_pds, 23);
	limits.set(Limits::log_reserved_mpts, 4)
		.set(Limits::log_reserved_mtts, 4)
		.set(Limits::log_min_page_size, 12);
	limits.set(Limits::memory_flags, 0xcc0).set(Limits::reserved_lkey, 0x500);
	return make(slot, spec, variants);
}

} // namespace ridge::model::connectx
