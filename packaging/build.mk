# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# `make deb` and `make rpm`, and for other distributions `make install` and `make uninstall` [DESTDIR=...] [PREFIX=...].

VERSION := $(shell sed -n 's/^VERSION = "\(.*\)"/\1/p' userspace/ridgectl/__init__.py)
PREFIX ?= /usr/local
SOAK_PACKAGES += build-essential debhelper dkms git

# A path may hold any character, so it reaches the shell only in these forms, and never make's word functions.
quoted = '$(subst ','\'',$(1))'
STAGE = $(call quoted,$(DESTDIR))
STAGED_PREFIX = $(call quoted,$(DESTDIR)$(PREFIX))
RIDGE_LIB = $(STAGED_PREFIX)/lib/ridge
RIDGECTL = $(STAGED_PREFIX)/bin/ridgectl
DKMS_SOURCE = $(STAGE)/usr/src/ridge-$(VERSION)
# PREFIX as systemd reads it, and then as sed's replacement.
UNIT_PREFIX = $$(printf %s $(call quoted,$(PREFIX)) | sed 's/%/%%/g; s/ /\\x20/g; s/[\\&|]/\\&/g')
PROVIDER_RELEASE = $$(sed -n 's/.*RDMA_CORE_RELEASE "\(.*\)"/\1/p' $(BUILD)/provider/include/config.h)
# Staged under DESTDIR, nothing may act on this machine.
ON_LIVE_SYSTEM = $(if $(DESTDIR),@true ||)

# SOURCE:PLACE, for the files of ridgectl that lie outside its own folder.
RIDGECTL_FILES := \
	userspace/ridgectl/ridgectl.8:share/man/man8/ridgectl.8 \
	userspace/ridgectl/completion.bash:share/bash-completion/completions/ridgectl \
	userspace/ridgectl/ridge.rules:lib/udev/rules.d/76-ridge.rules \
	userspace/ridgectl/ridge.service:lib/systemd/system/ridge.service \
	userspace/ridgectl/ridge-booted.service:lib/systemd/system/ridge-booted.service
BOOT_LINKS := $(addprefix lib/systemd/system/,sysinit.target.wants/ridge.service \
	multi-user.target.wants/ridge-booted.service)
KERNEL_HOOKS := etc/kernel/postinst.d/dkms-ridge etc/kernel/header_postinst.d/dkms-ridge

.PHONY: deb rpm install install-module install-dkms install-provider install-ridgectl install-model uninstall \
	check-places test-install test-kernels

deb:
	@packaging/make-deb "$$(packaging/version)"

rpm:
	rpmbuild -bb --build-in-place --define "_topdir $$PWD/build/rpm" --define "dkms_version $(VERSION)" \
		--define "ridge_version $$(packaging/version)" $(if $(RDMA_CORE_SRC),--with provider) $(RPMBUILD_FLAGS) \
		packaging/ridge.spec

install: install-module install-provider install-ridgectl install-model

install-module install-dkms install-provider install-ridgectl install-model uninstall: check-places

# Not every shell expands a ~ after an equals sign.
check-places:
	@case $(call quoted,$(PREFIX)) in /* | '') ;; *) echo "PREFIX must begin with /." >&2; exit 2 ;; esac
	@case $(STAGE) in [~-]*) echo "DESTDIR must not begin with ~ or -." >&2; exit 2 ;; esac

install-module: module
	install -Dm 644 $(MODULE_DIR)/ib_ridge.ko $(STAGE)/lib/modules/$(KERNEL_RELEASE)/updates/ib_ridge.ko
	$(ON_LIVE_SYSTEM) depmod $(KERNEL_RELEASE)

install-dkms:
	for file in Kbuild scripts/bindgen.py $$(find drivers include -type f ! -name build.mk); do \
		install -Dm 644 $$file $(DKMS_SOURCE)/$$file || exit; \
	done
	install packaging/check-kernel packaging/dkms-build packaging/kernel-hook $(DKMS_SOURCE)
	install -m 644 packaging/dkms.conf $(DKMS_SOURCE)
	sed -i 's/#MODULE_VERSION#/$(VERSION)/' $(DKMS_SOURCE)/dkms.conf $(DKMS_SOURCE)/kernel-hook
	for hook in $(KERNEL_HOOKS); do \
		install -d $(STAGE)/$${hook%/*} && ln -sf /usr/src/ridge-$(VERSION)/kernel-hook $(STAGE)/$$hook || exit; \
	done

# The folder's name tells ridgectl which libibverbs may load it. Without one, the stock provider serves.
install-provider: provider
	for library in $(BUILD)/provider/libridge-*.so; do \
		[ ! -e $$library ] || install -Dm 644 -t $(RIDGE_LIB)/rdma-core-$(PROVIDER_RELEASE) $$library; \
	done
	$(ON_LIVE_SYSTEM) test ! -x $(RIDGECTL) || $(RIDGECTL) refresh

install-ridgectl: $(BUILD)/bin/ridge-datacheck
	install -Dm 644 -t $(RIDGE_LIB)/ridgectl userspace/ridgectl/*.py include/ridge/hw/products.hpp
	install userspace/ridgectl/ridgectl $(RIDGE_LIB)/ridgectl
	install $(BUILD)/bin/ridge-datacheck packaging/check-kernel $(RIDGE_LIB)
	for pair in $(RIDGECTL_FILES); do \
		install -Dm 644 $${pair%:*} $(STAGED_PREFIX)/$${pair#*:} || exit; \
	done
	sed -i "s|@PREFIX@|$(UNIT_PREFIX)|" $(STAGED_PREFIX)/lib/systemd/system/ridge.service
	install -d $(STAGED_PREFIX)/bin
	ln -sf ../lib/ridge/ridgectl/ridgectl $(RIDGECTL)
	for link in $(BOOT_LINKS); do \
		install -d $(STAGED_PREFIX)/$${link%/*} && ln -sf ../$${link##*/} $(STAGED_PREFIX)/$$link || exit; \
	done

install-model: model
	install -Dt $(STAGED_PREFIX)/bin $(BUILD)/bin/ridge-model
	install -Dm 644 -t $(STAGED_PREFIX)/share/man/man1 packaging/ridge-model.1

uninstall:
	$(ON_LIVE_SYSTEM) test ! -x $(RIDGECTL) || $(RIDGECTL) forget --keep-list
	$(ON_LIVE_SYSTEM) test ! -d /var/lib/dkms/ridge/$(VERSION) || dkms remove --all ridge/$(VERSION)
	for module in $(STAGE)/lib/modules/*/updates/ib_ridge.ko; do \
		[ -e "$$module" ] || continue; \
		rm "$$module" && $(if $(DESTDIR),:,depmod) "$$(basename "$${module%/updates/*}")" || exit; \
	done
	rm -rf $(RIDGE_LIB) $(DKMS_SOURCE)
	for hook in $(KERNEL_HOOKS); do rm -f $(STAGE)/$$hook || exit; done
	for file in bin/ridgectl bin/ridge-model share/man/man1/ridge-model.1 $(BOOT_LINKS) $(RIDGECTL_FILES); do \
		rm -f $(STAGED_PREFIX)/$${file#*:} || exit; \
	done

# Each takes many minutes and a gigabyte of packages, so neither is part of `make soak`.
RELEASES ?= 12 13 sid
test-install:
	@PYTHONPATH=scripts python3 -Bm ridgelab.disk $(RELEASES)
	@scripts/lab exec --test-tools --build model,lab-programs --env 'RELEASES=$(RELEASES)' -- \
		python3 -Bm pytest userspace/tests/packaging/check_install.py

test-kernels:
	@scripts/lab setup --kernel 6.1
	@scripts/lab setup --kernel latest
	@for pages in 4k 64k; do \
		scripts/lab exec --test-tools --kernel arm64-$$pages --build module,arm64-tests -- true || exit; \
	done
	@scripts/lab exec --test-tools --package dkms --build model,provider,guest-programs -- \
		python3 -Bm pytest userspace/tests/packaging/check_kernels.py userspace/tests/packaging/check_arm64.py $(PYTEST_FLAGS)
