// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What has been made to go wrong with a function or its slot.
#pragma once

namespace ridge::model::pci {

struct Ailments {
	bool gone = false;	  // every read gives all ones, and writes are lost
	bool unreadable = false;  // only reads of the BARs give all ones, until a reset
	bool fails_reset = false; // a reset that software starts leaves it gone
	bool loses_msix = false;
	bool loses_intx = false;
	bool left_running = false; // by a kernel that crashed, until software resets it
};

} // namespace ridge::model::pci
