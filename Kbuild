# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Builds ib_ridge.ko, and ib_ridge_kunit.ko if the kernel has KUnit. Sources are found beside this file
# and objects go to M=, which may be another folder whose Kbuild only includes this one.
root := $(patsubst %/,%,$(dir $(abspath $(lastword $(MAKEFILE_LIST)))))
driver := drivers/infiniband/hw/ridge

objects-in = $(patsubst $(root)/%.$(1),%.o,$(sort $(wildcard $(addprefix $(root)/,$(2:%=%/*.$(1))))))

runtime-c := $(filter-out %bindings.o,$(call objects-in,c,$(driver)/runtime $(driver)/core/*))
driver-c := $(call objects-in,c,$(addprefix $(driver)/,rdma device))
kunit-c := kunit/support.o
core-cxx := $(call objects-in,cpp,$(addprefix $(driver)/,runtime core core/*))
driver-cxx := $(call objects-in,cpp,$(addprefix $(driver)/,chips chips/* net rdma rdma/* device))
kunit-cxx := $(call objects-in,cpp,kunit)

obj-m := ib_ridge.o
ib_ridge-y := $(runtime-c) $(driver-c) $(core-cxx) $(driver-cxx)

binding-list := $(driver)/runtime/bindings.c

# DKMS has the source without its tests.
has-tests := $(wildcard $(root)/kunit)
ifneq ($(and $(CONFIG_KUNIT),$(has-tests)),)
binding-list := kunit/bindings.c
obj-m += ib_ridge_kunit.o
ib_ridge_kunit-y := $(runtime-c) $(kunit-c) $(core-cxx) $(kunit-cxx)
endif

# The lab's tests of kernel consumers, and its benchmark of network drivers.
ifneq ($(and $(RIDGE_TEST_MODULES),$(has-tests)),)
consumer-c := $(call objects-in,c,kunit/consumer)
obj-m += ridge_consumer.o ridge_frame_cost.o
ridge_consumer-y := $(consumer-c)
ridge_frame_cost-y := $(call objects-in,c,kunit/frame_cost)
endif

# The wrappers' prototypes are generated, for C++ alone.
ccflags-y += -I$(root)/$(driver) $(RIDGE_WERROR) -Wno-missing-prototypes -Wno-missing-declarations
# Distributions backport the network side's changes, so the headers are asked, and not the version.
have = $(if $(shell grep -slw $(2) $(srctree)/include/$(1)),-DHAVE_$(2))
network-features := $(call have,net/devlink.h,devlink_port_ops) \
	$(call have,linux/ethtool.h,ethtool_rxfh_param) $(call have,linux/ethtool.h,ethtool_rxfh_fields) \
	$(call have,linux/ethtool.h,kernel_ethtool_ts_info) $(call have,linux/netdevice.h,ndo_hwtstamp_set) \
	$(call have,linux/netdevice.h,netif_queue_set_napi) $(call have,net/netdev_queues.h,netdev_stat_ops) \
	$(call have,net/page_pool/types.h,page_pool_params_slow) $(call have,net/xdp.h,xdp_set_features_flag) \
	$(call have,net/udp_tunnel.h,UDP_TUNNEL_NIC_INFO_MAY_SLEEP)
ccflags-y += $(network-features)
# sparse has no __has_include, and checks only against a kernel that has the newer headers.
CHECKFLAGS += -Wno-decl -Wsparse-error '-D__has_include(header)=1'
ldflags-y += -T $(root)/$(driver)/runtime/sections.lds

$(addprefix $(obj)/,$(runtime-c) $(driver-c) $(kunit-c) $(consumer-c) $(ridge_frame_cost-y)): $(obj)/%.o: $(root)/%.c FORCE
	$(call if_changed_rule,cc_o_c)
	$(call cmd,force_checksrc)

# bindings.c -> DWARF -> bindings.hpp, with this kernel's own headers and configuration.
quiet_cmd_dwarf = CC      $@
      cmd_dwarf = $(CC) $(filter-out -g% -femit-struct-debug% -fno-var-tracking,$(c_flags)) \
		  -DMODULE -gdwarf-5 -c -o $@ $<
$(obj)/bindings.o: $(root)/$(binding-list) FORCE
	$(call if_changed_dep,dwarf)
$(obj)/net_bindings.o $(obj)/rdma_bindings.o: $(obj)/%.o: $(root)/$(driver)/runtime/%.c FORCE
	$(call if_changed_dep,dwarf)

# One run writes all three headers, since each builds on the one before.
bindings := bindings net_bindings rdma_bindings
quiet_cmd_bindgen = BINDGEN $@
      cmd_bindgen = $(PYTHON3) $(root)/scripts/bindgen.py --readelf $(READELF) \
		    $(foreach name,$(bindings),$(obj)/$(name).o $(obj)/$(name).hpp)
$(obj)/bindings.hpp: $(bindings:%=$(obj)/%.o) $(root)/scripts/bindgen.py FORCE
	$(call if_changed,bindgen)

targets += $(bindings:=.o) bindings.hpp
clean-files += $(bindings:=.hpp)

# C++ inherits every code generation flag, but not the C dialect, its warnings or its include paths.
KCXX ?= $(subst gcc,g++,$(CC))
cxx-dialect := -std=gnu++20 -ffreestanding -fbuiltin -fno-exceptions -fno-rtti -fno-threadsafe-statics \
	-Wall -Wextra $(RIDGE_WERROR) -Wno-invalid-offsetof -Wno-missing-field-initializers \
	$(if $(CONFIG_KASAN),-DRIDGE_CHECK_FIELDS) \
	-I$(root)/$(driver) -I$(root)/include -isystem $(obj)
# pahole rejects C++ types when it makes a module's BTF, so there only line tables are kept.
cxx-debug = $(if $(CONFIG_DEBUG_INFO_BTF_MODULES),-g1,$(filter -g%,$(_c_flags)))
# By default arm64 calls libgcc for an atomic operation, and the kernel has no libgcc.
cxx-atomics := $(if $(CONFIG_ARM64),-mno-outline-atomics)
cxx-flags = -Wp,-MD,$(depfile) \
	$(filter-out -std=% -W% -I% -g% -fms-extensions,$(_c_flags) $(modkern_cflags)) \
	$(filter -Wa$(comma)% -Wframe-larger-than=%,$(_c_flags)) \
	$(cxx-dialect) $(cxx-debug) $(cxx-atomics) -fno-use-cxa-atexit -fno-gnu-unique -flifetime-dse=1

# __mcount_loc lies outside the COMDAT groups, so the linker must discard none: leave plain weak symbols.
# The module loader runs no static constructors.
quiet_cmd_cxx = CXX $(quiet_modtag) $@
      cmd_cxx = $(KCXX) $(cxx-flags) -c -o $@ $<; $(OBJCOPY) --remove-section=.group $@; \
	if $(NM) $@ | grep -q '_GLOBAL__sub_[ID]_[^0-9]'; then \
		echo "$<: has a static constructor or destructor; use constinit" >&2; exit 1; \
	fi $(cmd_objtool)
define rule_cxx
	$(call cmd_and_fixdep,cxx)
	$(call cmd,gen_objtooldep)
endef
$(addprefix $(obj)/,$(core-cxx) $(driver-cxx) $(kunit-cxx)): $(obj)/%.o: $(root)/%.cpp FORCE | $(obj)/bindings.hpp
	$(call if_changed_rule,cxx)

# The flags that clang-tidy and editors need to parse the C++ files.
quiet_cmd_compile_flags = GEN     $@
      cmd_compile_flags = printf '%s\n' -xc++ $(cxx-dialect) >$@
$(obj)/compile_flags.txt: FORCE
	$(call if_changed,compile_flags)
always-y += compile_flags.txt
