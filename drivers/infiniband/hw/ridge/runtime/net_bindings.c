// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* As bindings.c, for the network side. */
#include "net_wrappers.c"

#include "bind.h"

TYPE(struct devlink_health_reporter_ops);
TYPE(struct devlink_ops);
TYPE(struct devlink_port);
FUNCTION(devlink_fmsg_arr_pair_nest_end);
FUNCTION(devlink_fmsg_arr_pair_nest_start);
FUNCTION(devlink_fmsg_string_pair_put);
FUNCTION(devlink_fmsg_string_put);
FUNCTION(devlink_fmsg_u32_pair_put);
FUNCTION(devlink_free);
FUNCTION(devlink_health_report);
FUNCTION(devlink_health_reporter_destroy);
FUNCTION(devlink_health_reporter_priv);
FUNCTION(devlink_health_reporter_recovery_done);
FUNCTION(devlink_health_reporter_state_update);
FUNCTION(devlink_info_version_fixed_put);
FUNCTION(devlink_info_version_running_put);
FUNCTION(devlink_port_type_clear);
FUNCTION(devlink_port_type_ib_set);
FUNCTION(devlink_port_unregister);
FUNCTION(devlink_priv);
FUNCTION(devlink_register);
FUNCTION(devlink_unregister);
