// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/infinihost/models.hpp"

#include "model/firmware/port_variants.hpp"
#include "model/firmware/settings.hpp"
#include "model/infinihost/arbel.hpp"
#include "model/infinihost/tavor.hpp"

namespace ridge::model::infinihost {

namespace {

using Firmware = ih::FirmwareInfo;
using Limits = ih::DeviceLimits;

void set_limits(hw::DeviceLimits &limits)
{
	limits.set(Limits::log_max_qps, 24).set(Limits::log_reserved_qps, 10).set(Limits::qp_entry_size, 256);
	limits.set(Limits::log_max_cqs, 24).set(Limits::log_reserved_cqs, 7).set(Limits::cq_entry_size, 64);
	limits.set(Limits::log_max_srqs, 10)
		.set(Limits::log_reserved_srqs, 6)
		.set(Limits::srq_entry_size, 32);
	limits.set(Limits::log_max_eqs, 6).set(Limits::log_reserved_eqs, 0).set(Limits::eq_entry_size, 64);
	limits.set(Limits::log_max_mpts, 24)
		.set(Limits::log_reserved_mpts, 4)
		.set(Limits::log_reserved_mtts, 4);
	limits.set(Limits::log_max_region_size, 64).set(Limits::log_max_mtt_segments, 32);
	limits.set(Limits::log_max_groups, 13).set(Limits::log_max_group_members, 8);
	limits.set(Limits::log_max_cq_size, 17).set(Limits::log_min_page_size, 12).set(Limits::ack_delay, 15);
	limits.set(Limits::log_max_initiator_reads, 7).set(Limits::log_max_responder_reads, 7);
	limits.set(Limits::reserved_uars, 1)
		.set(Limits::log_uar_megabytes, 3)
		.set(Limits::uar_scratch_entry_size, 32);
	// No log shows these. They are taken to be a QP's, and iPXE needs them to be above 0.
	limits.set(Limits::eec_entry_size, 256).set(Limits::extended_eec_entry_size, 32);
	limits.set(Limits::max_mtu, 4).set(Limits::max_width, 3).set(Limits::flags, 0x00370347);
}

struct Product {
	u16 device_id;
	u8 revision;
	const char *description;
	const char *board_id;
	std::array<u16, 3> firmware;
	u8 ports = 2;
	u8 data_vls = 8;
};

CardSpec family(const Slot &slot, const Product &product, LinkSpeed speed, const Variants &variants)
{
	CardSpec spec;
	spec.pci = {.device_id = product.device_id,
		    .revision = product.revision,
		    .msix_capability = 0x84,
		    .msix_vectors = 32,
		    .msix_table = 0x82000,
		    .msix_pending = 0x82200};
	spec.node = {.guid = slot.guid(),
		     .device_id = product.device_id,
		     .revision = product.revision,
		     .description = std::string{product.description} + " Mellanox Technologies",
		     .ports = product.ports,
		     .speed = speed,
		     .data_vls = product.data_vls,
		     .capability_mask = 0x02510a68};
	spec.pci.narrow_link = variants.contains("narrow-pcie");
	apply_port_variants(spec.node, variants);
	spec.board_id = product.board_id;
	spec.interrupt_pin = 47;

	const auto [major, minor, subminor] = product.firmware;
	spec.firmware.set(Firmware::major, major)
		.set(Firmware::minor, minor)
		.set(Firmware::subminor, subminor);
	spec.firmware.set(Firmware::error_buffer, 0x82a50).set(Firmware::error_buffer_dwords, 16);
	set_limits(spec.limits);
	spec.limits.set(Limits::ports, product.ports).set(Limits::max_vls, product.data_vls);
	spec.limits.set(Limits::log_max_gids, std::countr_zero(spec.node.guids))
		.set(Limits::log_max_pkeys, std::countr_zero(spec.node.pkeys));
	return spec;
}

CardSpec mem_free(const Slot &slot, const Product &product, const Variants &variants)
{
	CardSpec spec = family(slot, product, LinkSpeed::ddr, variants);
	spec.limits.set(Limits::ipoib_checksum, variants.contains("checksums"));
	spec.firmware.set(Firmware::area_pages, 1284).set(Firmware::log_max_commands, 4);
	spec.firmware.set(Firmware::interrupt_clear, 0xf00d8).set(Firmware::eq_arm, 0x61748);
	spec.firmware.set(Firmware::eq_indices, 0x72000);

	hw::DeviceLimits &limits = spec.limits;
	limits.set(Limits::log_max_qp_size, 14).set(Limits::log_max_srq_size, 14);
	limits.set(Limits::max_send_entries, 30).set(Limits::max_send_wqe_size, 496);
	limits.set(Limits::max_receive_entries, 30).set(Limits::max_receive_wqe_size, 496);
	limits.set(Limits::log_max_pds, 23)
		.set(Limits::reserved_pds, 4)
		.set(Limits::alternate_entry_size, 64);
	limits.set(Limits::mpt_entry_size, 64)
		.set(Limits::mtt_entry_size, 8)
		.set(Limits::max_icm_size, 523264ULL << 20);
	apply_settings(spec, variants);
	return spec;
}

CardSpec with_ddr(const Slot &slot, const Product &product, const Variants &variants)
{
	CardSpec spec = family(slot, product, LinkSpeed::sdr, variants);
	spec.pci.ddr_bar_size = variants.contains("hidden-ddr") ? 0 : Ddr::size;
	spec.firmware.set(Firmware::log_max_commands, 6);

	hw::DeviceLimits &limits = spec.limits;
	limits.set(Limits::log_max_qp_size, 16).set(Limits::log_max_srq_size, 16);
	limits.set(Limits::max_send_entries, 59).set(Limits::max_send_wqe_size, 1008);
	limits.set(Limits::log_max_pds, 24).set(Limits::alternate_entry_size, 32);
	limits.set(Limits::log_max_address_vectors, 24);
	apply_settings(spec, variants);
	return spec;
}

} // namespace

std::unique_ptr<Card> make_sinai(const Slot &slot, const Variants &variants)
{
	const Product product{0x6274, 0xa0, "MT25204 InfiniHostLx", "MT_03B0140001", {1, 2, 0}, 1, 4};
	return std::make_unique<Arbel>(slot, mem_free(slot, product, variants), Arbel::Traits{.sinai = true});
}

std::unique_ptr<Card> make_arbel(const Slot &slot, const Variants &variants)
{
	const Product product{0x6282, 0xa0, "MT25218 InfiniHostEx", "MT_0150000001", {5, 1, 400}};
	return std::make_unique<Arbel>(slot, mem_free(slot, product, variants),
				       Arbel::Traits{.local_memory = variants.contains("local-memory")});
}

std::unique_ptr<Card> make_arbel_compat(const Slot &slot, const Variants &variants)
{
	const Product product{0x6278, 0xa0, "MT25208 InfiniHostEx", "MT_00A0000001", {4, 8, 930}};
	return std::make_unique<Tavor>(slot, with_ddr(slot, product, variants));
}

std::unique_ptr<Card> make_tavor(const Slot &slot, const Variants &variants)
{
	CardSpec spec =
		with_ddr(slot, {0x5a44, 0xa1, "MT23108 InfiniHost", "MT_0030000001", {3, 5, 0}}, variants);
	spec.pci.interface = pci::Interface::pci_x;
	spec.pci.msix_capability = 0x40;
	return std::make_unique<Tavor>(slot, spec);
}

} // namespace ridge::model::infinihost
