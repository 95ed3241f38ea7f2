/* cgroups.h: processes and their containers, through /proc. Every runtime names a container's cgroup after
 * its id. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/map.h"

/* The map's value for the id in the process's cgroup; NULL if there is none. */
void *tess_container_of_process(const struct tess_map *by_id, int32_t pid);

/* The folder of the container's own cgroup in the unified hierarchy, given one of its processes. */
int tess_cgroup_of_container(int32_t pid, const char *id, char **folder, struct tess_error *err);

/* The container's processes, given one of them; none if that one has gone. The caller frees the list. */
size_t tess_processes_of_container(int32_t pid, const char *id, int32_t **pids);
