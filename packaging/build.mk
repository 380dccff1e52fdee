# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# `make deb`, and for other distributions `make install` and `make uninstall` [DESTDIR=...] [PREFIX=...].

VERSION := $(shell sed -n 's/^VERSION = "\(.*\)"/\1/p' userspace/ridgectl/__init__.py)
PREFIX ?= /usr/local

RIDGE_LIB = $(DESTDIR)$(PREFIX)/lib/ridge
DKMS_SOURCE = $(DESTDIR)/usr/src/ridge-$(VERSION)
PROVIDER_RELEASE = $$(sed -n 's/.*RDMA_CORE_RELEASE "\(.*\)"/\1/p' $(BUILD)/provider/include/config.h)
# Staged under DESTDIR, nothing may act on this machine.
ON_LIVE_SYSTEM = $(if $(DESTDIR),@true ||)

# SOURCE:PLACE, for the files of ridgectl that lie outside its own folder.
RIDGECTL_FILES := \
	userspace/ridgectl/ridgectl.8:share/man/man8/ridgectl.8 \
	userspace/ridgectl/completion.bash:share/bash-completion/completions/ridgectl \
	userspace/ridgectl/ridge.rules:lib/udev/rules.d/76-ridge.rules \
	userspace/ridgectl/ridge.service:lib/systemd/system/ridge.service
BOOT_LINK := lib/systemd/system/sysinit.target.wants/ridge.service

.PHONY: deb install install-module install-dkms install-provider install-ridgectl install-model uninstall \
	test-install test-kernels

deb:
	@packaging/make-deb $(VERSION)

install: install-module install-provider install-ridgectl install-model

install-module: module
	install -Dm 644 $(MODULE_DIR)/ib_ridge.ko $(DESTDIR)/lib/modules/$(KERNEL_RELEASE)/updates/ib_ridge.ko
	$(ON_LIVE_SYSTEM) depmod $(KERNEL_RELEASE)

install-dkms:
	for file in Kbuild scripts/bindgen.py $$(find drivers include -type f ! -name build.mk); do \
		install -Dm 644 $$file $(DKMS_SOURCE)/$$file || exit; \
	done
	install -m 644 packaging/dkms.mk $(DKMS_SOURCE)
	install packaging/check-kernel $(DKMS_SOURCE)
	sed 's/#MODULE_VERSION#/$(VERSION)/' packaging/dkms.conf >$(DKMS_SOURCE)/dkms.conf
	chmod 644 $(DKMS_SOURCE)/dkms.conf

# The folder's name tells ridgectl which libibverbs may load it. Without one, the stock provider serves.
install-provider: provider
	for library in $(BUILD)/provider/libridge-*.so; do \
		[ ! -e $$library ] || install -Dm 644 -t $(RIDGE_LIB)/rdma-core-$(PROVIDER_RELEASE) $$library; \
	done
	$(ON_LIVE_SYSTEM) test ! -x $(PREFIX)/bin/ridgectl || $(PREFIX)/bin/ridgectl refresh

install-ridgectl: $(BUILD)/bin/ridge-datacheck
	install -Dm 644 -t $(RIDGE_LIB)/ridgectl userspace/ridgectl/*.py
	install userspace/ridgectl/ridgectl $(RIDGE_LIB)/ridgectl
	install $< packaging/check-kernel $(RIDGE_LIB)
	for pair in $(RIDGECTL_FILES); do \
		install -Dm 644 $${pair%:*} $(DESTDIR)$(PREFIX)/$${pair#*:} || exit; \
	done
	sed -i 's|@PREFIX@|$(PREFIX)|' $(DESTDIR)$(PREFIX)/lib/systemd/system/ridge.service
	install -d $(DESTDIR)$(PREFIX)/bin $(dir $(DESTDIR)$(PREFIX)/$(BOOT_LINK))
	ln -sf ../lib/ridge/ridgectl/ridgectl $(DESTDIR)$(PREFIX)/bin/ridgectl
	ln -sf ../ridge.service $(DESTDIR)$(PREFIX)/$(BOOT_LINK)

install-model: model
	install -Dt $(DESTDIR)$(PREFIX)/bin $(BUILD)/bin/ridge-model
	install -Dm 644 -t $(DESTDIR)$(PREFIX)/share/man/man1 packaging/ridge-model.1

uninstall:
	$(ON_LIVE_SYSTEM) test ! -x $(PREFIX)/bin/ridgectl || $(PREFIX)/bin/ridgectl forget
	$(ON_LIVE_SYSTEM) test ! -d /var/lib/dkms/ridge/$(VERSION) || dkms remove --all ridge/$(VERSION)
	for module in $(DESTDIR)/lib/modules/*/updates/ib_ridge.ko; do \
		[ -e $$module ] || continue; \
		rm $$module && $(if $(DESTDIR),:,depmod) $$(basename $${module%/updates/*}) || exit; \
	done
	rm -rf $(RIDGE_LIB) $(DKMS_SOURCE)
	rm -f $(addprefix $(DESTDIR)$(PREFIX)/,bin/ridgectl bin/ridge-model share/man/man1/ridge-model.1 \
		$(BOOT_LINK) $(foreach pair,$(RIDGECTL_FILES),$(lastword $(subst :, ,$(pair)))))

# Each takes many minutes and a gigabyte of packages, so neither is part of `make soak`.
test-install:
	@packaging/make-deb $(VERSION) lab
	@PYTHONPATH=scripts python3 -Bm ridgelab.disk
	@scripts/lab exec --test-tools --build model -- python3 -Bm pytest userspace/tests/packaging/check_install.py

test-kernels:
	@scripts/lab setup --kernel 6.1
	@scripts/lab setup --kernel latest
	@PYTHONPATH=scripts python3 -Bm ridgelab.arm64
	@scripts/lab exec --test-tools --package dkms --build model,provider,guest-programs -- \
		python3 -Bm pytest userspace/tests/packaging/check_kernels.py $(PYTEST_FLAGS)
