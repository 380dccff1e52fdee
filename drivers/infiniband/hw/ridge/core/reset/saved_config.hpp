// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The configuration space that a chip reset wipes, and the order in which it is put back (rule 1).
#pragma once

#include <array>

#include "runtime/pci.hpp"
#include "runtime/wait.hpp"

namespace ridge::inline core {

class SavedConfig {
public:
	// `bridge` is the card's own PCI-X bridge, if it has one. Both must outlive this.
	Status save(ConfigSpace &function, ConfigSpace *bridge);

	// Waits for the card to answer again, and restores it. Call it once the reset's quiet time is over.
	Status restore(Milliseconds limit) const;

private:
	// The writes that restore one function, in order.
	class Script {
	public:
		void begin(ConfigSpace &space);
		void add_dword(u32 offset) { add(offset, false); }
		void add_word(u32 offset) { add(offset, true); }
		void add_header();

		bool is_used() const { return space_ != nullptr; }
		bool answers() const { return space_->read(PCI_VENDOR_ID) != ~0U; }
		Status replay() const;

	private:
		struct Step {
			u32 offset;
			u32 value;
			bool is_word;
		};
		static constexpr std::size_t max_capability_steps = 3;

		void add(u32 offset, bool is_word);

		ConfigSpace *space_ = nullptr;
		std::array<Step, PCI_STD_HEADER_SIZEOF / sizeof(u32) + max_capability_steps> steps_{};
		std::size_t count_ = 0;
	};

	Script function_;
	Script bridge_;
};

} // namespace ridge::inline core
