# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# `make module [KDIR=...] [C=2]`. Kbuild writes beside its M= folder, so that folder is in $(BUILD).

KERNEL_RELEASE = $(shell sed -n 's/^.define UTS_RELEASE "\(.*\)"/\1/p' $(KDIR)/include/generated/utsrelease.h 2>/dev/null)
MODULE_DIR = $(abspath $(BUILD))/module/$(KERNEL_RELEASE)

.PHONY: module-folder

module-folder:
	@packaging/check-kernel $(KDIR)
	@mkdir -p $(MODULE_DIR)
	@echo 'include $(CURDIR)/Kbuild' >$(MODULE_DIR)/Kbuild

module: module-folder
	$(MAKE) -C $(KDIR) M=$(MODULE_DIR) modules
