# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# `make rpm` builds this in the source tree. The provider is built only if RDMA_CORE_SRC is set.
%bcond_with provider
%global debug_package %{nil}
%global __brp_python_bytecompile %{nil}
# The provider steps aside in another rdma-core, so it must not hold an upgrade back.
%global __requires_exclude IBVERBS_PRIVATE
%global dkms_source /usr/src/ridge-%{dkms_version}

Name:           ridge
Version:        %{ridge_version}
Release:        1%{?dist}
Summary:        RDMA driver for Mellanox ConnectX and InfiniHost cards
License:        GPL-2.0-only OR BSD-2-Clause
BuildRequires:  gcc-c++ make python3 rdma-core-devel
# An older DKMS fails a kernel's installation if Ridge's build fails.
Requires:       dkms >= 3.2.2
Requires:       gcc-c++ iproute kmod make python3 rdma-core

%description
Ridge drives ConnectX, ConnectX-2, ConnectX-3 and InfiniHost cards on
InfiniBand. DKMS builds its module for each kernel. Installing it takes no
card from the stock driver; ridgectl does that.

%build
%make_build BUILD=build/rpm/objects build/rpm/objects/bin/ridge-datacheck %{?with_provider:provider}

%install
make BUILD=build/rpm/objects DESTDIR='%{buildroot}' PREFIX=/usr install-dkms install-ridgectl \
    %{?with_provider:install-provider}
# Debian's kernel hooks.
rm -r '%{buildroot}/etc/kernel'

# After the old package has gone, since both have one name in DKMS.
%posttrans
dkms remove --all ridge/%{dkms_version} >/dev/null 2>&1
dkms add ridge/%{dkms_version}
for headers in /lib/modules/*/build; do
    %{dkms_source}/kernel-hook "$(basename "$(dirname "$headers")")"
done
ridgectl refresh || :

%triggerin -- libibverbs
ridgectl refresh || :

%preun
if [ "$1" = 0 ]; then
    ridgectl forget --keep-list
    dkms remove --all ridge/%{dkms_version} || :
fi

%files
%{dkms_source}
/usr/bin/ridgectl
/usr/lib/ridge
/usr/lib/systemd/system/ridge*.service
/usr/lib/systemd/system/*.wants/ridge*.service
/usr/lib/udev/rules.d/76-ridge.rules
/usr/share/bash-completion/completions/ridgectl
/usr/share/man/man8/ridgectl.8*
