/* The driver's own memory limit on a cgroup, from r615. */
#include <errno.h>
#include <limits.h>

#include "gpu/nvml_abi.h"

#define NO_LIMIT ULLONG_MAX

static int find_device(struct tess_nvml *nvml, const char *uuid, struct device **device,
                       struct tess_error *err)
{
    return tess_nvml_check(OPTIONAL_CALL(nvml->device_by_uuid, uuid, device), uuid, err);
}

static int check(enum result result, const char *action, const char *cgroup, struct tess_error *err)
{
    if (result == NOT_FOUND)
        return tess_fail(err, -ENOTSUP, "%s: the driver keeps no account for the cgroup %s", action, cgroup);
    return tess_nvml_check(result, action, err);
}

int tess_nvml_set_limit(struct tess_nvml *nvml, const struct tess_cgroup_limit *limit, struct tess_error *err)
{
    if (limit->soft_bytes < 0 ||
        (limit->hard_bytes != TESS_UNAVAILABLE && limit->hard_bytes < limit->soft_bytes))
        return tess_fail(err, -EINVAL, "the soft and hard memory limits are out of order");
    struct device *device = NULL;
    if (find_device(nvml, limit->uuid, &device, err) < 0)
        return tess_error_code(err);
    struct new_limits sizes = { limit->cgroup, (unsigned long long)limit->soft_bytes,
                                limit->hard_bytes < 0 ? NO_LIMIT : (unsigned long long)limit->hard_bytes };
    return check(OPTIONAL_CALL(nvml->set_limits, device, &sizes), "setting a memory limit", limit->cgroup,
                 err);
}

int tess_nvml_get_limit(struct tess_nvml *nvml, struct tess_cgroup_limit *limit, struct tess_error *err)
{
    struct device *device = NULL;
    struct current_limits sizes = { .cgroup = limit->cgroup };
    if (find_device(nvml, limit->uuid, &device, err) < 0 ||
        check(OPTIONAL_CALL(nvml->get_limits, device, &sizes), "reading a memory limit", limit->cgroup, err) <
            0)
        return tess_error_code(err);
    limit->soft_bytes = sizes.soft > INT64_MAX ? TESS_UNAVAILABLE : (int64_t)sizes.soft;
    limit->hard_bytes = sizes.hard > INT64_MAX ? TESS_UNAVAILABLE : (int64_t)sizes.hard;
    return 0;
}
