// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/reset/saved_config.hpp"

#include "ridge/hw/registers.hpp"

namespace ridge::inline core {
namespace {

// In a bridge's PCI-X capability.
constexpr u32 upstream_split_control = 0x8;
constexpr u32 downstream_split_control = 0xc;

} // namespace

Status SavedConfig::save(ConfigSpace &function, ConfigSpace *bridge)
{
	if (bridge) {
		const u32 pci_x = bridge->find_capability(PCI_CAP_ID_PCIX);
		TRY(require(pci_x != 0, ENODEV));
		bridge_.begin(*bridge);
		bridge_.add_dword(pci_x + upstream_split_control);
		bridge_.add_dword(pci_x + downstream_split_control);
		bridge_.add_header();
	}

	function_.begin(function);
	if (const u32 pci_x = function.find_capability(PCI_CAP_ID_PCIX))
		function_.add_dword(pci_x);
	if (const u32 express = function.find_capability(PCI_CAP_ID_EXP)) {
		function_.add_word(express + PCI_EXP_DEVCTL);
		function_.add_word(express + PCI_EXP_LNKCTL);
	}
	function_.add_header();
	return require(function_.answers(), ENODEV);
}

// Until the bridge has its bus numbers back, nothing behind it can be reached.
Status SavedConfig::restore(Milliseconds limit) const
{
	const Script &outermost = bridge_.is_used() ? bridge_ : function_;
	TRY(poll_until(limit, [&] { return outermost.answers(); }));
	TRY(bridge_.replay());
	return function_.replay();
}

void SavedConfig::Script::begin(ConfigSpace &space)
{
	space_ = &space;
	count_ = 0;
}

// The command register comes last, so that nothing is decoded before the BARs are right.
void SavedConfig::Script::add_header()
{
	for (u32 offset = 0; offset < PCI_STD_HEADER_SIZEOF; offset += sizeof(u32))
		if (offset != PCI_COMMAND)
			add_dword(offset);
	add_dword(PCI_COMMAND);
}

void SavedConfig::Script::add(u32 offset, bool is_word)
{
	if (!hw::is_config_gateway(offset))
		steps_[count_++] = {offset, space_->read(offset), is_word};
}

Status SavedConfig::Script::replay() const
{
	for (const Step &step : std::span{steps_}.first(count_))
		TRY(step.is_word ? space_->write_word(step.offset, static_cast<u16>(step.value))
				 : space_->write(step.offset, step.value));
	return {};
}

} // namespace ridge::inline core
