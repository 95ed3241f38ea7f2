/* disks.h: volume sources as the CSI drivers that serve them, the old built-in kinds included. */
#pragma once

#include "base/json.h"

/* For a PersistentVolume's spec or one of a pod's volumes. Gives the driver, or NULL if it has none. */
const char *tess_disk_driver(yyjson_val *source, const char **handle);

/* NULL for a class that provisions nothing. */
const char *tess_provisioner_driver(const char *provisioner);
