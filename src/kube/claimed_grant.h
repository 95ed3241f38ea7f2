/* claimed_grant.h: the fractions that another scheduler, or a person, has written on a pod. */
#pragma once

#include "kube/containers.h"
#include "kube/grant_record.h"

/* Adds each container that has a request or limit of its own, with the devices that are named for it: bare
 * UUIDs or CDI names. The error names the annotation at fault. The caller frees the grant even then. */
int tess_claimed_grant_read(yyjson_val *annotations, const struct tess_containers *containers,
                            struct tess_grant *grant, struct tess_error *err);

/* Cuts the next device out of such a list, and gives its UUID; NULL at the end. */
const char *tess_next_claimed_device(char **list);
