/* attach.h: how many volumes of each driver a node can have. One that several pods share counts once. */
#pragma once

#include "core/storage/check.h"

/* For the volumes that the check has just chosen on that node. */
bool tess_attach_limits_admit(const struct tess_volume_check *check, const struct tess_node *node,
                              struct tess_buffer *why);
