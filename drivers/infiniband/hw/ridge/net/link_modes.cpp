// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The card's link modes, as ethtool names them.
#include "net/ethtool.hpp"

namespace ridge::net {
namespace {

using eth::Ptys;
using Bit = ethtool_link_mode_bit_indices;
namespace mode = eth::link_mode;

struct LinkMode {
	u32 mask;
	Bit bit;
	u32 megabits;
	u8 connector;
};

constexpr LinkMode link_modes[] = {
	{mode::tx_100m, ETHTOOL_LINK_MODE_100baseT_Full_BIT, 100, PORT_TP},
	{mode::t_1g, ETHTOOL_LINK_MODE_1000baseT_Full_BIT, 1000, PORT_TP},
	{mode::t_10g, ETHTOOL_LINK_MODE_10000baseT_Full_BIT, 10'000, PORT_TP},
	{mode::sgmii_1g, ETHTOOL_LINK_MODE_1000baseX_Full_BIT, 1000, PORT_FIBRE},
	{mode::sr_10g, ETHTOOL_LINK_MODE_10000baseSR_Full_BIT, 10'000, PORT_FIBRE},
	{mode::sr4_40g, ETHTOOL_LINK_MODE_40000baseSR4_Full_BIT, 40'000, PORT_FIBRE},
	{mode::sr4_56g, ETHTOOL_LINK_MODE_56000baseSR4_Full_BIT, 56'000, PORT_FIBRE},
	{mode::cr_10g, ETHTOOL_LINK_MODE_10000baseCR_Full_BIT, 10'000, PORT_DA},
	{mode::cr4_40g, ETHTOOL_LINK_MODE_40000baseCR4_Full_BIT, 40'000, PORT_DA},
	{mode::cr4_56g, ETHTOOL_LINK_MODE_56000baseCR4_Full_BIT, 56'000, PORT_DA},
	{mode::kx_1g, ETHTOOL_LINK_MODE_1000baseKX_Full_BIT, 1000, PORT_NONE},
	{mode::cx4_10g | mode::kx4_10g, ETHTOOL_LINK_MODE_10000baseKX4_Full_BIT, 10'000, PORT_NONE},
	{mode::kr_10g, ETHTOOL_LINK_MODE_10000baseKR_Full_BIT, 10'000, PORT_NONE},
	{mode::kr2_20g, ETHTOOL_LINK_MODE_20000baseKR2_Full_BIT, 20'000, PORT_NONE},
	{mode::kr4_40g, ETHTOOL_LINK_MODE_40000baseKR4_Full_BIT, 40'000, PORT_NONE},
	{mode::kr4_56g, ETHTOOL_LINK_MODE_56000baseKR4_Full_BIT, 56'000, PORT_NONE},
};

constexpr u32 bits_per_word = 8 * sizeof(unsigned long);

void set(unsigned long *bitmap, Bit bit, bool value = true)
{
	bitmap[bit / bits_per_word] |= static_cast<unsigned long>(value) << bit % bits_per_word;
}

bool is_set(const unsigned long *bitmap, Bit bit)
{
	return bitmap[bit / bits_per_word] >> bit % bits_per_word & 1;
}

void describe_modes(const Ptys &modes, ethtool_link_ksettings &link)
{
	const u32 telling = modes.get(Ptys::running) ? modes.get(Ptys::running) : modes.get(Ptys::supported);
	link.base.port = PORT_OTHER;
	for (const LinkMode &each : link_modes) {
		set(link.link_modes.supported, each.bit, modes.get(Ptys::supported) & each.mask);
		set(link.link_modes.advertising, each.bit, modes.get(Ptys::allowed) & each.mask);
		set(link.link_modes.lp_advertising, each.bit, modes.get(Ptys::partner) & each.mask);
		if (link.base.port == PORT_OTHER && (telling & each.mask))
			link.base.port = each.connector;
	}
}

// Older firmware does not tell its modes. Those cards are for 10 GbE.
void guess_modes(const Link &found, ethtool_link_ksettings &link)
{
	constexpr u8 last_optical = 12;
	set(link.link_modes.supported, ETHTOOL_LINK_MODE_10000baseT_Full_BIT);
	set(link.link_modes.advertising, ETHTOOL_LINK_MODE_10000baseT_Full_BIT);
	link.base.port = found.transceiver > 0 && found.transceiver <= last_optical ? PORT_FIBRE : PORT_TP;
}

} // namespace

Status read_link_modes(const Interface &interface, ethtool_link_ksettings &link)
{
	EthernetPort &port = *TRY(interface.port());
	const Link found = TRY(port.link());
	auto &bitmaps = link.link_modes;
	bitmaps = {};
	if (auto modes = interface.can().has_link_modes ? port.link_modes() : Error{EOPNOTSUPP}) {
		describe_modes(*modes, link);
		set(bitmaps.supported, ETHTOOL_LINK_MODE_Autoneg_BIT, found.negotiates);
		set(bitmaps.advertising, ETHTOOL_LINK_MODE_Autoneg_BIT, found.negotiates);
		set(bitmaps.lp_advertising, ETHTOOL_LINK_MODE_Autoneg_BIT, found.has_negotiated);
		link.base.autoneg = found.has_negotiated ? AUTONEG_ENABLE : AUTONEG_DISABLE;
	} else {
		guess_modes(found, link);
	}

	const Pause &pause = interface.pause();
	set(bitmaps.supported, ETHTOOL_LINK_MODE_Pause_BIT);
	set(bitmaps.supported, ETHTOOL_LINK_MODE_Asym_Pause_BIT);
	set(bitmaps.advertising, ETHTOOL_LINK_MODE_Pause_BIT, pause.obeys);
	set(bitmaps.advertising, ETHTOOL_LINK_MODE_Asym_Pause_BIT, pause.obeys != pause.sends);
	const bool is_known = found.megabits > 0 && netif_carrier_ok(&interface.netdev());
	link.base.speed = is_known ? found.megabits : static_cast<u32>(SPEED_UNKNOWN);
	link.base.duplex = is_known ? DUPLEX_FULL : DUPLEX_UNKNOWN;
	return {};
}

// A speed is forced by allowing no other. Only at 1 GbE can the card do without negotiating.
Status change_link_modes(Interface &interface, const ethtool_link_ksettings &link)
{
	TRY(require(interface.can().has_link_modes, EOPNOTSUPP));
	TRY(require(link.base.duplex != DUPLEX_HALF));
	const Ptys now = TRY(TRY(interface.port())->link_modes());
	const bool is_forced = link.base.autoneg == AUTONEG_DISABLE;
	LinkChoice wanted{};
	for (const LinkMode &each : link_modes)
		if (is_forced ? each.megabits == link.base.speed
			      : is_set(link.link_modes.advertising, each.bit))
			wanted.modes |= each.mask & now.get(Ptys::supported);
	TRY(require(wanted.modes != 0));
	wanted.skips_negotiation = is_forced && (wanted.modes & (mode::sgmii_1g | mode::kx_1g)) &&
				   now.get(Ptys::can_skip_negotiation);

	const bool is_so = wanted == LinkChoice{now.get(Ptys::allowed), now.get(Ptys::skip_negotiation)};
	return is_so ? Status{} : interface.change(wanted);
}

} // namespace ridge::net
