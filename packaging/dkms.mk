# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# How DKMS builds the module, in its copy of the source.

.PHONY: module
module:
	@./check-kernel $(KDIR)
	$(MAKE) -C $(KDIR) M=$(CURDIR) modules
