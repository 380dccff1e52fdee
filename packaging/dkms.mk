# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# How DKMS builds the module, in its copy of the source. A later kernel's new warning must not cost the module.

.PHONY: module
module:
	@./check-kernel $(KDIR)
	$(MAKE) -C $(KDIR) M=$(CURDIR) RIDGE_WERROR= modules
