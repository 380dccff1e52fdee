// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The driver's view of the kernel, and KUnit. It replaces the driver's list when the suites are built. */
#include "runtime/bindings.c"

#include "support.c"

TYPE(struct kunit_case);
TYPE(struct kunit_suite);
FUNCTION(root_device_unregister);
CONSTANT(PCI_PRIMARY_BUS);
