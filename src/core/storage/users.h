/* users.h: tells the storage of the pods that come and go. Only the cluster calls it. */
#pragma once

#include "core/pod.h"
#include "core/storage/storage.h"

/* The pod must be on its node. */
void tess_storage_add_pod(struct tess_storage *storage, struct tess_pod *pod);
void tess_storage_remove_pod(struct tess_storage *storage, struct tess_pod *pod);
